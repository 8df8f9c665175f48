"""The parts put together: one step of a whole vehicle."""

from typing import NamedTuple

from hil.maths.scalar import GRAVITY, Scalar, maximum, where
from hil.maths.vector import UP, ZERO, Mat3, Vec3
from hil.physics.actuator import Actuator, Moving, follow
from hil.physics.air import body_drag
from hil.physics.body import Mass, Motion, Wrench, integrate, midpoint, specific_force_at
from hil.physics.contact import Legs, ground_reaction, legs
from hil.physics.rotor import Placement, Propeller, Rotor, loads, place
from hil.physics.tank import Slosh, SloshMode, Tank, slosh_step


class Airframe(NamedTuple):
    dry: Mass
    propeller: Propeller
    rotors: tuple[Rotor, ...]
    motor: Actuator
    servo: Actuator | None
    feet: tuple[Vec3, ...]
    drag_area: Scalar
    tank: Tank | None


class Command(NamedTuple):
    speeds: tuple[Scalar, ...]  # rad/s
    tilts: tuple[Scalar | None, ...]  # rad; None for a fixed rotor


class Drives(NamedTuple):
    """What the actuators are really doing."""

    speeds: tuple[Moving, ...]
    tilts: tuple[Moving | None, ...]

    def values(self) -> Command:
        return Command(*(tuple(state and state.value for state in states) for states in self))


def at_rest(command: Command) -> Drives:
    return Drives(
        tuple(Moving(speed, 0.0) for speed in command.speeds),
        tuple(None if tilt is None else Moving(tilt, 0.0) for tilt in command.tilts),
    )


def _servo_of(rotor: Rotor, servo: Actuator) -> Actuator:
    return servo if rotor.tilt_rate_limit is None else servo._replace(rate_limit=rotor.tilt_rate_limit)


def drive(airframe: Airframe, drives: Drives, command: Command, dt: float) -> tuple[Drives, Drives]:
    """The actuators after one step, and their mean over that step."""
    speeds = [follow(airframe.motor, *pair, dt) for pair in zip(drives.speeds, command.speeds, strict=True)]
    tilts = [
        follow(_servo_of(rotor, airframe.servo), state, target, dt) if airframe.servo and state else (None, None)
        for rotor, state, target in zip(airframe.rotors, drives.tilts, command.tilts, strict=True)
    ]
    (speeds_after, mean_speeds), (tilts_after, mean_tilts) = zip(*speeds, strict=True), zip(*tilts, strict=True)
    return Drives(speeds_after, tilts_after), Drives(mean_speeds, mean_tilts)


def placements(airframe: Airframe, drives: Drives) -> list[Placement]:
    return [place(rotor, tilt) for rotor, tilt in zip(airframe.rotors, drives.tilts, strict=True)]


class Conditions(NamedTuple):
    """What changes slowly enough to be held for several steps."""

    mass: Mass
    inverse_inertia: Mat3
    legs: Legs
    wind_world: Vec3
    hub_winds_world: tuple[Vec3, ...]
    ground_gains: tuple[Scalar, ...]
    push_world: Vec3
    push_torque_body: Vec3
    slosh: SloshMode | None
    hub_pulls_world: tuple[Vec3, ...] | None = None  # toward walls, per unit of thrust


def still_air(airframe: Airframe, mass: Mass) -> Conditions:
    """No wind, no push, no ground effect and no slosh."""
    rotors, springs = len(airframe.rotors), legs(mass.mass, len(airframe.feet))
    return Conditions(mass, mass.inertia.inverse(), springs, ZERO, (ZERO,) * rotors, (1.0,) * rotors, ZERO, ZERO, None)


class Readings(NamedTuple):
    """By-products of a step."""

    specific_force_body: Vec3  # at the origin, where the IMU is
    thrust_body: Vec3
    thrust_sum: Scalar
    shaft_power: Scalar
    impact_speed: Scalar  # downward speed while a foot bears load, at least 1 mm/s; otherwise 0


class State(NamedTuple):
    motion: Motion
    drives: Drives
    slosh: Slosh | None


def step(
    airframe: Airframe, conditions: Conditions, state: State, command: Command, dt: float
) -> tuple[State, Readings]:
    drives, mean = drive(airframe, state.drives, command, dt)
    middle = midpoint(state.motion, dt)
    rotation, rates = middle.attitude.matrix(), middle.rates_body
    to_body = rotation.T
    mass, center, inertia = conditions.mass
    velocity_body = to_body @ middle.velocity_world

    levers = [foot - center for foot in airframe.feet]
    wrench, support = ground_reaction(conditions.legs, levers, middle.position_world.z, rotation, velocity_body, rates)
    drag = body_drag(middle.velocity_world - conditions.wind_world, airframe.drag_area)
    wrench += Wrench(to_body @ (drag + conditions.push_world), conditions.push_torque_body)

    thrust_body, thrust_sum, shaft_power = ZERO, 0.0, 0.0
    for i, placement in enumerate(placements(airframe, mean)):
        airspeed = velocity_body - to_body @ conditions.hub_winds_world[i] + rates.cross(placement.hub - center)
        gain = conditions.ground_gains[i]
        rotor = loads(airframe.rotors[i], airframe.propeller, placement, mean.speeds[i], center, rates, airspeed, gain)
        wrench += rotor.wrench
        if conditions.hub_pulls_world:
            pull = to_body @ conditions.hub_pulls_world[i] * rotor.thrust
            wrench += Wrench(pull, (placement.hub - center).cross(pull))
        thrust_body += placement.axis * rotor.thrust
        thrust_sum, shaft_power = thrust_sum + rotor.thrust, shaft_power + rotor.shaft_power

    inverse_mass = 1.0 / mass
    specific_force = wrench.force * inverse_mass
    angular_acceleration = conditions.inverse_inertia @ (wrench.torque - rates.cross(inertia @ rates))
    slosh = state.slosh
    if slosh and conditions.slosh:
        lever = conditions.slosh.position - center
        frozen = specific_force_at(lever, specific_force, rates, angular_acceleration)
        slosh, liquid = slosh_step(conditions.slosh, slosh, lever, frozen, inverse_mass, conditions.inverse_inertia, dt)
        specific_force += liquid.force * inverse_mass
        angular_acceleration += conditions.inverse_inertia @ liquid.torque

    motion = integrate(state.motion, rotation @ specific_force - UP * GRAVITY, angular_acceleration, dt)
    readings = Readings(
        specific_force_at(-center, specific_force, rates, angular_acceleration),
        thrust_body,
        thrust_sum,
        shaft_power,
        where(support > 0.0, maximum(-middle.velocity_world.z, 1e-3), 0.0),
    )
    return State(motion, drives, slosh), readings
