"""Figures against their targets, as a Markdown table."""

from collections.abc import Sequence
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    ours: str
    target: str = ""
    met: bool | None = None  # None where there is no target


def speed_up(what: str, ours: str, ratio: float, least: float) -> Row:
    return Row(what, f"{ours}, {ratio:.1f}×", f"at least {least:g}×", ratio >= least)


def ceiling(what: str, value: float, limit: float, unit: str) -> Row:
    return Row(what, f"{value:.4g} {unit}", f"under {limit:g} {unit}", value < limit)


def markdown(rows: Sequence[Row]) -> str:
    verdicts = {True: "met", False: "MISSED", None: ""}
    lines = [("What", "Measured", "Target", ""), *((*row[:3], verdicts[row.met]) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
