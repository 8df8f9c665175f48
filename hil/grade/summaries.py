"""What is kept of a batch of flights for plots. Each kind merges to the same result, however the trials were split."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.flight import Channel, Flight, between
from hil.grade.tracking import Tracking
from hil.spec.vehicle import Vehicle

_PLOT_POINTS = 200
_FRAMES = 250
_COMMAND_SAMPLES = 100  # of each actuator in each trial; every tick would cost a fifth of what flying does
_SPEED_BINS = 400
_TILT_BIN = math.radians(0.5)
_MOST_TURNS = 10  # of an arm, to either side
_TRACED = ("position", "attitude", "position_setpoint", "attitude_setpoint", "rotor_speed_command")


class Spread(NamedTuple):
    """An error's size over time, across the trials still flying."""

    time: np.ndarray
    trials: np.ndarray
    total: np.ndarray
    low: np.ndarray
    high: np.ndarray


def spread_of(tracking: Tracking, error: str, duration: float) -> Spread:
    flight, time, size = tracking.flight, tracking.time(error), np.sqrt(tracking.squared(error))
    if flight.crashed.any():
        size = np.where(time[:, None] < np.where(flight.crashed, flight.end_time - 1e-4, np.inf), size, np.nan)
    trials, total = np.full(len(time), size.shape[1]), size.sum(axis=1, dtype=float)
    if not np.isfinite(total).all():
        flying = np.isfinite(size)
        trials, total = flying.sum(axis=1), size.sum(axis=1, dtype=float, where=flying)
    columns = (
        (np.add, 0.0, trials),
        (np.add, 0.0, total),
        (np.fmin, np.nan, np.fmin.reduce(size, axis=1)),
        (np.fmax, np.nan, np.fmax.reduce(size, axis=1)),
    )
    # Pooling samples, where picking would do, keeps a short spike in sight.
    bins, pooled = np.minimum((time * (_PLOT_POINTS / duration) + 1e-6).astype(int), _PLOT_POINTS - 1), []
    for combine, empty, column in columns:
        pooled.append(np.full(_PLOT_POINTS, empty))
        combine.at(pooled[-1], bins, column)
    return Spread((np.arange(_PLOT_POINTS) + 0.5) * (duration / _PLOT_POINTS), *pooled)


def merged_spread(parts: Sequence[Spread]) -> Spread:
    time, trials, total, low, high = map(np.array, zip(*parts, strict=True))
    return Spread(time[0], trials.sum(axis=0), total.sum(axis=0), np.fmin.reduce(low), np.fmax.reduce(high))


class Histogram(NamedTuple):
    """Its bins follow from the vehicle file alone, so counts add up."""

    start: float
    width: float
    counts: np.ndarray


def _histogram(flight: Flight, name: str, start: float, end: float, bins: int) -> Histogram:
    time, values = flight.channels[name]
    moments = np.linspace(*flight.window, _COMMAND_SAMPLES, endpoint=False)
    ticks = np.searchsorted(time, moments[between(moments, time[0], time[-1])] + 1e-9) - 1
    sampled = values[:, np.maximum(ticks, 0)]
    if flight.crashed.any():
        flying = time[ticks, None] < np.where(flight.crashed, flight.end_time - 1e-4, np.inf)
        sampled = np.where(flying, sampled, np.nan)
    width = (end - start) / bins
    places = (sampled if np.isfinite(sampled.sum()) else sampled[np.isfinite(sampled)]).ravel(order="K")
    places -= start  # in place, on what is a copy already
    places /= width
    return Histogram(start, width, np.bincount(places.clip(0, bins - 1, out=places).astype(np.intp), minlength=bins))


def commands_of(flight: Flight, vehicle: Vehicle) -> dict[str, Histogram]:
    """Within the graded window, with all rotors, or all arms, counted together."""
    ranges = {"rotor_speed_command": (0.0, float(vehicle.motor.max_speed), _SPEED_BINS)}
    if vehicle.servo:
        travel = min(float(vehicle.servo.travel), _MOST_TURNS * math.tau)
        ranges["tilt_command"] = (-travel, travel, math.ceil(2 * travel / _TILT_BIN))
    sent = {name for name, channel in flight.channels.items() if len(channel.time)}
    return {name: _histogram(flight, name, *span) for name, span in ranges.items() if name in sent}


def merged_histogram(parts: Sequence[Histogram]) -> Histogram:
    return parts[0]._replace(counts=np.sum([part.counts for part in parts], axis=0))


def traces_of(flight: Flight, chosen: Sequence[int]) -> list[Flight]:
    """Single trials with only what a replay needs, on one clock, at no more than a film's rate."""
    tilt = "tilt" if "tilt" in flight.channels else "tilt_command"
    names = [name for name in (*_TRACED, tilt) if name in flight.channels]
    lean = replace(flight, channels={name: flight.channels[name] for name in names}, limits={})
    return [_thinned(lean.trial(index)) for index in chosen]


def _thinned(flight: Flight) -> Flight:
    time = flight.channels["position"].time
    every = max(math.ceil((len(time) - 1) / _FRAMES), 1)
    time = np.append(time[:-1:every], time[-1:])  # the last moment may be the crash
    flown = [name for name, channel in flight.channels.items() if len(channel.time) or not len(time)]
    return replace(flight, channels={name: Channel(time, flight.held(name, time)) for name in flown})


class Worst(NamedTuple):
    """The trial that crashed first or, if none did, went furthest towards or past a limit."""

    badness: tuple[bool, float]
    trial: int
    trace: Flight

    @property
    def missed(self) -> bool:
        return self.badness > (False, 0.0)
