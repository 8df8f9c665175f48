"""A comparison of two runs, in words."""

from collections.abc import Iterator

from hil.report.summary import LABELS, Entry, counted
from hil.spec.units import display

_NAMED = 3


def shift_text(shift: Entry) -> str:
    before, after = (display(shift[key], shift["kind"]) for key in ("before", "after"))
    share = f" ({shift['after'] / shift['before'] - 1:+.0%})".replace("%", " %") if shift["before"] > 0 else ""
    return f"{shift['scenario']}: {shift['metric']} {before} → {after}{share}"


def _outcome_text(outcome: Entry) -> str:
    return f"{outcome['scenario']}: {LABELS.get(outcome['before'], 'new')} → {LABELS[outcome['after']]}"


def _change_text(change: Entry) -> str:
    names = change["scenarios"]
    where = ", ".join(names) if len(names) <= _NAMED else counted(len(names), "scenario")
    return f"{change['change']}{f', in {where}' * bool(names)}"


def lines(comparison: Entry) -> Iterator[str]:
    sections = {
        "Worse": map(shift_text, comparison["regressions"]),
        "No longer passing": map(_outcome_text, comparison["newly_failing"]),
        "Still not passing": map(_outcome_text, comparison["still_failing"]),
        "No longer flown": comparison["vanished"],
        "Limits loosened": (f"{entry['scenario']}: {entry['change']}" for entry in comparison["loosened"]),
        "Not compared, for too few trials or because the scenario has changed since it was accepted": comparison[
            "not_compared"
        ],
        "Better": map(shift_text, comparison["improvements"]),
        "Passing again": map(_outcome_text, comparison["fixed"]),
        "New": comparison["added"],
        "Inputs that changed": map(_change_text, comparison["changes"]),
    }
    for title, entries in sections.items():
        if texts := list(entries):
            yield from (title, *(f"  {text}" for text in texts), "")
    if not comparison["paired"]:
        yield "Some trials are not paired, as when the seed differs or the policy does not. Only large changes show."
    worse, better, vanished, loosened = (
        len(comparison[key]) for key in ("regressions", "improvements", "vanished", "loosened")
    )
    said = [f"{counted(comparison['in_both'], 'scenario')} in both runs"]
    said.append(f"{worse} worse and {better} better by over {display(comparison['tolerance'], 'ratio')}")
    said += [f"{vanished} no longer flown"] * bool(vanished)
    said += [f"{counted(loosened, 'limit')} loosened"] * bool(loosened)
    yield f"{comparison['verdict'].upper()}: {'; '.join(said)}"
