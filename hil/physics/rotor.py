"""One rotor: where it points, and the force and torque that it puts on the body."""

import math
from typing import NamedTuple

from hil.maths.scalar import Scalar, clip, cos, sin, sqrt
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.actuator import Moving
from hil.physics.air import AIR_DENSITY
from hil.physics.body import Wrench

_SOLIDITY_TIMES_LIFT_SLOPE = 0.57


class Propeller(NamedTuple):
    radius: Scalar
    torque_ratio: Scalar  # drag torque per thrust, m
    drag: Scalar
    inflow: Scalar  # rotor speed lost per unit of axial airspeed, rad/m
    inertia: Scalar


class Rotor(NamedTuple):
    position: Vec3  # of the hub, or of the pivot if it tilts
    axis: Vec3 | None  # at zero tilt; None for straight up, which compiles to a third less code
    spin: Scalar  # +1 for counter-clockwise, seen from the tip of the axis
    thrust_coefficient: Scalar
    tilt_axis: Vec3 | None
    hub_offset: Scalar  # from the pivot along the thrust axis
    tilt_rate_limit: Scalar | None = None  # where its servo's differs from the others'

    @property
    def rest_axis(self) -> Vec3:
        return UP if self.axis is None else self.axis


class Placement(NamedTuple):
    hub: Vec3
    axis: Vec3
    turning: Vec3  # of the arm, against the body


def place(rotor: Rotor, tilt: Moving | None) -> Placement:
    if tilt is None or rotor.tilt_axis is None:
        return Placement(rotor.position, rotor.rest_axis, ZERO)
    axis = rotor.rest_axis * cos(tilt.value) + rotor.tilt_axis.cross(rotor.rest_axis) * sin(tilt.value)
    return Placement(rotor.position + axis * rotor.hub_offset, axis, rotor.tilt_axis * tilt.rate)


def induced_velocity(thrust: Scalar, radius: Scalar) -> Scalar:
    return sqrt(thrust / (2.0 * AIR_DENSITY * math.pi * radius * radius))


def inflow_sensitivity(thrust_coefficient: Scalar, radius: Scalar) -> Scalar:
    """Share of thrust lost per unit of inflow ratio, from linearised blade-element and momentum theory."""
    ratio = induced_velocity(thrust_coefficient, radius) / radius
    return _SOLIDITY_TIMES_LIFT_SLOPE / (ratio * (16.0 * ratio + _SOLIDITY_TIMES_LIFT_SLOPE))


class Loads(NamedTuple):
    wrench: Wrench
    thrust: Scalar
    shaft_power: Scalar


def loads(
    rotor: Rotor,
    propeller: Propeller,
    placement: Placement,
    speed: Moving,
    center: Vec3,
    rates_body: Vec3,
    airspeed_body: Vec3 = ZERO,
    ground_gain: Scalar = 1.0,
) -> Loads:
    """The torque is about `center`. `airspeed_body` is the hub's velocity through the air."""
    axis, omega = placement.axis, speed.value
    axial = airspeed_body.dot(axis)
    per_speed = rotor.thrust_coefficient * omega
    thrust = per_speed * clip(omega - propeller.inflow * axial, 0.5 * omega, 1.3 * omega) * ground_gain
    force = axis * thrust - (airspeed_body - axis * axial) * (propeller.drag * omega)
    drag_torque = propeller.torque_ratio * per_speed * omega
    reaction = axis * (rotor.spin * (drag_torque + propeller.inertia * speed.rate))
    gyroscopic = (rates_body + placement.turning).cross(axis) * (rotor.spin * propeller.inertia * omega)
    torque = (placement.hub - center).cross(force) - reaction - gyroscopic
    return Loads(Wrench(force, torque), thrust, drag_torque * omega)
