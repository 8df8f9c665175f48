"""What is kept of a batch of flights: each trial's metrics, and summaries for plots. Batches merge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hil.flight import Flight
from hil.grade.metrics import Request, measure
from hil.grade.tracking import Tracking
from hil.spec.cases import Case
from hil.spec.expectations import Expectation
from hil.spec.signals import Ending
from hil.spec.usercode import UserCode, describe

_PLOT_POINTS = 200
_ALWAYS = {"pose": ("position_rms", "attitude_rms"), "attitude": ("attitude_rms",)}


def measured_in(case: Case) -> dict[str, Expectation]:
    """The scenario's own entries, and the headline metrics where it does not name them."""
    expect = case.scenario.expect
    return {
        **expect,
        **{
            name: Expectation.model_construct(metric=name)
            for name in _ALWAYS[case.scenario.track]
            if name not in expect
        },
    }


class Spread(NamedTuple):
    """An error's size over time, across the trials still flying."""

    time: np.ndarray
    trials: np.ndarray
    total: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _spread(tracking: Tracking, error: str, duration: float) -> Spread:
    flight, time, size = tracking.flight, tracking.time(error), np.sqrt(tracking.squared(error))
    if flight.crashed.any():
        size = np.where(time[:, None] < np.where(flight.crashed, flight.end_time - 1e-4, np.inf), size, np.nan)
    flying = np.isfinite(size)
    columns = (
        (np.add, 0.0, flying.sum(axis=1)),
        (np.add, 0.0, size.sum(axis=1, dtype=float, where=flying)),
        (np.fmin, np.nan, np.fmin.reduce(size, axis=1)),
        (np.fmax, np.nan, np.fmax.reduce(size, axis=1)),
    )
    # Pooling samples, where picking would do, keeps a short spike in sight.
    bins, pooled = np.minimum((time * (_PLOT_POINTS / duration) + 1e-6).astype(int), _PLOT_POINTS - 1), []
    for combine, empty, column in columns:
        pooled.append(np.full(_PLOT_POINTS, empty))
        combine.at(pooled[-1], bins, column)
    return Spread((np.arange(_PLOT_POINTS) + 0.5) * (duration / _PLOT_POINTS), *pooled)


def _merged_spread(parts: Sequence[Spread]) -> Spread:
    time, trials, total, low, high = map(np.array, zip(*parts, strict=True))
    return Spread(time[0], trials.sum(axis=0), total.sum(axis=0), np.fmin.reduce(low), np.fmax.reduce(high))


class Worst(NamedTuple):
    """The trial that crashed, or came nearest to a limit."""

    badness: float
    trial: int
    time: np.ndarray
    errors: dict[str, np.ndarray]


@dataclass(frozen=True)
class Measured:
    index: np.ndarray
    ending: np.ndarray
    end_time: np.ndarray
    values: dict[str, np.ndarray]
    fault: str  # what stopped the controller
    missing: dict[str, str]  # why a metric of the user's has no value
    spreads: dict[str, Spread]
    worst: Worst | None

    @property
    def crashed(self) -> np.ndarray:
        return np.asarray(self.ending != Ending.COMPLETED)


def _own_metric(flight: Flight, code: UserCode, window: tuple[float, float]) -> tuple[np.ndarray, str]:
    function, values, problem = code.load(), np.full(len(flight), np.nan), ""
    for i in np.flatnonzero(~flight.crashed):
        try:
            values[i] = float(function(replace(flight.trial(int(i)), window=window)))
        except (Exception, SystemExit) as error:
            message, place = describe(error)
            problem = f"{code.text} raised {message}" + (f" at {place}" if place else "")
    return np.where(np.isfinite(values), values, np.nan), problem


def _worst(case: Case, tracking: Tracking, index: np.ndarray, values: dict[str, np.ndarray]) -> Worst:
    flight = tracking.flight
    shares = [values[name] / limit.max for name, limit in case.scenario.expect.items() if limit.max]
    nearness = np.max(shares or [values[_ALWAYS[case.scenario.track][0]]], axis=0)
    badness = np.where(flight.crashed, np.inf, np.nan_to_num(nearness, nan=1e30))
    i = int(badness.argmax())
    one = Tracking(flight.trial(i))
    every = math.ceil(len(one.time("position")) / (2 * _PLOT_POINTS))
    errors = {name: np.array(one.parts(name))[:, ::every, 0] for name in ("position", "attitude")}
    return Worst(float(badness[i]), int(index[i]), one.time("position")[::every], errors)


def measure_flight(case: Case, flight: Flight, index: np.ndarray) -> Measured:
    tracking, values, missing = Tracking(flight), {}, {}
    with np.errstate(all="ignore"):
        for name, expectation in measured_in(case).items():
            window = case.scenario.window(expectation)
            if expectation.own:
                values[name], missing[name] = _own_metric(flight, case.own_code(name), window)
            else:
                values[name] = measure(tracking, Request(expectation.metric, *window, expectation.within))
        errors = [name.removesuffix("_rms") for name in _ALWAYS[case.scenario.track]]
        spreads = {error: _spread(tracking, error, case.scenario.duration) for error in errors}
        worst = _worst(case, tracking, index, values)
    return Measured(index, flight.ending, flight.end_time, values, flight.fault, missing, spreads, worst)


def never_measured(case: Case, index: np.ndarray, fault: str) -> Measured:
    """Trials whose controller took its process down with it. They count as crashes."""
    nothing = np.full(len(index), np.nan)
    values = dict.fromkeys(measured_in(case), nothing)
    return Measured(index, np.full(len(index), Ending.PILOT_FAULT), nothing, values, fault, {}, {}, None)


def merged(parts: Sequence[Measured]) -> Measured:
    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    flown = [part for part in parts if part.spreads]
    return Measured(
        joined("index"),
        joined("ending"),
        joined("end_time"),
        {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values},
        next((part.fault for part in parts if part.fault), ""),
        {name: problem for part in parts for name, problem in part.missing.items() if problem},
        {name: _merged_spread([part.spreads[name] for part in flown]) for name in (flown[0].spreads if flown else ())},
        max((part.worst for part in parts if part.worst), key=lambda worst: worst.badness, default=None),
    )
