"""Feet on flat ground at z = 0: a spring and damper each, with smoothed Coulomb friction."""

from collections.abc import Sequence
from typing import NamedTuple

from hil.maths.scalar import GRAVITY, Scalar, maximum, sqrt, where
from hil.maths.vector import Mat3, Vec3
from hil.physics.body import NO_WRENCH, Wrench

RESTING_DEPTH = 0.002
AIRBORNE = 1.5  # times its standing height: a vehicle that has been higher has flown
_FRICTION = 0.6
_SLIP_SPEED = 0.05


class Legs(NamedTuple):
    stiffness: Scalar
    damping: Scalar


def legs(mass: Scalar, feet: int) -> Legs:
    stiffness = mass * (GRAVITY / (feet * RESTING_DEPTH))
    return Legs(stiffness, sqrt(stiffness * mass / feet))


def ground_reaction(
    springs: Legs, levers: Sequence[Vec3], height: Scalar, rotation: Mat3, velocity_body: Vec3, rates_body: Vec3
) -> tuple[Wrench, Scalar]:
    """The ground's wrench on feet at `levers` from the centre of mass, and its normal force."""
    up_body = rotation.z
    wrench, support = NO_WRENCH, 0.0
    for lever in levers:
        velocity = velocity_body + rates_body.cross(lever)
        sunk, rising = -height - up_body.dot(lever), up_body.dot(velocity)
        normal = where(sunk > 0.0, maximum(springs.stiffness * sunk - springs.damping * rising, 0.0), 0.0)
        slip = velocity - up_body * rising
        force = up_body * normal - slip * (_FRICTION * normal / maximum(slip.norm(), _SLIP_SPEED))
        wrench, support = wrench + Wrench(force, lever.cross(force)), support + normal
    return wrench, support
