"""What the flight computer does with each message."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from hil import __version__
from hil.control.chain import PilotFault
from hil.control.descent import descent_stages, oldest_pose
from hil.control.nominal import Nominal
from hil.control.policy import Controller, Learned, rate_of
from hil.control.stack import Stack, lookaheads_of
from hil.kernel.plain import plain
from hil.link import protocol
from hil.link.addresses import machine_id
from hil.link.framing import COMPUTER, HARNESS, Message, is_for, next_sequence, sender_of
from hil.maths.tree import leaves
from hil.spec.conditions import Role
from hil.spec.manifest import Level
from hil.spec.usercode import UserCode
from hil.spec.vehicle import Vehicle

DESCENT = "descent"


def identity_of(vehicle: Vehicle, controllers: Mapping[Role, Controller], entry: Level) -> dict[str, str]:
    facts = {"vehicle": vehicle.name, "vehicle_sha256": vehicle.sha256}
    for role, controller in controllers.items():
        facts |= {role: controller.name, f"{role}_sha256": controller.sha256}
    previews = " ".join(f"{ahead:g}" for ahead in lookaheads_of(*controllers.values()))
    rate = rate_of(controllers["policy"], vehicle)
    return {
        **facts,
        "rate": repr(rate),
        "level": entry,
        "previews": previews,
        "program": f"hil {__version__}",
        "machine": machine_id(),
    }


def _is_arming(message: Message) -> bool:
    return bool(message.get_type() == "COMMAND_LONG" and message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM)


class FlightComputer:
    """Messages in, messages out. The harness replays a flight through this same class to check a board."""

    def __init__(
        self, vehicle: Vehicle, controllers: Mapping[Role, Controller], entry: Level, facts: Mapping[str, str] = {}
    ) -> None:
        nominal = Nominal(vehicle, rate_of(controllers["policy"], vehicle))
        self._stack = Stack(nominal, controllers, entry, 1, plain)
        self._stack.add(DESCENT, None, descent_stages(nominal))
        self._oldest_pose = oldest_pose(vehicle)
        self._identity = protocol.identity({**identity_of(vehicle, controllers, entry), **facts})
        self._roles, self._expected = list(controllers), 0
        # A first call is slow. Users' own code is spared it, because it could tell.
        for role, controller in controllers.items():
            if not (isinstance(controller, Learned) and isinstance(controller.model, UserCode)):
                with suppress(PilotFault, ArithmeticError, ValueError):
                    self._stack.step(role)
        self._arm(False)

    def _arm(self, armed: bool, real_time: bool = False) -> None:
        self.armed, self.real_time = armed, armed and real_time
        self._role: str = "policy"
        self._stack.reset()
        with suppress(PilotFault):  # the first tick tries again, and reports it
            self._stack.load()
        self._reader = protocol.TickReader(self._stack.measurements.shape, len(self._stack.orders.shape.previews))

    def heartbeat(self) -> Message:
        return protocol.heartbeat(self.armed)

    def handle(self, message: Message) -> list[Message]:
        # Unreported, a stale setpoint or pose would look like a fault of the policy.
        lost = self._follows_gap(message) and self.armed and not _is_arming(message)
        return [protocol.loss_report(), *self.act_on(message)] if lost else self.act_on(message)

    def act_on(self, message: Message) -> list[Message]:
        kind = message.get_type()
        if kind == "HIL_SENSOR":
            return self._tick(message) if self.armed else []
        if not (is_for(message, COMPUTER) and protocol.is_sound(message)):
            return []
        if kind == "COMMAND_LONG":
            answer = mavlink.MAVLink_command_ack_message(message.command, self._obey(message))
            return [*self._identity * (_is_arming(message) and message.param1 == 1), answer]
        if kind == "PARAM_EXT_REQUEST_LIST":
            return [*self._identity, self.heartbeat()]
        self._reader.take(message)
        return []

    def _follows_gap(self, message: Message) -> bool:
        if sender_of(message) != HARNESS:
            return False
        expected, self._expected = self._expected, next_sequence(message.get_seq())
        return bool(message.get_seq() != expected)

    def _obey(self, message: Message) -> int:
        if message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            if message.param1 not in (0, 1):
                return int(mavlink.MAV_RESULT_DENIED)
            self._arm(message.param1 == 1, message.param3 == 1)
            return int(mavlink.MAV_RESULT_ACCEPTED)
        if message.command != mavlink.MAV_CMD_DO_SET_MODE:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        role = dict(enumerate(protocol.MODES)).get(message.param2)
        if role is None or role not in self._roles:
            return int(mavlink.MAV_RESULT_DENIED)
        if self._role != DESCENT:  # which only arming again ends
            self._role = role
        return int(mavlink.MAV_RESULT_ACCEPTED)

    def _step(self) -> None:
        self._stack.step(self._role)

    def _commands_are_finite(self) -> bool:
        return math.isfinite(sum(self._stack.command.data[0, :, 0].tolist()))

    def _descend(self, last_command: np.ndarray) -> None:
        """If the estimate itself is no longer a number, the next sample starts a new one."""
        stack = self._stack
        stack.command.data[:] = last_command
        stack.control(DESCENT)
        if not self._commands_are_finite():
            stack.command.data[:] = last_command
            stack.reset()

    def _tick(self, imu: Message) -> list[Message]:
        stack, reports = self._stack, []
        sensed, orders = self._reader.tick(imu)
        stack.measurements.data[0, :, 0], stack.orders.data[0, :, 0] = leaves(sensed), leaves(orders)
        if sensed.mocap_age > self._oldest_pose and self._role != DESCENT:
            self._role, reports = DESCENT, [protocol.warning("the pose is stale: descending on the IMU")]
        last = stack.command.data.copy()
        try:
            self._step()
            if not self._commands_are_finite():
                raise PilotFault("a command was NaN or infinite")
        except (PilotFault, ArithmeticError, ValueError) as fault:
            self._role, reports = DESCENT, protocol.fault_report(str(fault))
            self._descend(last)
        return [*reports, protocol.outputs(imu.time_usec, stack.command.data[0, :, 0].tolist())]
