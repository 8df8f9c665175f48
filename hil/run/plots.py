"""What a run record keeps for drawing."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hil.flight import Flight
from hil.flight.packing import pack
from hil.grade.measurements import Measured
from hil.grade.summaries import Histogram
from hil.spec.conditions import Role
from hil.spec.signals import Ending

if TYPE_CHECKING:  # it imports the simulator, which grading a log does not need
    from hil.run.attempts import WireResult

_STEP = 1e-5  # s, m or rad
_DECIMALS = {"rotor_speed_command": 0, "tilt": 3, "tilt_command": 3}  # their noise would fill the record
_MOST_BARS = 60


def numbers(values: Any, figures: int = 7) -> Any:
    """For JSON, which has no NaN."""
    array = np.asarray(values, float)
    listed = [float(f"{x:.{figures}g}") if x - x == 0 else None for x in np.atleast_1d(array).tolist()]
    return listed if array.ndim else listed[0]


class WorstPair(NamedTuple):
    """The policy's worst trial, and the baseline on the same one."""

    trial: int
    only_over_the_wire: bool
    traces: dict[Role, Flight]


def worst_pair(
    seen: dict[Role, Measured], wire: "WireResult", fly_baseline: Callable[[int], Flight | None]
) -> WorstPair | None:
    """`fly_baseline` flies a trial again, in a batch too large to have kept them all."""
    worst = seen["policy"].worst if "policy" in seen else None
    missed = [one for attempt in wire.counted("policy") if (one := attempt.measured.worst) and one.missed]
    if only_over_the_wire := bool(missed and not (worst and worst.missed)):
        worst = max(missed, key=lambda one: one.badness)
    if not worst:
        return None
    traces: dict[Role, Flight] = {"policy": worst.trace}
    baseline = seen.get("baseline")
    if baseline and (trace := baseline.traces.get(worst.trial) or (not baseline.fault and fly_baseline(worst.trial))):
        traces["baseline"] = trace
    return WorstPair(worst.trial, only_over_the_wire, traces)


def _errors(sides: dict[Role, Measured]) -> str:
    errors: dict[str, dict[Role, Any]] = {}
    for side, measured in sides.items():
        for error, (time, trials, total, low, high) in measured.spreads.items():
            series = {"time": time, "mean": total / np.maximum(trials, 1), "low": low, "high": high}
            errors.setdefault(error, {})[side] = {key: values[trials > 0] for key, values in series.items()}
    return pack(errors, _STEP)


def _bars(sides: dict[Role, Histogram]) -> dict[str, Any]:
    """The bins that either side used, pooled to a number that can be read."""
    start, width, _ = next(iter(sides.values()))
    used = np.flatnonzero(sum(histogram.counts for histogram in sides.values()))
    first, end = int(used[0]), int(used[-1]) + 1
    pooled = math.ceil((end - first) / _MOST_BARS)
    bars = np.arange(0, end - first, pooled)
    counts = {side: np.add.reduceat(histogram.counts[first:end], bars).tolist() for side, histogram in sides.items()}
    return {"start": numbers(start + first * width), "width": numbers(pooled * width), "counts": counts}


def _commands(sides: dict[Role, Measured]) -> dict[str, Any]:
    by_name: dict[str, dict[Role, Histogram]] = {}
    for side, measured in sides.items():
        for name, histogram in measured.commands.items():
            if histogram.counts.any():
                by_name.setdefault(name, {})[side] = histogram
    return {name: _bars(histograms) for name, histograms in by_name.items()}


def _trace(flight: Flight) -> dict[str, Any]:
    channels = {"time": flight.channels["position"].time}
    for name, (_, values) in flight.channels.items():
        channels[name] = values[:, :, 0].round(_DECIMALS[name]) if name in _DECIMALS else values[:, :, 0]
    return {
        "ending": Ending(flight.ending[0]).name.lower(),
        "end_time": numbers(flight.end_time[0]),
        "reference": flight.reference,
        "channels": pack(channels, _STEP),
    }


def plots_of(sides: dict[Role, Measured], twin: dict[Role, Measured], worst: WorstPair | None) -> dict[str, Any]:
    plots: dict[str, Any] = {"errors": _errors(sides), "commands": _commands(sides)}
    if twin:
        plots["twin_errors"] = _errors(twin)
    if worst:
        flights = {side: _trace(flight) for side, flight in worst.traces.items()}
        plots["replay"] = {"trial": worst.trial, "only_over_the_wire": worst.only_over_the_wire, "flights": flights}
    return plots
