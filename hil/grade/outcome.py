"""The four outcomes, and one judged claim."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "fail", "inconclusive", "rig_error"]
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "rig_error", "inconclusive", "pass")


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """A failure stands whatever else went wrong, and nothing at all is no pass."""
    return min(verdicts, key=_WORST_FIRST.index, default="inconclusive")


@dataclass(frozen=True)
class Check:
    name: str
    kind: Literal["max", "min", "vs_baseline", "crash", "replay", "timing", "rig", "log"]
    verdict: Verdict
    place: str
    limit: str
    measured: str
    trial: int | None = None  # the worst one
    source: Literal["batch", "wire"] = "batch"
    margin: float | None = None  # the share of the limit that is left; below zero where it was missed
