"""The outer loops: from a position or velocity to an attitude and a force."""

import math
from typing import NamedTuple

from hil.control.estimator import Estimate
from hil.control.gains import Gains
from hil.control.nominal import Nominal
from hil.control.observers import OBSERVERS, Observed
from hil.control.stage import Demand, Stage
from hil.maths.rotation import from_thrust_axis
from hil.maths.scalar import GRAVITY, Scalar, clip, maximum, minimum, sqrt, where
from hil.maths.tree import map_leaves
from hil.maths.vector import ONES, UP, ZERO, Vec3

_MAX_LEAN = math.radians(40)
_MAX_CLOSING_SPEED = 5.0
_SURPLUS_RATE = 1.0  # rad/s
_THRUST_RESERVE = 0.05  # of full thrust, kept for turning


class Tuned(Stage):
    loop: str

    def __init__(self, nominal: Nominal, law: str, gains: Gains) -> None:
        super().__init__(nominal)
        self.law, self.gains = law, gains
        self.name = f"{law} {self.loop} loop"


def point_thrust(nominal: Nominal, force_world: Vec3, estimate: Estimate, demand: Demand) -> Demand:
    """The attitude and the force in body axes that give `force_world`."""
    rotation, drifting = estimate.attitude.matrix(), demand.attitude_only > 0.5
    sideways = force_world.horizontal() * (1.0 - demand.attitude_only)
    if not nominal.leans:
        return demand._replace(force_body=rotation.T @ (sideways + UP * force_world.z))
    most = nominal.vehicle.max_thrust * len(nominal.vehicle.rotors) * (1 - _THRUST_RESERVE)
    weight = estimate.mass.mass * GRAVITY
    lift = clip(force_world.z, 0.2 * weight, most)
    spare = sqrt(maximum(most * most - lift * lift, 0.01 * weight * weight))
    force = sideways.limited(minimum(lift * math.tan(_MAX_LEAN), spare)) + UP * lift
    leaning = from_thrust_axis(force, demand.setpoint.attitude.euler().z)
    attitude = map_leaves(lambda held, free: where(drifting, held, free), demand.setpoint.attitude, leaning)
    # Keep the lift while tilted, and let go of it past 45° so as not to drive sideways or down.
    upness = rotation.z.z
    thrust = maximum(lift * upness / maximum(upness * upness, 0.5), 0.0)
    return demand.aiming(attitude=attitude)._replace(force_body=UP * thrust)


class Spring(Tuned):
    """The translation law of the OMAV paper's PD, in force units, and of SE(3), per unit mass."""

    loop, takes, gives = "position", "pose", "attitude"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        target, mass = demand.setpoint, estimate.mass.mass
        pull = (target.position_world - estimate.position_world) * self.gains.position
        pull += (target.velocity_world - estimate.velocity_world) * self.gains.velocity
        force = pull * (mass if self.law == "se3" else 1.0) + (target.acceleration_world + UP * GRAVITY) * mass
        return None, point_thrust(self.nominal, force, estimate, demand)


class PositionLoop(Tuned):
    loop, takes, gives = "position", "pose", "velocity"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        miss = _wanted(demand.setpoint.position_world - estimate.position_world, demand.attitude_only)
        closing = (miss * self.gains.position).limited(_MAX_CLOSING_SPEED)
        return None, demand.aiming(velocity_world=demand.setpoint.velocity_world + closing)


def _wanted(miss_world: Vec3, attitude_only: Scalar) -> Vec3:
    return miss_world - miss_world.horizontal() * attitude_only


class VelocityPid(Tuned):
    loop, takes, gives = "velocity", "velocity", "attitude"

    def start(self, estimate: Estimate) -> Vec3:
        return ZERO

    def step(self, memory: Vec3, estimate: Estimate, demand: Demand) -> tuple[Vec3, Demand]:
        target, gains = demand.setpoint, self.gains
        miss = _wanted(target.velocity_world - estimate.velocity_world, demand.attitude_only)
        # A large miss means that the thrust or the lean is at its limit, where integrating only winds up.
        integral = memory + miss.limited(0.25 * GRAVITY / (gains.velocity + 1e-9)) * (
            gains.velocity_integral * self.nominal.dt
        )
        integral = integral.limited(0.6 * GRAVITY)
        acceleration = miss * gains.velocity + integral + target.acceleration_world + UP * GRAVITY
        return integral, point_thrust(self.nominal, acceleration * estimate.mass.mass, estimate, demand)


class Rejection(NamedTuple):
    observed: Observed
    asked_body: Vec3  # the force asked for at the last tick
    surplus_body: Vec3  # the mean by which the actuators give more than is asked


class VelocityRejecting(Tuned):
    """INDI or ADRC: cancel the force that the model does not explain."""

    loop, takes, gives = "velocity", "velocity", "attitude"

    def start(self, estimate: Estimate) -> Rejection:
        return Rejection(Observed(estimate.velocity_world, ZERO), estimate.applied.force, ZERO)

    def step(self, memory: Rejection, estimate: Estimate, demand: Demand) -> tuple[Rejection, Demand]:
        target, gains, mass, dt = demand.setpoint, self.gains, estimate.mass.mass, self.nominal.dt
        midway = estimate.attitude.nudged(estimate.rates_body * (-0.5 * dt)).matrix()
        modelled = midway @ estimate.applied.force / mass - UP * GRAVITY
        seen = (estimate.velocity_world, estimate.acceleration_world)
        observed = OBSERVERS[self.law](memory.observed, *seen, modelled, ONES * gains.force_filter, dt)
        # Motors that speed up faster than they slow down turn noise in their commands into thrust.
        miss = (estimate.applied.force - memory.asked_body - memory.surplus_body).limited(0.05 * GRAVITY * mass)
        surplus = (memory.surplus_body + miss * (_SURPLUS_RATE * dt)).limited(0.05 * GRAVITY * mass)
        disturbance = observed.disturbance.limited(0.8 * GRAVITY)
        # Most lift from outside is the ground's, and cancelling all of it would delay a take-off.
        disturbance = disturbance._replace(z=minimum(disturbance.z, 0.3 * GRAVITY))
        wanted = (target.velocity_world - estimate.velocity_world) * gains.velocity + target.acceleration_world
        force = (wanted + UP * GRAVITY - disturbance) * mass - midway @ surplus
        demand = point_thrust(self.nominal, force, estimate, demand)
        return Rejection(observed, demand.force_body, surplus), demand
