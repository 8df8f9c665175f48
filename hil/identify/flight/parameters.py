"""What a flight can show of a vehicle, and where a vehicle file holds it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hil.maths.scalar import GRAVITY, Scalar
from hil.physics.air import AIR_DENSITY
from hil.spec.airframe import airframe_of
from hil.spec.document import split_path
from hil.spec.model import value_at, with_value
from hil.spec.vehicle import Vehicle

Values = dict[str, float]

AXES = ("forward", "sideways", "vertical", "roll", "pitch", "yaw")
INERTIAS = {"inertia_x": "roll", "inertia_y": "pitch", "inertia_z": "yaw"}
EARLIEST, LATEST = -0.02, 0.1  # the delay in s; a log can stamp a command after its effect
PATHS = {
    "thrust_coefficient": "propeller.thrust_coefficient",
    "lag": "motor.lag",
    "lag_down": "motor.lag_down",
    "frequency": "motor.frequency",
    "damping": "motor.damping",
    "drag": "propeller.drag",
    "drag_area": "drag_area",
    "inflow": "propeller.inflow",
    **{name: f"inertia.{name[-1]}" for name in INERTIAS},
}
RESPONSE = ("lag", "lag_down", "frequency", "damping")
_FURTHEST = 20.0  # times the file's value, or a usual one


class Parameter(NamedTuple):
    nominal: float
    scale: float  # a usual size
    low: float
    high: float
    shown_by: tuple[str, ...]  # the axes in whose accelerations it shows
    widest: float | None = None  # half-interval, for one that is not judged by a share of itself


def voltage_exponent_of(vehicle: Vehicle) -> float:
    """Thrust goes with this power of the voltage in the simulator."""
    return 2.0 if vehicle.battery and not vehicle.battery.governed else 0.0


def parameters_of(vehicle: Vehicle, has_voltage: bool) -> dict[str, Parameter]:
    def positive(name: str, *axes: str) -> Parameter:
        value = float(value_at(vehicle, split_path(PATHS[name])))
        return Parameter(value, value, value / _FURTHEST, value * _FURTHEST, axes)

    def from_zero(value: float, usual: float, *axes: str) -> Parameter:
        return Parameter(float(value), usual, 0.0, _FURTHEST * max(usual, value), axes)

    driven, mass, blades = AXES[2:], vehicle.mass, vehicle.propeller
    summed_speed = math.sqrt(mass * GRAVITY * len(vehicle.rotors) / blades.thrust_coefficient)
    inflow = airframe_of(vehicle, (), 1.0).propeller.inflow * blades.radius
    found = {
        "thrust_coefficient": positive("thrust_coefficient"),
        "command_exponent": Parameter(2.0, 2.0, 0.3, 6.0, ("vertical",), 0.6),
        "voltage_exponent": Parameter(voltage_exponent_of(vehicle), 2.0, -2.0, 6.0, ("vertical",), 1.0),
        **{name: positive(name, *driven) for name in RESPONSE if getattr(vehicle.motor, name)},
        "delay": Parameter(min(float(vehicle.delay), LATEST), 0.02, EARLIEST, LATEST, driven, 0.01),
        "drag": from_zero(blades.drag, 0.3 * mass / summed_speed, *AXES[:2]),
        "drag_area": from_zero(vehicle.drag_area, 0.1 * mass / AIR_DENSITY, *AXES[:2]),
        "inflow": from_zero(inflow, 5.0, "vertical"),
        **{name: positive(name, axis) for name, axis in INERTIAS.items()},
    }
    return {name: parameter for name, parameter in found.items() if has_voltage or name != "voltage_exponent"}


def with_values(vehicle: Vehicle, values: Mapping[str, Scalar | np.ndarray]) -> Vehicle:
    for name in values.keys() & PATHS.keys():
        *section, key = split_path(PATHS[name])
        if name in INERTIAS:
            vehicle = with_value(vehicle, [*section, key], values[name])
        else:  # where the file may have no value yet
            vehicle = with_value(vehicle, section, value_at(vehicle, section).model_copy(update={key: values[name]}))
    return vehicle
