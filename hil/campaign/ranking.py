"""Puts policies that flew the same trials in order, and says which are surely behind the first."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.grade.excess import excess
from hil.grade.measurements import Measured, measured_in
from hil.grade.outcome import Verdict
from hil.grade.shift import chance_of_rise
from hil.spec.cases import Case

_BEST_FIRST = ("pass", "inconclusive", "fail", "rig_error")
_ERRORS = ("position_rms", "attitude_rms")
_TOLERANCE = 0.02  # a smaller difference in error is none
_FALSE_ALARM = 0.01  # the chance of calling any equal policy worse, shared among all the tests


class Scores(NamedTuple):
    """For each trial. Lower is better."""

    crashed: np.ndarray
    missed: np.ndarray  # a limit, or crashed
    log_error: np.ndarray  # NaN after a crash


def scores_of(case: Case, measured: Measured) -> Scores:
    """Logarithms weigh metrics and scenarios alike, whatever their units and sizes."""
    logs = [
        np.log(np.maximum(measured.values[name], entry.traits.resolution or np.finfo(float).tiny))
        for name, entry in measured_in(case).items()
        if name in _ERRORS
    ]
    return Scores(measured.crashed, excess(case, measured) > 0, np.mean(logs, axis=0).astype(np.float32))


def joined(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


class Standing(NamedTuple):
    name: str
    verdict: Verdict
    scores: Scores | None  # None unless it flew every trial


def _mean(values: np.ndarray) -> float | None:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if len(finite) else None


def _place(standing: Standing) -> tuple[float, ...]:
    if not (scores := standing.scores):
        return (math.inf,)
    error = _mean(scores.log_error)
    counts = (_BEST_FIRST.index(standing.verdict), scores.crashed.sum(), scores.missed.sum())
    return (*counts, math.inf if error is None else error)


def _surely_behind(first: Scores, other: Scores, rivals: int) -> bool:
    allowed = first._replace(log_error=first.log_error + math.log1p(_TOLERANCE))
    chances = (chance_of_rise(a.astype(float), b.astype(float), True, 0.0) for a, b in zip(allowed, other, strict=True))
    # The first was picked for looking best, so any pair might have been the one that is tested.
    tests = len(Scores._fields) * rivals * (rivals + 1)
    return any(chance is not None and chance < _FALSE_ALARM / tests for chance in chances)


def ranked(standings: Sequence[Standing]) -> list[dict[str, Any]]:
    """Best first, and equals as they were given."""
    ordered = sorted(standings, key=_place)
    first, rivals = ordered[0].scores, sum(bool(standing.scores) for standing in ordered) - 1
    rows = []
    for rank, (name, verdict, scores) in enumerate(ordered, 1):
        row = {"rank": rank, "name": name, "verdict": verdict}
        row |= dict.fromkeys(("trials", "crashes", "misses", "error", "surely_behind"))
        if first and scores:
            gap = _mean(scores.log_error - first.log_error)
            row |= {
                "trials": len(scores.crashed),
                "crashes": int(scores.crashed.sum()),
                "misses": int(scores.missed.sum()),
                "error": None if gap is None else math.exp(gap),
                "surely_behind": rank > 1 and _surely_behind(first, scores, rivals),
            }
        rows.append(row)
    return rows
