"""The table of policy against baseline."""

import itertools
from collections.abc import Iterator, Sequence

from hil.report.summary import LABELS, Entry, counted, fit_rows, metric_rows, pairing, spoiled_flights
from hil.report.text import visible

_HEADER = ("scenario / metric", "policy", "baseline", "ratio [interval]", "limits", "")
_FIT_HEADER = ("", "measured", "in the file", "interval", "unit", "")
_RIGHT_ALIGNED = (1, 2)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of one cell are headings, and set no width."""
    widths = [max(map(len, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if i in _RIGHT_ALIGNED else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=False))
        ).rstrip()
        for row in rows
    ]


def _rows(scenario: Entry) -> Iterator[tuple[tuple[str, ...], str]]:
    facts = [counted(scenario["trials"], "trial")]
    facts += [
        f"{scenario[key]} {who}crashed"
        for key, who in (("crashes", ""), ("baseline_crashes", "baseline "))
        if scenario[key]
    ]
    if spoiled := spoiled_flights(scenario):
        facts.append(f"{counted(len(spoiled), 'flight')} spoiled by the rig")
    yield (f"{scenario['id']}: {LABELS[scenario['verdict']]} ({', '.join(facts)})",), scenario["verdict"]
    for row in metric_rows(scenario):
        if row.metric in scenario["inputs"]["expect"] or row.limits or "logs" in scenario:
            missed = row.verdict not in ("", "pass")
            yield (f"  {row.metric}", *row[1:5], LABELS[row.verdict] if missed else ""), row.verdict if missed else ""


def table(run: Entry) -> list[tuple[str, str]]:
    """Lines, each with the verdict that colours it, if any."""
    rows: list[tuple[tuple[str, ...], str]] = []
    for fit in run["fits"]:
        rows += [(("",), ""), ((f"{fit['id']}: {LABELS[fit['verdict']]}",), fit["verdict"]), (_FIT_HEADER, "")]
        for name, *cells, verdict in fit_rows(fit):
            missed = verdict not in ("", "pass")
            rows.append(((f"  {name}", *cells, LABELS[verdict] if missed else ""), verdict * missed))
    for title, scenarios in itertools.groupby(sorted(run["scenarios"], key=pairing), pairing):
        rows += [(("",), ""), ((title,), "title"), (_HEADER, "")]
        rows += [row for scenario in scenarios for row in _rows(scenario)]
    return list(
        zip(aligned([[*map(visible, cells)] for cells, _ in rows]), (verdict for _, verdict in rows), strict=True)
    )[1:]
