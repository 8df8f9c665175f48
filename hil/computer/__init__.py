"""The program on the flight computer. It needs no compiler, SciPy or plotting."""

import time
from collections.abc import Mapping

from pymavlink.dialects.v20 import common as mavlink

from hil.control.chain import PilotFault
from hil.control.nominal import Nominal
from hil.control.policy import Controller, Learned, rate_of
from hil.control.stack import Stack
from hil.kernel.plain import plain
from hil.link import protocol
from hil.link.framing import COMPUTER, HARNESS, Framer, Message, next_sequence
from hil.link.ports import Port
from hil.maths.tree import leaves
from hil.spec.conditions import Role
from hil.spec.manifest import Level
from hil.spec.vehicle import Vehicle

_HEARTBEAT_PERIOD = 1.0


class FlightComputer:
    """Messages in, messages out. The harness replays a flight through this same class to check a board."""

    def __init__(self, vehicle: Vehicle, controllers: Mapping[Role, Controller], entry: Level) -> None:
        self._stack = Stack(Nominal(vehicle, rate_of(controllers["policy"], vehicle)), controllers, entry, 1, plain)
        self._roles = list(controllers)
        for controller in controllers.values():
            if isinstance(controller, Learned):
                controller.network(1)  # so that the first tick does not wait for imports
        self._expected = 0
        self._arm(False)

    def _arm(self, armed: bool) -> None:
        self.armed = armed
        self._role: Role = "policy"
        self._stack.reset()
        self._reader = protocol.TickReader(self._stack.measurements.shape, len(self._stack.orders.shape.previews))

    def handle(self, message: Message) -> list[Message]:
        kind = message.get_type()
        arming = kind == "COMMAND_LONG" and message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM
        # Flying on with a stale setpoint or pose would look like a fault of the policy.
        if self._follows_gap(message) and self.armed and not arming:
            self._arm(False)
            return [protocol.loss_report()]
        if kind == "HIL_SENSOR":
            return self._tick(message) if self.armed else []
        if kind == "COMMAND_LONG":
            return [mavlink.MAVLink_command_ack_message(message.command, self._obey(message))]
        self._reader.take(message)
        return []

    def _follows_gap(self, message: Message) -> bool:
        if (message.get_srcSystem(), message.get_srcComponent()) != HARNESS:
            return False
        expected, self._expected = self._expected, next_sequence(message.get_seq())
        return bool(message.get_seq() != expected)

    def _obey(self, message: Message) -> int:
        if message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            self._arm(message.param1 == 1)
            return int(mavlink.MAV_RESULT_ACCEPTED)
        if message.command != mavlink.MAV_CMD_DO_SET_MODE:
            return int(mavlink.MAV_RESULT_UNSUPPORTED)
        role = dict(enumerate(protocol.MODES)).get(message.param2)
        if role is None or role not in self._roles:
            return int(mavlink.MAV_RESULT_DENIED)
        self._role = role
        return int(mavlink.MAV_RESULT_ACCEPTED)

    def _tick(self, imu: Message) -> list[Message]:
        stack = self._stack
        stack.measurements.data[0, :, 0], stack.orders.data[0, :, 0] = map(leaves, self._reader.tick(imu))
        try:
            stack.step(self._role)
        except (PilotFault, ArithmeticError, ValueError) as fault:
            self._arm(False)
            return protocol.fault_report(str(fault))
        return [protocol.outputs(imu.time_usec, stack.command.data[0, :, 0].tolist())]


def serve(computer: FlightComputer, port: Port) -> None:
    """Until the port closes, which raises LinkError."""
    framer, next_heartbeat = Framer(COMPUTER), 0.0
    while True:
        if time.monotonic() >= next_heartbeat:
            port.write(framer.pack([protocol.heartbeat(computer.armed)]))
            next_heartbeat = time.monotonic() + _HEARTBEAT_PERIOD
        replies = [reply for message in framer.unpack(port.read()) for reply in computer.handle(message)]
        if replies:
            port.write(framer.pack(replies))
