"""What a firmware must be told about a vehicle, whichever firmware it is."""

from typing import NamedTuple

import numpy as np

from hil.maths.scalar import GRAVITY
from hil.maths.vector import Vec3
from hil.spec.vehicle import Vehicle

_FILTERS = 0.015  # s of lag in a firmware's gyro filters and output
_TOO_FAST = 1.5  # a rate loop's crossover times all its lag, above which it oscillates
_WELL_DAMPED = 0.4  # the same, once the derivative gain has cancelled the motor's lag


class Unsupported(Exception):
    """Stock firmware cannot fly this vehicle."""


class ThrustCurve(NamedTuple):
    """Throttle runs from 0 at idle to 1, and is linear in thrust, which goes with the square of rotor speed."""

    idle: float  # as a share of top speed
    most: float  # N, upwards, of all rotors

    @property
    def expo(self) -> float:
        """How much of the curve is quadratic in the output: PX4's THR_MDL_FAC, ArduPilot's MOT_THST_EXPO."""
        return (1 - self.idle) / (1 + self.idle)

    def throttle(self, thrust: float) -> float:
        return min(max((thrust / self.most - self.idle**2) / (1 - self.idle**2), 0.0), 1.0)


class Configuration(NamedTuple):
    wiring: dict[str, float]  # how the simulator is connected, which a user's parameter file may not change
    tuning: dict[str, float]  # which it may
    curve: ThrustCurve
    outputs: tuple[int, ...]  # the firmware's output for each of the vehicle's rotors


def check_fixed_rotors(vehicle: Vehicle, firmware: str) -> None:
    if vehicle.tilting:
        raise Unsupported(
            f"stock {firmware} cannot drive {vehicle.name}: it has no allocation for {vehicle.tilting} tilting rotors"
        )


def thrust_curve(vehicle: Vehicle, least_idle: float = 0.0) -> ThrustCurve:
    lift = sum(vehicle.max_thrust * rotor.strength * rotor.axis.unit().z for rotor in vehicle.rotors)
    return ThrustCurve(max(vehicle.motor.min_speed / vehicle.motor.max_speed, least_idle), float(lift))


def usual_weight(vehicle: Vehicle) -> float:
    """With the tank half full."""
    return (vehicle.mass + vehicle.full_mass) / 2 * GRAVITY


def levers(vehicle: Vehicle) -> list[Vec3]:
    return [rotor.position - vehicle.center_of_mass for rotor in vehicle.rotors]


def calmer_rate_gains(vehicle: Vehicle, axis: int, stock: float, reach: float) -> tuple[float, float] | None:
    """Proportional and derivative gains for roll (0) or pitch (1), if the `stock` one would make it oscillate.

    `reach` is the throttle that the firmware's mixer gives the outermost rotor for a demand of 1.
    """
    arms = np.array([lever[1 - axis] for lever in levers(vehicle)])
    acceleration = reach * vehicle.max_thrust * (arms @ arms) / np.abs(arms).max() / vehicle.inertia[axis]
    lag = vehicle.motor.mean_lag
    if stock * acceleration * (lag + vehicle.delay) < _TOO_FAST:
        return None
    proportional = float(_WELL_DAMPED / (vehicle.delay + _FILTERS) / acceleration)
    return proportional, proportional * lag
