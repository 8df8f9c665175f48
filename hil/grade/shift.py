"""Whether one set of trials is worse than another: the chance of so large a shift if it is not."""

import math

import numpy as np
from scipy.special import bdtrc, gammaln, stdtr

from hil.grade.statistics import MIN_PAIRS


def chance_of_rise(before: np.ndarray, after: np.ndarray, paired: bool, tolerance: float) -> float | None:
    """Of a rise in the mean by over `tolerance` of its size. None if too few trials have a value.

    If nothing has changed, the differences are symmetric however skewed the errors are, so a t test holds.
    """
    allowed = before + tolerance * abs(before)
    samples = [after - allowed] if paired else [after, -allowed]
    samples = [sample[np.isfinite(sample)] for sample in samples]
    if min(map(len, samples)) < MIN_PAIRS:
        return None
    shift = sum(float(sample.mean()) for sample in samples)
    error = math.sqrt(sum(float(sample.var(ddof=1)) / len(sample) for sample in samples))
    return float(stdtr(min(map(len, samples)) - 1, -shift / error)) if error else float(shift <= 0)


def _log_ways(count: int, chosen: np.ndarray | int) -> np.ndarray:
    return np.asarray(gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1))


def chance_of_more(before: np.ndarray, after: np.ndarray, paired: bool) -> float:
    """Of so many more trials being true: McNemar's exact test, or Fisher's."""
    if paired:
        gained, changed = int((after & ~before).sum()), int((after != before).sum())
        return float(bdtrc(gained - 1, changed, 0.5))
    total = int(before.sum() + after.sum())
    counts = np.arange(after.sum(), min(total, len(after)) + 1)
    ways = _log_ways(len(after), counts) + _log_ways(len(before), total - counts)
    return float(np.exp(ways - _log_ways(len(before) + len(after), total)).sum())
