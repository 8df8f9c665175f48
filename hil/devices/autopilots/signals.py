"""What an autopilot is told, in our own frames: world ENU, body FLU."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hil.maths.rotation import Quat
from hil.maths.vector import Vec3

# Where the world's origin is. PX4 checks the field against its own model of the Earth's.
LATITUDE, LONGITUDE = 47.397742, 8.545594  # degrees
# The simulator's air is that of sea level, and ArduPilot adds throttle for thinner air. It takes 0 for unknown.
ALTITUDE = 1.0
FIELD_WORLD = Vec3(0.77e-6, 21.52e-6, -42.74e-6)  # T
DECLINATION = math.atan2(FIELD_WORLD.x, FIELD_WORLD.y)


class Air(NamedTuple):
    field_body: Vec3  # T
    pressure: float  # Pa


class Fix(NamedTuple):
    position_world: Vec3
    velocity_world: Vec3


class Pose(NamedTuple):
    position_world: Vec3
    attitude: Quat


class Sample(NamedTuple):
    """One step's sensors. The slower ones are None until they have news."""

    time: float  # since the firmware was switched on
    inertial_body: Sequence[float]  # the gyro, then the accelerometer
    motion: Sequence[float]  # the true position, velocity and attitude, for firmware that makes its own sensors
    air: Air | None = None
    fix: Fix | None = None
    mocap: Pose | None = None


class Rates(NamedTuple):
    """A companion's command."""

    rates_body: Vec3
    thrust: float  # N
