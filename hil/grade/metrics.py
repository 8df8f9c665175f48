"""The metrics: one number for each trial. NaN means that there is none, which never passes."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hil.flight import Flight, between
from hil.grade.tracking import Tracking
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3
from hil.physics.contact import AIRBORNE
from hil.spec.expectations import LARGEST_TURN, MARGINS

_STEADY_SHARE = 0.25  # the end of the window over which a steady error is averaged
_NEAR_LIMIT = 0.001  # of a command's range
_SMALLEST_STEP = 1e-4  # m or rad


class Request(NamedTuple):
    metric: str
    start: float
    end: float
    within: float = 0.0


def _mean(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.mean(axis=-2, dtype=float))


def _window(flight: Flight, name: str, request: Request) -> tuple[np.ndarray, np.ndarray]:
    time, values = flight.channels[name]
    inside = between(time, request.start, request.end)
    return time[inside], values[:, inside]


def _error(tracking: Tracking, request: Request) -> np.ndarray:
    error, summary = request.metric.split("_")
    start, end = request.start, request.end
    if summary == "steady":
        tail = between(tracking.time(error), end - _STEADY_SHARE * (end - start), end)
        return np.sqrt(sum(_mean(part[tail]) ** 2 for part in tracking.parts(error)))
    squared = tracking.squared(error)[between(tracking.time(error), start, end)]
    return np.asarray(np.sqrt(_mean(squared) if summary == "rms" else squared.max(axis=0)))


def _crossing(time: np.ndarray, values: np.ndarray, level: float, after: np.ndarray) -> np.ndarray:
    """When `values` passed `level`, between the samples `after` - 1 and `after`."""
    before, trials = np.maximum(after - 1, 0), np.arange(values.shape[1])
    early, late = values[before, trials], values[after, trials]
    share = np.where(after > 0, (level - early) / (late - early), 0.0)
    return np.asarray(time[before] + share * (time[after] - time[before]))


def _first_reaches(time: np.ndarray, values: np.ndarray, level: float) -> np.ndarray:
    reached = values >= level
    return np.where(reached.any(axis=0), _crossing(time, values, level, reached.argmax(axis=0)), np.nan)


def _time_to_stay_within(time: np.ndarray, size: np.ndarray, band: float) -> np.ndarray:
    outside = size > band
    after = np.where(outside.any(axis=0), len(time) - outside[::-1].argmax(axis=0), 0)
    return np.where(
        outside[-1] | np.isnan(size[-1]),
        np.nan,
        _crossing(time, size, band, np.minimum(after, len(time) - 1)) - time[0],
    )


def _responses(tracking: Tracking, request: Request) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each step, in position and in attitude: times, progress from 0 to 1, and which trials stepped."""
    flight = tracking.flight
    for at, until in flight.steps:
        if not request.start <= at < request.end:
            continue
        for error in (name for name in ("position", "attitude") if name in flight.channels):
            before, after = flight.held(f"{error}_setpoint", np.array([at - 1e-6, at + 0.0101])).swapaxes(0, 1)
            jump = (
                Vec3(*(after - before))
                if error == "position"
                else (Quat(*before).inverse() @ Quat(*after)).rotation_vector()
            )
            stepped = jump.norm() > _SMALLEST_STEP
            if stepped.any():
                inside = between(tracking.time(error), at, min(until - 1e-6, request.end))
                left = Vec3(*(part[inside] for part in tracking.parts(error)))
                along = left.dot(jump.unit())
                if error == "attitude":  # past half a turn the error flips, which would read as arriving
                    along = np.where(jump.norm() > LARGEST_TURN, np.nan, np.unwrap(along, axis=0))
                yield tracking.time(error)[inside], 1 + along / jump.norm(), stepped


def _step_metric(tracking: Tracking, request: Request) -> np.ndarray:
    """The worst over the steps in the window."""
    worst = np.full(len(tracking.flight), -np.inf)
    for time, progress, stepped in _responses(tracking, request):
        if request.metric == "rise_time":
            value = _first_reaches(time, progress, 0.9) - _first_reaches(time, progress, 0.1)
        elif request.metric == "overshoot":
            # A response that never gets there has not earned an overshoot of zero.
            value = np.where(progress.max(axis=0) >= 0.9, np.maximum(progress.max(axis=0) - 1, 0), np.nan)
        else:
            value = _time_to_stay_within(time, abs(progress - 1), request.within)
        worst = np.where(stepped, np.maximum(worst, value), worst)
    return worst


def _recovery(tracking: Tracking, request: Request) -> np.ndarray:
    error = "position" if request.metric == "recovery_time" else "attitude"
    inside = between(tracking.time(error), request.start, request.end)
    return _time_to_stay_within(tracking.time(error)[inside], np.sqrt(tracking.squared(error)[inside]), request.within)


def _oscillation(tracking: Tracking, request: Request) -> np.ndarray:
    time, rates = _window(tracking.flight, "rates", request)
    miss = rates - tracking.flight.held("rates_setpoint", time)
    return np.asarray(np.sqrt(np.maximum(_mean(miss * miss) - _mean(miss) ** 2, 0).sum(axis=0)))


def _saturation(tracking: Tracking, request: Request) -> np.ndarray:
    at_limit = []
    for name, (low, high) in tracking.flight.limits.items():
        commands, margin = _window(tracking.flight, name, request)[1], _NEAR_LIMIT * (high - low)
        at_limit.append((commands.min(axis=0) <= low + margin) | (commands.max(axis=0) >= high - margin))
    return _mean(np.any(at_limit, axis=0))


def _command_rate(tracking: Tracking, request: Request) -> np.ndarray:
    squares = []
    for name, (low, high) in tracking.flight.limits.items():
        time, commands = _window(tracking.flight, name, request)
        # An arm that can wind for turns would have a range beside which any motion looks smooth.
        span = np.minimum(high - low, math.pi) if name == "tilt_command" else high - low
        changes = np.diff(commands, axis=1)
        squares.append(_mean(changes * changes) / (span * np.diff(time).mean()) ** 2)
    return np.asarray(np.sqrt(np.concatenate(squares).mean(axis=0)))


def _energy(tracking: Tracking, request: Request) -> np.ndarray:
    time, (power,) = _window(tracking.flight, "shaft_power", request)
    return np.asarray(_mean(power) * (time[-1] - time[0]))


def _force_efficiency(tracking: Tracking, request: Request) -> np.ndarray:
    return _mean(_window(tracking.flight, "force_efficiency", request)[1][0])


def _touchdown_speed(tracking: Tracking, request: Request) -> np.ndarray:
    (speeds,) = _window(tracking.flight, "impact_speed", request)[1]
    height = tracking.flight.channels["position"].values[2]
    landed = (speeds[-1] > 0) & (height.max(axis=0) > AIRBORNE * height[-1])
    return np.where(landed, speeds.max(axis=0), np.nan)


_FUNCTIONS: dict[str, Callable[[Tracking, Request], np.ndarray]] = {
    **dict.fromkeys(("rise_time", "overshoot", "settling_time"), _step_metric),
    **dict.fromkeys(("recovery_time", "attitude_recovery_time"), _recovery),
    "oscillation": _oscillation,
    "saturation": _saturation,
    "command_rate": _command_rate,
    "energy": _energy,
    "force_efficiency": _force_efficiency,
    "touchdown_speed": _touchdown_speed,
}


def measure(tracking: Tracking, request: Request) -> np.ndarray:
    flight = tracking.flight
    if request.metric == "crashes":
        return flight.crashed.astype(float)
    if flight.crashed.all() or request.metric in MARGINS:  # which no one flight shows
        return np.full(len(flight), np.nan)
    with np.errstate(all="ignore"):  # crashed trials hold garbage
        values = _FUNCTIONS.get(request.metric, _error)(tracking, request)
    return np.where(flight.crashed | ~np.isfinite(values), np.nan, values).astype(float)
