"""A moment of inertia, from the twisting of a platform that hangs on three wires."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hil.identify import readings
from hil.identify.findings import Estimate, student
from hil.maths.scalar import GRAVITY
from hil.spec.errors import InputError

_FEWEST_SWINGS = 8
_FEWEST_READINGS = 6  # in each swing
_PARTS = 4


class Swing(NamedTuple):
    period: Estimate  # as it would be without damping
    time: np.ndarray  # of the readings that were used
    fitted: np.ndarray


class Platform(NamedTuple):
    mass: Estimate
    period: Estimate  # when empty


def _ringing(time: np.ndarray, values: np.ndarray, frequency: float) -> tuple[float, float, np.ndarray]:
    """The angular frequency, rate of decay and values of the dying sine that fits best, on a drifting zero."""
    share = (time - time[0]) / np.ptp(time)

    def curve(turn: float, decay: float) -> np.ndarray:
        wave = np.exp((1j * turn - decay) * share)
        basis = np.column_stack([wave.real, wave.imag, share, np.ones(len(share))])
        return basis @ np.linalg.lstsq(basis, values)[0]

    start, bounds = [frequency * np.ptp(time), 0.5], ([0, -5], [np.inf, 200])
    turn, decay = least_squares(lambda x: (curve(*x) - values) / np.std(values), start, bounds=bounds).x
    return turn / np.ptp(time), decay / np.ptp(time), curve(turn, decay)


def _strongest_frequency(time: np.ndarray, values: np.ndarray) -> float:
    even = np.linspace(time[0], time[-1], len(time))
    level = np.interp(even, time, values - np.polyval(np.polyfit(time - time[0], values, 1), time - time[0]))
    spectrum = np.abs(np.fft.rfft(level, 8 * len(even)))
    return math.tau * float(np.fft.rfftfreq(8 * len(even), even[1] - even[0])[np.argmax(spectrum)])


def _require_swings(time: np.ndarray, frequency: float) -> None:
    swings = np.ptp(time) * frequency / math.tau if len(time) else 0
    if swings < _FEWEST_SWINGS or len(time) < _FEWEST_READINGS * swings:
        raise InputError(
            f"the log shows {swings:.0f} free swings in {len(time)} readings. It takes {_FEWEST_SWINGS} swings or "
            f"more, with {_FEWEST_READINGS} readings in each."
        )


def time_swing(time: np.ndarray, values: np.ndarray) -> Swing:
    """`values` is anything that swings with the platform, such as its angle or a gyro's rate."""
    rows = np.flatnonzero(np.isfinite(time) & np.isfinite(values))
    if len(rows) < _FEWEST_SWINGS * _FEWEST_READINGS or not np.ptp(time[rows]) or not np.ptp(values[rows]):
        raise InputError(f"the log has too few changing readings. Record {_FEWEST_SWINGS} swings or more.")
    middle = np.median(values[rows])
    time, values = time[rows], values[rows] - middle
    # The platform is twisted and held first. It is surely free once it has crossed the middle after that.
    size = np.where(np.abs(values) > 3 * np.quantile(np.abs(values), 0.99), np.nan, np.abs(values))
    twisted = int(np.argmax(size > 0.7 * np.quantile(np.nan_to_num(size), 0.99)))
    free = twisted + int(np.argmax(values[twisted:] * values[twisted] < 0))
    kept = np.isfinite(size) & (np.arange(len(time)) >= free)
    time, values = time[kept], values[kept]
    _require_swings(time, frequency := _strongest_frequency(time, values) if len(time) > 2 else 0.0)

    frequency, decay, fitted = _ringing(time, values, frequency)
    kept = (decay * (time - time[0]) < 2.5) & ~readings.far(values - fitted, 0.5 * np.max(np.abs(fitted)))
    time, values = time[kept], values[kept]
    _require_swings(time, frequency)
    frequency, decay, fitted = _ringing(time, values, frequency)
    if np.var(values - fitted) > 0.2 * np.var(values):
        raise InputError("this is not one free, dying swing. Twist by under 5°, without sway, and log one release.")
    parts = zip(np.array_split(time, _PARTS), np.array_split(values, _PARTS), strict=True)
    periods = [math.tau / _ringing(*part, frequency)[0] for part in parts]
    margin = student(_PARTS - 1) * np.std(periods, ddof=1) / math.sqrt(_PARTS)
    return Swing(Estimate.around(math.tau / math.hypot(frequency, decay), margin), time, fitted + middle)


def moment_of_inertia(
    mass: Estimate, radius: Estimate, length: Estimate, period: Estimate, platform: Platform | None
) -> Estimate:
    """Of the body alone. Errors add in full, since those of a tape and a scale need not be random."""

    def moment(mass: float, radius: float, length: float, period: float, tare: float = 0, empty: float = 0) -> float:
        return GRAVITY * radius**2 / (math.tau**2 * length) * ((mass + tare) * period**2 - tare * empty**2)

    given = [mass, radius, length, period, *(platform or ())]
    values = [part.value for part in given]
    value = moment(*values)
    if value <= 0:
        raise InputError("the empty platform has more inertia than the loaded one. Check the masses and periods.")
    margin = 0.0
    for i, part in enumerate(given):
        ends = ([*values[:i], end, *values[i + 1 :]] for end in (part.low, part.high))
        margin += max(abs(moment(*shifted) - value) for shifted in ends)
    return Estimate.around(value, margin)
