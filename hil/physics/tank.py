"""A square tank of water: its mass and inertia when frozen, and its first sloshing mode (Dodge)."""

import math
from typing import NamedTuple

from hil.maths.scalar import GRAVITY, Scalar, clip, maximum, sqrt, tanh
from hil.maths.vector import UP, Mat3, Vec3
from hil.physics.body import Mass, Wrench, add_mass

WATER_DENSITY = 1000.0


class Tank(NamedTuple):
    position: Vec3  # of the liquid's centre, at every fill
    side: Scalar
    capacity: Scalar  # kg
    slosh_damping: Scalar


def depth(tank: Tank, liquid: Scalar) -> Scalar:
    return liquid / (WATER_DENSITY * tank.side * tank.side)


def with_liquid(dry: Mass, tank: Tank | None, liquid: Scalar) -> Mass:
    if tank is None:
        return dry
    height, side_squared = depth(tank, liquid), tank.side * tank.side
    tipping = liquid * (side_squared + height * height) / 12.0
    return add_mass(dry, liquid, tank.position, Vec3(tipping, tipping, liquid * side_squared / 6.0))


class SloshMode(NamedTuple):
    mass: Scalar
    frequency: Scalar  # rad/s
    damping: Scalar
    position: Vec3


class Slosh(NamedTuple):
    """The sloshing mass against the tank, in body axes. z stays zero."""

    offset: Vec3
    velocity: Vec3


def slosh_mode(tank: Tank, liquid: Scalar) -> SloshMode:
    side, height = tank.side, maximum(depth(tank, liquid), 1e-4)
    shallowness = tanh(math.pi * height / side)
    fill = liquid / tank.capacity
    fade = clip(fill / 0.05, 0.0, 1.0) * clip((1.0 - fill) / 0.05, 0.0, 1.0)
    above_centre = 0.5 * height - (2.0 / math.pi) * side * tanh(0.5 * math.pi * height / side)
    return SloshMode(
        fade * liquid * 8.0 * side * shallowness / (math.pi**3 * height),
        sqrt(math.pi * GRAVITY / side * shallowness),
        tank.slosh_damping,
        tank.position + UP * above_centre,
    )


def slosh_step(
    mode: SloshMode,
    slosh: Slosh,
    lever: Vec3,
    frozen_specific_force: Vec3,
    inverse_mass: Scalar,
    inverse_inertia: Mat3,
    dt: float,
) -> tuple[Slosh, Wrench]:
    """One step of the liquid, and the wrench that it adds to a body that counts it as frozen.

    `frozen_specific_force` is at the sloshing mass, before that wrench acts. The body gives way
    to the wrench at once, so the two are solved together, axis by axis.
    """
    offset = slosh.offset + slosh.velocity * (0.5 * dt)
    spring = (offset * mode.frequency + slosh.velocity * (2.0 * mode.damping)) * mode.frequency
    weight_moment = offset.cross(UP * (-mode.mass * frozen_specific_force.z))
    pull = (spring + frozen_specific_force + (inverse_inertia @ weight_moment).cross(lever)).horizontal()
    arm_squared = lever.z * lever.z
    acceleration = -Vec3(
        pull.x / (1.0 - mode.mass * (inverse_mass + arm_squared * inverse_inertia.y.y)),
        pull.y / (1.0 - mode.mass * (inverse_mass + arm_squared * inverse_inertia.x.x)),
        0.0,
    )
    force = acceleration * -mode.mass
    velocity = slosh.velocity + acceleration * dt
    return Slosh(offset + velocity * (0.5 * dt), velocity), Wrench(force, lever.cross(force) + weight_moment)
