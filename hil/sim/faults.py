"""What faults do to the plant. These are kernels of their own, so a scenario without faults runs none of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hil.maths.scalar import Scalar, maximum, minimum, where
from hil.maths.tree import Tree, map_leaves
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Airframe, Command, Conditions, State, placements
from hil.physics.sensors import Timing, ahrs_reading
from hil.physics.wall import tip_clearance, wall_effect
from hil.sim.instruments import Instruments, sample_number
from hil.sim.noise import normal_vectors
from hil.sim.surroundings import Pack, Tally, World, discharge, hubs_world
from hil.sim.tick import Due, Fate
from hil.spec.signals import Ending, Measurements


class Spell(NamedTuple):
    """A value, and when it holds. Both times lie midway between ticks, out of rounding's reach."""

    start: Scalar
    end: Scalar
    value: Any

    def choose(self, time: Scalar, during: Tree, otherwise: Tree) -> Tree:
        holds = (time > self.start) & (time < self.end)
        return map_leaves(lambda one, other: where(holds, one, other), during, otherwise)


Spells = tuple[Spell, ...]


class RotorFaults(NamedTuple):
    strengths: Spells
    speed_commands: Spells
    tilt_commands: Spells
    tilt_rate_limits: Spells


class SensorFaults(NamedTuple):
    biases: Spells
    noises: Spells
    freezes: Spells
    dropouts: Spells


class Faults(NamedTuple):
    rotors: tuple[RotorFaults, ...]
    gyro: SensorFaults
    accelerometer: SensorFaults
    mocap_position: SensorFaults
    mocap_attitude: SensorFaults  # its biases are quaternions
    ahrs: SensorFaults
    gauge_biases: Spells  # kg
    gauge_readings: Spells  # kg
    sags: Spells
    walls: Spells  # of planes

    @property
    def of_sensors(self) -> tuple[Any, ...]:
        sensors = self.gyro, self.accelerometer, self.mocap_position, self.mocap_attitude, self.ahrs
        return *sensors, self.gauge_biases, self.gauge_readings


def _overridden(spells: Sequence[Spell], time: Scalar, healthy: Tree) -> Tree:
    for spell in spells:
        healthy = spell.choose(time, spell.value, healthy)
    return healthy


def impair(faults: Faults, time: Scalar, healthy: Airframe, due: Due) -> tuple[Airframe, Due]:
    """The rotors and servos as they are in this tick, and what they are made to do."""
    rotors = []
    for rotor, own in zip(healthy.rotors, faults.rotors, strict=True):
        coefficient, limit = rotor.thrust_coefficient, rotor.tilt_rate_limit
        for spell in own.strengths:
            coefficient = coefficient * spell.choose(time, spell.value, 1.0)
        for spell in own.tilt_rate_limits:
            limit = spell.choose(time, minimum(spell.value, limit), limit)
        rotors.append(rotor._replace(thrust_coefficient=coefficient, tilt_rate_limit=limit))

    def forced(command: Command) -> Command:
        return Command(
            tuple(
                _overridden(own.speed_commands, time, x) for own, x in zip(faults.rotors, command.speeds, strict=True)
            ),
            tuple(_overridden(own.tilt_commands, time, x) for own, x in zip(faults.rotors, command.tilts, strict=True)),
        )

    return healthy._replace(rotors=tuple(rotors)), due._replace(earlier=forced(due.earlier), later=forced(due.later))


def discharge_sagging(faults: Faults, time: Scalar, world: World, pack: Pack, tally: Tally) -> tuple[Pack]:
    return discharge(world, pack, tally, _overridden(faults.sags, time, 0.0))


def near_walls(
    faults: Faults, time: Scalar, airframe: Airframe, state: State, conditions: Conditions
) -> tuple[Conditions]:
    """To follow `blow`, whose gains it lowers."""
    gains, pulls = [], []
    for hub, gain in zip(hubs_world(airframe, state, conditions), conditions.ground_gains, strict=True):
        kept, pull_world = 1.0, ZERO
        for spell in faults.walls:
            effect = wall_effect(spell.value.distance(hub), airframe.propeller.radius)
            pull, loss = spell.choose(time, effect, (0.0, 0.0))
            kept, pull_world = kept - loss, pull_world + spell.value.toward_world * pull
        gains.append(gain * kept)
        pulls.append(pull_world / kept)  # the pull goes with the thrust before the loss
    return (conditions._replace(ground_gains=tuple(gains), hub_pulls_world=tuple(pulls)),)


def touch_walls(
    faults: Faults, time: Scalar, airframe: Airframe, state: State, conditions: Conditions, fate: Fate
) -> tuple[Fate]:
    rotation, centre_world = state.motion.attitude.matrix(), state.motion.position_world
    axes = [rotation @ placement.axis for placement in placements(airframe, state.drives)]
    discs = list(zip(hubs_world(airframe, state, conditions), axes, strict=True))
    feet = [centre_world + rotation @ (foot - conditions.mass.center) for foot in airframe.feet]
    ending: Scalar = Ending.COMPLETED
    for spell in faults.walls:
        gaps = [tip_clearance(spell.value, *disc, airframe.propeller.radius) for disc in discs]
        for gap in (*gaps, *map(spell.value.distance, feet)):
            ending = where(spell.choose(time, gap, 1.0) < 0.0, Ending.WALL_STRIKE, ending)
    return (fate._replace(ending=where(fate.ending > 0.5, fate.ending, ending)),)


def mislead(
    faults: Faults,
    time: Scalar,
    instruments: Instruments,
    fate: Fate,
    before: Measurements,
    sensed: Measurements,
    tick: float,
) -> tuple[Measurements]:
    """`before` is what the sensors said a tick ago, faults included."""

    def noise(own: SensorFaults, name: str, timing: Timing) -> Vec3:
        total = ZERO
        for count, spell in enumerate(own.noises):
            (draw,) = normal_vectors(instruments.key, f"{name} fault {count}", sample_number(timing, time), 1)
            total += draw * spell.choose(time, spell.value, 0.0)
        return total

    def error(own: SensorFaults, name: str, timing: Timing) -> Vec3:
        return sum((spell.choose(time, spell.value, ZERO) for spell in own.biases), noise(own, name, timing))

    def held(own: SensorFaults, old: Tree, new: Tree) -> Tree:
        for spell in (*own.freezes, *own.dropouts):
            new = spell.choose(time, old, new)
        return new

    def aged(own: SensorFaults, old: Scalar, new: Scalar) -> Scalar:
        return _overridden([spell._replace(value=old + tick) for spell in own.dropouts], time, new)

    gyro = sensed.gyro_body + error(faults.gyro, "gyro", instruments.imu)
    accelerometer = sensed.accelerometer_body + error(faults.accelerometer, "accelerometer", instruments.imu)
    position = sensed.mocap_position_world + error(faults.mocap_position, "position", instruments.mocap)
    attitude, own = sensed.mocap_attitude, faults.mocap_attitude
    for spell in own.biases:
        attitude = spell.choose(time, attitude @ spell.value, attitude)
    twisted = attitude.nudged(noise(own, "attitude", instruments.mocap)).unit()
    for spell in own.noises:
        attitude = spell.choose(time, twisted, attitude)

    ahrs_attitude, ahrs_age = sensed.ahrs_attitude, sensed.ahrs_age
    if ahrs_attitude and (ahrs := instruments.ahrs):
        wrong = ahrs_reading(ahrs_attitude, error(faults.ahrs, "ahrs", ahrs.timing), ahrs.resolution)
        for spell in (*faults.ahrs.biases, *faults.ahrs.noises):
            ahrs_attitude = spell.choose(time, wrong, ahrs_attitude)

    liquid = sensed.tank_liquid
    for spell in faults.gauge_biases:
        liquid = spell.choose(time, maximum(liquid + spell.value, 0.0), liquid)

    said = Measurements(
        held(faults.gyro, before.gyro_body, gyro),
        held(faults.accelerometer, before.accelerometer_body, accelerometer),
        held(faults.mocap_position, before.mocap_position_world, position),
        held(faults.mocap_attitude, before.mocap_attitude, attitude),
        aged(faults.mocap_position, before.mocap_age, sensed.mocap_age),
        held(faults.ahrs, before.ahrs_attitude, ahrs_attitude),
        aged(faults.ahrs, before.ahrs_age, ahrs_age),
        sensed.actuators,
        _overridden(faults.gauge_readings, time, liquid),
    )
    # A wreck's sensors repeat themselves, so a bias would pile up.
    return (map_leaves(lambda old, new: where(fate.ending > 0.5, old, new), sensed, said),)
