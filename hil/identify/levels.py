"""The stretches of a log in which a rotor's speed is steady, each reduced to one point."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from hil.identify import readings
from hil.identify.findings import Findings

_AVERAGED = 0.5  # s: rows this far apart are one settled step each
_BEFORE, _AFTER = 0.25, 0.03  # s for which the speed must be steady around a reading; load cells lag
_STEADY = 0.02  # of the top speed, and of the throttle's range
_IDLE = 0.02  # throttle
_MOST_LEVELS = 400  # the intervals cost the cube of this


class Levels(NamedTuple):
    time: np.ndarray
    speed: np.ndarray  # exactly 0 at rest
    value: np.ndarray
    rows: np.ndarray  # how many were averaged

    def only(self, chosen: np.ndarray) -> Self:
        return type(self)(*(part[chosen] for part in self))


class Holds(NamedTuple):
    """For each row of a log."""

    time: np.ndarray
    speed: np.ndarray
    number: np.ndarray  # of the steady stretch that the row is in, or -1

    def levels(self, values: np.ndarray, name: str, findings: Findings, sensor: bool = True) -> Levels:
        """The mean of `values` in each stretch. A sensor's false readings are left out first."""
        rows = np.flatnonzero((self.number >= 0) & np.isfinite(values))
        if sensor:
            turning = rows[self.speed[rows] > 0]
            stuck = turning[readings.stuck(values[turning], self.speed[turning])]
            findings.reject(f"{name}: saturated or frozen", len(stuck))
            rows = np.setdiff1d(rows, stuck, assume_unique=True)
        groups = np.split(rows, np.flatnonzero(np.diff(self.number[rows])) + 1) if len(rows) else []
        enough = min(3, np.median([len(group) for group in groups])) if groups else 0
        groups = [group for group in groups if len(group) >= enough]
        if len(groups) > _MOST_LEVELS:
            groups = [groups[i] for i in np.linspace(0, len(groups) - 1, _MOST_LEVELS).astype(int)]
            findings.notes.append(f"{name}: used {_MOST_LEVELS} steady stretches, spread over the log.")
        points = []
        for group in groups:
            if sensor:
                middle = np.quantile(values[group], 0.5, method="lower")
                spikes = readings.far(values[group] - middle, 0.02 * abs(middle))
                findings.reject(f"{name}: spike", spikes.sum())
                group = group[~spikes]
            speed = math.sqrt(np.mean(self.speed[group] ** 2))
            points.append((self.time[group].mean(), speed, values[group].mean(), len(group)))
        return Levels(*np.reshape(points, (-1, 4)).T)


def _swing(values: np.ndarray, before: int, after: int) -> np.ndarray:
    size = before + after + 1
    window = {"size": size, "origin": before - size // 2, "mode": "nearest"}
    return maximum_filter1d(values, **window) - minimum_filter1d(values, **window)


def _numbered(steady: np.ndarray, breaks: np.ndarray, smooth: np.ndarray, width: float) -> np.ndarray:
    """Stretches in order. A slow ramp is cut into pieces that each span little speed."""
    starts = np.flatnonzero(breaks | readings.fresh(steady.astype(float)))
    lengths = np.diff(starts, append=len(steady))
    spans = np.maximum.reduceat(smooth, starts) - np.minimum.reduceat(smooth, starts)
    pieces = np.where(spans > 2 * width, np.ceil(spans / width), 1).astype(int)
    progress = (np.arange(len(steady)) - np.repeat(starts, lengths)) / np.repeat(lengths, lengths)
    number = np.repeat(np.cumsum(pieces) - pieces, lengths) + (progress * np.repeat(pieces, lengths)).astype(int)
    return np.where(steady, number, -1)


def find_holds(time: np.ndarray, speed: np.ndarray, throttle: np.ndarray | None, findings: Findings) -> Holds:
    """`speed` has readings above zero, and `throttle` has no blanks."""
    sampled = np.isfinite(speed)
    at, measured = time[sampled], speed[sampled]
    command = np.zeros(len(at)) if throttle is None else throttle[sampled]
    period = readings.period(at)
    continuous = period < _AVERAGED
    smooth = median_filter(measured, 2 * math.ceil(0.05 / period) + 1, mode="mirror") if continuous else measured
    top = np.quantile(smooth[smooth > 0], 0.98, method="lower") if smooth.any() else measured.max()
    tolerance = _STEADY * top + (2 * readings.noise(measured) if continuous else 0)
    stopped = smooth < tolerance
    steady = np.ones(len(at), bool)
    if continuous:
        window = math.ceil(_BEFORE / period), math.ceil(_AFTER / period)
        steady = (_swing(smooth, *window) < tolerance) & (_swing(command, *window) < _STEADY)
        findings.reject("speed: not steady", (~steady).sum())

    stalled = steady & stopped & (command > _IDLE)
    findings.reject("speed: none with the throttle open (a stalled motor, or no signal)", stalled.sum())
    turning = np.flatnonzero(steady & ~stopped)
    frozen = turning[readings.stuck(measured[turning], command[turning])]
    findings.reject("speed: frozen", len(frozen))
    steady[frozen] = steady[stalled] = False
    spikes = np.abs(measured - smooth) > 2 * tolerance
    findings.reject("speed: spike", (spikes & steady).sum())

    jumps = (np.abs(np.diff(smooth)) > tolerance) | (np.abs(np.diff(command)) > _STEADY) | (np.diff(at) > 10 * period)
    number = _numbered(steady, np.r_[True, jumps | np.diff(stopped)], smooth, tolerance)
    # Sensors take turns in some logs, so a row without a speed borrows it from the rows on both sides.
    after = np.minimum(np.searchsorted(np.flatnonzero(sampled), np.arange(len(time))), len(at) - 1)
    before = np.maximum(np.cumsum(sampled) - 1, 0)
    known = (number[before] == number[after]) & (np.abs(time - at[before]) <= 10 * period) & (sampled | continuous)
    cleaned = np.where(stopped, 0.0, np.where(spikes, smooth, measured))
    return Holds(time, (cleaned[before] + cleaned[after]) / 2, np.where(known, number[before], -1))
