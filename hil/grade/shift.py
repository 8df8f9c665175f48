"""Whether one set of trials is worse than another: the chance of so large a shift if it is not."""

import math

import numpy as np
from scipy.special import stdtr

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


def chance_of_more(before: np.ndarray, after: np.ndarray, paired: bool) -> float:
    """Of so many more trials being true: McNemar's exact test, or Fisher's."""
    if paired:
        gained, changed = int((after & ~before).sum()), int((after != before).sum())
        return sum(math.comb(changed, count) for count in range(gained, changed + 1)) / 2**changed
    total, gained = int(before.sum() + after.sum()), int(after.sum())
    ways = sum(math.comb(len(after), k) * math.comb(len(before), total - k) for k in range(gained, total + 1))
    return ways / math.comb(len(before) + len(after), total)
