"""The rigid body. Geometry is given from a fixed origin; motion is integrated at the centre of mass."""

from typing import NamedTuple

from hil.maths.rotation import Quat
from hil.maths.scalar import Scalar
from hil.maths.vector import ZERO, Mat3, Vec3, symmetric


class Wrench(NamedTuple):
    """Force and torque in body axes."""

    force: Vec3
    torque: Vec3

    def __add__(self, other: "Wrench") -> "Wrench":  # type: ignore[override]
        return Wrench(self.force + other.force, self.torque + other.torque)


NO_WRENCH = Wrench(ZERO, ZERO)


class Mass(NamedTuple):
    mass: Scalar
    center: Vec3
    inertia: Mat3  # about `center`


def add_mass(body: Mass, mass: Scalar, position: Vec3, own_inertia: Vec3 = ZERO) -> Mass:
    total = body.mass + mass
    d = position - body.center
    squares = d * d
    parallel_axis = symmetric(
        Vec3(squares.y + squares.z, squares.x + squares.z, squares.x + squares.y), -d.x * d.y, -d.x * d.z, -d.y * d.z
    )
    inertia = body.inertia + parallel_axis.scaled(body.mass * mass / total) + symmetric(own_inertia)
    return Mass(total, body.center + d * (mass / total), inertia)


class Motion(NamedTuple):
    """Of the centre of mass."""

    position_world: Vec3
    lost_world: Vec3  # what rounding took from the position: float32 at 100 m loses motion under 4 mm/s
    velocity_world: Vec3
    attitude: Quat
    rates_body: Vec3
    acceleration_world: Vec3
    angular_acceleration_body: Vec3


def midpoint(motion: Motion, dt: float) -> Motion:
    """Half a step ahead on the last accelerations: second order for one evaluation of the forces."""
    half = 0.5 * dt
    return motion._replace(
        position_world=motion.position_world + motion.velocity_world * half,
        velocity_world=motion.velocity_world + motion.acceleration_world * half,
        attitude=motion.attitude @ Quat(1.0, *(motion.rates_body * (0.5 * half))),
        rates_body=motion.rates_body + motion.angular_acceleration_body * half,
    )


def integrate(motion: Motion, acceleration_world: Vec3, angular_acceleration_body: Vec3, dt: float) -> Motion:
    """A whole step, on the accelerations at its midpoint."""
    half = 0.5 * dt
    travel = (motion.velocity_world + acceleration_world * half) * dt + motion.lost_world
    position = motion.position_world + travel
    turned = motion.attitude.nudged((motion.rates_body + angular_acceleration_body * half) * dt)
    squared_length = turned.w * turned.w + turned.vector.dot(turned.vector)
    return Motion(
        position,
        travel - (position - motion.position_world),
        motion.velocity_world + acceleration_world * dt,
        turned.scaled(1.5 - 0.5 * squared_length),
        motion.rates_body + angular_acceleration_body * dt,
        acceleration_world,
        angular_acceleration_body,
    )


def shifted(motion: Motion, offset_body: Vec3) -> Motion:
    """The same motion, of a point fixed to the body `offset_body` away."""
    rotation = motion.attitude.matrix()
    travel = rotation @ offset_body + motion.lost_world
    position = motion.position_world + travel
    return motion._replace(
        position_world=position,
        lost_world=travel - (position - motion.position_world),
        velocity_world=motion.velocity_world + rotation @ motion.rates_body.cross(offset_body),
    )


def specific_force_at(lever: Vec3, specific_force: Vec3, rates: Vec3, angular_acceleration: Vec3) -> Vec3:
    """What an accelerometer reads at `lever` from the centre of mass. All in body axes."""
    return specific_force + angular_acceleration.cross(lever) + rates.cross(rates.cross(lever))
