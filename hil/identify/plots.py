"""Each fit beside its data, so that a person can see whether to believe it."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hil.identify.figures import margins, save
from hil.identify.pendulum import Swing
from hil.identify.response import Response
from hil.identify.rotor import LOADS, RotorFit, RotorLog
from hil.identify.servo import ServoFit, ServoLog

_DATA, _FIT, _UNUSED = "#0b63c5", "#1b1b1b", "#b3261e"
_RPM = 30 / math.pi
_LABELS = {"thrust": "thrust (N)", "torque": "torque (N m)", "speed": "speed (rpm)", "throttle": "throttle"}
_MOST_DOTS = 20_000


def _panels(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(12, 2.8 * rows))
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw={**margins(figure), "hspace": 0.3})


def _history(axes: Axes, time: np.ndarray, values: np.ndarray, label: str) -> None:
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[:: 1 + len(rows) // _MOST_DOTS]
    timed = np.isfinite(time).any()
    axes.plot(time[rows] if timed else rows + 1, values[rows], ".", color=_DATA, markersize=6 if len(rows) < 100 else 2)
    axes.set(xlabel="time (s)" if timed else "row", ylabel=label)
    if len(rows):
        _ignore_spikes(axes, values[rows])


def _ignore_spikes(axes: Axes, values: np.ndarray) -> None:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    if np.ptp(values) > 4 * (high - low) > 0:
        axes.set_ylim(low - 0.5 * (high - low), high + 0.5 * (high - low))


def _steps(axes: Axes, response: Response) -> None:
    for i, (step, curve) in enumerate(zip(response.steps, response.curves(), strict=True)):
        colour = _DATA if step.size > 0 else "#c77700"
        first = all((other.size > 0) != (step.size > 0) for other in response.steps[:i])
        label = ("up" if step.size > 0 else "down") if first else None
        axes.plot(1000 * step.time, step.progress, ".", color=colour, markersize=3, alpha=0.5, label=label)
        fitted = (curve - step.start) / step.size
        axes.plot(1000 * step.time, fitted, color=_FIT, linewidth=0.5, zorder=3, label=None if i else "fit")
    axes.set(xlabel="time from the command (ms)", ylabel="share of the step")


def _levels(axes: Axes, used: tuple[np.ndarray, np.ndarray], unused: tuple[np.ndarray, np.ndarray]) -> None:
    axes.plot(*used, "o", color=_DATA, markersize=4, label="steady")
    if len(unused[0]):
        axes.plot(*unused, "x", color=_UNUSED, label="left out")
        _ignore_spikes(axes, np.r_[used[1], unused[1]])


def write_rotor_plot(log: RotorLog, fit: RotorFit, file: Path) -> None:
    """The log on the left, and what was fitted to it on the right."""
    columns = {
        name: values for name in _LABELS if (values := getattr(log, name)) is not None and np.isfinite(values).any()
    }
    figure, grid = _panels(max(len(columns), len(fit.curves) + bool(fit.response)), 2)
    for axes, (name, values) in zip(grid[:, 0], columns.items(), strict=False):
        _history(axes, log.time, values * (_RPM if name == "speed" else 1), _LABELS[name])
    fits = iter(grid[:, 1])
    for name, column in LOADS.items():
        if curve := fit.curves.get(column):
            axes, found = next(fits), fit.estimates[name]
            _levels(axes, *((levels.speed * _RPM, levels.value) for levels in curve))
            speed = np.linspace(0, curve.used.speed.max(), 50)
            axes.plot(
                speed * _RPM, found.value * speed**2, color=_FIT, linewidth=1, label=f"{name} = {found.value:.4g}"
            )
            axes.fill_between(speed * _RPM, found.low * speed**2, found.high * speed**2, color="0.85", label="95 %")
            axes.set(xlabel=_LABELS["speed"], ylabel=f"tared {_LABELS[column]}")
    if curve := fit.curves.get("throttle"):
        axes, ends = next(fits), np.array([curve.used.value.min(), curve.used.value.max()])
        _levels(axes, *((levels.value, levels.speed * _RPM) for levels in curve))
        line = fit.estimates["speed_offset"].value + fit.estimates["speed_constant"].value * ends
        axes.plot(ends, line * _RPM, color=_FIT, linewidth=1, label="fit")
        axes.set(xlabel=_LABELS["throttle"], ylabel=_LABELS["speed"])
    if fit.response:
        _steps(next(fits), fit.response)
    save(figure, file)


def write_servo_plot(log: ServoLog, fit: ServoFit, file: Path) -> None:
    figure, ((history, steps),) = _panels(1, 2)
    _history(history, log.time, np.degrees(log.angle), "angle (deg)")
    if fit.response:
        _steps(steps, fit.response)
    save(figure, file)


def write_swing_plot(swings: dict[str, tuple[np.ndarray, np.ndarray, Swing]], file: Path) -> None:
    """Each swing's time, readings and fit, by its name."""
    figure, grid = _panels(len(swings), 1)
    for axes, (name, (time, values, swing)) in zip(grid[:, 0], swings.items(), strict=True):
        _history(axes, time, values, name)
        axes.plot(swing.time, swing.fitted, color=_FIT, linewidth=0.7, label=f"period {swing.period.value:.4f} s")
    save(figure, file)
