"""From a log's motor commands to speed commands for the vehicle file's rotors."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from hil.flight import Channel
from hil.logs.log import Log
from hil.spec.errors import InputError
from hil.spec.vehicle import Vehicle

Meaning = Literal["speed", "thrust"]
# Crazyflie firmware: M1 is at the front right, and the others follow clockwise. Each gets a duty cycle.
_CRAZYFLIE_CORNERS = [(1, -1), (-1, -1), (-1, 1), (1, 1)]


class Motors(NamedTuple):
    """As the user says."""

    order: str | None = None  # the log's motor, counted from 1, for each rotor
    meaning: Meaning | None = None  # what a command from 0 to 1 is proportional to


def _crazyflie_order(vehicle: Vehicle) -> list[int] | None:
    corners = [(int(np.sign(rotor.position.x)), int(np.sign(rotor.position.y))) for rotor in vehicle.rotors]
    return [*map(_CRAZYFLIE_CORNERS.index, corners)] if sorted(corners) == sorted(_CRAZYFLIE_CORNERS) else None


def _typed_order(text: str, rotors: int, motors: int) -> list[int]:
    order = [int(part) - 1 if part.strip().isdecimal() else -1 for part in text.split(",")]
    if len(order) != rotors or len(set(order)) != rotors or not all(0 <= motor < motors for motor in order):
        raise InputError(f"--motors={text} must give {rotors} different numbers from 1 to {motors}, with commas.")
    return order


def with_speed_commands(log: Log, vehicle: Vehicle, motors: Motors) -> Log:
    flight, rotors, is_crazyflie = log.flight, len(vehicle.rotors), "nanobench" in log.format.lower()
    if speeds := flight.channels.get("rotor_speed_command"):
        if any(motors):
            raise InputError("this log has speed commands in the vehicle file's order. Drop --motors and --command.")
        if len(speeds.values) != rotors:
            raise InputError(f"the log has {len(speeds.values)} rotors, and {vehicle.name} has {rotors}.")
        return log
    if "motor_command" not in flight.channels:
        raise InputError("this needs the motor commands, which the log lacks. See what it holds with hil inspect.")
    time, values = flight.channels["motor_command"]
    order = _crazyflie_order(vehicle) if is_crazyflie else None
    if motors.order:
        order = _typed_order(motors.order, rotors, len(values))
    if not order:
        raise InputError(
            f"say which of the log's {len(values)} motors drives each of the {rotors} rotors of {vehicle.name}, "
            "counted from 1. For the x500's rotors under PX4 or ArduPilot, that is --motors=1,4,2,3."
        )
    if not (meaning := motors.meaning or ("speed" if is_crazyflie else None)):
        raise InputError("say what a motor command is proportional to: --command=speed or --command=thrust.")
    share = np.clip(values[order], 0.0, 1.0) ** (1.0 if meaning == "speed" else 0.5)
    commands = Channel(time, share * vehicle.motor.max_speed)
    return replace(log, flight=replace(flight, channels={**flight.channels, "rotor_speed_command": commands}))
