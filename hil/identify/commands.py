"""From the files and figures that a user gives to a fit, its plot, the vehicle file and a summary."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hil.identify import summary
from hil.identify.blame import blaming
from hil.identify.findings import Estimate, Findings
from hil.identify.pendulum import Platform, Swing, moment_of_inertia, time_swing
from hil.identify.rotor import RotorLog, fit_rotor
from hil.identify.servo import ServoLog, fit_servo
from hil.logs import stand
from hil.spec.errors import InputError
from hil.spec.units import Quantity, display

_ASSUMED_ERRORS = {"mass": 0.002, "length": 0.001}  # of a kitchen scale and a tape
_STOPWATCH, _COUNTED_SWINGS = 0.2, 20  # s, over so many swings where the user gives the period of one


class Output(NamedTuple):
    plots: Path | None  # the folder
    vehicle: Path | None
    keep: list[str]
    as_json: bool


class Hanging(NamedTuple):
    """The pendulum with or without the vehicle, as typed."""

    mass: str | None
    period: str | None
    log: Path | None


def _deliver(fit: Findings, part: str, plot: Path | None, output: Output) -> str:
    written = {}
    if output.vehicle:
        from hil.identify.vehicle_file import update_vehicle

        written = update_vehicle(output.vehicle, part, fit, output.keep)
    if output.as_json:
        return json.dumps(summary.as_data(fit, plot, written), allow_nan=False)
    return summary.as_text(fit, plot, written, {})


def _plot_file(log: Path, output: Output) -> Path | None:
    return output.plots / f"{log.stem}.png" if output.plots else None


def identify_rotor(file: Path, columns: list[str], output: Output) -> str:
    found, notes = stand.read_rotor(file, columns)
    log = RotorLog(**found)
    with blaming(file):
        fit = fit_rotor(log)
    fit.notes += notes
    if plot := _plot_file(file, output):
        from hil.identify.plots import write_rotor_plot

        write_rotor_plot(log, fit, plot)
    return _deliver(fit, "rotor", plot, output)


def identify_servo(file: Path, columns: list[str], output: Output) -> str:
    log = ServoLog(*stand.read_servo(file, columns))
    with blaming(file):
        fit = fit_servo(log)
    if plot := _plot_file(file, output):
        from hil.identify.plots import write_servo_plot

        write_servo_plot(log, fit, plot)
    return _deliver(fit, "servo", plot, output)


def _measured(option: str, text: str, kind: str, usual_error: float, fit: Findings) -> Estimate:
    written, *error = re.split(r"±|\+/?-", text, maxsplit=1)
    try:
        value = Quantity(kind, positive=True).parse(written)
        if (
            error
            and not re.search(r"[^\d.\s]", error[0])
            and re.search(r"[^\d.\s]", written)
            and error[0].strip() != "0"
        ):
            raise ValueError("the error needs a unit too.")
        margin = Quantity(kind, low=0).parse(error[0], {kind: {"%": value / 100}}) if error else usual_error
    except ValueError as problem:
        raise InputError(f"--{option}: {problem}") from None
    if margin >= value:
        raise InputError(f"--{option}={text} is no larger than its error, {display(margin, kind)}. Check the units.")
    if not error:
        fit.notes.append(f"--{option} is taken as good to {display(margin, kind)}. To say otherwise, add +-ERROR.")
    return Estimate.around(value, margin)


def identify_inertia(
    loaded: Hanging,
    empty: Hanging,
    radius: str,
    length: str,
    swings: int,
    columns: list[str],
    axis: str | None,
    output: Output,
) -> str:
    if output.vehicle and not axis:
        raise InputError("--write needs --axis: x, y or z, whichever pointed up.")
    fit = Findings()
    logs: dict[str, tuple[np.ndarray, np.ndarray, Swing]] = {}

    def weighed_and_timed(hanging: Hanging, prefix: str) -> tuple[Estimate, Estimate]:
        if not hanging.mass or bool(hanging.period) == bool(hanging.log):
            raise InputError(
                f"give --{prefix}mass, and either --{prefix}period or {'--platform-log' if prefix else 'a log'}."
            )
        if hanging.log:
            time, values = stand.read_swing(hanging.log, columns)
            with blaming(hanging.log):
                swing = time_swing(time, values)
            logs["empty platform" if prefix else "with the vehicle"], period = (time, values, swing), swing.period
        else:
            error = _STOPWATCH if swings > 1 else _STOPWATCH / _COUNTED_SWINGS
            period = Estimate(
                *(part / swings for part in _measured(f"{prefix}period", hanging.period or "", "time", error, fit))
            )
        fit.estimates[f"{prefix}period".replace("-", "_")] = period
        return _measured(f"{prefix}mass", hanging.mass, "mass", _ASSUMED_ERRORS["mass"], fit), period

    mass, period = weighed_and_timed(loaded, "")
    platform = Platform(*weighed_and_timed(empty, "platform-")) if any(empty) else None
    reach = _measured("radius", radius, "length", _ASSUMED_ERRORS["length"], fit)
    wires = _measured("length", length, "length", _ASSUMED_ERRORS["length"], fit)
    if not platform:
        fit.notes.append("Without --platform-mass and its period, the platform counts as weightless.")
    if wires.value < 3 * reach.value:
        fit.notes.append("Wires shorter than three radii make the result less sure than its interval says.")
    found = moment_of_inertia(mass, reach, wires, period, platform)
    fit.accept("inertia", found, "the errors are too large beside it. Time more swings, or use a lighter platform.")
    source = loaded.log or empty.log
    if plot := _plot_file(source, output) if source else None:
        from hil.identify.plots import write_swing_plot

        write_swing_plot(logs, plot)
    return _deliver(fit, f"inertia.{axis}", plot, output)
