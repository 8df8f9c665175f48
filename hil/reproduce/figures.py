"""The papers' figures, drawn from the flights that their claims were judged on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from hil.learn.margins import GENTLE, PAPER_RANGES, command_shares
from hil.maths.rotation import Quat
from hil.reproduce import omav, sprayer
from hil.reproduce.lab import Flown, Lab
from hil.reproduce.targets import TUNED

_POLICY, _PD = "tab:red", "tab:blue"  # as in the OMAV paper
_AXES = ("roll", "pitch", "yaw")


@contextmanager
def _figure(file: Path, title: str, rows: int, columns: int, **shared: Any) -> Iterator[Any]:
    figure = Figure(figsize=(max(4.2 * columns, 7), 2.9 * rows + 0.8), layout="constrained")
    figure.suptitle(title)
    yield figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
    # Labels repeat from panel to panel, so one legend serves all.
    lines = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(file, dpi=110)


def _angle(axes: Any, flown: Flown, axis: str, label: str, channel: str = "attitude", **style: Any) -> None:
    time, attitude = flown.first.channels[channel]
    axes.plot(time, np.degrees(Quat(*attitude[:, :, 0]).euler()[_AXES.index(axis)]), label=label, **style)
    axes.set(xlabel="time (s)", ylabel=f"{axis} (°)")


def _wanted(axes: Any, flown: Flown, axis: str) -> None:
    _angle(axes, flown, axis, "setpoint", "attitude_setpoint", color="black", linestyle=":", linewidth=1)


def _spread(axes: Any, flown: Flown) -> None:
    time, trials, total, low, high = flown.measured.spreads["attitude"]
    axes.fill_between(time, np.degrees(low), np.degrees(high), color=_POLICY, alpha=0.2, label="all trials")
    axes.plot(time, np.degrees(total / np.where(trials, trials, np.nan)), color=_POLICY, label="mean")
    axes.axhline(1, color="black", linestyle=":", label="1°")
    axes.set(xlabel="time (s)", ylabel="attitude error (°)")


def of_sprayer(lab: Lab) -> None:
    with _figure(lab.out / "sprayer_fig6_7_8_steps.png", "One policy at every fill", 1, 2) as ((roll, yaw),):
        for axes, axis, end in ((roll, "roll", 2.2), (yaw, "yaw", 4.0)):
            for fill in sprayer.FILLS:
                _angle(axes, flown := sprayer.step(lab, fill, axis=axis), axis, fill)
            _wanted(axes, flown, axis)
            axes.set_xlim(0.9, end)
    with _figure(lab.out / "sprayer_fig9_noise.png", "Holding level with ±1° of noise", 1, 1) as ((axes,),):
        _spread(axes, sprayer.noisy(lab))
    with _figure(lab.out / "sprayer_fig10_11_pid.png", "The policy and three PIDs", 1, 2, sharey=True) as (row,):
        for axes, fill in zip(row, ("full", "empty"), strict=True):
            for name, colour in (("pid_empty", _PD), ("pid_full", "tab:green"), ("pid", "0.6"), (None, _POLICY)):
                _angle(axes, flown := sprayer.step(lab, fill, name), "roll", name or "policy", color=colour)
            _wanted(axes, flown, "roll")
            axes.set(title=f"tank {fill}", xlim=(0.9, 2.2))
    with _figure(lab.out / "sprayer_fig12_recovery.png", "Recovery from random attitudes", 1, 1) as ((axes,),):
        _spread(axes, sprayer.recovery(lab))
        axes.set_yscale("log")
    with _figure(lab.out / "sprayer_fig15_18_tracking.png", "Tracking a pilot's commands", 2, 3) as grid:
        for row, fill in zip(grid, ("empty", "half"), strict=True):
            flown = sprayer.piloted(lab, tank={"fill": sprayer.FILLS[fill]})
            for axes, axis in zip(row, _AXES, strict=True):
                _angle(axes, flown, axis, "policy", color=_POLICY)
                _wanted(axes, flown, axis)
                axes.set_title(f"tank {fill}")


def _errors(lab: Lab, name: str, title: str, conditions: Sequence[str]) -> None:
    sides = ((None, _POLICY), ("pd", _PD), *zip(TUNED, ("tab:green", "0.5", "tab:olive", "k"), strict=True))
    rows = ((("x", "y", "z", "position"), 1000, "mm"), ((*_AXES, "attitude"), np.degrees(1), "°"))
    title += "\nMedian trial, with the 5th to 95th percentile"
    with _figure(lab.out / name, title, 2, len(conditions), sharey="row") as grid:
        for row, (errors, scale, unit) in zip(grid, rows, strict=True):
            for axes, condition in zip(row, conditions, strict=True):
                for place, (side, colour) in enumerate(sides):
                    flown = omav.flown(lab, condition, side)
                    values = np.array([flown.values[f"{error}_rms"] for error in errors])[:, ~flown.measured.crashed]
                    if values.size:
                        low, middle, high = np.percentile(values * scale, [5, 50, 95], axis=1)
                        at = np.arange(4) + 0.7 * ((place + 0.5) / len(sides) - 0.5)
                        axes.errorbar(
                            at, middle, (middle - low, high - middle), fmt="o", color=colour, label=side or "policy"
                        )
                axes.set(title=condition, yscale="log", xticks=range(4), xticklabels=[*errors[:3], "norm"])
            row[0].yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            row[0].yaxis.set_minor_formatter(NullFormatter())
            row[0].set_ylabel(f"RMS {errors[-1]} error ({unit})")


def of_omav(lab: Lab) -> None:
    _errors(lab, "omav_fig5_nominal.png", "Pose errors", omav.NOMINAL)
    _errors(lab, "omav_fig6_payload.png", "Pose errors with 500 g on one leg", omav.LOADED)
    _errors(lab, "omav_fig7_wind.png", "Pose errors in the jet of a fan", omav.FANNED)
    sides = (("pd", _PD), (None, _POLICY))
    with _figure(lab.out / "omav_fig8_commands.png", "Commands in one trial of each condition", 1, 2) as (row,):
        for axes, name, label in zip(row, PAPER_RANGES, ("tilt rate", "rotor acceleration"), strict=True):
            for side, colour in sides:
                flights = [omav.flown(lab, condition, side).first for condition in omav.CONDITIONS]
                if shares := [command_shares(f, PAPER_RANGES)[name] for f in flights if not f.crashed[0]]:
                    style = {"color": colour, "alpha": 0.5, "label": side or "policy"}
                    axes.hist(np.concatenate(shares).ravel().clip(-1, 1), 101, range=(-1, 1), density=True, **style)
            for edge in (-GENTLE, GENTLE):
                axes.axvline(edge, color="black", linestyle=":", label="20 %")
            axes.set(xlabel=f"{label}, as a share of its range", ylabel="density")
    with _figure(lab.out / "omav_fig9_tilts.png", "Arm commands in hover", 2, 3, sharex=True, sharey=True) as grid:
        for arm, axes in enumerate(grid.flat):
            for side, colour in sides:
                time, tilts = omav.flown(lab, "hover", side).first.channels["tilt_command"]
                axes.plot(time, np.degrees(tilts[arm, :, 0]), color=colour, linewidth=0.8, label=side or "policy")
            axes.set(title=f"arm {arm + 1}", xlabel="time (s)", ylabel="tilt (°)")
            axes.label_outer()


def recoveries_in_training(progress: Mapping[str, Sequence[tuple[int, int]]], out: Path) -> None:
    with _figure(out / "sprayer_fig12_learning.png", "Recoveries as training goes on", 1, 1) as ((axes,),):
        for name, points in progress.items():
            steps, counts = np.transpose(points)
            axes.plot(steps / 1e6, counts, "o-", label=name)
        axes.set(xlabel="million steps", ylabel="within 2° after 5 s, of 100", ylim=(-3, 103))
