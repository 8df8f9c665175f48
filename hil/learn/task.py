"""What happens to a vehicle in training: targets that jump and sway, and loads that come and go."""

from typing import NamedTuple

from hil.maths.rotation import from_euler, from_thrust_axis
from hil.maths.scalar import GRAVITY, Scalar, cos, floor, maximum, sin
from hil.maths.vector import UP, ZERO, Vec3, each
from hil.physics.air import wander
from hil.physics.airframe import Conditions
from hil.sim.noise import Key, normal_vectors, uniforms
from hil.spec.signals import Setpoint

HOLD = 3.0  # s between new loads, as in the OMAV paper; targets change halfway between them


class Task(NamedTuple):
    """Sizes, for one episode. Each jump and load is drawn within plus or minus its size."""

    position_world: Vec3
    angles: Vec3
    lowest: Scalar  # the target's height stays above this
    phase: Scalar  # s
    position_jump: Vec3
    angle_jump: Vec3
    sway_world: Vec3
    angle_sway: Vec3
    sway_rate: Vec3  # rad/s
    force_world: Vec3
    torque_body: Vec3
    rotor_gust: Scalar  # m/s, one standard deviation, at each rotor apart
    rotor_gust_time: Scalar


def _drawn(key: Key, source: str, time: Scalar, first: Vec3, second: Vec3) -> tuple[Vec3, Vec3]:
    draws = [2.0 * draw - 1.0 for draw in uniforms(key, source, floor(time / HOLD), 6)]
    return Vec3(*draws[:3]) * first, Vec3(*draws[3:]) * second


def setpoint(task: Task, key: Key, time: Scalar, leans: bool) -> Setpoint:
    jump, turn = _drawn(key, "target", time + task.phase + 0.5 * HOLD, task.position_jump, task.angle_jump)
    rate = task.sway_rate
    swing, swinging = each(sin, rate * time), each(cos, rate * time) * rate
    centre = task.position_world + jump
    position = centre._replace(z=maximum(centre.z, task.lowest + task.sway_world.z)) + task.sway_world * swing
    acceleration = -(task.sway_world * swing * rate * rate)
    roll, pitch, yaw = task.angles + turn + task.angle_sway * swing
    if leans:
        attitude = from_thrust_axis(acceleration + UP * GRAVITY, yaw)
        return Setpoint(position, task.sway_world * swinging, acceleration, attitude, ZERO)
    rolling, pitching, yawing = task.angle_sway * swinging
    attitude = from_euler(roll, pitch, yaw)
    rates = Vec3(rolling, pitching * cos(roll), -pitching * sin(roll)) + attitude.matrix().z * yawing
    return Setpoint(position, task.sway_world * swinging, acceleration, attitude, rates)


def disturbed(
    task: Task, key: Key, time: Scalar, gusts: tuple[Vec3, ...], conditions: Conditions, tick: float
) -> tuple[tuple[Vec3, ...], Conditions]:
    """`gusts` are each rotor's own, of unit variance."""
    force, torque = _drawn(key, "load", time + task.phase, task.force_world, task.torque_body)
    draws = normal_vectors(key, "rotor gust", floor(time / tick + 0.5), len(gusts))
    steps = tick / task.rotor_gust_time
    gusts = tuple(each(lambda old, new: wander(old, steps, new), *pair) for pair in zip(gusts, draws, strict=True))
    winds = tuple(wind + gust * task.rotor_gust for wind, gust in zip(conditions.hub_winds_world, gusts, strict=True))
    return gusts, conditions._replace(push_world=force, push_torque_body=torque, hub_winds_world=winds)
