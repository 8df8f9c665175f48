"""The flight computer on a real vehicle: the IMU and motors are on one port, and the harness is on another."""

import select
import signal
import time
from collections.abc import Mapping
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

from hil.computer.program import DESCENT, FlightComputer
from hil.control.chain import PilotFault
from hil.control.policy import Controller
from hil.link import protocol
from hil.link.framing import COMPUTER, Framer, Message, is_for
from hil.link.ports import POLL, LinkError, Port, TcpServer
from hil.link.priority import COMPUTER_PRIORITY, set_priority
from hil.spec.conditions import Role
from hil.spec.manifest import Level
from hil.spec.vehicle import Vehicle

_FRESH = 0.25  # s: the oldest pose and IMU sample on which it arms
_LONGEST_TICK = 0.15  # s
_HEARTBEAT_PERIOD = 0.1
_FROM_HARNESS = ("COMMAND_LONG", "PARAM_EXT_REQUEST_LIST", "SET_POSITION_TARGET_LOCAL_NED", "SET_ATTITUDE_TARGET")
_FROM_VEHICLE = (("ATTITUDE_QUATERNION", ""), ("NAMED_VALUE_FLOAT", "tank"), ("DEBUG_FLOAT_ARRAY", "actuators"))


def _signal_of(message: Message) -> tuple[str, str]:
    return message.get_type(), vars(message).get("name", "")


def _overrun(*_: object) -> None:
    raise PilotFault(f"no answer within {_LONGEST_TICK:g} s")


class VehicleComputer(FlightComputer):
    """The two ports keep different time, so a pose's stamp is its age."""

    def __init__(self, vehicle: Vehicle, controllers: Mapping[Role, Controller], entry: Level) -> None:
        self._latest: dict[tuple[str, str], Message] = {}
        super().__init__(vehicle, controllers, entry, {"io": "vehicle"})
        signal.signal(signal.SIGALRM, _overrun)
        self._rotors = len(vehicle.rotors)
        self._stopped = [0.0] * self._stack.command.rows
        self._pose: Message | None = None
        self._pose_taken = self._sampled = -float("inf")
        self.in_hil = False  # whether what is on the vehicle's port says that it is an emulator

    def heartbeat(self) -> Message:
        return protocol.heartbeat(self.armed, self.in_hil, (*protocol.MODES, DESCENT).index(self._role))

    def _arm(self, armed: bool, real_time: bool = False) -> None:
        super()._arm(armed)
        self._role = self._roles[-1]  # the baseline takes off
        self._has_position = self._has_setpoint = False
        for message in self._latest.values():
            self._reader.take(message)

    def _step(self) -> None:
        """With a deadline, because the motors stop when commands cease. It cannot reach into compiled code."""
        signal.setitimer(signal.ITIMER_REAL, _LONGEST_TICK * (self._role != DESCENT))
        try:
            super()._step()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def land(self) -> None:
        if self._has_setpoint:
            self._role = DESCENT
        else:
            self._arm(False)

    def _obey(self, message: Message) -> int:
        if message.command == mavlink.MAV_CMD_NAV_LAND:
            self.land()
            return int(mavlink.MAV_RESULT_ACCEPTED)
        if message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM and message.param1 == 1:
            # Arming forgets the estimate, which must never happen in the air.
            blind = time.monotonic() - min(self._pose_taken, self._sampled) > _FRESH
            if self.armed or blind or message.param4 != 1:
                return int(mavlink.MAV_RESULT_DENIED)
        return super()._obey(message)

    def from_harness(self, message: Message) -> list[Message]:
        kind = message.get_type()
        if not (is_for(message, COMPUTER) and protocol.is_sound(message)):
            return []
        if kind == "ATT_POS_MOCAP" and message.time_usec * 1e-6 <= self._oldest_pose:
            self._pose, self._pose_taken = message, time.monotonic() - message.time_usec * 1e-6
        if kind in _FROM_HARNESS or (kind == "DEBUG_FLOAT_ARRAY" and message.name == "preview"):
            self._has_setpoint |= self.armed and kind == "SET_ATTITUDE_TARGET" and self._has_position
            self._has_position = kind == "SET_POSITION_TARGET_LOCAL_NED"
            return self.act_on(message)
        return []

    def from_vehicle(self, message: Message) -> tuple[Message | None, list[Message]]:
        """The command for the motors, if one is due, and what to tell the harness."""
        kind = message.get_type()
        if not protocol.is_sound(message):
            return None, []
        if kind == "HEARTBEAT":
            self.in_hil = bool(message.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED)
        elif kind == "BATTERY_STATUS":
            return None, [message]
        elif _signal_of(message) in _FROM_VEHICLE:
            self._note(message)
        if kind != "HIL_SENSOR":
            return None, []
        self._sampled = time.monotonic()
        if self._pose:
            self._pose.time_usec = message.time_usec - round((self._sampled - self._pose_taken) * 1e6)
            self._note(self._pose)
            self._pose = None
        if not (self.armed and self._has_setpoint):
            return protocol.outputs(message.time_usec, self._stopped), []
        replies = self._tick(message)
        if self._role == DESCENT and not any(replies[-1].actuator[: self._rotors]):
            self._arm(False)
        return replies[-1], replies

    def _note(self, message: Message) -> None:
        self._latest[_signal_of(message)] = message
        self._reader.take(message)


def serve_vehicle(computer: VehicleComputer, harness: Port, io: Port) -> None:
    """Until a signal, which in the air first lands it. It never waits for the harness, nor minds losing it."""
    ending = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.append(True))
    set_priority(COMPUTER_PRIORITY)
    ports, up, down, next_heartbeat = [harness, io], Framer(COMPUTER), Framer(COMPUTER), 0.0
    while computer.armed or not ending:
        ready, replies = select.select(ports, [], [], POLL)[0], []
        if ending:
            computer.land()
        try:
            for message in up.unpack(harness.read(0.0)) if harness in ready else ():
                replies += computer.from_harness(message)
        except LinkError:
            if not isinstance(harness, TcpServer):
                ports.remove(harness)
                ending.append(True)
        for message in down.unpack(io.read(0.0)) if io in ready else ():
            command, news = computer.from_vehicle(message)
            replies += news
            if command:
                io.offer(down.pack([command]))
        if time.monotonic() >= next_heartbeat:
            replies.append(computer.heartbeat())
            next_heartbeat = time.monotonic() + _HEARTBEAT_PERIOD
        if replies:
            with suppress(LinkError):
                harness.offer(up.pack(replies))
