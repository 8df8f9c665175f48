"""The samples of a log that a metric may rest on, and what is missing from them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.flight import Channel, Flight
from hil.grade.tracking import PARTS
from hil.logs.glitches import period, turns
from hil.logs.log import FRESH, Log, Span, latest, within
from hil.spec.expectations import MARGINS, STEP_METRICS
from hil.spec.units import display

_LEAST_SAMPLES = 5
_LEAST_COVERED = 0.9  # of the graded time
_JITTER = 0.05  # s between samples, which is no hole however fast the signal
_LONGEST_BLIND = 0.25  # s, or 2.5 periods of a slow signal, up to:
_SLOWEST = 0.6  # s
_LONGEST_UNCOMMANDED = 1.0  # s
_LARGE_RESET = {"position": 0.02, "attitude": np.radians(1)}
_SMALLEST_STEP = {"position": 0.05, "attitude": np.radians(2)}
_SHORTEST_STAY = 0.5  # s after a step
_STEADY = 1e-4  # m or rad
_SIGNALS = {
    "recovery_time": "position",
    "attitude_recovery_time": "attitude",
    "oscillation": "rates",
    "saturation": "motor_command",
    "command_rate": "motor_command",
    "energy": "shaft_power",
    "force_efficiency": "force_efficiency",
    "touchdown_speed": "impact_speed",
}
_TRACKED = ("position", "attitude", "rates")


class Reset(NamedTuple):
    """A jump of the estimate shows that it was wrong by that much, while the error read from it was not."""

    size: float
    share_before: float  # of the samples
    text: str


class Evidence(NamedTuple):
    flight: Flight | None  # with only the good samples; None if the metric is not gradable
    doubt: str = ""  # why it is not, or why its value cannot pass
    resets: tuple[Reset, ...] = ()


def _needs(metric: str) -> tuple[str, slice]:
    if metric in _SIGNALS:
        return _SIGNALS[metric], slice(None)
    whole, parts = PARTS[metric.split("_")[0]]
    return ("position", parts) if whole == "position" else ("attitude", slice(None))


def _holes(time: np.ndarray, graded: list[Span]) -> np.ndarray:
    """The start and the length of each stretch between samples, those at the ends of the graded time included."""
    edges = np.sort(np.concatenate([time, np.ravel(graded)]), kind="stable")
    return np.array([edges[:-1], np.diff(edges)])[:, within(edges[:-1], graded)]


def _changes(signal: str, values: np.ndarray) -> np.ndarray:
    return turns(values) if signal == "attitude" else np.linalg.norm(np.diff(values), axis=0)


def _resets(log: Log, signal: str, time: np.ndarray, values: np.ndarray) -> Iterator[Reset]:
    nears = np.unique(np.searchsorted(time, log.resets if signal in _LARGE_RESET else []))
    for near in nears[(nears > 0) & (nears < len(time))]:
        changes = _changes(signal, values[:, max(near - 5, 0) : near + 5])
        if (jump := float(changes.max() - np.median(changes))) > _LARGE_RESET[signal]:
            size = display(jump, "length" if signal == "position" else "angle", 2)
            yield Reset(jump, near / len(time), f"the estimator reset its {signal} by {size} at {time[near]:.1f} s")


def _shortfall(what: str, time: np.ndarray, graded: list[Span], usual: float, longest: float) -> str:
    starts, lengths = _holes(time, graded)
    if lengths.max() > longest:
        return f"it has no {what} for {lengths.max():.2g} s from {starts[lengths.argmax()]:.1f} s"
    covered = 1 - (lengths - usual)[lengths > max(1.5 * usual, _JITTER)].sum() / lengths.sum()
    return f"it has a {what} for only {covered:.0%} of the time" * bool(covered < _LEAST_COVERED)


def of_signal(log: Log, signal: str, parts: slice, graded: list[Span], against_setpoint: bool = True) -> Evidence:
    channels, words, wanted = log.flight.channels, signal.replace("_", " "), f"{signal}_setpoint"
    tracked = against_setpoint and signal in _TRACKED
    if absent := [name.replace("_", " ") for name in (signal, *[wanted] * tracked) if name not in channels]:
        return Evidence(None, f"it has no {' and no '.join(absent)}")
    time, values = channels[signal]
    # A jittery logger is as good as its slow samples.
    usual = min(max(period(time), float(np.quantile(np.diff(time), 0.8)) if len(time) > 1 else 0), _SLOWEST)
    good = within(time, graded) & np.isfinite(values[parts]).all(axis=(0, 2))
    if good.sum() < _LEAST_SAMPLES:
        return Evidence(None, f"it has no valid {words} in the graded time")
    blind = min(max(_LONGEST_BLIND, 2.5 * usual), _SLOWEST)
    doubt = _shortfall(f"valid {words}", time[good], graded, usual, blind)
    resets = tuple(_resets(log, signal, time[good], values[parts, good, 0]))
    kept = {signal: values}
    if tracked:
        kept[wanted] = latest((channels[wanted].time, channels[wanted].values[:, :, 0]), time)[:, :, None]
        good &= np.isfinite(kept[wanted][parts]).all(axis=(0, 2))
        if good.sum() < _LEAST_SAMPLES:
            return Evidence(None, f"it has no {words} setpoint under {FRESH:g} s old in the graded time")
        doubt = doubt or _shortfall(f"fresh {words} setpoint", time[good], graded, usual, _LONGEST_UNCOMMANDED)
    channels = {name: Channel(time[good], each[:, good]) for name, each in kept.items()}
    limits = {name: span for name, span in log.flight.limits.items() if name in channels}
    return Evidence(replace(log.flight, channels=channels, limits=limits), doubt, resets)


def _steps(flight: Flight, signal: str) -> tuple[Span, ...]:
    """Jumps of a setpoint that was steady before, and stays."""
    time, values = flight.channels[f"{signal}_setpoint"]
    changes = _changes(signal, values[:, :, 0])
    moves = np.flatnonzero(changes > _STEADY) + 1
    edges = np.concatenate([[time[0]], time[moves], [time[-1]]])
    stays = np.diff(edges) >= _SHORTEST_STAY
    clean = np.flatnonzero((changes[moves - 1] > _SMALLEST_STEP[signal]) & stays[:-1] & stays[1:])
    return tuple((float(edges[i + 1]), float(edges[i + 2])) for i in clean)


def evidence_for(log: Log, metric: str, graded: list[Span]) -> list[Evidence]:
    """One for each signal that the metric is the worst of."""
    if metric in MARGINS:
        return [Evidence(None, "a margin takes repeated flights in the simulator")]
    if metric not in STEP_METRICS:
        return [of_signal(log, *_needs(metric), graded)]
    stepped = []
    for signal in _SMALLEST_STEP:
        found = of_signal(log, signal, slice(None), graded)
        if found.flight and (steps := _steps(found.flight, signal)):
            stepped.append(found._replace(flight=replace(found.flight, steps=steps)))
    return stepped or [Evidence(None, "its setpoint has no step in the graded time")]
