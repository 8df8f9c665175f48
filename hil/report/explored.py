"""Envelopes and searches, in words."""

from collections.abc import Iterator

from hil.report.summary import Entry, counted
from hil.spec.units import display

_GOALS = {"limits": "breaks a limit", "baseline": "loses to the baseline"}


def _span_text(span: Entry, kind: str) -> str:
    low, high = (display(span[end][0], kind) for end in ("low", "high"))
    if span["below"] and span["above"]:
        return f"from {low} to {high}"
    return (
        f"from {low} to at least {high}"
        if span["below"]
        else f"to {high}"
        if span["above"]
        else f"throughout, from {low} to {high}"
    )


def _holds(spans: list[Entry], kind: str) -> str:
    return " and ".join(_span_text(span, kind) for span in spans) or "nowhere"


def _edges(who: str, spans: list[Entry], kind: str) -> Iterator[str]:
    for edge in (span[end] for span in spans for end in ("below", "above") if span[end]):
        every = (
            "" if edge["all_fail_at"] is None else f", and every trial fails at {display(edge['all_fail_at'], kind)}"
        )
        yield f"{who} first fails at {display(edge['fails_at'], kind)}, on {edge['cause']}{every}."


def envelope_lines(envelope: Entry) -> list[str]:
    (first, *second), names, spans = envelope["fields"], envelope["names"], envelope["spans"]
    lines = []
    for rest in sorted({tuple(point["at"][1:]) for point in envelope["points"]["policy"]}):
        ours, theirs = ([s for s in spans[side] if tuple(s["low"][1:]) == rest] for side in ("policy", "baseline"))
        where = "".join(
            f" with {field['path']} at {display(v, field['kind'])}" for field, v in zip(second, rest, strict=True)
        )
        lines.append(
            f"In {first['path']}{where}, {names['policy']} holds {_holds(ours, first['kind'])}; "
            f"the baseline, {names['baseline']}, {_holds(theirs, first['kind'])}."
        )
    for side in () if second else ("policy", "baseline"):
        lines += _edges(f"The {side}", spans[side], first["kind"])
        if not spans[side]:
            best = min(envelope["points"][side], key=lambda point: point["failed"])
            lines.append(f"The {side} fails {display(best['failed'], 'ratio')} of trials at best, on {best['cause']}.")
    lines.append(
        f"To hold is to meet the max and min limits in {counted(envelope['trials'], 'trial')}, so rarer failures go "
        f"unseen, as may a failing band narrower than {display(envelope['step'], first['kind'])}."
    )
    return lines + [f"The limit on {name} is left out." for name in envelope.get("left_out", ())]


def search_lines(search: Entry) -> list[str]:
    goal, spent = (
        _GOALS[search["goal"]],
        f"{search['flights']} flights over {counted(search['parameters'], 'parameter')}",
    )
    if not (find := search["find"]):
        return [
            f"Nothing found in which {search['policy']['name']} {goal}, in {spent}.",
            f"  The nearest came to {display(search['nearest'], 'ratio')} of failing. This is no proof of safety.",
        ]
    when = ", with these departures, the weightiest first:" if find["departures"] else ", with every parameter nominal."
    lines = [f"FOUND after {spent}: {search['policy']['name']} {goal}{when}"]
    for departure in find["departures"]:
        value, nominal = (display(departure[key], departure["kind"]) for key in ("value", "nominal"))
        lines.append(f"  {departure['path']} = {value}, not {nominal}")
    lines += [f"  Then {miss['name']} should be {miss['limit']}, and is: {miss['measured']}" for miss in find["missed"]]
    if find["verdict"] != "fail":
        lines.append("  It failed in the search, and not again as a file, so it also takes rare noise.")
    return [*lines, f"  Fly it: pytest {find['file']}"]
