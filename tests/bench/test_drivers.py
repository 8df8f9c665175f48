"""Each driver against bytes and answers that the test makes up."""

import math
import time
from contextlib import closing

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hil.devices.bench.driver import DeviceClock
from hil.devices.bench.flight_stand import FlightStand
from hil.devices.bench.motor_test import MotorTest
from hil.devices.bench.serial_stand import LineReader, SerialStand
from hil.link.ports import LinkError, PseudoTerminal
from hil.spec.bench import Bench

GRAM = 9.80665e-3
# From PX4's generated C header: the second ESC at -6000 rpm, 14.5 V and 3.25 A, with trailing zeros trimmed.
ESC_STATUS = bytes.fromhex(
    "fd300000000101230100404b4c00000000000000000090e8ffff0000000000000000000000000000684100000000000000000000000000005040d255"
)


def settings(driver, **keys):
    return Bench(driver=driver, address="given", vehicle="x500", **keys)


@pytest.fixture
def port():
    with closing(PseudoTerminal()) as far_end:
        yield far_end


def told(port, driver, data):
    port.write(data)
    return [sample.values for _ in range(3) for sample in driver.read(0.01)]


@pytest.mark.parametrize(
    ("form", "line", "expected"),
    [
        ("{time:ms}, {_}, {thrust:gf}", " 1500,1200 ,\t-12.5\r", {"time": 1.5, "thrust": -12.5 * GRAM}),
        ("Thrust: {thrust:g} g", "thrust:1e2g", {"thrust": 100 * GRAM}),
        ("{speed:rpm} {thrust:-0.002 gf}", "60\t1000", {"speed": math.tau, "thrust": -2 * GRAM}),
        ("{speed:rpm} {thrust:N}", "601000", None),
        ("{speed:rpm},{thrust:N}", "60,1,5", None),
        ("{speed:rpm},{thrust:N}", "60,nan", None),
        ("{speed:rpm},{thrust:N}", "60,1e999", None),
        ("{speed:rpm},{thrust:N}", "60,", None),
    ],
)
def test_lines(form, line, expected):
    assert LineReader(form).values(line) == (expected and pytest.approx(expected))


def test_a_serial_stand_skips_the_partial_line_and_the_banner_and_uses_its_own_commands(port):
    form = {"line": "{thrust:N}", "command": "T{throttle};", "stop": "X"}
    with closing(SerialStand(settings("serial", serial=form, throttle_range=(0, 180)), port.address)) as stand:
        assert told(port, stand, b"34\r\nStand v2\xff\r\n\r\n1.5\r\n2.") == [{"thrust": 1.5}]
        assert told(port, stand, b"5\n") == [{"thrust": 2.5}]
        stand.drive(0.5)
        stand.stop()
        time.sleep(0.05)
        assert (port.read(), stand.emulated) == (b"T90;\n\nT0;\nX\n", False)
        with pytest.raises(LinkError, match="prints '1;2', which is not"):
            told(port, stand, b"1;2\n" * 40)


def test_a_sample_that_waited_in_a_buffer_looks_as_old_as_it_is():
    clock = DeviceClock()
    assert clock.local(5.0, 100.0) == 100.0
    assert clock.local(5.01, 100.5) == pytest.approx(100.01, abs=0.01)


class Autopilot:
    """pymavlink's own framing, at the far end."""

    def __init__(self, port, kind, armed=False):
        self._port, self.mav = port, mavlink.MAVLink(None, 1, 1)
        self.heartbeat = self.mav.heartbeat_encode(2, kind, 128 * armed, 0, 3).pack(self.mav)

    def commands(self):
        time.sleep(0.05)
        messages = self.mav.parse_buffer(self._port.read())
        return [(m.command, m.param1, m.param2, m.param3, m.param4, m.param5) for m in messages if m.id == 76]


def test_px4_gets_commands_that_expire_and_nan_for_no_throttle(port):
    px4 = Autopilot(port, mavlink.MAV_AUTOPILOT_PX4)
    with closing(MotorTest(settings("px4", motor=2), port.address)) as driver:
        (values,) = told(port, driver, px4.heartbeat + ESC_STATUS)
        assert values == pytest.approx({"speed": -200 * math.pi, "voltage": 14.5, "current": 3.25})
        driver.drive(0.5)
        driver.drive(0.0)
        _, half, none = px4.commands()
        assert half == (310, 0.5, 0.25, 0, 0, 2) and math.isnan(none[1]) and not driver.emulated
        time.sleep(0.25)
        with pytest.raises(LinkError, match="does not answer"):
            driver.read(0)


def test_arducopter_gives_its_reason_for_a_refusal(port):
    copter = Autopilot(port, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA)
    mav, none = copter.mav, [0] * 4
    telemetry = mav.esc_telemetry_5_to_8_encode(none, none, none, none, [0, 3000, 0, 0], none).pack(mav)
    with closing(MotorTest(settings("ardupilot", motor=3, esc=6), port.address)) as driver:
        assert told(port, driver, copter.heartbeat + telemetry) == [{"speed": pytest.approx(100 * math.pi)}]
        driver.drive(0.5)
        assert copter.commands()[-1] == (209, 3, 0, 50, 0.25, 1)
        refusal = mav.statustext_encode(2, b"Motor Test: Safety switch"), mav.command_ack_encode(209, 4)
        with pytest.raises(LinkError, match="refused the motor test: Motor Test: Safety switch"):
            told(port, driver, b"".join(message.pack(mav) for message in refusal))


@pytest.mark.parametrize(
    ("kind", "armed", "reason"),
    [(mavlink.MAV_AUTOPILOT_PX4, True, "is armed"), (mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, False, "does not run px4")],
)
def test_the_wrong_autopilot_is_refused(port, kind, armed, reason):
    with closing(MotorTest(settings("px4"), port.address)) as driver, pytest.raises(LinkError, match=reason):
        told(port, driver, Autopilot(port, kind, armed).heartbeat)


def test_a_flight_stand_cutoff_is_cleared_once_and_noticed_afterwards(emulate):
    emulator = emulate("--driver=flight_stand")
    with closing(FlightStand(settings("flight_stand", throttle_range=(1100, 1900)), emulator.address)) as stand:  # noqa: SIM117
        with pytest.raises(LinkError, match="cuts off to 1000"):
            stand.read(0)
    with closing(FlightStand(settings("flight_stand"), emulator.address)) as stand:
        stamps = [sample.time for _ in range(50) for sample in stand.read(0)]
        assert stand.emulated and not emulator.commands()
        assert min(later - earlier for earlier, later in zip(stamps, stamps[2:], strict=False)) > 0, "no repeats"
        stand.enable()
        stand.drive(0.5)
        assert emulator.first(lambda throttle: not throttle, time.monotonic(), timeout=3)[2] == "cutoff"
        with pytest.raises(LinkError, match="has cut off"):
            stand.read(0)
