"""Files from the bench: a thrust stand's, a servo's steps and a pendulum's swing."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hil.logs.columns import TIME, Columns
from hil.logs.table import Column, read_table
from hil.spec.errors import InputError, Place

_POWERTRAIN = r"(powertrain \d+ )?"  # as the Flight Stand begins its names
_ROTOR = {
    "time": TIME,
    "throttle": _POWERTRAIN + r"(esc signal|esc throttle|esc|throttle|pwm)",
    "speed": _POWERTRAIN + r"(motor (optical |electrical )?speed|(rotation |rotor )?speed|omega|rpm ?\d*)",
    "thrust": _POWERTRAIN + r"(force fz thrust|thrust|force)",
    "torque": _POWERTRAIN + r"(torque mz torque|torque)",
    "voltage": _POWERTRAIN + r"(voltage|vbat)",
}
_SERVO = {"time": TIME, "command": r"command|cmd|setpoint|target|pwm", "angle": r"(measured )?(angle|position|tilt)"}
_SWING = {"time": TIME, "swing": r"swing|twist|angle|yaw|(yaw )?rate|gyro( ?z)?"}
_THROTTLE_RANGES = {"us": (1000.0, 2000.0), "\u03bcs": (1000.0, 2000.0), "%": (0.0, 100.0)}
_KINDS = {"thrust": "force", "torque": "torque", "voltage": "voltage"}


def _throttle(columns: Columns, column: Column, notes: list[str]) -> np.ndarray:
    if ends := re.fullmatch(r"(\d+(?:\.\d+)?)\.\.(\d+(?:\.\d+)?)", column.unit):
        low, high = float(ends[1]), float(ends[2])
    else:
        low, high = _THROTTLE_RANGES.get(column.unit.casefold(), (0.0, 0.0))
        if low:
            notes.append(f"Throttle runs from 1000 to 2000 µs. If not: --column=throttle={column.number + 1}:LOW..HIGH")
    if high <= low:
        raise columns.unit_needed("throttle", column, ["us", "%", "or its range, such as 0..1 or 1100..1900"])
    values = columns.table.numbers(column.number)
    for row in np.flatnonzero(values > high + 0.01 * (high - low))[:1]:
        raise InputError(
            f"a throttle of {values[row]:g} is beyond full, {high:g}. "
            f"Give its range with --column=throttle={column.number + 1}:LOW..HIGH.",
            columns.table.place(row),
        )
    return np.clip((values - low) / (high - low), 0, 1)


def _rotor_speeds(columns: Columns) -> list[np.ndarray]:
    """One for each rotor whose thrust the stand carries."""
    candidates = columns.candidates("speed")
    used = columns.in_use(candidates)
    speeds = [np.abs(columns.in_si("speed", column, "rotor speed")) for column in used]
    if len(candidates) > 1 and (
        "speed" in columns.chosen or all(re.fullmatch(r"rpm ?\d+", c.words) for c in candidates)
    ):
        for idle in (column for column in candidates if column not in used):
            raise InputError(
                f"{columns.table.label(idle.number)} has no speed. If that rotor stood still, list the others with "
                "--column=speed=A,B. If it turned, the thrust cannot be shared out.",
                Place(columns.table.file),
            )
        return speeds
    if sorted(column.words for column in used) == ["motor electrical speed", "motor optical speed"]:
        both = (speeds[0] > 0) & (speeds[1] > 0)
        if not both.any() or abs(np.median(speeds[0][both] / speeds[1][both]) - 1) > 0.02:
            raise columns.ambiguous("speed", used, ", and they disagree, as with a wrong number of poles")
        return [max(speeds, key=lambda speed: np.count_nonzero(speed > 0))]
    if len(used) > 1:
        raise columns.ambiguous("speed", used)
    return speeds


def read_rotor(file: Path, choices: Iterable[str] = ()) -> tuple[dict[str, np.ndarray], list[str]]:
    """The quantities that the file has, for one rotor and in SI, and notes on how it was read."""
    columns = Columns.of(read_table(file), _ROTOR, choices)
    notes: list[str] = []
    found = {name: columns.in_si(name, column, kind) for name, kind in _KINDS.items() if (column := columns.one(name))}
    speeds = _rotor_speeds(columns)
    if not speeds and "thrust" not in found:
        raise columns.missing("thrust")
    if speeds:
        found["speed"] = np.sqrt(np.mean(np.square(speeds), axis=0))
    if len(speeds) > 1:
        # A rotor that reads zero among turning ones may only have lost its signal.
        found["speed"][np.min(speeds, axis=0) < 0.1 * found["speed"]] = np.nan
        found.pop("torque", None)
        if "thrust" in found:
            found["thrust"] = found["thrust"] / len(speeds)
        notes.append(f"The thrust is that of {len(speeds)} rotors together. Their torques cancel, so none is used.")
    if throttle := columns.one("throttle"):
        found["throttle"] = _throttle(columns, throttle, notes)
    time = columns.one("time")
    found["time"] = columns.time(time) if time else np.full(len(columns.table.cells), np.nan)
    return found, notes


def read_servo(file: Path, choices: Iterable[str] = ()) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Time, the command in any unit, and the angle."""
    columns = Columns.of(read_table(file), _SERVO, choices)
    time, command, angle = map(columns.required, _SERVO)
    return columns.time(time), columns.table.numbers(command.number), columns.in_si("angle", angle, "angle")


def read_swing(file: Path, choices: Iterable[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Time, and anything that swings with the pendulum, in any unit."""
    columns = Columns.of(read_table(file), _SWING, choices)
    time, swing = map(columns.required, _SWING)
    return columns.time(time), columns.table.numbers(swing.number)
