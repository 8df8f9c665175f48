"""Whatever a flight computer answers, and whenever, the verdict blames the right party. No real time passes."""

import json
import math
import random
from dataclasses import replace

import pytest
from pymavlink.dialects.v20 import common as mavlink

from helpers import make_case
from hil.control.policy import Onboard
from hil.link import protocol
from hil.link.framing import Framer
from wire.scripted import Script
from wire.wild import wild_message

CLOCKS = pytest.mark.parametrize("clock", ["lockstep", "wall"])
OFFSET = {"initial": {"offset": [0.5, 0, 0]}}


@pytest.fixture
def graded(harness, monkeypatch):
    def grade(at_tick, clock="wall", on_this_host=False, onboard=False, **changes):
        Script(monkeypatch, at_tick, on_this_host)
        rig = harness("pid", clock=clock, timeout=0.2)
        match = rig.match(make_case(**{"duration": 0.3, **changes}))
        if onboard:  # so that there is no replay to catch it
            match = replace(match, policy=Onboard("theirs", match.policy.sha256, "onboard", 100.0))
        return rig.grade(match)

    return grade


def failures(result):
    return {check["name"]: check["measured"] for check in result["checks"] if check["verdict"] == "fail"}


@CLOCKS
def test_a_prompt_computer_passes(graded, clock):
    result = graded(lambda script, tick, replies: None, clock)
    assert (result["verdict"], [flight["ticks"] for flight in result["wire"]]) == ("pass", [30])


@pytest.mark.parametrize("on_this_host", [False, True])
@pytest.mark.parametrize(
    "report", [{"y": math.nan}, {"y": math.inf}, {"y": 1.0}, {"x": math.inf}, {"x": math.nan}, {"x": -1.0}], ids=str
)
def test_a_slow_computer_fails_whatever_its_timing_report_says(graded, report, on_this_host):
    def at_tick(script, tick, replies):
        script.inference = 0.012
        vars(replies[-1]).update(report)

    result = graded(at_tick, on_this_host=on_this_host)
    assert {"inference_time", "round_trip", "missed_deadlines"} <= set(failures(result))


def test_an_answer_that_comes_before_its_sample_does_not_excuse_a_missed_deadline(graded):
    def at_tick(script, tick, replies):
        if tick == 0:
            replies += [protocol.outputs(protocol.microseconds(n / 100), replies[0].actuator[:4]) for n in range(5, 25)]
        elif 5 <= tick < 25:
            replies.clear()

    assert "missed_deadlines" in failures(graded(at_tick, onboard=True))


@CLOCKS
@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
def test_one_command_that_is_no_number_fails(graded, clock, value):
    def at_tick(script, tick, replies):
        replies[0].actuator[2] = value if tick == 10 else replies[0].actuator[2]

    assert "NaN or infinite" in str(failures(graded(at_tick, clock, onboard=True)))


@CLOCKS
def test_a_fault_whose_last_chunk_never_comes_still_fails(graded, clock):
    def at_tick(script, tick, replies):
        replies[:0] = protocol.fault_report("x" * 70)[:1] * (tick == 10)

    assert "x" * 50 in str(failures(graded(at_tick, clock)))


def test_what_follows_a_fault_is_not_taken_for_lost_frames(graded):
    def at_tick(script, tick, replies):
        script.busy_until += 0.012 * (tick == 10)  # so that the next sample is sent before the fault is heard of
        replies[:0] = protocol.fault_report("a layer is missing") * (tick == 10)

    result = graded(at_tick, onboard=True)
    assert "a layer is missing" in str(failures(result))
    assert [flight["spoiled"] for flight in result["wire"]] == [None]


@CLOCKS
def test_others_on_the_line_are_not_taken_for_the_computer(graded, clock):
    gimbal = Framer((1, 154))

    def at_tick(script, tick, replies):
        stopped = protocol.outputs(replies[0].time_usec, [0.0] * 4)
        replies.insert(0, gimbal.pack([protocol.heartbeat(False), *protocol.fault_report("too hot"), stopped]))

    result = graded(at_tick, clock)
    assert (result["verdict"], len(result["wire"])) == ("pass", 1)


@pytest.mark.parametrize(("on_this_host", "verdict", "flights"), [(True, "pass", 2), (False, "fail", 1)])
def test_a_pause_between_ticks_is_the_hosts_only_if_the_computer_is_on_it(graded, on_this_host, verdict, flights):
    def at_tick(script, tick, replies):
        script.busy_until += 0.1 * (tick == 10 and not script.flight)

    result = graded(at_tick, on_this_host=on_this_host)
    assert (result["verdict"], len(result["wire"])) == (verdict, flights)


def stalling(*stalls, flights=9):
    def at_tick(script, tick, replies):
        script.now += dict(stalls).get(tick, 0.0) * (script.flight < flights)

    return at_tick


def test_a_stall_is_flown_again(graded):
    result = graded(stalling((10, 0.1), flights=1))
    assert (result["verdict"], [bool(flight["spoiled"]) for flight in result["wire"]]) == ("pass", [True, False])


def test_stalls_in_every_flight_end_in_a_rig_error(graded):
    result = graded(stalling((10, 0.1)))
    assert (result["verdict"], len(result["wire"])) == ("rig_error", 3)


def test_a_failure_from_before_the_stall_stands(graded):
    result = graded(stalling((20, 0.1)), expect={"position_max": {"max": 0.2}}, **OFFSET)
    (standing,) = (check for check in result["checks"] if check["source"] == "wire" and check["name"] == "position_max")
    assert (standing["verdict"], len(result["wire"])) == ("fail", 1)
    assert "already" in standing["measured"]


@pytest.mark.parametrize("stalls", [[(2, 0.015)], [(2, 0.015), (25, 0.1)]], ids=["alone", "before a stall"])
def test_a_failure_after_a_slight_disturbance_is_flown_again(graded, stalls):
    def at_tick(script, tick, replies):
        stalling(*stalls, flights=1)(script, tick, replies)
        if tick > 3 and not script.flight:
            replies[0].actuator[:4] = [0.0] * 4

    result = graded(at_tick, onboard=True, expect={"position_max": {"max": 0.05}})
    assert (result["verdict"], len(result["wire"])) == ("pass", 2)


@CLOCKS
@pytest.mark.parametrize("seed", range(8))
def test_wild_messages_end_in_a_verdict(graded, clock, seed):
    draw = random.Random(seed)
    kinds = ["ACTUATOR_OUTPUT_STATUS", "DEBUG_VECT", "PARAM_EXT_VALUE"]
    kinds += [["HEARTBEAT"], ["COMMAND_ACK"], ["STATUSTEXT"], []][seed % 4]

    def at_tick(script, tick, replies):
        stamp = replies[0].time_usec + 10_000 * draw.randrange(-3, 3)
        for kind in draw.choices(kinds, k=2):
            sensible = {"time_usec": stamp, "name": b"timing"} if draw.random() < 0.5 else {}
            replies.insert(draw.randrange(len(replies) + 1), wild_message(draw, kind, **sensible))
        replies.append(wild_message(draw, draw.choice(list(mavlink.mavlink_map.values())).msgname))

    result = graded(at_tick, clock)
    json.dumps(result, allow_nan=False)
    assert "Traceback" not in str(result["checks"])
    for flight in result["wire"] if result["verdict"] == "pass" else ():
        assert flight["spoiled"] or flight["replay_error"] == 0
