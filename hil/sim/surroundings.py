"""What is worked out at 100 Hz and held in between: air, ground effect, tank and battery."""

from typing import NamedTuple

from hil.maths.scalar import GRAVITY, Scalar, clip, maximum, where
from hil.maths.vector import ZERO, Vec3, each, total
from hil.physics import air
from hil.physics.airframe import Airframe, Conditions, Readings, State, placements
from hil.physics.battery import NOMINAL_CELL_VOLTAGE, Battery, open_circuit_voltage, supply
from hil.physics.body import Mass, shifted
from hil.physics.contact import legs
from hil.physics.rotor import induced_velocity
from hil.physics.tank import WATER_DENSITY, slosh_mode, with_liquid
from hil.sim.noise import Key, normal_vectors, normals

PERIOD = 0.01
_SLOWEST_AIRSPEED = 1.0  # Dryden's model needs air going by, even in a calm hover


class Passing(NamedTuple):
    """A gust or a push."""

    start: Scalar = 0.0
    duration: Scalar = 1.0
    vector_world: Vec3 = ZERO
    torque_body: Vec3 = ZERO


class World(NamedTuple):
    """Everything that an event can change."""

    key: Key
    solid: Mass  # the dry vehicle and its payloads
    drain: Scalar  # m³/s
    body_lift: Scalar
    wind_speed: Scalar
    wind_direction_world: Vec3
    turbulence: Scalar | None
    fan: air.Fan | None
    gust: Passing
    push: Passing
    battery: Battery | None


class Weather(NamedTuple):
    tick: Scalar
    dryden: air.Dryden | None
    eddies: tuple[Vec3, ...] | None  # of unit variance, one for each hub


class Pack(NamedTuple):
    charge: Scalar
    voltage: Scalar
    strength: Scalar  # voltage over nominal
    headroom: Scalar


class Tally(NamedTuple):
    """Gathered over the steps of one tick."""

    steps: Scalar
    specific_force_body: Vec3
    impact_speed: Scalar
    last: Readings


def weigh(
    airframe: Airframe, world: World, liquid: Scalar, state: State, conditions: Conditions
) -> tuple[State, Conditions]:
    """Take up a changed load. The centre of mass moves within the frame, and the frame does not jump."""
    mass = with_liquid(world.solid, airframe.tank, liquid)
    conditions_after = conditions._replace(
        mass=mass,
        inverse_inertia=mass.inertia.inverse(),
        legs=legs(mass.mass, len(airframe.feet)),
        slosh=slosh_mode(airframe.tank, liquid) if airframe.tank and state.slosh else None,
    )
    return state._replace(motion=shifted(state.motion, mass.center - conditions.mass.center)), conditions_after


def drain(airframe: Airframe, world: World, liquid: Scalar) -> tuple[Scalar]:
    assert airframe.tank
    return (clip(liquid - world.drain * (WATER_DENSITY * PERIOD), 0.0, airframe.tank.capacity),)


def loaded_pack(battery: Battery, charge: Scalar, shaft_power: Scalar, duration: float, sag: Scalar = 0.0) -> Pack:
    """The pack once it has supplied `shaft_power` for `duration`."""
    power = shaft_power / battery.efficiency
    voltage, current, headroom = supply(open_circuit_voltage(battery, charge) * (1.0 - sag), battery.resistance, power)
    charge = charge - current * duration / battery.capacity
    strength = voltage / (battery.cells * NOMINAL_CELL_VOLTAGE)
    return Pack(charge, voltage, strength, where(charge > 0.0, headroom, -1.0))


def discharge(world: World, pack: Pack, tally: Tally, sag: Scalar = 0.0) -> tuple[Pack]:
    assert world.battery
    return (loaded_pack(world.battery, pack.charge, tally.last.shaft_power, PERIOD, sag),)


def first_weather(world: World, weather: Weather) -> tuple[Weather]:
    """Turbulence is fully developed from the start."""
    key, tick = world.key, weather.tick
    dryden = weather.dryden and air.dryden_start(normals(key, "turbulence start", tick, 5))
    eddies = weather.eddies and tuple(normal_vectors(key, "fan start", tick, len(weather.eddies)))
    return (Weather(tick, dryden, eddies),)


def hubs_world(airframe: Airframe, state: State, conditions: Conditions) -> list[Vec3]:
    centre_world, rotation = state.motion.position_world, state.motion.attitude.matrix()
    placed = placements(airframe, state.drives)
    return [centre_world + rotation @ (rotor.hub - conditions.mass.center) for rotor in placed]


def blow(
    airframe: Airframe, world: World, state: State, weather: Weather, conditions: Conditions
) -> tuple[Weather, Conditions]:
    tick, dryden, eddies = weather
    time = (tick + 0.5) * PERIOD
    motion, rotation = state.motion, state.motion.attitude.matrix()
    placed = placements(airframe, state.drives)
    hubs = hubs_world(airframe, state, conditions)

    wind = world.wind_direction_world * world.wind_speed
    if dryden:
        lengths, deviations = air.dryden_scales(motion.position_world.z, world.turbulence)
        travel = maximum((motion.velocity_world - wind).norm(), _SLOWEST_AIRSPEED) * PERIOD
        dryden = air.dryden_step(dryden, lengths, travel, normals(world.key, "turbulence", tick, 3))
        along = world.wind_direction_world.horizontal() + Vec3(1e-9, 0.0, 0.0)  # an updraught has no heading
        wind += air.dryden_wind(dryden, deviations, along.unit())
    wind += world.gust.vector_world * air.gust_shape(time - world.gust.start, world.gust.duration)

    hub_winds = [wind] * len(hubs)
    if world.fan and eddies:
        middle = air.jet(world.fan, motion.position_world)
        draws = normal_vectors(world.key, "fan", tick, len(hubs))
        eddies = tuple(
            each(lambda old, draw: air.wander(old, middle.eddy_rate * PERIOD, draw), *pair)
            for pair in zip(eddies, draws, strict=True)
        )
        mixed = air.correlated(eddies, [rotor.position for rotor in airframe.rotors], middle.half_width)
        hub_winds = [wind + air.fan_wind(world.fan, *pair) for pair in zip(hubs, mixed, strict=True)]
        wind = total(hub_winds) / len(hubs)

    radius = airframe.propeller.radius
    downwash = induced_velocity(conditions.mass.mass * (GRAVITY / len(hubs)), radius)
    advance = (motion.velocity_world - wind).horizontal().norm() / downwash
    gains = []
    for i, rotor in enumerate(airframe.rotors):
        gaps = [rotor.position - other.position for j, other in enumerate(airframe.rotors) if j != i]
        neighbours, upness = [gap.dot(gap) for gap in gaps], rotation.z.dot(placed[i].axis)
        gains.append(air.ground_gain(hubs[i].z, radius, neighbours, world.body_lift, upness, advance))

    return Weather(tick + 1.0, dryden, eddies), conditions._replace(
        wind_world=wind, hub_winds_world=tuple(hub_winds), ground_gains=tuple(gains)
    )
