"""What is on the wire, against literals and against pymavlink's own reader."""

import json
import math
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink

from hil.link import framing, protocol
from hil.link.framing import COMPUTER, HARNESS, Framer
from hil.maths.rotation import LEVEL, Quat, from_euler
from hil.maths.tree import leaves, map_leaves
from hil.maths.vector import Vec3
from hil.physics.airframe import Command
from hil.spec.signals import Measurements, Orders, Preview, Setpoint

SENSED = Measurements(
    gyro_body=Vec3(0.125, 0.25, 0.5),
    accelerometer_body=Vec3(1.0, 2.0, 9.75),
    mocap_position_world=Vec3(1.0, 2.0, 3.0),
    mocap_attitude=from_euler(math.radians(10), math.radians(20), math.radians(30)),
    mocap_age=0.0125,
    ahrs_attitude=LEVEL,
    ahrs_age=0.01,
    actuators=Command((100.0, 200.0, 300.0), (None, 0.5, -0.25)),
    tank_liquid=7.5,
)
TARGET = Setpoint(
    Vec3(4.0, 5.0, 6.0), Vec3(7.0, 8.0, 9.0), Vec3(10.0, 11.0, 12.0), from_euler(0, 0, math.pi / 2), Vec3(1.0, 2.0, 3.0)
)
ORDERS = Orders(TARGET, (Preview(Vec3(1.0, 2.0, 3.0), Vec3(4.0, 5.0, 6.0)),), 0.0)

# In a process of its own, because mavutil changes dialect for everyone who imports it.
MAVUTIL = """
import json, sys
from pymavlink import mavutil
from pymavlink.quaternion import QuaternionBase
stream, found = mavutil.mavlink_connection(sys.argv[1], notimestamps=True), {}
while message := stream.recv_msg():
    fields = message.to_dict() | {"from": [message.get_srcSystem(), message.get_srcComponent()]}
    q = fields.get("q") or [fields.get(f"q{i}") for i in (1, 2, 3, 4)]
    if None not in q:
        fields["euler"] = list(QuaternionBase(q).euler)
    found[fields.get("name", message.get_type())] = fields
print(json.dumps(found))
"""


def tick_bytes(sensed=SENSED, orders=ORDERS):
    return Framer(HARNESS).pack(protocol.TickWriter().messages(2.0, sensed, orders, "baseline"))


def kinds(messages):
    return [message.get_type() for message in messages]


def test_mavutil_reads_north_east_down_and_forward_right_down(tmp_path):
    (tmp_path / "tick.raw").write_bytes(tick_bytes())
    output = subprocess.check_output(
        [sys.executable, "-c", MAVUTIL, tmp_path / "tick.raw"], env={**os.environ, "MAVLINK20": "1"}
    )
    seen = json.loads(output)

    def fields(name, keys):
        return [seen[name][key] for key in keys.split()]

    assert "BAD_DATA" not in seen
    assert all(message["from"] == [255, 190] for message in seen.values())
    assert fields("COMMAND_LONG", "command param1 param2 target_system target_component") == [176, 1, 1, 1, 1]
    assert fields("HIL_SENSOR", "time_usec xacc yacc zacc") == [12_000_000, 1, -2, -9.75]
    assert fields("HIL_SENSOR", "xgyro ygyro zgyro fields_updated") == [0.125, -0.25, -0.5, 63]
    assert fields("ATT_POS_MOCAP", "time_usec x y z") == [11_987_500, 2, 1, -3]
    # Nose down is positive pitch for us, and 30 degrees left of east is a heading of 60.
    assert np.degrees(seen["ATT_POS_MOCAP"]["euler"]) == pytest.approx([10, -20, 60], abs=1e-4)
    assert np.degrees(seen["ATTITUDE_QUATERNION"]["euler"]) == pytest.approx([0, 0, 90], abs=1e-4)
    assert seen["ATTITUDE_QUATERNION"]["time_boot_ms"] == 11_990
    assert fields("SET_POSITION_TARGET_LOCAL_NED", "x y z vx vy vz afx afy afz") == [5, 4, -6, 8, 7, -9, 11, 10, -12]
    assert fields("SET_POSITION_TARGET_LOCAL_NED", "coordinate_frame type_mask") == [1, 0xC00]
    assert seen["SET_ATTITUDE_TARGET"]["q"] == pytest.approx([1, 0, 0, 0], abs=1e-7)
    assert fields("SET_ATTITUDE_TARGET", "body_roll_rate body_pitch_rate body_yaw_rate") == [1, -2, -3]
    assert seen["preview"]["data"][:7] == [2, 1, -3, 5, 4, -6, 0]
    assert seen["actuators"]["data"][:6] == [100, 200, 300, 0.5, -0.25, 0]
    assert seen["tank"]["value"] == 7.5


@pytest.mark.parametrize(("previews", "attitude_only"), [(0, 1.0), (9, 0.0), (20, 0.0)])
def test_a_tick_comes_back_to_float32_precision(previews, attitude_only):
    draws = np.random.default_rng(previews)

    def drawn(tree):
        return map_leaves(lambda _: float(np.float32(draws.normal() * 10 ** draws.uniform(-6, 3))), tree)

    def turned():
        return Quat(*draws.normal(size=4)).unit()

    sensed = drawn(SENSED)._replace(mocap_attitude=turned(), ahrs_attitude=turned(), mocap_age=0.012345, ahrs_age=0.013)
    orders = Orders(drawn(TARGET)._replace(attitude=turned()), drawn((Preview(),) * previews), attitude_only)
    reader = protocol.TickReader(SENSED, previews)
    *others, imu = Framer(COMPUTER).unpack(tick_bytes(sensed, orders))
    for message in others:
        reader.take(message)
    got, ordered = reader.tick(imu)

    def exact(sensed, orders):
        rest = sensed._replace(mocap_attitude=None, ahrs_attitude=None, mocap_age=None, ahrs_age=None)
        return rest, orders._replace(setpoint=orders.setpoint._replace(attitude=None))

    assert exact(got, ordered) == exact(sensed, orders)
    assert leaves((got, ordered)) == pytest.approx(leaves((sensed, orders)), rel=0, abs=1e-7)


def test_only_changes_are_sent_and_a_held_sample_ages():
    writer, reader = protocol.TickWriter(), protocol.TickReader(SENSED, 1)
    for message in Framer(COMPUTER).unpack(Framer(HARNESS).pack(writer.messages(2.0, SENSED, ORDERS, "policy"))):
        reader.take(message)
    (imu,) = writer.messages(2.01, SENSED._replace(mocap_age=0.0225, ahrs_age=0.02), ORDERS, "policy")
    assert reader.tick(imu)[0].mocap_age == pytest.approx(0.0225)
    # A new sample counts as new even if it has the same value.
    later = writer.messages(2.02, SENSED, ORDERS, "baseline")
    assert kinds(later) == ["COMMAND_LONG", "ATT_POS_MOCAP", "ATTITUDE_QUATERNION", "HIL_SENSOR"]


def test_all_32_commands_cross_exactly():
    values = np.random.default_rng(0).uniform(0, 2000, 32).astype(np.float32).tolist()
    (message,) = Framer(HARNESS).unpack(Framer(COMPUTER).pack([protocol.outputs(7, values)]))
    assert (message.time_usec, message.active, message.actuator) == (7, 0xFFFFFFFF, values)


@pytest.mark.parametrize("length", [0, 49, 50, 51, 100, 420])
def test_a_fault_report_ends_with_its_last_chunk(length):
    chunks = Framer(HARNESS).unpack(Framer(COMPUTER).pack(protocol.fault_report("x" * length)))
    assert "".join(chunk.text for chunk in chunks) == "x" * length
    assert [protocol.ends_report(chunk) for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


def test_a_fault_report_of_any_text_can_be_sent():
    chunks = Framer(HARNESS).unpack(Framer(COMPUTER).pack(protocol.fault_report("é\0" * 100_000)))
    assert "".join(chunk.text for chunk in chunks) == "?" * protocol.LONGEST_REPORT


@pytest.mark.parametrize("piece", [1, 7, 4096])
def test_noise_between_frames_costs_none_of_them(piece):
    draws, sender, receiver = random.Random(piece), Framer(HARNESS), Framer(COMPUTER)
    frames = [sender.pack([m]) for _ in range(5) for m in protocol.TickWriter().messages(0, SENSED, ORDERS, "policy")]
    starts = [b"", b"\xfd", b"\xfe\xff", b"\xfd\xff\x00", frames[0][:15]]
    data = b"".join(draws.randbytes(draws.randrange(30)) + draws.choice(starts) + frame for frame in frames)
    got = [message for at in range(0, len(data), piece) for message in receiver.unpack(data[at : at + piece])]
    assert [bytes(message.get_msgbuf()) for message in got] == frames


def test_a_damaged_frame_costs_only_itself():
    first, second = (Framer(COMPUTER).pack([protocol.outputs(stamp, [1.0] * 4)]) for stamp in (1, 2))
    for at in range(len(first)):
        flipped = first[:at] + bytes([first[at] ^ 0x80]) + first[at + 1 :]
        for damaged in (flipped, first[:at] + first[at + 1 :]):
            assert [message.time_usec for message in Framer(HARNESS).unpack(damaged + second)] == [2]


@pytest.mark.parametrize("seed", range(3))
def test_every_message_of_the_dialect_is_framed_and_read_as_pymavlink_does(seed):
    draw = random.Random(seed)
    for kind in mavlink.mavlink_map.values():
        payload = bytes(draw.randrange(1, 127) * (draw.random() < 0.7) for _ in range(kind.unpacker.size))
        reference = mavlink.MAVLink(None, *HARNESS)
        frame = mavlink.MAVLink_message(kind.id, kind.msgname)._pack(reference, kind.crc_extra, payload)
        theirs, (ours,) = reference.decode(bytearray(frame)), Framer(COMPUTER).unpack(frame)
        assert (ours.to_dict(), ours.get_header().pack()) == (theirs.to_dict(), theirs.get_header().pack())
        assert Framer(HARNESS).pack([ours]) == theirs.pack(reference) == frame


def reference_frame(payload, flags=(0, 0), kind=mavlink.MAVLink_actuator_output_status_message):
    """With its payload as given, and pymavlink's checksum."""
    body = bytes([len(payload), *flags, 0, 1, 1]) + kind.id.to_bytes(3, "little") + payload
    return b"\xfd" + body + mavlink.x25crc(body + bytes([kind.crc_extra])).crc.to_bytes(2, "little")


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.sampled_from(sorted(mavlink.mavlink_map)), st.integers(0, 255), st.integers(0, 255), st.integers(0, 2**32))
def test_a_payload_of_any_length_and_contents_is_read_as_pymavlink_reads_it(number, length, compatible, seed):
    frame = reference_frame(random.Random(seed).randbytes(length), (0, compatible), mavlink.mavlink_map[number])
    (ours,) = Framer(HARNESS).unpack(frame)
    assert repr(ours.to_dict()) == repr(mavlink.MAVLink(None).decode(bytearray(frame)).to_dict())


def test_signed_and_mavlink_1_frames_and_unknown_flags_are_skipped_and_cost_nothing_else():
    signer, beat = mavlink.MAVLink(None, *COMPUTER), protocol.heartbeat(False)
    old = beat.pack(signer, force_mavlink1=True)
    signer.signing.secret_key, signer.signing.sign_outgoing = bytes(32), True
    for skipped in (old, beat.pack(signer), reference_frame(b"\2", (2, 0))):
        assert [message.time_usec for message in Framer(HARNESS).unpack(skipped + reference_frame(b"\7"))] == [7]


@pytest.mark.parametrize("garbage", [b"\xfd", b"\xfd\xff\0\0\0\1\1\0\0\0"])
def test_garbage_is_looked_at_once_and_not_kept(garbage, monkeypatch):
    framer, looks, decoded = Framer(HARNESS), [], framing._decoded
    monkeypatch.setattr(framing, "_decoded", lambda *arguments: looks.append(1) or decoded(*arguments))
    for _ in range(20):
        assert framer.unpack(garbage * 300) == []
        assert len(framer._unfinished) < 267
    assert len(looks) <= 20 * 300
    assert len(framer.unpack(reference_frame(b"\7"))) == 1
