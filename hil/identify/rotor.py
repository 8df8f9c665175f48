"""A rotor's coefficients and response, from a log of a thrust stand."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from hil.identify.findings import Estimate, Findings, Undetermined
from hil.identify.levels import Holds, find_holds
from hil.identify.response import TOO_VAGUE, Response, first_order_guess, second_order_guess
from hil.identify.steady import Curve, speed_line, square_law
from hil.identify.steps import find_steps
from hil.logs.glitches import held_over_blanks
from hil.spec.errors import InputError

__all__ = ["Estimate", "RotorFit", "RotorLog", "fit_rotor"]

LOADS = {"C_T": "thrust", "C_M": "torque"}
_SPEEDS = ("speed_constant", "speed_offset", "max_speed")
_TIMES = ("lag", "lag_down", "delay")


class RotorLog(NamedTuple):
    """SI, in arrays of one length. NaN: not sampled in that row. None: there is no such column."""

    time: np.ndarray  # if all NaN, each row is one settled step
    throttle: np.ndarray | None = None  # 0 to 1, as commanded from that row's time on
    speed: np.ndarray | None = None
    thrust: np.ndarray | None = None
    torque: np.ndarray | None = None
    voltage: np.ndarray | None = None


@dataclass
class RotorFit(Findings):
    """Each of C_T, C_M, speed_constant, speed_offset, max_speed, lag, lag_down and delay is estimated or undetermined.

    frequency and damping are there too where a second-order response fits clearly better. Both lags are then its
    mean lag, 2 damping / frequency.
    """

    curves: dict[str, Curve] = field(default_factory=dict)  # by column
    response: Response | None = None


def _tidied(log: RotorLog) -> RotorLog:
    """In order of time, with None for a column that holds nothing."""
    rows = np.flatnonzero(np.isfinite(log.time))
    rows = rows[np.argsort(log.time[rows], kind="stable")]
    columns = [None if column is None else np.where(np.isfinite(column), column, np.nan)[rows] for column in log[1:]]
    tidy = RotorLog(log.time[rows], *(c if c is not None and np.nan_to_num(c).any() else None for c in columns))
    return tidy._replace(
        throttle=None if tidy.throttle is None else np.nan_to_num(held_over_blanks(tidy.throttle)),
        speed=None if tidy.speed is None else np.abs(tidy.speed),
    )


def _missing(column: str) -> Undetermined:
    return Undetermined(f"the log has no {column}, or only zeros for it.")


def _fit_load(name: str, log: RotorLog, holds: Holds, fit: RotorFit) -> None:
    column = LOADS[name]
    if (values := getattr(log, column)) is None:
        raise _missing(column)
    fit.estimates[name], fit.curves[column] = square_law(holds.levels(values, column, fit), column, fit)


def _fit_speeds(log: RotorLog, holds: Holds, fit: RotorFit) -> None:
    if log.throttle is None:
        raise _missing("throttle")
    levels = holds.levels(log.throttle, "throttle", fit, sensor=False)
    levels = levels.only((levels.speed > 0) & (levels.value > 0))
    supply = None if log.voltage is None else holds.levels(log.voltage, "voltage", fit, sensor=False)
    voltage = np.interp(levels.time, supply.time, supply.value) if supply and len(supply.time) else None
    fit.curves["throttle"] = speed_line(levels, voltage, fit)


def _speed_from_thrust(thrust: np.ndarray, throttle: np.ndarray) -> np.ndarray:
    """Up to a factor, which a response does not depend on."""
    at_rest = thrust[(throttle == 0) & np.isfinite(thrust)]
    return np.sqrt(np.abs(thrust - (np.median(at_rest) if len(at_rest) else 0.0)))


def _fit_response(log: RotorLog, fit: RotorFit) -> None:
    if log.throttle is None:
        raise _missing("throttle")
    if log.speed is not None:
        name, speed = "speed", log.speed
    elif log.thrust is not None:
        name, speed = "thrust", _speed_from_thrust(log.thrust, log.throttle)
        fit.notes.append("Without a speed, the response is that of the thrust's root, and includes the load cell's.")
    else:
        raise _missing("speed")
    # Starting, stopping and stalling follow other laws than a change of speed in flight.
    steps = find_steps(log.time, log.throttle, np.where(log.throttle > 0, speed, np.nan), name, fit)
    steps = [step for step in steps if min(step.start, step.start + step.size) > 0.2 * abs(step.size)]
    if not steps:
        raise Undetermined("every step starts or stops the motor. Step by about 10 % around hover.")
    first = Response.fit(steps, first_order_guess(steps)).without_odd_steps(name, fit)
    if first.parameters.keys() != (guess := first_order_guess(first.steps)).keys():
        first = Response.fit(first.steps, guess)
    second = Response.fit(first.steps, second_order_guess(first.steps))
    # Far beyond critical damping, a second order is only a first order seen through a sensor's filter.
    swings = second.clearly_beats(first) and second.parameters["damping"] < 1.3
    swings = swings and not second.estimate(itemgetter("frequency")).vague
    best = second if swings else first
    lags = [lag for lag in ("lag", "lag_down") if lag in first.parameters]
    best.require_resolved(min(first.parameters[lag] for lag in lags), name)
    best.report(fit)
    for lag, direction in (("lag", "up"), ("lag_down", "down")):
        if swings:
            fit.accept(lag, best.estimate(lambda found: 2 * found["damping"] / found["frequency"]), TOO_VAGUE)
        elif lag not in lags:
            fit.give_up(f"the log has no step {direction} between two speeds. Add some.", lag)
    fit.response = best


def fit_rotor(log: RotorLog) -> RotorFit:
    timed = np.isfinite(log.time).any()
    log, fit = _tidied(log if timed else log._replace(time=np.arange(len(log.time), dtype=float))), RotorFit()
    if log.speed is None:
        fit.give_up(_missing("speed"), *LOADS, *_SPEEDS)
    else:
        holds = find_holds(log.time, log.speed, log.throttle, fit)
        for name in LOADS:
            with fit.attempting(name):
                _fit_load(name, log, holds, fit)
        with fit.attempting(*_SPEEDS):
            _fit_speeds(log, holds, fit)
    with fit.attempting(*_TIMES):
        if not timed:
            raise _missing("time")
        _fit_response(log, fit)
    if not fit.estimates:
        reasons = [*fit.gaps, *(f"left out: {omission}" for omission in fit.omissions)]
        raise InputError("\n  ".join(["there is too little good data for a fit.", *reasons]))
    return fit
