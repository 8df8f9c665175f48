"""A scenario, with one value per trial where it varies, as the simulator's starting values."""

import math
from collections.abc import Callable

import numpy as np

from hil.maths.rotation import Quat, from_euler
from hil.maths.scalar import GRAVITY, Scalar
from hil.maths.tree import map_leaves
from hil.maths.vector import UP, ZERO, Vec3, each
from hil.physics import air
from hil.physics.airframe import Airframe, Command, Conditions, State, at_rest, still_air
from hil.physics.battery import Battery
from hil.physics.body import Mass, Motion, Wrench, add_mass
from hil.physics.contact import AIRBORNE, RESTING_DEPTH
from hil.physics.delay import queue_length
from hil.physics.sensors import InertialNoise, Timing
from hil.physics.tank import Slosh
from hil.sim.instruments import Ahrs, History, Inertial, Instruments
from hil.sim.noise import Key
from hil.sim.surroundings import Passing, Weather, World, weigh
from hil.sim.tick import Rules
from hil.spec.airframe import command_range
from hil.spec.conditions import Event, Liquid, Payload, Wind
from hil.spec.scenario import Scenario
from hil.spec.signals import Setpoint

_NO_BOUND = 1e6

# Each rotor's thrust and tilt for a wrench about the origin.
Trim = Callable[[Wrench], tuple[tuple[Scalar, ...], tuple[Scalar | None, ...]]]


def _loaded(body: Mass, payload: Payload | None) -> Mass:
    return add_mass(body, payload.mass, payload.offset) if payload else body


def world_of(scenario: Scenario, airframe: Airframe, key: Key) -> World:
    wind, fan, battery = scenario.wind or Wind(), scenario.fan, scenario.actual.battery
    # A fan that is first switched on was off before.
    running = next((event.fan for event in scenario.events if event.fan), "off") == "off"
    return World(
        key,
        _loaded(airframe.dry, scenario.payload),
        scenario.tank.drain if scenario.tank else 0.0,
        scenario.actual.body_lift,
        wind.speed,
        wind.direction.unit(),
        wind.turbulence,
        air.Fan(fan.position, fan.direction.unit(), fan.speed * running, fan.diameter) if fan else None,
        Passing(),
        Passing(),
        Battery(battery.cells, battery.capacity, battery.resistance, battery.efficiency, battery.governed)
        if battery
        else None,
    )


def after_event(world: World, event: Event, time: float, scenario: Scenario, airframe: Airframe) -> World:
    """`time` is that of the first tick at or after the event."""
    if event.attach or event.drop:
        return world._replace(solid=_loaded(world.solid if event.attach else airframe.dry, event.attach))
    if gust := event.gust:
        return world._replace(gust=Passing(event.at, gust.duration, gust.direction.unit() * gust.speed))
    if push := event.push:
        return world._replace(push=Passing(time, push.duration, push.force, push.torque))
    if event.fan and world.fan and scenario.fan:
        return world._replace(fan=world.fan._replace(speed=scenario.fan.speed * (event.fan == "on")))
    return world if event.drain is None else world._replace(drain=event.drain)


def instruments_of(scenario: Scenario, airframe: Airframe, key: Key) -> Instruments:
    sensors = scenario.actual.sensors
    imu, mocap, ahrs = sensors.imu, sensors.mocap, sensors.ahrs
    gyro, accelerometer = (
        InertialNoise(part.density, part.walk, part.bias, part.vibration) for part in (imu.gyro, imu.accelerometer)
    )
    return Instruments(
        key,
        Timing(imu.rate, imu.latency),
        gyro,
        accelerometer,
        Timing(mocap.rate, mocap.latency),
        mocap.position_noise,
        mocap.attitude_noise,
        Ahrs(Timing(ahrs.rate, ahrs.latency), ahrs.noise, ahrs.resolution) if ahrs else None,
        sensors.gauge_noise * airframe.tank.capacity if airframe.tank else 0.0,
    )


def first_history(instruments: Instruments, origin: Motion, tick: float) -> History:
    """As if the vehicle had been where it starts for as long as its sensors look back."""

    def length(*timings: Timing) -> int:
        return queue_length(max(float(np.max(timing.latency + 1 / timing.rate)) for timing in timings), tick)

    imu, mocap, ahrs = instruments.imu, instruments.mocap, instruments.ahrs
    return History(
        (Inertial(origin.rates_body, origin.attitude.matrix().z * GRAVITY),) * length(imu),
        (origin.position_world,) * length(mocap),
        (origin.attitude,) * length(mocap, ahrs.timing if ahrs else mocap),
        Inertial(ZERO, ZERO),
    )


def blank_weather(world: World, rotors: int) -> Weather:
    dryden = None if world.turbulence is None else air.dryden_start([0.0] * 5)
    return Weather(0.0, dryden, (ZERO,) * rotors if world.fan else None)


def first_liquid(scenario: Scenario, airframe: Airframe) -> Scalar | None:
    return (scenario.tank or Liquid()).fill * airframe.tank.capacity if airframe.tank else None


def drains(scenario: Scenario) -> bool:
    at_start = scenario.tank is not None and bool(np.any(scenario.tank.drain))
    return at_start or any(event.drain is not None for event in scenario.events)


def _sloshes(scenario: Scenario) -> bool:
    tank, chosen = scenario.actual.tank, (scenario.tank or Liquid()).slosh
    return tank is not None and (tank.slosh if chosen is None else chosen)


def _standing_height(airframe: Airframe) -> Scalar:
    return -np.min(np.broadcast_arrays(*(foot.z for foot in airframe.feet)), axis=0) - RESTING_DEPTH


def first_motion(scenario: Scenario, airframe: Airframe, reference: Setpoint) -> Motion:
    """Of the origin."""
    initial, first = scenario.initial, map_leaves(lambda leaf: leaf[0].astype(float), reference)
    position = first.position_world + initial.offset
    attitude: Quat = first.attitude @ from_euler(initial.roll, initial.pitch, initial.yaw)
    if initial.on_ground:
        position = position.horizontal() + UP * _standing_height(airframe)
        attitude = from_euler(0.0, 0.0, attitude.euler().z)
    return Motion(position, ZERO, initial.velocity, attitude, initial.rates, ZERO, ZERO)


def first_state(
    scenario: Scenario, airframe: Airframe, world: World, liquid: Scalar | None, origin: Motion
) -> tuple[State, Conditions]:
    """Loaded, with the motors stopped."""
    stopped = map_leaves(lambda _: 0.0, command_range(scenario.actual)[0])
    state = State(origin, at_rest(stopped), Slosh(ZERO, ZERO) if _sloshes(scenario) else None)
    # Weighing moves the motion from the centre that it is given, here the origin, to the true one.
    return weigh(airframe, world, liquid, state, still_air(airframe, airframe.dry._replace(center=ZERO)))


def hover_command(airframe: Airframe, mass: Mass, reference: Setpoint, rules: Rules, trim: Trim) -> Command:
    """What holds the real vehicle at the first setpoint, in still air."""
    up_body = map_leaves(lambda leaf: leaf[0].astype(float), reference.attitude).matrix().z
    lift = up_body * (mass.mass * GRAVITY)
    thrusts, tilts = trim(Wrench(lift, mass.center.cross(lift)))
    speeds = tuple(
        np.sqrt(thrust / np.maximum(rotor.thrust_coefficient, 1e-30))
        for thrust, rotor in zip(thrusts, airframe.rotors, strict=True)
    )
    return map_leaves(np.clip, Command(speeds, tilts), rules.lowest, rules.highest)


def rules_of(scenario: Scenario, airframe: Airframe, reference: Setpoint, start_world: Vec3) -> Rules:
    bounds = scenario.bounds
    across = _NO_BOUND if scenario.track == "attitude" else bounds.distance
    margin = Vec3(across, across, bounds.distance)
    low = each(lambda path, start: np.minimum(path.min(axis=0), start), reference.position_world, start_world) - margin
    high = each(lambda path, start: np.maximum(path.max(axis=0), start), reference.position_world, start_world) + margin
    if bounds.room:
        low, high = each(np.maximum, low, bounds.room.low), each(np.minimum, high, bounds.room.high)
    return Rules(
        scenario.actual.delay + scenario.latency,
        *command_range(scenario.actual),
        low,
        high,
        -2.0 if bounds.tilt is None else np.cos(np.minimum(bounds.tilt, math.pi)) - 1e-6,
        scenario.land,
        AIRBORNE * _standing_height(airframe),
    )
