"""Whose fault a delay is. Nothing here assumes a quiet machine: its noise may spoil a flight, but never fail one."""

import time

import numpy as np
import pytest

from helpers import HOVER, latest_record, make_case, run, write
from hil.run.clock import empty_loop
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.errors import InputError

# So that a policy with no feedback has room to fall.
LOOSE = {
    "setpoint": [{"position": [0, 0, 100]}],
    "bounds": {"distance": 90},
    "expect": {"position_rms": {"max": "50 m"}},
}


def grade(rig, duration=0.5, **changes):
    return rig.grade(rig.match(make_case(**{"duration": duration, **LOOSE, **changes})))


def failed(result):
    return {check["name"] for check in result["checks"] if check["verdict"] == "fail"}


def test_no_tick_starts_early_and_lateness_does_not_add_up():
    began, clock = time.perf_counter(), empty_loop(1000, 0.2)
    assert time.perf_counter() - began >= 0.2
    assert (len(clock.lateness), clock.time) == (200, 0.2)
    assert clock.lateness.min() >= -1e-6


def test_a_command_reaches_the_motors_no_sooner_than_its_bytes_could(harness, throttle_policy):
    rig = harness(throttle_policy("steady", 0.9), clock="wall", computer={"baud": 460800}, longest_stall=10)
    match = rig.match(make_case(duration=0.3, **LOOSE))
    wire = rig.station.fly(match, "policy", match.case.trials(1, range(1)), None)
    times, commands = wire.flight.channels["rotor_speed_command"]
    on_the_line = 10 / 460800 * (73 + 48 + 40)  # the IMU, the actuators and the answer, at least
    assert np.diff(times) == pytest.approx(0.001)
    assert (commands[0, times <= on_the_line] < 850).all()
    assert wire.timing.values["round_trip"] > on_the_line
    assert wire.delays["policy"] > on_the_line < wire.delays["baseline"]
    assert wire.mismatch.share == 0


def test_the_batch_flies_with_the_delay_that_was_measured(harness, tmp_path):
    result = grade(harness(clock="wall", longest_stall=10, retries=0), initial={"offset": [0.3, 0, 0]})
    delay = result["policy"]["added_delay"]
    rms = [
        grade(harness(wire_trials=0), initial={"offset": [0.3, 0, 0]}, latency=latency)["metrics"]["position_rms"]
        for latency in (delay, 0)
    ]
    assert delay > 0.001
    assert rms[0]["policy"] == pytest.approx(result["metrics"]["position_rms"]["policy"], rel=1e-7)
    assert rms[0]["policy"] != pytest.approx(rms[1]["policy"], rel=1e-5)


@pytest.mark.parametrize(
    "slow",
    [
        "time.sleep(0.015 * on_board)",
        "all(iter(lambda t=time.thread_time(): time.thread_time() < t + 0.015 * on_board, False))",
    ],
)
def test_a_computer_that_is_15_ms_slow_fails_and_is_not_flown_again(harness, throttle_policy, slow):
    result = grade(harness(throttle_policy("slow", statement=slow), clock="wall", longest_stall=10))
    assert (result["verdict"], len(result["wire"])) == ("fail", 1)
    assert {"inference_time", "round_trip", "missed_deadlines"} <= failed(result)
    assert result["metrics"]["inference_time"]["policy"] > 0.014
    assert sum(result["plots"]["timing"]["inference_time"]["counts"]) == result["wire"][0]["ticks"]


def test_one_long_pause_of_the_policys_own_fails_it(harness, throttle_policy):
    pause = throttle_policy("pausing", statement="time.sleep(0.1 * (on_board and self.calls == 10))")
    result = grade(harness(pause, clock="wall", longest_stall=10))
    assert "missed_deadlines" in failed(result)


FIRST_TIME = "not (p := Path(__file__).with_name('stops')).exists() and p.write_text('once')"
# Starting a shell is the policy's own time, and is not what is being tested.
TOLERANT = {
    "clock": "wall",
    "longest_stall": 0.3,
    "retries": 4,
    "timing": {"missed_deadlines": 1, "jitter": 60, "round_trip": 60, "inference_time": 60},
}


def was_flown_again(result):
    assert result["verdict"] in ("pass", "rig_error")
    assert len(result["wire"]) > 1
    return any("the host stalled" in flight["spoiled"]["cause"] for flight in result["wire"] if flight["spoiled"])


def test_a_stopped_computer_gives_a_retry_and_is_not_charged_for_it(harness, throttle_policy):
    stop = "subprocess.run(['sh', '-c', 'kill -STOP $PPID; sleep 0.5; kill -CONT $PPID'])"
    policy = throttle_policy("p", statement=f"on_board and self.calls == 20 and {FIRST_TIME} and {stop}")
    result = grade(harness(policy, **{**TOLERANT, "timing": TOLERANT["timing"] | {"inference_time": 0.3}}))
    assert was_flown_again(result)


def test_a_stopped_harness_gives_a_visible_retry_and_never_a_failure(tmp_path, throttle_policy):
    write(tmp_path, "rigs/wall.yaml", TOLERANT)
    write(tmp_path, "scenarios/hover.yaml", {**HOVER, "trials": 1, "duration": 0.6, **LOOSE})
    later = "subprocess.Popen(['sh', '-c', f'sleep 0.5; kill -CONT {os.getppid()}'])"
    stop = f"(os.kill(os.getppid(), signal.SIGSTOP), {later})"
    policy = throttle_policy("p", statement=f"on_board and self.calls == 10 and {FIRST_TIME} and {stop}")
    done = run(tmp_path, "pytest", "--rig=wall", f"--policy={policy}")
    assert was_flown_again(*latest_record(tmp_path)["scenarios"])
    assert "the rig spoiled trial 0" in done.stdout


def test_a_worker_that_is_paused_past_its_timeout_is_not_a_hung_policy(tmp_path, throttle_policy):
    pause = "(subprocess.run(['sh', '-c', 'kill -STOP $PPID; sleep 2.5; kill -CONT $PPID']), time.sleep(60))"
    policy = throttle_policy("p", statement=f"{FIRST_TIME} and {pause}")
    with Harness(Options(str(write(tmp_path, "rig.yaml", {"timeout": 2, "wire_trials": 0})), policy, trials=1)) as rig:
        assert grade(rig)["verdict"] == "pass"
    assert (tmp_path / "stops").exists()


def test_a_line_that_is_too_slow_is_refused_with_the_rate_that_would_do(harness):
    with pytest.raises(InputError, match=r"289 bytes and gets 40 back.*115200 baud takes 28.6 ms.*Use 460800 baud"):
        harness(clock="wall", computer={"baud": 115200}).match(make_case())


def test_xdist_is_refused_on_a_rig_that_is_not_to_be_shared(tmp_path):
    write(tmp_path, "scenarios/hover.yaml", HOVER)
    done = run(tmp_path, "pytest", "--rig=realtime", "-n", "2")
    assert (done.returncode, "Leave out -n" in done.stdout) == (4, True)
