"""One real flight: the baseline takes off, the scenario is flown, and the baseline lands, whatever has happened."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hil.control.chain import PilotFault
from hil.control.stack import lookaheads_of
from hil.devices.interlock import Interlock
from hil.devices.operator import warn
from hil.devices.vicon.stream import Pose
from hil.kernel.block import Block
from hil.link import protocol
from hil.maths.scalar import wrap
from hil.maths.tree import builder
from hil.maths.vector import Vec3, each
from hil.physics.airframe import Command
from hil.run.clock import WallClock
from hil.run.loop import Schedule, schedule, table
from hil.run.match import Match
from hil.run.room.conditions import MARGIN
from hil.run.room.guard import Breach, Guard, tilt_of
from hil.run.room.relay import Relay
from hil.run.station import Upset
from hil.spec.airframe import command_range
from hil.spec.conditions import Role
from hil.spec.errors import RigError
from hil.spec.room import Vicon
from hil.spec.scenario import Scenario
from hil.spec.setpoints import Waypoint, targets
from hil.spec.signals import Measurements
from hil.spec.units import display

_CRUISE, _TURNING = 0.6, math.radians(40)  # mean m/s and rad/s, on the way to and from the scenario
_SHORTEST_MOVE, _SETTLING = 0.5, 1.0  # s
_CLEAR, _FLARE = 0.5, 0.15  # m above its stance: where it may start to travel, and where the descent takes over
_REPEAT = 0.1  # s between repeats of mode and setpoint, since a radio loses some
_OBEYS_WITHIN = 0.35  # s
_LAPSE = 0.2  # s with no command, which is longer than the computer lets a policy take
_LONGEST_DESCENT = 20.0  # s
_ON_FLOOR = 0.08  # m above its stance
_GROUNDED_FOR = 2.0  # s after which the harness stops the motors of a vehicle that has not done so itself
_OVERTURNED = math.radians(60)
_STOPPING = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def _moves(start: Vec3, start_angles: Vec3, stops: Sequence[tuple[Vec3, Vec3]]) -> list[Waypoint]:
    """Smooth legs from one position and attitude to the next."""
    points: list[Waypoint] = []
    at, last = 0.0, (start, start_angles)
    for position, angles in [last, *stops]:
        over = max((position - last[0]).norm() / _CRUISE, max(map(abs, angles - last[1])) / _TURNING, _SHORTEST_MOVE)
        roll, pitch, yaw = angles
        over = over if points else None
        points.append(Waypoint.model_construct(at=at, over=over, position=position, roll=roll, pitch=pitch, yaw=yaw))
        at, last = at + (over or 0.0), (position, angles)
    return points


class Sortie:
    """The Pilot of a real vehicle. Its commands are only reports: the flight computer drives the motors itself."""

    def __init__(
        self, match: Match, side: Role, scenario: Scenario, room: Vicon, relay: Relay, interlock: Interlock
    ) -> None:
        self._match, self._side, self._scenario, self._room = match, side, scenario, room
        self._relay, self._interlock, self._vehicle = relay, interlock, match.case.vehicle
        self._guard = Guard(interlock, relay, self._vehicle)
        self._command = Block(command_range(self._vehicle)[0], 1)
        self._orders_of = builder(self.plan(scenario).orders)
        self._writer, self._repeat_at = protocol.TickWriter(), 0.0
        self._role: Role = "baseline"
        self._obeyed_at = 0.0
        self._commanded = self.interrupted = False
        self.alarm = ""
        self._time = 0.0  # of the scenario
        self._lapse: Upset | None = None

    def _interrupt(self, *_: object) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True

    @contextmanager
    def landing_on_signals(self) -> Iterator[None]:
        """The first only ends the flight, wherever it comes. A second leaves the landing to the flight computer."""
        in_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, self._interrupt) for number in _STOPPING if in_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def plan(self, scenario: Scenario) -> Schedule:
        nominal = self._match.nominal("policy")
        return schedule(
            scenario, 1 / nominal.dt, lookaheads_of(self._match.policy, self._match.baseline), nominal.leans
        )

    @property
    def _pose(self) -> Pose:
        assert self._relay.tracker.latest
        return self._relay.tracker.latest.pose

    def _note(self, text: str) -> None:
        self._relay.messages.append(text)

    def _guide(self, orders: np.ndarray, role: Role) -> None:
        now = time.monotonic()
        if now >= self._repeat_at:
            self._writer, self._repeat_at = protocol.TickWriter(), now + _REPEAT
        if role != self._role:
            self._role, self._obeyed_at = role, now
        self._relay.send(self._writer.guidance(0.0, self._orders_of(orders[:, 0].tolist()), role))

    def _follow(self, points: Sequence[Waypoint], then: float, go_on: Callable[[], bool]) -> None:
        """On the baseline."""
        plan = self.plan(self._scenario.model_copy(update={"setpoint": points, "duration": points[-1].end + then}))
        orders, clock = table(plan.orders), WallClock(1 / plan.tick, math.inf)
        clock.listen = self._relay.listen
        with clock.running(len(plan.times)):
            for number, moment in enumerate(plan.times[1:].tolist()):
                self._relay.listen(0.0)
                self._relay.hear()
                if not go_on():
                    return
                self._guide(orders[:, number], "baseline")
                clock.wait_until(moment)

    def _check(self) -> bool:
        relay, now = self._relay, time.monotonic()
        if self.interrupted:
            raise RigError("the run was stopped")
        if relay.fault:
            self._interlock.trip(relay.fault)
            raise PilotFault(relay.fault)
        self._guard.check()
        if relay.armed and relay.pilot == protocol.MODES.index(self._role):
            self._obeyed_at = now
        elif now - self._obeyed_at > _OBEYS_WITHIN:
            self._interlock.trip(f"the flight computer is not flying the {self._role}, as it was told to")
            self._interlock.check()
        return True

    def prepare(self) -> None:
        relay, (position, attitude) = self._relay, self._pose
        self._guard.check()
        self._commanded = True
        relay.send([protocol.arming(True, real_motors=True)])
        if not relay.idle(1.0, lambda: relay.armed):
            raise RigError("the flight computer refused to arm. It needs fresh samples from its IMU, and a pose")
        self._obeyed_at, first = time.monotonic(), targets(self._scenario.setpoint)[0]
        yaw = first.angles.z + float(wrap(attitude.euler().z - first.angles.z))
        level, clear = Vec3(0.0, 0.0, yaw), min(first.position.z, self._vehicle.stance + _CLEAR)
        stops = (
            [(position._replace(z=clear), level), first]
            if (first.position - position).horizontal().norm() > _FLARE or any(first.angles[:2])
            else [first]
        )
        try:
            self._follow(_moves(position, level, stops), _SETTLING, self._check)
        except (PilotFault, Breach) as error:
            raise RigError(f"the baseline could not take off: {error}") from None

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        self._time = time
        self._guide(orders, role if self._side == "policy" else "baseline")

    def poll(self) -> Block[Command]:
        self._relay.listen(0.0)
        self._relay.hear()
        if not self._lapse and (silence := time.monotonic() - self._relay.commanded_at) > _LAPSE:
            cause = f"no command came from the flight computer for over {_LAPSE:g} s: check its link and its IMU"
            self._lapse = Upset(max(self._time - silence, 0.0), cause)
        try:
            self._check()
        except Breach as breach:
            raise PilotFault(str(breach)) from None
        self._command.data[0, :, 0] = self._relay.commands[: self._command.rows] or 0.0
        return self._command

    @property
    def doubt(self) -> Upset | None:
        """A lapse may have kept poses from the policy, or commands from the motors. Its own fault explains one."""
        return None if self._relay.fault else self._lapse

    def _must_cut(self) -> str:
        """Only on the word of a good pose: motors are never cut blind."""
        if self._relay.pose_age > self._room.limits.pose_age:
            return ""
        position, bounds = self._pose.position_world, self._room.bounds
        beyond = max(*(position - bounds.high), *(bounds.low - position)[:2])
        if beyond > self._room.limits.cut_beyond:
            return f"it was {display(beyond, 'length')} outside the bounds"
        lying = position.z < self._vehicle.stance + _ON_FLOOR and tilt_of(self._pose) > _OVERTURNED
        return "it lay overturned on the floor" * lying

    def _still_flying(self) -> bool:
        if cause := self._must_cut():
            self._interlock.trip(cause)
            self._note(f"the motors were cut: {cause}")
            self._disarm()
            return False
        return self._relay.armed

    def _disarm(self) -> None:
        for _ in range(10):
            self._relay.send([protocol.arming(False)])
            sent = time.monotonic()
            if self._relay.idle(2 * _REPEAT, lambda: not self._relay.armed and self._relay.heartbeat_at > sent):  # noqa: B023
                return

    def _descend(self) -> None:
        relay, deadline, aloft_at = self._relay, time.monotonic() + _LONGEST_DESCENT, time.monotonic()
        while self._still_flying():
            relay.send([protocol.landing()])
            relay.idle(_REPEAT)
            now, seen = time.monotonic(), relay.pose_age < self._room.limits.pose_age
            if not (seen and self._pose.position_world.z < self._vehicle.stance + _ON_FLOOR):
                aloft_at = now
            if now - aloft_at > _GROUNDED_FOR:
                self._disarm()
                break
            if now > deadline:
                break
        if relay.armed:
            self.alarm = (
                "THE MOTORS MAY STILL BE TURNING: the vehicle has not said that it stopped. Use its kill switch"
            )
            self._interlock.trip(self.alarm)
            self._note(self.alarm)
            warn(self.alarm)

    def finish(self) -> None:
        if not self._commanded:
            return
        try:
            self._relay.send([protocol.mode("baseline")])
            if self._interlock.cause:
                self._note(f"handed over to the baseline, to land: {self._interlock.cause}")
            position, angles, bounds = self._pose.position_world, self._pose.attitude.euler(), self._room.bounds
            inside = each(
                lambda at, low, high: min(max(at, low + MARGIN), high - MARGIN), position, bounds.low, bounds.high
            )
            inside, level = inside._replace(z=min(inside.z, position.z)), Vec3(0.0, 0.0, angles.z)
            low = inside._replace(z=min(inside.z, self._vehicle.stance + _FLARE))
            # A vehicle that leans has no say in its attitude, and one that broke a limit is to be righted at once.
            start = level if self._interlock.cause else angles
            stops = [(inside, level)] * bool(self._interlock.cause or tilt_of(self._pose) > math.radians(15))
            self._follow(_moves(inside, start, [*stops, (low, level)]), 0.0, self._still_flying)
            self._descend()
            if not self._relay.armed:
                self._disarm()  # in case an order to arm is still on its way
        except BaseException:  # a second Ctrl-C. From here the flight computer lands by itself
            self._relay.send([protocol.landing()])
            raise
