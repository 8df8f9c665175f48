"""What an autopilot's link makes of messages that are well formed, and no more than that."""

import math
import random
from types import SimpleNamespace

import pytest
from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots.ground_station import GroundStation
from hil.link.framing import Framer
from wire.wild import wild_message

BEAT = mavlink.MAVLink_heartbeat_message(2, mavlink.MAV_AUTOPILOT_PX4, 0, 0, 0, 3)


def having_heard(*messages):
    data = Framer((1, 1)).pack([BEAT, *messages])
    link = GroundStation(SimpleNamespace(kind="TCP", read=lambda wait: data), integers_as_bytes=True)
    link.listen()
    return link


def test_only_a_final_answer_to_this_station_is_a_commands_result():
    answers = [(400, 0, 0, 0, 254, 190), (176, mavlink.MAV_RESULT_IN_PROGRESS), (22, 4, 0, 0, 255, 190), (511, 0)]
    link = having_heard(*(mavlink.MAVLink_command_ack_message(*answer) for answer in answers))
    assert link.results == {22: 4, 511: 0}


def test_a_parameter_that_is_all_zeros_on_the_wire_is_zero():
    assert having_heard(mavlink.MAVLink_param_value_message(b"", 0, 0, 0, 0)).parameters == {"": 0}


def test_a_text_that_never_ends_is_cut_off():
    link = having_heard(*(mavlink.MAVLink_statustext_message(4, b"x" * 50, 1, min(n, 1)) for n in range(100)))
    assert link.texts == [(0.0, "x" * 1000)]


def test_a_flood_of_datagrams_does_not_hold_up_the_loop():
    flood = iter([b"noise"] * 5000)
    GroundStation(SimpleNamespace(kind="UDP", read=lambda wait: next(flood, b"")), integers_as_bytes=True).listen()
    assert next(flood, None)


@pytest.mark.parametrize("seed", range(3))
def test_wild_messages_leave_an_estimate_that_is_a_number(seed):
    draw = random.Random(seed)
    kinds = ["ATTITUDE", "LOCAL_POSITION_NED", "PARAM_VALUE", "STATUSTEXT", "COMMAND_ACK", "PING", "HEARTBEAT"]
    for _ in range(20):
        latest = having_heard(*(wild_message(draw, kind) for kind in draw.choices(kinds, k=30))).latest
        for kind, parts in (("ATTITUDE", ("roll", "yaw")), ("LOCAL_POSITION_NED", "xyz")):
            assert kind not in latest or all(math.isfinite(getattr(latest[kind], part)) for part in parts)
