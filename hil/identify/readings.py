"""One sensor's readings: how often they come, how noisy they are, and which are false."""

import numpy as np
from scipy.ndimage import median_filter

_FAR = 5.0  # standard deviations


def spread(deviations: np.ndarray) -> float:
    """A standard deviation that outliers do not move."""
    return 1.4826 * float(np.median(np.abs(deviations))) if len(deviations) else 0.0


def noise(values: np.ndarray) -> float:
    return spread(np.diff(values)) / np.sqrt(2)


def resolution(values: np.ndarray) -> float:
    """The smallest change from one reading to the next."""
    changes = np.abs(np.diff(values))
    return float(changes[changes > 0].min()) if changes.any() else 0.0


def period(time: np.ndarray) -> float:
    """The usual time between readings, whether they come in bursts or with gaps."""
    waits = np.diff(time)
    usual = waits[waits <= np.quantile(waits, 0.95, method="higher")] if len(waits) else waits
    return float(usual.mean()) if usual.any() else np.inf


def fresh(values: np.ndarray) -> np.ndarray:
    """Which readings differ from the one before."""
    return np.diff(values, prepend=np.nan) != 0


def far(deviations: np.ndarray, floor: float) -> np.ndarray:
    return np.abs(deviations) > max(_FAR * spread(deviations), floor)


def spikes(values: np.ndarray) -> np.ndarray:
    """Readings, alone or in twos, far from those around them. A step is not one."""
    smooth = median_filter(values, 5, mode="mirror")
    return np.abs(values - smooth) > max(_FAR * noise(values), 0.02 * np.ptp(smooth), 1.5 * resolution(smooth))


def stuck(values: np.ndarray, cause: np.ndarray | None = None) -> np.ndarray:
    """Readings that stay the same to the last digit while their cause changes, or for far longer than the others do."""
    if not len(values):
        return np.zeros(0, bool)
    starts = np.flatnonzero(fresh(values))
    lengths = np.diff(starts, append=len(values))
    deaf = np.zeros(len(starts), bool)
    if cause is not None:
        deaf = np.maximum.reduceat(cause, starts) - np.minimum.reduceat(cause, starts) > 0.04 * np.max(cause)
    # Counted by reading, so that a coarse or slow sensor, which repeats itself all the time, is not blamed.
    usual = np.median(np.repeat(lengths[~deaf], lengths[~deaf])) if not deaf.all() else 0
    return np.repeat(deaf | (lengths > 8 * usual), lengths)
