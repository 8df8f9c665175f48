"""PX4's and ArduCopter's motor tests and ESC telemetry, after their sources."""

import math
import time
from typing import TypeVar

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.bench.driver import EMULATOR_NAME, Sample
from hil.devices.bench.esc_telemetry import ESC_TELEMETRY, PER_MESSAGE, EscStatus
from hil.devices.bench.motor_test import AUTOPILOTS, RPM, TESTS
from hil.emulators.bench.rotor import EmulatedRotor
from hil.link.framing import COMPUTER, Framer, Message
from hil.link.ports import Port
from hil.spec.bench import Bench

_HEARTBEAT = 0.25  # s
_SLOWEST_SPIN = 0.05  # throttle
_LARGEST = 0xFFFF

Number = TypeVar("Number", int, float)


class AutopilotEmulator:
    def __init__(self, settings: Bench, rotor: EmulatedRotor, port: Port) -> None:
        self._settings, self._rotor, self._port, self._px4 = settings, rotor, port, settings.driver == "px4"
        self._group, self._slot = divmod((settings.esc or settings.motor) - 1, PER_MESSAGE)
        self._framer = Framer(COMPUTER)
        self._heartbeat_due, self._armed_until, self._count = 0.0, 0.0, 0
        self._interval, self._telemetry_due = 0.1, 0.0  # slow, until it is asked for more

    def _test(self, order: Message) -> None:
        if self._px4:
            motor, lasting = order.param5, min(order.param2, 3.0)
            throttle = 0.0 if math.isnan(order.param1) else max(order.param1, _SLOWEST_SPIN)
        else:
            motor, lasting = order.param1, min(order.param4, 600.0)
            in_percent = order.param2 == mavlink.MOTOR_TEST_THROTTLE_PERCENT
            throttle = order.param3 / 100 if in_percent else self._settings.throttle(order.param3)
            self._armed_until = time.monotonic() + lasting
        if motor == self._settings.motor:  # any other is accepted all the same
            self._rotor.command(*((throttle, lasting) if lasting > 0 else (0.0, math.inf)))

    def _answer(self, order: Message) -> Message:
        result = mavlink.MAV_RESULT_ACCEPTED
        streamed = EscStatus if self._px4 else ESC_TELEMETRY[0]
        if order.command == TESTS[self._settings.driver]:
            self._test(order)
        elif order.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and order.param1 == streamed.id:
            self._interval = order.param2 * 1e-6
        else:
            result = mavlink.MAV_RESULT_UNSUPPORTED
        return mavlink.MAVLink_command_ack_message(order.command, result)

    def _telemetry(self, sample: Sample) -> Message:
        def in_slot(value: Number) -> list[Number]:
            return [value * (slot == self._slot) for slot in range(PER_MESSAGE)]

        speed, voltage, current = (max(sample.values[name], 0.0) for name in ("speed", "voltage", "current"))
        if self._px4:
            stamp, first = round(sample.time * 1e6), self._group * PER_MESSAGE
            return EscStatus(stamp, in_slot(round(speed / RPM)), in_slot(voltage), in_slot(current), first)
        self._count = (self._count + 1) & _LARGEST
        fields = (30, 100 * voltage, 100 * current, 0, speed / RPM, self._count)
        return ESC_TELEMETRY[self._group](*(in_slot(min(round(field), _LARGEST)) for field in fields))

    def serve_once(self) -> None:
        heard, samples = self._framer.unpack(self._port.read(self._rotor.until_next_sample())), self._rotor.samples()
        if self._rotor.has("unplugged"):
            return
        said = [self._answer(message) for message in heard if message.get_type() == "COMMAND_LONG"]
        if (now := time.monotonic()) >= self._heartbeat_due:
            self._heartbeat_due = now + _HEARTBEAT
            mode = mavlink.MAV_MODE_FLAG_SAFETY_ARMED * (now < self._armed_until)
            autopilot = AUTOPILOTS[self._settings.driver]
            said.append(mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_QUADROTOR, autopilot, mode, 0, 3, 3))
            said.append(mavlink.MAVLink_statustext_message(mavlink.MAV_SEVERITY_INFO, EMULATOR_NAME.encode()))
        if samples and samples[-1].time >= self._telemetry_due:
            self._telemetry_due = max(self._telemetry_due + self._interval, samples[-1].time)
            said.append(self._telemetry(samples[-1]))
        if said:
            self._port.offer(self._framer.pack(said))
