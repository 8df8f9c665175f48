"""Each driver against bytes and answers that the test makes up."""

import math
import random
import socket
import time
from contextlib import closing

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from abreast import listening
from bench.stands import Emulator
from hil.devices.bench.driver import DeviceClock, Sample
from hil.devices.bench.flight_stand import FlightStand
from hil.devices.bench.motor_test import MotorTest
from hil.devices.bench.serial_stand import SerialStand
from hil.devices.bench.talk import Halt, Line, Report
from hil.devices.bench.vendor import api
from hil.link.ports import LinkError, PseudoTerminal
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.spec.bench import Bench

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


def sent_to(port):
    """Polling a pseudo-terminal waits for what is on its way."""
    return b"".join(iter(lambda: port.read(0.0), b""))


def told(port, driver, data):
    return [sample.values for sample in sampled(port, driver, data)]


def sampled(port, driver, data):
    port.write(data)
    return [*driver.read(60.0), *driver.read(0.0)]


def test_a_serial_stand_skips_the_partial_line_and_the_banner_and_uses_its_own_commands(port):
    form = {"line": "{thrust:N}", "command": "T{throttle};", "stop": "X"}
    with closing(SerialStand(settings("serial", serial=form, throttle_range=(0, 180)), port.address)) as stand:
        assert told(port, stand, b"34\r\nStand v2\xff\r\n\r\n1.5\r\n2.") == [{"thrust": 1.5}]
        assert told(port, stand, b"5\n") == [{"thrust": 2.5}]
        stand.drive(0.5)
        stand.stop()
        assert (sent_to(port), stand.emulated) == (b"T90;\n\nT0;\nX\n", False)
        with pytest.raises(LinkError, match="prints '1;2', which is not"):
            told(port, stand, b"1;2\n" * 40)


def test_a_sketchs_clock_may_start_again(port):
    with closing(SerialStand(settings("serial", serial={"line": "{time:us},{thrust:N}"}), port.address)) as stand:
        sampled(port, stand, b"\n4294967000,1\n")
        before = time.monotonic()
        (sample,) = sampled(port, stand, b"704,1\n")
    assert sample.time >= before - 1e-6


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
        messages = self.mav.parse_buffer(sent_to(self._port))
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


def test_a_current_that_arducopter_only_repeats_is_no_news(port):
    copter = Autopilot(port, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA)
    messages = [
        copter.mav.esc_telemetry_1_to_4_encode(*([value] * 4 for value in (30, 1600, 250, 0, 3000, count)))
        for count in (65535, 65535, 0, 0)
    ]
    with closing(MotorTest(settings("ardupilot"), port.address)) as driver:
        samples = told(port, driver, copter.heartbeat + b"".join(message.pack(copter.mav) for message in messages))
    assert [sample.get("current") for sample in samples] == [None, None, 2.5, None]
    assert all("speed" in sample for sample in samples)


def test_damaged_esc_telemetry_is_never_another_reading(port):
    draw, px4 = random.Random(1), Autopilot(port, mavlink.MAV_AUTOPILOT_PX4)
    with closing(MotorTest(settings("px4", motor=2), port.address)) as driver:
        (true,) = told(port, driver, px4.heartbeat + ESC_STATUS)
        for _ in range(500):
            start, end = sorted(draw.choices(range(len(ESC_STATUS)), k=2))
            damaged = ESC_STATUS[:start] + draw.randbytes(draw.randrange(4)) + ESC_STATUS[end:]
            assert told(port, driver, damaged + ESC_STATUS) in ([true], [true, true])


@pytest.mark.parametrize(
    ("kind", "armed", "reason"),
    [(mavlink.MAV_AUTOPILOT_PX4, True, "is armed"), (mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, False, "does not run px4")],
)
def test_the_wrong_autopilot_is_refused(port, kind, armed, reason):
    with closing(MotorTest(settings("px4"), port.address)) as driver, pytest.raises(LinkError, match=reason):
        told(port, driver, Autopilot(port, kind, armed).heartbeat)


def test_a_flight_stand_cutoff_is_cleared_once_and_noticed_afterwards(desk):
    emulator = Emulator(desk, "--driver=flight_stand")
    assert listening(emulator.process) == {"127.0.0.1"}
    with closing(FlightStand(settings("flight_stand", throttle_range=(1100, 1900)), emulator.address)) as stand:  # noqa: SIM117
        with pytest.raises(LinkError, match="cuts off to 1000"):
            stand.read(0)
    with closing(FlightStand(settings("flight_stand"), emulator.address)) as stand:
        stamps = [sample.time for _ in range(50) for sample in stand.read(0)]
        assert stand.emulated and not emulator.commands()
        assert min(later - earlier for earlier, later in zip(stamps, stamps[2:], strict=False)) > 0, "no repeats"
        set_priority(HARNESS_PRIORITY)  # as the keeper has, for the deadlines from here on
        try:
            stand.enable()
            stand.drive(0.5)
            assert emulator.first(lambda throttle: not throttle, emulator.first(bool)[0])[2] == "cutoff"
            with pytest.raises(LinkError, match="has cut off"):
                stand.read(0)
        finally:
            set_priority(0)


@pytest.mark.parametrize("change", [{"active": False}, {"rate_limit_per_second": 100}])
def test_a_flight_stand_whose_cutoff_would_be_slow_is_refused(monkeypatch, change):
    target = {"active": True, "target_value": 1000, **change}
    replies = {
        "ListBoards": api.ListBoardsResponse(boards=[{"name": "/b", "ready": True}]),
        "ListInputs": api.ListInputsResponse(),
        "ListOutputs": api.ListOutputsResponse(
            outputs=[{"name": "/b/1", "output_type": "ESC", "cutoff_target": target}]
        ),
    }
    monkeypatch.setattr(FlightStand, "_call", lambda self, name: replies[name])
    with (
        closing(FlightStand(settings("flight_stand"), "unix:unused")) as stand,
        pytest.raises(LinkError, match="delays"),
    ):
        stand.read(0)


def test_an_emulator_on_tcp_listens_on_loopback(desk):
    assert listening(Emulator(desk, "--port=0").process) == {"127.0.0.1"}


def test_the_keepers_messages_arrive_whole_or_not_at_all():
    draw, ends = random.Random(1), socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    sender, receiver = map(Line, ends)
    with ends[0], ends[1]:
        for count in (0, 3000, 30000, *(draw.randrange(3000) for _ in range(10))):
            report = Report([(draw.random(), 0.5)], [Sample(draw.random(), {"speed": 1.0}) for _ in range(count)])
            sender.send(report)
            assert receiver.receive() in ([report] if count <= 3000 else [report, None])
        receiver.send("never read")
        sender.send(last_words := Halt("why", 1.0))
        ends[0].close()
        assert receiver.receive() == last_words
        with pytest.raises(EOFError):
            receiver.receive()
