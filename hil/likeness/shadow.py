"""Shadow mode: a controller is fed recorded states, and its commands move nothing."""

from typing import NamedTuple

import numpy as np

from hil.control.chain import Chain, PilotFault, complete
from hil.control.estimator import Estimate, Estimator, Filter
from hil.control.nominal import Nominal
from hil.control.policy import Controller, rate_of
from hil.identify.flight.track import clock_of, covered, held, longest, motion_at, require, sampled
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.likeness.scenario import headings
from hil.logs.log import Log, within
from hil.maths.rotation import Quat, from_euler, from_thrust_axis
from hil.maths.scalar import GRAVITY, Scalar
from hil.maths.tree import leaves, map_leaves, rebuild
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.airframe import Command
from hil.run.loop import table
from hil.run.watchdog import Watchdog
from hil.spec.airframe import no_measurements
from hil.spec.signals import Measurements, Orders, Preview, Setpoint
from hil.spec.vehicle import Vehicle

_RECORDED = ("position_world", "velocity_world", "attitude", "rates_body", "specific_force_body")


class Seen(NamedTuple):
    position_world: Vec3
    velocity_world: Vec3
    attitude: Quat
    rates_body: Vec3
    specific_force_body: Vec3
    tank_liquid: Scalar | None
    actuators: Command | None  # None where the log has no measurements of them
    last_sent: Command


class Feed(NamedTuple):
    """Every leaf has an entry for each of the controller's ticks."""

    time: np.ndarray
    seen: Seen
    orders: Orders
    sent: np.ndarray  # as (actuators, ticks)


def _orders(log: Log, time: np.ndarray, controller: Controller, nominal: Nominal, attitude_only: bool) -> Orders:
    flight = log.flight

    def wanted(name: str, at: np.ndarray = time) -> Vec3:
        return Vec3(*np.nan_to_num(held(flight, f"{name}_setpoint", at)))

    position = Vec3(*sampled(flight, "position", time)) if attitude_only else wanted("position")
    acceleration, yaw = wanted("acceleration"), headings(log, time)
    attitude = from_thrust_axis(acceleration + UP * GRAVITY, yaw) if nominal.leans else from_euler(0.0, 0.0, yaw)
    rates = ZERO
    # An autopilot logs what its position loop asks of the inner ones, which is no order for another position loop.
    if attitude_only or not nominal.leans or flight.reference == "truth":
        recorded = held(flight, "attitude_setpoint", time, 4)
        attitude = Quat(*np.where(np.isfinite(recorded), recorded, np.array(attitude)))
        rates = wanted("rates") if flight.reference == "truth" else ZERO
    ahead = (np.minimum(time + lookahead, time[-1]) for lookahead in controller.lookaheads)
    previews = tuple(
        Preview(position if attitude_only else wanted("position", at), wanted("velocity", at)) for at in ahead
    )
    return Orders(Setpoint(position, wanted("velocity"), acceleration, attitude, rates), previews, float(attitude_only))


def feed_of(log: Log, vehicle: Vehicle, controller: Controller) -> Feed:
    """The longest airborne part in which the log has all that the controller needs."""
    flight, nominal = log.flight, Nominal(vehicle, rate_of(controller, vehicle))
    attitude_only = controller.takes not in ("pose", "velocity")
    order = "attitude_setpoint" if attitude_only else "position_setpoint"
    commands = ["rotor_speed_command", *["tilt_command"] * bool(vehicle.tilting)]
    states = ["position", "attitude", "rates"]
    require(flight, *states, *commands, order, *["tank_liquid"] * bool(vehicle.tank))
    time = clock_of(flight, nominal.dt)
    usable = within(time, log.airborne) & covered(flight, time, *states, *commands)
    time = time[longest(usable & np.isfinite(held(flight, order, time)).all(axis=0), f"airborne with its {order}")]

    # The simulator stamps a command with the end of the tick over which it applied.
    step = float(np.median(np.diff(flight.channels["position"].time))) if flight.reference == "truth" else 0.0
    sent = np.concatenate([held(flight, name, time + step) for name in commands])
    before = np.c_[np.concatenate([held(flight, name, time[:1]) for name in commands]), sent[:, :-1]]
    measured = [name.removesuffix("_command") for name in commands]
    actuators = None
    if all(name in flight.channels for name in measured):
        actuators = rebuild(nominal.lowest, np.concatenate([sampled(flight, name, time) for name in measured]))
    motion = motion_at(flight, time)
    attitude, velocity = Quat(*motion["attitude"]), Vec3(*motion["velocity"])
    felt = attitude.matrix().T @ (Vec3(*np.gradient(motion["velocity"], time, axis=1)) + UP * GRAVITY)
    seen = Seen(
        Vec3(*motion["position"]),
        velocity,
        attitude,
        Vec3(*motion["rates"]),
        Vec3(*motion.get("specific_force", felt)),
        sampled(flight, "tank_liquid", time)[0] if vehicle.tank else None,
        actuators,
        rebuild(nominal.lowest, before),
    )
    return Feed(time, seen, _orders(log, time, controller, nominal, attitude_only), sent)


class Shadowed(NamedTuple):
    commands: np.ndarray  # as (actuators, ticks), up to a fault
    fault: str


def shadow(watchdog: Watchdog, vehicle: Vehicle, controller: Controller, feed: Feed) -> Shadowed:
    """A worker's job."""
    nominal = Nominal(vehicle, rate_of(controller, vehicle))
    estimator, blank = Estimator(nominal), no_measurements(vehicle)

    def sensed(seen: Seen, modelled: Command) -> Measurements:
        return blank._replace(
            gyro_body=seen.rates_body,
            accelerometer_body=seen.specific_force_body,
            actuators=seen.actuators or modelled,
            tank_liquid=seen.tank_liquid,
        )

    def as_recorded(estimate: Estimate, seen: Seen) -> Estimate:
        return estimate._replace(**{name: getattr(seen, name) for name in _RECORDED})

    def update(seen: Seen, last: Estimate, state: Filter) -> tuple[Estimate, Filter]:
        """The estimator adds only what a log lacks: the loads of the commands that were really sent."""
        estimate, state = estimator.step(sensed(seen, state.drives.values()), seen.last_sent, last, state)
        estimate = estimate._replace(acceleration_world=(seen.velocity_world - last.velocity_world) / nominal.dt)
        return as_recorded(estimate, seen), state._replace(gyro_bias=ZERO, accelerometer_bias=ZERO)

    first = map_leaves(lambda leaf: leaf[0], feed.seen)
    started, state = estimator.start(sensed(first, first.last_sent))
    seen, estimate, memory = Block(first, 1), Block(as_recorded(started, first), 1), Block(state, 1)
    orders, command = Block(map_leaves(lambda _: 0.0, feed.orders), 1), Block(nominal.lowest, 1)
    advance = Native(update, [seen, estimate, memory], [estimate, memory])
    chain = Chain(controller, complete(controller, nominal, controller.takes), (estimate, orders, command), Native)
    low, high = (np.array(leaves(limit)) for limit in (nominal.lowest, nominal.highest))
    commands, fault = [], ""
    try:
        chain.start()
        for tick, (states, ordered) in enumerate(zip(table(feed.seen).T, table(feed.orders).T, strict=True)):
            watchdog.alive()
            seen.write_table(states[:, None])
            orders.write_table(ordered[:, None])
            if tick:
                advance()
            chain.step()
            if not np.isfinite(given := command.read_table()[:, 0]).all():
                raise PilotFault(f"{controller.name} commanded a NaN or an infinity")
            commands.append(np.clip(given, low, high))
    except PilotFault as error:
        fault = f"{error}, at {feed.time[len(commands)]:.2f} s"
    watchdog.allow_slow_work()
    return Shadowed(np.reshape(commands, (-1, len(low))).T, fault)
