"""A motor behind PX4 or ArduCopter: their motor tests, which expire, and their ESC telemetry."""

import math
import time

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages as autopilots
from hil.devices.bench.driver import BITS_PER_BYTE, EMULATOR_NAME, LEASE, DeviceClock, Sample
from hil.devices.bench.esc_telemetry import ESC_TELEMETRY, KINDS, PER_MESSAGE, EscStatus
from hil.link.addresses import open_port
from hil.link.framing import HARNESS, Framer, Message
from hil.link.ports import LinkError
from hil.link.protocol import answers, harness_heartbeat
from hil.spec.bench import Bench
from hil.spec.units import UNITS

AUTOPILOTS = {"px4": mavlink.MAV_AUTOPILOT_PX4, "ardupilot": mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA}
TESTS = {"px4": mavlink.MAV_CMD_ACTUATOR_TEST, "ardupilot": mavlink.MAV_CMD_DO_MOTOR_TEST}
RPM = UNITS["rotor speed"]["rpm"]
_PX4_REFUSES = "it must be disarmed, with its safety switch off and COM_MOT_TEST_EN at 1"
_HEARTBEAT = 0.5  # s
_FASTEST = 0.004  # s between messages; ArduCopter's whole loop takes 2.5 ms
_COMMAND_BYTES, _TELEMETRY_BYTES = 44, 69


class MotorTest:
    def __init__(self, settings: Bench, address: str) -> None:
        self._settings, self._px4 = settings, settings.driver == "px4"
        self._group, self._slot = divmod((settings.esc or settings.motor) - 1, PER_MESSAGE)
        self._telemetry = EscStatus if self._px4 else ESC_TELEMETRY[self._group]
        self._port, self._framer, self._clock = open_port(address, settings.baud), Framer(HARNESS, KINDS), DeviceClock()
        self._target: tuple[int, int] | None = None
        self._unanswered_since: float | None = None
        self._count: int | None = None
        self._heartbeat_due, self._said = 0.0, ""
        self._enabled = self.emulated = False
        self._byte_time = BITS_PER_BYTE / settings.baud
        self.pace = max(2 * _COMMAND_BYTES * self._byte_time, _FASTEST)

    def _send(self, command: int, *parameters: float) -> None:
        assert self._target
        self._port.offer(self._framer.pack([autopilots.command(self._target, command, *parameters)]))

    def _meet(self, heartbeat: Message, sender: tuple[int, int]) -> None:
        if self._target not in (None, sender):
            raise LinkError("two autopilots answer on this link. Connect only the one on the bench")
        if heartbeat.autopilot != AUTOPILOTS[self._settings.driver]:
            raise LinkError(f"the autopilot does not run {self._settings.driver}. Check bench.driver")
        # ArduCopter arms for the test itself.
        if heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED and not self._enabled:
            raise LinkError("the autopilot is armed. Disarm it")
        if not self._target:
            self._target = sender
            interval = max(3 * _TELEMETRY_BYTES * self._byte_time, _FASTEST)
            # ArduPilot knows all its groups of ESCs by the first one's id.
            self._send(
                mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, (EscStatus if self._px4 else ESC_TELEMETRY[0]).id, interval * 1e6
            )

    def _sample(self, message: Message, now: float) -> Sample:
        slot, unit = self._slot, 1.0 if self._px4 else 0.01
        values = {"speed": message.rpm[slot] * RPM}
        # ArduPilot repeats the last voltage and current for as long as a speed comes. Only its count shows news.
        last_count, self._count = self._count, None if self._px4 else message.count[slot]
        fresh = self._px4 or last_count not in (None, self._count)
        if fresh and message.voltage[slot] > 0:  # an ESC that reports only its speed leaves both at zero
            values |= {"voltage": message.voltage[slot] * unit, "current": message.current[slot] * unit}
        return Sample(self._clock.local(message.time_usec * 1e-6, now) if self._px4 else now, values)

    def _note(self, message: Message) -> None:
        if message.get_type() == "STATUSTEXT":
            self.emulated |= message.text == EMULATOR_NAME
            self._said = message.text if message.severity <= mavlink.MAV_SEVERITY_CRITICAL else self._said
        elif answers(message, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL) and message.result != mavlink.MAV_RESULT_ACCEPTED:
            raise LinkError("the autopilot will not send ESC telemetry. Its firmware must be built with it")
        elif answers(message, TESTS[self._settings.driver]):
            self._unanswered_since = None
            if message.result != mavlink.MAV_RESULT_ACCEPTED:
                reason = _PX4_REFUSES if self._px4 else self._said or "its messages say why"
                raise LinkError(f"the autopilot refused the motor test: {reason}")

    def read(self, wait: float) -> list[Sample]:
        if time.monotonic() >= self._heartbeat_due:  # over UDP, this is how the autopilot finds us
            self._port.offer(self._framer.pack([harness_heartbeat()]))
            self._heartbeat_due = time.monotonic() + _HEARTBEAT
        messages, samples = self._framer.unpack(self._port.read(wait)), []
        now = time.monotonic()
        for message in messages:
            sender = message.get_srcSystem(), message.get_srcComponent()
            if message.get_type() == "HEARTBEAT" and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
                self._meet(message, sender)
            elif sender == self._target and not isinstance(message, self._telemetry):
                self._note(message)
            elif sender == self._target and (not self._px4 or message.index == self._group * PER_MESSAGE):
                samples.append(self._sample(message, now))
        if self._unanswered_since is not None and now - self._unanswered_since > LEASE:
            self._unanswered_since = None
            raise LinkError("the autopilot does not answer the motor test")
        return samples

    def _test(self, throttle: float, timeout: float) -> None:
        motor, test = self._settings.motor, TESTS[self._settings.driver]
        if self._px4:  # to which 0 is the slowest spin
            self._send(test, throttle or math.nan, timeout, 0, 0, motor)
        else:
            self._send(test, motor, mavlink.MOTOR_TEST_THROTTLE_PERCENT, 100 * throttle, timeout, 1)

    def enable(self) -> None:
        self._enabled = True

    def drive(self, throttle: float) -> None:
        self._test(throttle, LEASE)
        self._unanswered_since = self._unanswered_since or time.monotonic()

    def stop(self) -> None:
        if self._target:  # otherwise this has sent no command, and anyone else's expires
            self._test(0.0, 0.0)

    def close(self) -> None:
        self._port.close()
