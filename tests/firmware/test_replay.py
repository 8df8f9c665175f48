"""The drivers against bytes that real PX4 and ArduCopter sent and accepted. A recording does not react."""

import json
import os
from collections import deque
from pathlib import Path

import pytest
from pymavlink.dialects.v20 import common as mavlink

from helpers import ROOT, make_case
from hil.devices.autopilots import ardupilot, messages
from hil.devices.autopilots.ardupilot import ArduCopter
from hil.devices.autopilots.autopilot import Patience
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.px4_hitl import Px4Hitl
from hil.devices.autopilots.px4_sitl import Px4Sitl
from hil.devices.autopilots.signals import Air, Fix, Sample
from hil.link.framing import HARNESS, Framer
from hil.link.ports import LinkError
from hil.maths.frames import swap_attitude, swap_enu_ned, swap_flu_frd
from hil.maths.rotation import LEVEL, Quat
from hil.maths.vector import ZERO, Vec3
from hil.spec.errors import RigError
from hil.spec.firmware import Firmware

CAPTURES = Path(os.environ.get("HIL_CAPTURES") or ROOT.parent / "shared" / "data" / "autopilot")
pytestmark = pytest.mark.skipif(not CAPTURES.is_dir(), reason="no captured traffic: name its folder in HIL_CAPTURES")

STANDING = Sample(0.0, (0, 0, 0, 0, 0, 9.81), (*ZERO, *ZERO, *LEVEL))


class Tape:
    kind = "recorded"

    def __init__(self):
        self.waiting, self.written = deque(), []

    def read(self, wait=0.0):
        return self.waiting.popleft() if self.waiting else b""

    def write(self, data):
        self.written.append(data)


def frames(name):
    """Each one's time, whether the autopilot sent it, and its bytes."""
    data, at = (CAPTURES / name).read_bytes(), 0
    while at < len(data):
        end = at + 8 + 12 + data[at + 9]
        frame = data[at + 8 : end]
        yield int.from_bytes(data[at : at + 8]) / 1e6, frame[5:7] == b"\1\1", frame
        at = end


def decoded(data):
    return Framer(HARNESS).unpack(data)


def driver(kind, *simulator):
    link = GroundStation(Tape(), integers_as_bytes=kind is not ArduCopter)
    configuration = kind.configure(make_case().vehicle, Firmware(kind="px4", command=("px4",)), False)
    return kind(*simulator, link, configuration, Patience(0.0, 0.0, lambda: None))


def sample_of(sensor):
    force, rates, field = (
        swap_flu_frd(Vec3(*(getattr(sensor, axis + part) for axis in "xyz"))) for part in ("acc", "gyro", "mag")
    )
    air = Air(field * 1e-4, sensor.abs_pressure * 100) if sensor.fields_updated > 0x3F else None
    return Sample(sensor.time_usec / 1e6, (*rates, *force), (), air)


def test_px4_in_lockstep_gets_the_sensors_that_flew_and_its_answers_are_read():
    px4, sent, speeds = driver(Px4Sitl, tape := Tape()), [], {}
    recorded = [(its, frame, *decoded(frame)) for _, its, frame in frames("px4-v1.16.1-sitl-simlink.tlog")]
    tape.waiting.append(b"".join(frame for its, frame, _ in recorded[:5] if its))
    answers = {m.time_usec: frame for _, frame, m in recorded if m.get_type() == "HIL_ACTUATOR_CONTROLS"}
    for sensor in (message for _, _, message in recorded if message.get_type() == "HIL_SENSOR"):
        tape.waiting.append(answers.get(sensor.time_usec, b""))
        speeds[sensor.time_usec] = px4.exchange(sample_of(sensor))
        sent.append((sensor, *decoded(tape.written[-1])))
    for theirs, ours in sent:
        fields = ["time_usec", "fields_updated", "xacc", "yacc", "zacc", "xgyro", "ygyro", "zgyro"]
        fields += ["xmag", "ymag", "zmag", "abs_pressure"] * (theirs.fields_updated > 0x3F)
        assert [getattr(ours, f) for f in fields] == pytest.approx([getattr(theirs, f) for f in fields], rel=1e-6)
    assert len(sent) == 2148
    assert not any(any(shares) for stamp, shares in speeds.items() if stamp < 4_340_000)
    assert all(0.5 < share < 0.9 for share in speeds[max(answers)])


def test_a_gps_fix_is_encoded_as_the_one_that_flew():
    recorded = (m for _, _, frame in frames("px4-v1.16.1-sitl-simlink.tlog") for m in decoded(frame))
    *_, theirs = (message for message in recorded if message.get_type() == "HIL_GPS")
    velocity = swap_enu_ned(Vec3(theirs.vn, theirs.ve, theirs.vd) / 100)
    ours = messages.hil_gps(0.0, Fix(ZERO, velocity))
    assert (ours.vn, ours.ve, ours.vd, ours.fix_type) == (theirs.vn, theirs.ve, theirs.vd, theirs.fix_type)
    assert (ours.lat, ours.lon) == pytest.approx((theirs.lat, theirs.lon), abs=200)


@pytest.mark.parametrize(
    ("kind", "capture", "healthy_from", "armed_at"),
    [(Px4Sitl, "px4-v1.16.1-sitl-offboard.tlog", 3.0, 4.34), (ArduCopter, "arducopter-4.5.3b1-guided.tlog", 0.0, 41.5)],
)
def test_arming_follows_the_firmwares_own_reports(kind, capture, healthy_from, armed_at):
    autopilot, procedure = driver(kind, Tape()), None
    link = autopilot.link
    for link.time, its, frame in frames(capture):
        link.port.waiting.append(frame * its)
        link.listen()
        if "HEARTBEAT" in link.latest:
            if link.armed and not autopilot.told_to_arm:  # the recorder asked within our second between asks
                pytest.fail("it was never told to arm")
            procedure = procedure or autopilot.arm(90.0)
            if next(procedure, "armed"):
                break
            assert link.time >= healthy_from or not autopilot.told_to_arm
    assert link.armed
    assert armed_at <= link.time < armed_at + 1.1
    assert not autopilot.trouble(kind.modes[kind.guided])
    assert f"left mode land for {kind.guided}" in autopilot.trouble(kind.modes["land"])


def test_a_refusal_gives_arducopters_own_words():
    copter = driver(ArduCopter, Tape())
    for copter.link.time, its, frame in frames("arducopter-4.5.3b1-guided.tlog"):
        if copter.link.time > 30:
            break
        copter.link.port.waiting.append(frame * its)
        copter.link.listen()
    procedure = copter.refusal("refused to arm")
    copter.link.port.waiting.append(Framer((1, 1)).pack([mavlink.MAVLink_command_ack_message(401, 0)]))
    with pytest.raises(StopIteration, match=r"ArduCopter refused to arm: .*Arm: \w+"):
        while True:
            next(procedure)
            copter.link.listen()
            copter.link.time += 0.1


def test_px4_in_hitl_shows_its_mode_in_heartbeats_and_motor_commands():
    board, speeds = driver(Px4Hitl), {}
    for time, its, frame in frames("px4-v1.16.1-hitl-serial.tlog"):
        board.link.port.waiting.append(frame * its)
        if "HEARTBEAT" in board.link.latest:
            speeds[time] = board.exchange(STANDING._replace(time=time))
        board.link.listen()
    assert not any(any(shares) for time, shares in speeds.items() if time < 14.0)
    assert all(0.5 < share < 0.9 for share in speeds[max(speeds)])
    assert board.silence() < 0.05


def test_px4_that_is_not_in_hitl_is_refused():
    board = driver(Px4Hitl)
    beats = (frame for _, its, frame in frames("px4-v1.16.1-sitl-offboard.tlog") if its and frame[7:10] == b"\0\0\0")
    board.link.port.waiting += [b"", next(beats)]
    with pytest.raises(RigError, match="does not say HIL mode"):
        board.greet()
    assert {m.get_msgId() for m in decoded(b"".join(board.link.port.written))} == {mavlink.MAVLINK_MSG_ID_HEARTBEAT}


def exchanges():
    return [json.loads(line) for line in (CAPTURES / "arducopter-4.5.3b1-json.jsonl").read_text().splitlines()]


def test_arducopter_gets_the_replies_that_flew():
    for exchange in exchanges():
        theirs = json.loads(exchange["reply"])
        inertial = [part for key in ("gyro", "accel_body") for part in swap_flu_frd(Vec3(*theirs["imu"][key]))]
        motion = [part for key in ("position", "velocity") for part in swap_enu_ned(Vec3(*theirs[key]))]
        text = ardupilot.reply(
            Sample(theirs["timestamp"], inertial, (*motion, *swap_attitude(Quat(*theirs["quaternion"]))))
        )
        assert (text[:1], text[-1:], b" " in text) == (b"\n", b"\n", False)
        ours = json.loads(text)
        for key in ("timestamp", "position", "velocity", "quaternion"):
            assert ours[key] == pytest.approx(theirs[key], abs=1e-5)
        for key in ("gyro", "accel_body"):
            assert ours["imu"][key] == pytest.approx(theirs["imu"][key], abs=1e-5)


def test_arducopters_frames_are_counted_and_its_pulses_scaled():
    packets = [bytes.fromhex(exchange["servo_hex"]) for exchange in exchanges()]
    copter = driver(ArduCopter, tape := Tape())
    tape.waiting += [*packets[:50], packets[49], *packets[50:]]  # one is repeated
    for _ in range(119):
        assert not any(copter.exchange(STANDING))
    assert len(tape.written) == 119
    with pytest.raises(LinkError, match="skipped from frame 119"):
        copter.exchange(STANDING)

    frame, pulses = ardupilot.servo_packet(packets[-1])
    copter._frame, tape.waiting = frame - 1, deque(packets[-1:])
    assert copter.exchange(STANDING) == [(pulses[output] - 1000) / 1000 for output in (0, 3, 1, 2)]
    assert 1500 < pulses[0] < 1900
