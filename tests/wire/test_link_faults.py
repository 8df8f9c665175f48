"""A scenario's link faults, and what the flight computer does when it is left alone."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import NO_NOISE, NO_VARIATION, fly, make_case, make_match
from hil.computer.program import FlightComputer
from hil.control.descent import Touchdown
from hil.link import protocol
from hil.link.faults import FaultyLine
from hil.link.framing import frame_size
from hil.maths.rotation import from_euler
from hil.maths.vector import Vec3
from hil.physics.airframe import Command
from hil.run.batch import simulate
from hil.run.replay import direct_pilot
from hil.spec.signals import Ending

STEP = [{"at": 0, "position": [0, 0, 2]}, {"at": 0.5, "position": [0, 0, 2.5]}]
ANSWER = protocol.outputs(1, [1.1] * 4)


def fly_linked(policy="indi", trial=0, **changes):
    match = make_match(make_case(**changes), policy, "pid")
    trials = match.case.trials(1, range(trial, trial + 1))
    pilot = direct_pilot(match, "policy", trials)
    return simulate(match, "policy", trials, pilot, clock=pilot.clock), pilot


def commands(flight):
    time, values = flight.channels["rotor_speed_command"]
    return time, values[0, :, 0]


def test_a_link_with_no_faults_flies_the_trial_of_the_batch():
    linked, batch = fly_linked(setpoint=STEP, link={})[0], fly(make_case(setpoint=STEP))
    assert linked.channels["position"].values == pytest.approx(batch.channels["position"].values, abs=1e-4)


@pytest.mark.parametrize("delay", [0.004, 0.013])
def test_the_delay_is_paid_each_way(delay):
    quiet = {"variation": NO_VARIATION, "sensors": NO_NOISE}
    time, speeds = commands(fly_linked("pid", setpoint=STEP, link={"delay": delay}, actual=quiet)[0])
    # A tick's record holds the command that led up to it.
    assert time[np.argmax(speeds > speeds[0] + 50)] == pytest.approx(0.5 + 2 * delay + 0.001, abs=1e-6)


def test_the_line_loses_damages_and_delays_as_told_and_keeps_its_order():
    case = make_case(link={"loss": "10 %", "corrupt": "0.5 %", "delay": "2 ms", "jitter": "30 ms"})
    line, arrived, ticks = FaultyLine(case.scenario, 1, "up"), [], 4000
    for millisecond in range(10 * ticks + 50):
        if millisecond % 10 == 0 and millisecond < 10 * ticks:
            line.put(millisecond / 1000, [protocol.outputs(millisecond, [1.1] * 4)])
        arrived += [(m.time_usec, millisecond - m.time_usec, hurt) for m, hurt in line.take(millisecond / 1000)]
    sent_at, delays, damage = zip(*arrived, strict=True)
    assert len(arrived) / ticks == pytest.approx(0.9, abs=0.015)
    assert np.mean([bool(hurt) for hurt in damage]) == pytest.approx(1 - 0.995 ** frame_size(ANSWER), abs=0.02)
    assert list(sent_at) == sorted(sent_at)
    assert (min(delays), max(delays)) == (3, 32)


def test_policy_and_baseline_lose_the_same_ticks_and_other_trials_do_not():
    answered = [
        fly_linked(policy, trial, link={"loss": "10 %"})[1].transcript.answered.tolist()
        for policy, trial in (("indi", 0), ("se3", 0), ("indi", 1))
    ]
    assert answered[0] == answered[1] != answered[2]


def test_a_lost_setpoint_is_sent_again():
    for trial in range(6):
        flight, _ = fly_linked(trial=trial, duration=3, setpoint=STEP, link={"loss": "30 %"})
        assert flight.channels["position"].values[2, -1, 0] == pytest.approx(2.5, abs=0.15)


@pytest.mark.parametrize("outage", ["blackout", "reboot"])
def test_the_motors_hold_their_last_command_in_an_outage(outage):
    time, speeds = commands(fly_linked(events=[{"at": 1, outage: {"duration": "100 ms"}}])[0])
    held = speeds[(time > 0.995) & (time < 1.105)]
    assert (held == held[0]).all()
    assert len({*speeds[(time > 0.9) & (time < 0.995)], *speeds[(time > 1.105) & (time < 1.2)]}) > 15


def test_a_reboot_makes_the_controller_forget():
    load = {"payload": {"mass": "400 g"}, "duration": 6}
    sag = {
        outage: 1.5
        - fly_linked("pid", events=[{"at": 5, outage: {"duration": 0.01}}], **load)[0]
        .channels["position"]
        .values[2, 500:]
        .min()
        for outage in ("blackout", "reboot")
    }
    assert sag["reboot"] > 0.03 > 0.01 > sag["blackout"]


def test_link_faults_reach_every_trial_of_both_sides_and_the_replay_holds(harness):
    link, rig = {"delay": "10 ms", "loss": "3 %", "corrupt": "0.1 %"}, harness(count=3)
    events = [{"at": 1, "reboot": {"duration": "50 ms"}}]
    faulty, clean = (rig.grade(rig.match(make_case(**changes))) for changes in ({"link": link, "events": events}, {}))
    assert faulty["wire"][0]["replay_error"] == 0
    assert faulty["wire"][0]["metrics"]["position_rms"] == faulty["per_trial"]["policy"]["metrics"]["position_rms"][0]
    for side in ("policy", "baseline"):
        worse, better = (np.array(r["per_trial"][side]["metrics"]["attitude_rms"]) for r in (faulty, clean))
        assert (worse > better).all()


@pytest.mark.parametrize(("vehicle", "height"), [("x500", 2.5), ("omav", 2), ("sprayer", 3), ("crazyflie", 1)])
@pytest.mark.parametrize("trial", range(2))
def test_without_a_pose_it_descends_and_stops_the_motors_only_on_the_ground(vehicle, height, trial):
    moving = [{"at": 0, "position": [0, 0, height]}, {"at": 0.1, "over": 4, "position": [3, 0, height]}]
    lost = [{"at": 2, "blackout": {"duration": "1 min", "of": "pose"}}]
    flight, pilot = fly_linked(trial=trial, vehicle=vehicle, duration=12, setpoint=moving, events=lost)
    speeds, impact = (flight.channels[name].values[:, :, 0] for name in ("rotor_speed_command", "impact_speed"))
    touchdown = int(np.argmax(impact[0] > 0))
    assert flight.ending[0] == Ending.COMPLETED
    assert 0 < impact.max() < 1.2
    assert speeds[:, :touchdown].mean(axis=0).min() > 0.6 * speeds[:, 0].mean()
    assert speeds[:, -1] == pytest.approx(make_case(vehicle=vehicle).vehicle.motor.min_speed)
    assert [text.partition(" s: ")[2] for text in pilot.messages] == ["the pose is stale: descending on the IMU"]


def test_a_short_gap_in_the_pose_is_bridged():
    flight, pilot = fly_linked(events=[{"at": 1, "blackout": {"duration": "300 ms", "of": "pose"}}])
    assert pilot.messages == []
    assert flight.channels["position"].values[2, -1, 0] == pytest.approx(1.5, abs=0.05)


@pytest.mark.parametrize(
    "statement", ["assert self.calls < 5", "position = position if self.calls < 5 else position / 0"]
)
def test_a_policy_that_breaks_is_reported_and_the_motors_keep_turning(throttle_policy, statement):
    statement += "; return np.full((1, 4), 0.77 + 0 * position[0, 2])"
    _, pilot = fly_linked(link={}, duration=0.3)
    match = make_match(make_case(), throttle_policy("breaks", statement=statement))
    computer, framer = FlightComputer(match.case.vehicle, match.flying("policy"), match.entry), pilot._computer.framer
    with np.errstate(all="ignore"):
        replies = [reply for message in framer.unpack(pilot.transcript.sent) for reply in computer.handle(message)]
    answers = [reply.actuator[:4] for reply in replies if reply.get_type() == "ACTUATOR_OUTPUT_STATUS"]
    assert any(reply.get_type() == "STATUSTEXT" and reply.severity == 2 for reply in replies)
    assert len(answers) == 30
    assert all(math.isfinite(speed) and speed > 300 for answer in answers for speed in answer)


def test_a_descent_that_lies_on_its_side_for_two_seconds_stops_the_motors_for_good():
    nominal = make_match(make_case()).nominal("policy")
    stage, turning = Touchdown(nominal), SimpleNamespace(command=Command((500.0,) * 4, (None,) * 4))
    turning._replace = lambda command: command

    def speeds(*phases):
        memory = stage.start(None)
        for roll, seconds in phases:
            estimate = SimpleNamespace(
                attitude=from_euler(math.radians(roll), 0, 0),
                applied=SimpleNamespace(force=Vec3(0.0, 0.0, 20.0)),
                mass=SimpleNamespace(mass=2.0),
                specific_force_body=Vec3(0.0, 9.8, 0.0),
            )
            for _ in range(round(seconds / nominal.dt)):
                memory, command = stage.step(memory, estimate, turning)
        return command.speeds

    assert speeds((60, 5)) == speeds((90, 1.9), (0, 0.1), (90, 1.9)) == (500,) * 4
    assert speeds((90, 2.1)) == speeds((180, 2.1), (0, 1)) == (0,) * 4
