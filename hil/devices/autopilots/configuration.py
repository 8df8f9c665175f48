"""What a firmware must be told about a vehicle, whichever firmware it is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.maths.scalar import GRAVITY
from hil.maths.vector import Vec3
from hil.spec.vehicle import Vehicle

_TOO_FAST = 1.5  # a rate loop's crossover times all its lag, above which it oscillates
_WELL_DAMPED = 0.4  # the same, once the derivative gain has cancelled the motor's lag
_TOO_SLOW, _BRISK = 1.0, 3.0  # rad/s, of a crossover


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


class RateLoop(NamedTuple):
    """As the firmware ships it."""

    name: str  # of its parameters, less _P, _I or _D
    proportional: float
    integral: float
    reach: float  # the throttle that its mixer gives a rotor for a demand of 1
    filtering: float = 0.015  # s of lag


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


def _angular_acceleration(vehicle: Vehicle, axis: int) -> float:
    """When the mixer gives the rotor that has most effect a whole throttle more."""
    yawing = [vehicle.propeller.torque_ratio] * len(vehicle.rotors)
    arms = np.array(yawing if axis == 2 else [lever[1 - axis] for lever in levers(vehicle)])
    return float(vehicle.max_thrust * (arms @ arms) / np.abs(arms).max() / vehicle.inertia[axis])


def rate_gains(vehicle: Vehicle, loops: Sequence[RateLoop]) -> dict[str, float]:
    """For roll, pitch and yaw, and only where the stock gains would oscillate or barely act."""
    gains, lag = {}, vehicle.motor.mean_lag
    for axis, loop in enumerate(loops):
        acceleration = loop.reach * _angular_acceleration(vehicle, axis)
        crossover = loop.proportional * acceleration
        if crossover * (lag + vehicle.delay) > _TOO_FAST:
            proportional = _WELL_DAMPED / (vehicle.delay + loop.filtering) / acceleration
            gains[f"{loop.name}_D"] = proportional * lag
        elif crossover < _TOO_SLOW:
            proportional = _BRISK / acceleration
        else:
            continue
        gains |= {f"{loop.name}_P": proportional, f"{loop.name}_I": proportional * loop.integral / loop.proportional}
    return gains
