"""The flight computer, sent well-formed messages that make no sense. On a vehicle, these would reach the motors."""

import math
import random
import signal

import pytest
from pymavlink.dialects.v20 import common as mavlink

from helpers import make_case, make_match
from hil.computer.program import FlightComputer
from hil.computer.vehicle import VehicleComputer
from hil.link import protocol
from hil.link.framing import COMPUTER, HARNESS, Framer
from hil.maths.rotation import LEVEL, Quat
from hil.maths.vector import Vec3
from hil.spec.signals import Orders, Setpoint
from wire.wild import wild_message

HERE = Vec3(0.0, 0.0, 1.5)
READ = [
    *("SET_POSITION_TARGET_LOCAL_NED", "SET_ATTITUDE_TARGET", "ATT_POS_MOCAP", "ATTITUDE_QUATERNION"),
    *("NAMED_VALUE_FLOAT", "DEBUG_FLOAT_ARRAY", "COMMAND_LONG", "PARAM_EXT_REQUEST_LIST", *["HIL_SENSOR"] * 4),
]


def imu(tick, up=9.81):
    return mavlink.MAVLink_hil_sensor_message(protocol.microseconds(tick / 100), 0, 0, -up, *[0] * 10, 63)


@pytest.fixture
def hovering(monkeypatch):
    """A computer on an x500 that is armed and has its setpoint. No time passes for it."""
    monkeypatch.setattr("hil.computer.vehicle.time", type("Time", (), {"monotonic": lambda: 0.0}))
    monkeypatch.setattr("hil.computer.vehicle._LONGEST_TICK", 600)
    match, handler = make_match(make_case(), "pid"), signal.getsignal(signal.SIGALRM)
    computer = VehicleComputer(match.case.vehicle, {"policy": match.policy, "baseline": match.baseline}, match.entry)
    computer.from_harness(protocol.pose(0, HERE, LEVEL))
    computer.from_vehicle(imu(0))
    guidance = protocol.TickWriter().guidance(0.0, Orders(Setpoint(HERE), (), 0.0), "policy")
    for message in (protocol.arming(True, real_motors=True), *guidance):
        computer.from_harness(message)
    yield computer
    signal.signal(signal.SIGALRM, handler)


def holds_it_up(command):
    return command.actuator[:4] == pytest.approx([770] * 4, abs=200)


@pytest.mark.parametrize(
    "pose",
    [(0, Vec3(math.nan, 0, 0), LEVEL), (0, HERE, Quat(0, 0, 0, 0)), (0, HERE * 1e30, LEVEL), (2**63, HERE, LEVEL)],
    ids=["NaN", "no rotation", "far", "old"],
)
def test_one_senseless_pose_is_passed_over(hovering, pose):
    for tick in range(1, 10):
        hovering.from_harness(protocol.pose(*pose) if tick == 5 else protocol.pose(0, HERE, LEVEL))
        command, news = hovering.from_vehicle(imu(tick))
        assert holds_it_up(command) and news == [command]


def test_one_senseless_imu_sample_is_passed_over(hovering):
    assert hovering.from_vehicle(imu(1, math.nan)) == (None, [])
    assert holds_it_up(hovering.from_vehicle(imu(2))[0])


@pytest.mark.parametrize(
    "changes", [{"target_system": 2}, {"target_component": 154}, {"param1": math.nan}, {"param1": 0.5}], ids=str
)
def test_only_a_clear_order_to_this_computer_stops_the_motors(hovering, changes):
    vars(order := protocol.arming(False)).update(changes)
    hovering.from_harness(order)
    assert hovering.armed
    hovering.from_harness(protocol.arming(False))
    assert not hovering.armed


def wild(draw):
    likely = {
        "name": draw.choice([b"tank", b"actuators", b"preview"]),
        "command": draw.choice([400, 176, 21]),
        "param1": 1,
        "q": [1, 0, 0, 0],
        "target_system": 1,
        "target_component": 1,
        "time_usec": draw.randrange(100_000),
    }
    return wild_message(draw, draw.choice(READ), **{key: likely[key] for key in likely if draw.random() < 0.8})


def check_replies(replies):
    for reply in Framer(HARNESS).unpack(Framer(COMPUTER).pack(replies)):
        assert reply.get_type() != "ACTUATOR_OUTPUT_STATUS" or all(map(math.isfinite, reply.actuator))


@pytest.mark.parametrize("vehicle", ["x500", "sprayer"])
def test_in_any_order_and_with_any_contents_each_sample_gets_one_command_that_is_a_number(vehicle):
    match, draw, line = make_match(make_case(vehicle=vehicle)), random.Random(1), Framer(HARNESS)
    computer, answered = FlightComputer(match.case.vehicle, match.flying("policy"), match.entry), 0
    for _ in range(1500):
        (message,) = line.unpack(line.pack([wild(draw)]))
        check_replies(replies := computer.handle(message))
        commands = [reply for reply in replies if reply.get_type() == "ACTUATOR_OUTPUT_STATUS"]
        assert len(commands) == (computer.armed and message.get_type() == "HIL_SENSOR")
        answered += len(commands)
    assert answered > 200


@pytest.mark.parametrize("seed", range(3))
def test_nothing_but_numbers_reaches_a_vehicles_motors(hovering, seed):
    draw, turning = random.Random(seed), 0
    for _ in range(600):
        check_replies(hovering.from_harness(wild(draw)))
        command, news = hovering.from_vehicle(wild(draw))
        check_replies([command, *news] if command else news)
        turning += bool(command and any(command.actuator))
    assert turning
