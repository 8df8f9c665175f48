"""Flights in the emulated room. The emulator's own account of the vehicle is what shows that it landed."""

import re
import signal
import subprocess
import time

import pytest

from abreast import abreast
from helpers import HOVER, ROOT, command, latest_record, write
from room.rooms import LOW, by_hand, project, trouble

PYTEST = command("pytest", "--rig=room", "-p", "no:cacheprovider")


def assert_landed(story):
    story = "\n".join(story)
    assert "CRASH" not in story
    assert max(map(float, re.findall(r"touchdown at (\S+)", story))) < 1.2
    (height,) = re.findall(r"the motors stop at \[.*, (.*)\]", story)
    assert float(height) < 0.25
    assert story.index("touchdown") < story.index("the motors stop")


def fly(desk, *options):
    done = desk.run([*PYTEST, *options])
    return done, latest_record(desk.folder)


def with_slow_cameras(folder):
    """So that a pause of the host is no notable gap in the pose, which would excuse a failure."""
    vehicle = {"extends": str(ROOT / "fixtures/vehicles/x500.yaml"), "sensors": {"mocap": {"rate": "20 Hz"}}}
    return {"vehicle": str(write(folder, "own/x500.yaml", vehicle))}


def story_until(emulator, event):
    story = []
    while not story or event not in story[-1]:
        story.append(emulator.stdout.readline())
        assert story[-1], "the emulator has ended"
    return story


@abreast
def test_policy_and_baseline_fly_in_turn_with_what_the_operator_attached(desk):
    project(
        desk.folder, {"payload": {"mass": "300 g"}, "duration": 1.5, "baseline": "se3", "expect": {"z_rms": {"max": 1}}}
    )
    done, record = fly(desk)
    (result,) = record["scenarios"]
    assert (done.returncode, record["rig"]["emulated"], "EMULATED" in done.stdout) == (0, True, True)
    assert [flight["side"] for flight in result["wire"] if not flight["spoiled"]] == ["policy", "baseline"]
    assert "Attach 0.3 kg" in record["operator"][0]["question"]
    # With no integrator, the baseline sags under the payload, by as much as its twin comes to.
    real, twin = result["metrics"]["z_rms"], result["twin"]["metrics"]["z_rms"]
    assert real["baseline"] > 0.04
    assert 0.6 < real["baseline"] / twin["baseline"] < 1.8
    assert "simulated twin" in (desk.folder / "reports/latest/report.html").read_text()
    for flight in result["wire"]:
        assert_landed(flight["messages"])
    assert len(list(desk.folder.glob("reports/latest/flights/*/*/flight.csv"))) == len(result["wire"])


WANDER = """
    import numpy as np

    class Wander:
        manifest = {
            "vehicles": "x500",
            "rate": 100,
            "inputs": [{"signal": "position"}],
            "outputs": [{"command": "velocity"}],
        }

        def __call__(self, position):
            return np.tile([0.7, 0.0, 0.1], (len(position), 1))
"""


@abreast
def test_leaving_the_bounds_fails_hands_over_lands_and_latches(desk):
    project(desk.folder, {"duration": 6, "expect": {"position_rms": {"max": 100}}, **with_slow_cameras(desk.folder)})
    write(desk.folder, "scenarios/b.yaml", {**HOVER, **LOW})
    _, record = fly(desk, f"--policy={write(desk.folder, 'wander.py', WANDER)}:Wander")
    first, second = record["scenarios"]
    (flight,) = first["wire"]
    assert (first["verdict"], first["crashes"]) == ("fail", 1)
    assert any("handed over to the baseline, to land: the position in x was 1" in line for line in flight["messages"])
    assert_landed(flight["messages"])
    assert ("the interlock stopped the run" in trouble(second), second["wire"]) == (True, [])


@abreast
def test_the_motors_are_cut_in_the_air_only_when_the_baseline_cannot_bring_it_back(desk):
    project(desk.folder, bounds={"low": [-0.3, -0.3, 0], "high": [0.3, 0.3, 2]}, limits={"cut_beyond": "20 cm"})
    (result,) = fly(desk, f"--baseline={write(desk.folder, 'wander.py', WANDER)}:Wander")[1]["scenarios"]
    told = str(result["checks"]) + str(result["wire"])
    assert result["verdict"] != "pass"
    assert re.search(r"handed over to the baseline.*the motors were cut: it was [23]\d.* cm outside", told)


@abreast
def test_losing_the_pose_ends_in_a_landing_and_is_not_the_policys_fault(desk):
    project(desk.folder, {"duration": 30}, faults=["flip@2.2s+50ms", "flip@3s"])
    (result,) = fly(desk)[1]["scenarios"]
    assert "flipped by" in trouble(result)
    assert any("descending on the IMU" in line for line in result["wire"][0]["messages"])
    assert_landed(result["wire"][0]["messages"])


@abreast
def test_a_flight_that_the_cameras_often_missed_is_no_pass(desk):
    gaps = [f"occlusion@{tenths / 10}s+150ms" for tenths in range(6, 120, 6)]
    project(desk.folder, {"duration": 2, "expect": {"position_rms": {"max": 1}}}, {"retries": 0}, faults=gaps)
    assert "no good pose for" in trouble(*fly(desk)[1]["scenarios"])


@abreast
def test_a_policy_that_hangs_fails_and_the_vehicle_descends(desk):
    hang = "while 'computer' in __import__('sys').argv and position[0, 0] > 0.2: pass"
    write(desk.folder, "wander.py", WANDER.replace("return np", f"{hang}\n            return np"))
    project(desk.folder, {"duration": 6, **with_slow_cameras(desk.folder)})
    (result,) = fly(desk, "--policy=wander.py:Wander")[1]["scenarios"]
    assert (result["verdict"], "no answer within 0.15 s" in str(result["wire"])) == ("fail", True)
    assert_landed(result["wire"][0]["messages"])


def flying_by_hand(desk, scenario):
    emulator, addresses = by_hand(desk)
    project(desk.folder, scenario, **addresses)
    return emulator, desk.start(PYTEST, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("signals", [["SIGINT", "SIGINT"], ["SIGTERM"], ["SIGKILL"], ["SIGSTOP"]], ids="+".join)
@abreast
def test_the_vehicle_lands_however_the_harness_ends(desk, signals):
    emulator, harness = flying_by_hand(desk, {"duration": 60})
    story = story_until(emulator, "lift-off")
    time.sleep(2)
    for name in signals:
        harness.send_signal(getattr(signal, name))
        time.sleep(0.2)
    assert_landed(story + story_until(emulator, "the motors stop"))


@abreast
def test_ctrl_c_lands_the_vehicle_and_keeps_a_failure_that_has_flown(desk):
    emulator, harness = flying_by_hand(desk, {"duration": 0.5, "expect": {"position_rms": {"max": 1e-5}}})
    story_until(emulator, "the motors stop")
    story = story_until(emulator, "the motors start") + story_until(emulator, "lift-off")
    time.sleep(0.7)
    harness.send_signal(signal.SIGINT)
    assert_landed(story + story_until(emulator, "the motors stop"))
    harness.wait()
    record = latest_record(desk.folder)
    assert (record["complete"], [result["verdict"] for result in record["scenarios"]]) == (False, ["fail"])
