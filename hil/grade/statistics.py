"""Confidence bounds for paired comparisons and for pass rates. SciPy is slow to import, so only its callers do."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MIN_PAIRS = 10
CONFIDENCE = 0.95
# Each bound is taken at this tail, well under 5 %, because errors are skewed: on 64 lognormal
# trials, a t test at 5 % passes 12 % of controllers that sit exactly at the limit.
_TAIL = 0.01
_RESAMPLES = 1999
_COUNTS_AT_ONCE = 500_000
_MOST_RESAMPLED = 10_000


class Comparison(NamedTuple):
    """The policy's mean over the baseline's. None where there is no ratio, or no bound."""

    ratio: float | None
    low: float | None = None
    high: float | None = None
    at_most_limit: bool | None = None  # None: the trials cannot tell
    trials_needed: int | None = None
    tie: bool = False


def ratio_text(ratio: float | None, low: float | None, high: float | None) -> str:
    if ratio is None:
        return "no ratio"
    return f"{ratio:.3g}" + (f" [{low:.3g}, {high:.3g}]" if low is not None and high is not None else "")


@functools.lru_cache(maxsize=8)
def _resample_counts(size: int, rows: int, batch: int) -> np.ndarray:
    picks = np.random.default_rng([size, batch]).integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
    return np.bincount(picks.ravel(), minlength=rows * size).reshape(rows, size).astype(np.uint8)


def _batches(size: int) -> Iterator[np.ndarray]:
    rows = max(_COUNTS_AT_ONCE // size, 1)
    for batch, start in enumerate(range(0, _RESAMPLES, rows)):
        yield _resample_counts(size, min(rows, _RESAMPLES - start), batch)


def _multipliers(differences: np.ndarray) -> tuple[float, float]:
    """Standard errors below and above a mean: the widest of t and bootstrap-t, over the given rows."""
    from scipy.special import stdtrit

    centred, size = differences - differences.mean(axis=1, keepdims=True), min(differences.shape[1], _MOST_RESAMPLED)
    # Sums of groups of trials have the same total, skew included, and are far quicker to resample.
    centred = np.add.reduceat(centred, np.arange(size) * centred.shape[1] // size, axis=1)
    t = float(stdtrit(size - 1, 1 - _TAIL))
    moments = np.concatenate([centred, centred**2]).T / size
    mean, square = np.split(np.concatenate([counts @ moments for counts in _batches(size)]), 2, axis=1)
    studentised = mean / np.sqrt(np.maximum(square - mean**2, 1e-300) / (size - 1))
    low, high = np.quantile(studentised, [_TAIL, 1 - _TAIL], axis=0, method="weibull")
    return max(t, float(high.max())), max(t, float(-low.min()))


def _ratio_bound(policy: np.ndarray, baseline: np.ndarray, multiplier: float, side: int) -> float | None:
    """Fieller's: the r at which the bound on the mean of policy - r * baseline is zero."""
    ratio, mean = policy.mean() / baseline.mean(), baseline.mean()
    (residual, shared), (_, own) = np.cov(policy - ratio * baseline, baseline) * (
        min(multiplier, 1e9) ** 2 / len(policy)
    )
    leading = mean**2 - own
    if leading <= 0:
        return None
    bound = float(ratio + (side * math.sqrt(shared**2 + leading * residual) - shared) / leading)
    return max(bound, 0.0) if policy.min() >= 0 else bound


def compare(policy: np.ndarray, baseline: np.ndarray, limit: float | None, resolution: float = 0.0) -> Comparison:
    """On paired trials, is the policy's mean at most `limit` times the baseline's?"""
    size, means = len(policy), (float(policy.mean()), float(baseline.mean()))
    enough = size >= MIN_PAIRS
    if np.array_equal(policy, baseline) or max(map(abs, means)) < resolution:
        one = 1.0 if means[1] else None
        decided = limit >= 1 if limit and enough else None
        return Comparison(one, one, one, decided, None if enough else MIN_PAIRS, tie=True)
    ratio = means[0] / means[1] if means[1] > 0 else None
    if not enough:
        return Comparison(ratio, trials_needed=MIN_PAIRS)
    differences = np.array([policy - r * baseline for r in (limit, ratio) if r is not None] or [policy])
    below, above = _multipliers(differences)
    result = Comparison(ratio)
    if ratio is not None:
        result = Comparison(ratio, _ratio_bound(policy, baseline, below, -1), _ratio_bound(policy, baseline, above, 1))
    if limit is None:
        return result
    mean, error = float(differences[0].mean()), float(differences[0].std(ddof=1)) / math.sqrt(size)
    if mean + above * error <= 0 or mean - below * error > 0:
        return result._replace(at_most_limit=mean <= 0)
    # The bound that has to clear zero shrinks with the root of the trials; aim a little past it.
    growth = 1.5 * (min(above if mean < 0 else below, 10.0) * error / mean) ** 2 if mean else math.inf
    return result._replace(trials_needed=math.ceil(size * max(growth, 1.5)) if size * growth < 1e9 else None)


def compare_unpaired(
    policy: np.ndarray, baseline: np.ndarray, limit: float | None, resolution: float = 0.0
) -> Comparison:
    """As `compare`, for flights that share nothing. Each mean's own skewed bounds give the ratio's (MOVER)."""
    size, ours, theirs = min(len(policy), len(baseline)), float(policy.mean()), float(baseline.mean())
    tie = max(abs(ours), abs(theirs)) < resolution
    ratio = (1.0 if tie else ours / theirs) if theirs > 0 else None
    if size < MIN_PAIRS:
        return Comparison(ratio, trials_needed=MIN_PAIRS, tie=tie)
    if tie or ratio is None or ours < 0:
        return Comparison(ratio, at_most_limit=limit >= 1 if limit and tie else None, tie=tie)
    (below, above), (their_below, their_above) = (
        np.minimum(_multipliers(side[None]), 1e9) * side.std(ddof=1) / math.sqrt(len(side))
        for side in (policy, baseline)
    )

    def root(own: float, other: float) -> float:
        return math.sqrt(max((ours * theirs) ** 2 - (ours**2 - own**2) * (theirs**2 - other**2), 0.0))

    low = float((ours**2 - below**2) / (ours * theirs + root(below, their_above))) if below < ours else 0.0
    leading = theirs**2 - their_below**2
    high = float((ours * theirs + root(above, their_below)) / leading) if leading > 0 else None
    if limit is None:
        return Comparison(ratio, low, high)
    if low > limit or (high is not None and high <= limit):
        return Comparison(ratio, low, high, low <= limit)
    gap = ours - limit * theirs
    reach = math.hypot(above, limit * their_below) if gap < 0 else math.hypot(below, limit * their_above)
    needed = 1.5 * size * max((reach / gap) ** 2, 1.0) if gap else math.inf
    return Comparison(ratio, low, high, trials_needed=math.ceil(needed) if needed < 1e9 else None)


def failure_rate_below(failures: int, trials: int) -> float:
    """Clopper and Pearson's upper bound."""
    from scipy.special import betaincinv

    return 1.0 if failures == trials else float(betaincinv(failures + 1, trials - failures, CONFIDENCE))


def failure_rate_above(failures: int, trials: int) -> float:
    return 1.0 - failure_rate_below(trials - failures, trials)


def clean_trials_needed(pass_rate: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(pass_rate))
