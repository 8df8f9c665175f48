"""One tick of the plant: take a command, step the physics, and see what became of the vehicle."""

from typing import NamedTuple

from hil.maths.rotation import LEVEL, Quat
from hil.maths.scalar import GRAVITY, Scalar, clip, floor, maximum, minimum, where
from hil.maths.tree import leaves, map_leaves
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Airframe, Command, Conditions, State, placements, step
from hil.physics.battery import supplied_speed
from hil.physics.body import shifted
from hil.physics.delay import entry, pushed
from hil.sim.instruments import History, Inertial, Instruments, measure, remember
from hil.sim.surroundings import Pack, Passing, Tally, World
from hil.spec.signals import Ending, Measurements

_HARD_TOUCHDOWN = 2.0
_FINITE = 1e30


class Rules(NamedTuple):
    delay: Scalar
    lowest: Command
    highest: Command
    low_world: Vec3
    high_world: Vec3
    least_upness: Scalar  # the cosine of the greatest tilt
    stop_on_touchdown: Scalar
    airborne_height: Scalar


class Due(NamedTuple):
    """A delay is seldom a whole number of ticks, so the command changes within one."""

    earlier: Command
    later: Command
    steps_to_change: Scalar


class Fate(NamedTuple):
    ending: Scalar
    end_time: Scalar
    airborne: Scalar  # has been, at some time
    landed: Scalar


class Truth(NamedTuple):
    """What is recorded, under the names of the signal table."""

    position: Vec3
    velocity: Vec3
    attitude: Quat
    rates: Vec3
    rotor_speed: tuple[Scalar, ...]
    tilt: tuple[Scalar | None, ...]
    rotor_speed_command: tuple[Scalar, ...]
    tilt_command: tuple[Scalar | None, ...]
    shaft_power: Scalar
    force_efficiency: Scalar
    impact_speed: Scalar
    tank_liquid: Scalar | None
    voltage: Scalar | None


def blank_truth(command: Command, liquid: Scalar | None, pack: Pack | None) -> Truth:
    """With the parts that this vehicle has."""
    return Truth(ZERO, ZERO, LEVEL, ZERO, *command, *command, 0.0, 0.0, 0.0, liquid, pack.voltage if pack else None)


def _limited(rules: Rules, command: Command) -> Command:
    return map_leaves(clip, command, rules.lowest, rules.highest)


def _pushed_by(push: Passing, conditions: Conditions, time: Scalar, tick: float) -> Conditions:
    """A push that ends within a tick is spread over that tick, so the shortest knock keeps its impulse."""
    share = clip((push.start - time + push.duration) / tick, 0.0, 1.0)
    return conditions._replace(push_world=push.vector_world * share, push_torque_body=push.torque_body * share)


def dispatch(
    rules: Rules,
    world: World,
    pack: Pack | None,
    fate: Fate,
    command: Command,
    time: Scalar,
    queue: tuple[Command, ...],
    tally: Tally,
    conditions: Conditions,
    tick: float,
    steps: int,
) -> tuple[tuple[Command, ...], Due, Tally, Conditions]:
    queue = pushed(queue, _limited(rules, command))
    ticks = rules.delay / tick
    whole = floor(ticks + 1e-4)

    def powered(command: Command) -> Command:
        speeds = command.speeds
        if pack and world.battery:
            supply = pack.strength, world.battery.governed
            speeds = map_leaves(lambda speed, top: supplied_speed(speed, top, *supply), speeds, rules.highest.speeds)
        return command._replace(speeds=tuple(where(fate.landed > 0.5, 0.0, speed) for speed in speeds))

    due = Due(powered(entry(queue, whole + 1.0)), powered(entry(queue, whole)), (ticks - whole) * steps)
    return queue, due, Tally(0.0, ZERO, 0.0, tally.last), _pushed_by(world.push, conditions, time, tick)


def substep(
    airframe: Airframe, conditions: Conditions, due: Due, state: State, tally: Tally, dt: float
) -> tuple[State, Tally]:
    steps = tally.steps + 1.0
    share = clip(steps - due.steps_to_change, 0.0, 1.0)
    command = map_leaves(lambda earlier, later: earlier + (later - earlier) * share, due.earlier, due.later)
    state, readings = step(airframe, conditions, state, command, dt)
    felt = tally.specific_force_body + readings.specific_force_body
    return state, Tally(steps, felt, maximum(readings.impact_speed, tally.impact_speed), readings)


def observe(
    airframe: Airframe,
    instruments: Instruments,
    rules: Rules,
    conditions: Conditions,
    state: State,
    tally: Tally,
    command: Command,
    liquid: Scalar | None,
    pack: Pack | None,
    time: Scalar,
    history: History,
    fate: Fate,
    before: Measurements,
    tick: float,
) -> tuple[History, Fate, Measurements, Truth]:
    origin = shifted(state.motion, -conditions.mass.center)
    actuators, readings = state.drives.values(), tally.last
    inertial = Inertial(origin.rates_body, tally.specific_force_body / tally.steps)
    history = remember(history, inertial, origin.position_world, origin.attitude)
    loading = readings.thrust_sum / (conditions.mass.mass * GRAVITY)
    measurements = measure(instruments, history, actuators, liquid, loading, time, tick)

    up_body = origin.attitude.matrix().z
    clearance, inside = origin.position_world.z + _FINITE, up_body.z - rules.least_upness
    for placement in placements(airframe, state.drives):
        clearance = minimum(origin.position_world.z + up_body.dot(placement.hub), clearance)
    for position, low, high in zip(origin.position_world, rules.low_world, rules.high_world, strict=True):
        inside = minimum(minimum(position - low, high - position), inside)
    size = sum(abs(value) for value in leaves((origin.position_world, origin.rates_body, command)))
    ending = where(inside < 0.0, Ending.OUT_OF_BOUNDS, Ending.COMPLETED)
    ending = where(pack.headroom < 0.0, Ending.BROWN_OUT, ending) if pack else ending
    ending = where(clearance < 0.0, Ending.ROTOR_STRIKE, ending)
    ending = where(tally.impact_speed > _HARD_TOUCHDOWN, Ending.HARD_TOUCHDOWN, ending)
    ending = where(size < _FINITE, ending, Ending.NOT_A_NUMBER)

    over, touching = fate.ending > 0.5, tally.impact_speed > 0.0
    fate = Fate(
        where(over, fate.ending, ending),
        where(over, fate.end_time, time),
        where(origin.position_world.z > rules.airborne_height, 1.0, fate.airborne),
        where(touching, fate.airborne * rules.stop_on_touchdown, fate.landed),
    )
    # A wreck's sensors freeze, or its NaNs could upset a policy that flies the whole batch.
    measurements = map_leaves(lambda old, new: where(fate.ending > 0.5, old, new), before, measurements)
    truth = Truth(
        origin.position_world,
        origin.velocity_world,
        origin.attitude,
        origin.rates_body,
        *actuators,
        *_limited(rules, command),
        readings.shaft_power,
        readings.thrust_body.norm() / maximum(readings.thrust_sum, 1e-12),
        tally.impact_speed,
        liquid,
        pack.voltage if pack else None,
    )
    return history, fate, measurements, truth
