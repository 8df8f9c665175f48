"""What is kept of a batch of flights: each trial's metrics, and summaries for plots. Batches merge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hil.flight import Flight
from hil.grade import summaries
from hil.grade.metrics import Request, measure
from hil.grade.summaries import Histogram, Spread, Worst
from hil.grade.tracking import Tracking
from hil.spec.cases import Case
from hil.spec.expectations import Expectation
from hil.spec.signals import Ending
from hil.spec.usercode import UserCode, describe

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


@dataclass(frozen=True)
class Measured:
    index: np.ndarray
    ending: np.ndarray
    end_time: np.ndarray
    values: dict[str, np.ndarray]
    fault: str  # what stopped the controller
    missing: dict[str, str]  # why a metric of the user's has no value
    spreads: dict[str, Spread]
    commands: dict[str, Histogram]
    worst: Worst | None
    traces: dict[int, Flight]  # of every trial, if that was asked for

    @property
    def crashed(self) -> np.ndarray:
        return np.asarray(self.ending != Ending.COMPLETED)


def own_metric(flight: Flight, code: UserCode, window: tuple[float, float]) -> tuple[np.ndarray, str]:
    function, values, problem = code.load(), np.full(len(flight), np.nan), ""
    for i in np.flatnonzero(~flight.crashed):
        try:
            values[i] = float(function(replace(flight.trial(int(i)), window=window)))
        except (Exception, SystemExit) as error:
            message, place = describe(error)
            problem = f"{code.text} raised {message}" + (f" at {place}" if place else "")
    return np.where(np.isfinite(values), values, np.nan), problem


def margins(values: np.ndarray, side: str, limit: float) -> np.ndarray:
    """The share of a `max` or `min` limit that each value leaves. In SI for a limit of zero."""
    return np.asarray((limit - values if side == "max" else values - limit) / (abs(limit) or 1.0))


def _worst(case: Case, flight: Flight, index: np.ndarray, values: dict[str, np.ndarray]) -> Worst:
    excesses = [
        -margins(values[name], side, limit)
        for name, expectation in case.scenario.expect.items()
        for side in ("max", "min")
        if (limit := getattr(expectation, side)) is not None and not expectation.is_margin
    ]
    # With no limit, the headline metric ranks the trials, and none of them counts as a miss.
    excesses = excesses or [-1 / (1 + values[_ALWAYS[case.scenario.track][0]])]
    # A limit of zero that is met exactly, as by a trial with no saturation, would hide every other limit.
    badness = np.nan_to_num(np.where(np.array(excesses) == 0, -1.0, excesses).max(axis=0), nan=np.inf)
    if crashed := bool(flight.crashed.any()):
        badness = np.where(flight.crashed, -np.nan_to_num(flight.end_time), -np.inf)
    i = int(badness.argmax())
    return Worst((crashed, float(badness[i])), int(index[i]), summaries.traces_of(flight, [i])[0])


def measure_flight(case: Case, flight: Flight, index: np.ndarray, trace_all: bool = False) -> Measured:
    tracking, values, missing = Tracking(flight), {}, {}
    with np.errstate(all="ignore"):
        for name, expectation in measured_in(case).items():
            window = case.scenario.window(expectation)
            if expectation.own:
                values[name], missing[name] = own_metric(flight, case.own_code(name), window)
            else:
                values[name] = measure(tracking, Request(expectation.metric, *window, expectation.within))
        errors = [name.removesuffix("_rms") for name in _ALWAYS[case.scenario.track]]
        spreads = {error: summaries.spread_of(tracking, error, case.scenario.duration) for error in errors}
        commands = summaries.commands_of(flight, case.vehicle)
        worst = _worst(case, flight, index, values)
    traces = (
        dict(zip(index.tolist(), summaries.traces_of(flight, range(len(flight))), strict=True)) if trace_all else {}
    )
    return Measured(
        index, flight.ending, flight.end_time, values, flight.fault, missing, spreads, commands, worst, traces
    )


def never_measured(case: Case, index: np.ndarray, fault: str) -> Measured:
    """Trials whose controller took its process down with it. They count as crashes."""
    nothing = np.full(len(index), np.nan)
    values = dict.fromkeys(measured_in(case), nothing)
    return Measured(index, np.full(len(index), Ending.PILOT_FAULT), nothing, values, fault, {}, {}, {}, None, {})


def merged(parts: Sequence[Measured]) -> Measured:
    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    def gathered(field: str) -> dict[str, list[Any]]:
        found: list[dict[str, Any]] = [getattr(part, field) for part in parts]
        names = dict.fromkeys(name for each in found for name in each)
        return {name: [each[name] for each in found if name in each] for name in names}

    return Measured(
        joined("index"),
        joined("ending"),
        joined("end_time"),
        {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values},
        next((part.fault for part in parts if part.fault), ""),
        {name: problem for part in parts for name, problem in part.missing.items() if problem},
        {name: summaries.merged_spread(each) for name, each in gathered("spreads").items()},
        {name: summaries.merged_histogram(each) for name, each in gathered("commands").items()},
        max((part.worst for part in parts if part.worst), key=lambda worst: worst.badness, default=None),
        {trial: trace for part in parts for trial, trace in part.traces.items()},
    )
