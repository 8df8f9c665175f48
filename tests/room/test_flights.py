"""Flights in the emulated room. The emulator's own account of the vehicle is what shows that it landed."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys

import pytest

from helpers import HOVER, command, latest_record, make_case, run, user_environment, write
from hil.devices.interlock import Interlock, Limit, Stopped
from hil.devices.operator import Operator
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.errors import InputError, RigError

ROOM = {"address": "emulator", "vehicle": "x500", "bounds": {"low": [-1, -1, 0], "high": [1, 1, 2]}}
LOW = {"setpoint": [{"position": [0, 0, 0.8]}], "trials": 1, "expect": {"position_rms": {"max": "15 cm"}}}


def project(folder, scenario=(), rig=(), **room):
    write(folder, "rigs/room.yaml", {"vicon": {**ROOM, **room}, "longest_stall": 10, **dict(rig)})
    write(folder, "scenarios/a.yaml", {**HOVER, **LOW, **dict(scenario)})


def assert_landed(story):
    story = "\n".join(story)
    assert "CRASH" not in story
    assert max(map(float, re.findall(r"touchdown at (\S+)", story))) < 1.2
    (height,) = re.findall(r"the motors stop at \[.*, (.*)\]", story)
    assert float(height) < 0.25
    assert story.index("touchdown") < story.index("the motors stop")


def fly(folder, *options):
    done = run(folder, "pytest", "--rig=room", *options)
    return done, latest_record(folder)


def trouble(result):
    assert result["verdict"] == "rig_error"
    return result["checks"][0]["measured"]


def test_policy_and_baseline_fly_in_turn_with_what_the_operator_attached(tmp_path):
    project(
        tmp_path, {"payload": {"mass": "300 g"}, "duration": 1.5, "baseline": "se3", "expect": {"z_rms": {"max": 1}}}
    )
    done, record = fly(tmp_path)
    (result,) = record["scenarios"]
    assert (done.returncode, record["rig"]["emulated"], "EMULATED" in done.stdout) == (0, True, True)
    assert [flight["side"] for flight in result["wire"] if not flight["spoiled"]] == ["policy", "baseline"]
    assert "Attach 0.3 kg" in record["operator"][0]["question"]
    # With no integrator, the baseline sags under the payload, by as much as its twin comes to.
    real, twin = result["metrics"]["z_rms"], result["twin"]["metrics"]["z_rms"]
    assert real["baseline"] > 0.04
    assert 0.6 < real["baseline"] / twin["baseline"] < 1.8
    assert "simulated twin" in (tmp_path / "reports/latest/report.html").read_text()
    for flight in result["wire"]:
        assert_landed(flight["messages"])
    assert len(list(tmp_path.glob("reports/latest/flights/*/*/flight.csv"))) == len(result["wire"])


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


def test_leaving_the_bounds_fails_hands_over_lands_and_latches(tmp_path):
    project(tmp_path, {"duration": 6, "expect": {"position_rms": {"max": 100}}})
    write(tmp_path, "scenarios/b.yaml", {**HOVER, **LOW})
    _, record = fly(tmp_path, f"--policy={write(tmp_path, 'wander.py', WANDER)}:Wander")
    first, second = record["scenarios"]
    (flight,) = first["wire"]
    assert (first["verdict"], first["crashes"]) == ("fail", 1)
    assert any("handed over to the baseline, to land: the position in x was 1" in line for line in flight["messages"])
    assert_landed(flight["messages"])
    assert ("the interlock stopped the run" in trouble(second), second["wire"]) == (True, [])


def test_the_motors_are_cut_in_the_air_only_when_the_baseline_cannot_bring_it_back(tmp_path):
    project(tmp_path, limits={"cut_beyond": "50 cm"})
    (result,) = fly(tmp_path, f"--baseline={write(tmp_path, 'wander.py', WANDER)}:Wander")[1]["scenarios"]
    told = str(result["checks"]) + str(result["wire"])
    assert result["verdict"] != "pass"
    assert re.search("handed over to the baseline.*the motors were cut: it was 5.* cm outside", told)


@pytest.mark.parametrize(
    ("fault", "cause"), [("occlusion", "occluded"), ("frozen", "frozen"), ("silent", "silent"), ("flip", "flipped by")]
)
def test_losing_the_pose_ends_in_a_landing_and_is_not_the_policys_fault(tmp_path, fault, cause):
    project(tmp_path, {"duration": 30}, faults=["flip@2.2s+50ms", f"{fault}@3s"])
    (result,) = fly(tmp_path)[1]["scenarios"]
    assert cause in trouble(result)
    assert any("descending on the IMU" in line for line in result["wire"][0]["messages"])
    assert_landed(result["wire"][0]["messages"])


def test_a_flight_that_the_cameras_often_missed_is_no_pass(tmp_path):
    gaps = [f"occlusion@{tenths / 10}s+150ms" for tenths in range(6, 120, 6)]
    project(tmp_path, {"duration": 2, "expect": {"position_rms": {"max": 1}}}, {"retries": 0}, faults=gaps)
    assert "no good pose for" in trouble(*fly(tmp_path)[1]["scenarios"])


def test_a_policy_that_hangs_fails_and_the_vehicle_descends(tmp_path):
    hang = "while 'computer' in __import__('sys').argv and position[0, 0] > 0.2: pass"
    write(tmp_path, "wander.py", WANDER.replace("return np", f"{hang}\n            return np"))
    project(tmp_path, {"duration": 6})
    (result,) = fly(tmp_path, "--policy=wander.py:Wander")[1]["scenarios"]
    assert (result["verdict"], "no answer within 0.15 s" in str(result["wire"])) == ("fail", True)
    assert_landed(result["wire"][0]["messages"])


@pytest.mark.parametrize(
    ("room", "cause"),
    [
        ({"faults": ["metres"]}, "metres for millimetres"),
        ({"faults": ["flip"]}, "matched backwards"),
        ({"origin": [0, 0, -0.5]}, "the rig's 'origin'"),
        ({"limits": {"current": "20 A"}}, "does not report it"),
    ],
)
def test_what_is_wrong_on_the_floor_stops_it_before_take_off(tmp_path, room, cause):
    project(tmp_path, **room)
    (result,) = fly(tmp_path)[1]["scenarios"]
    assert (cause in trouble(result), result["wire"]) == (True, [])


@pytest.fixture
def by_hand(start, tmp_path):
    """Emulator and flight computer as processes that outlive the harness. Returns the emulator."""

    def set_up(**room):
        emulator, (cameras, io) = start("emulate", "vicon", "--port=0", "--io=tcpin:0")
        with socket.create_server(("127.0.0.1", 0)) as free:
            number = free.getsockname()[1]
        start("computer", f"--port=tcpin:{number}", f"--io={io}", "--vehicle=x500", "--baseline=pid")
        project(tmp_path, {"duration": 60}, {"computer": {"port": f"tcp:127.0.0.1:{number}"}}, address=cameras, **room)
        return emulator

    return set_up


@pytest.mark.parametrize(
    "signals", [["SIGINT"], ["SIGINT", "SIGINT"], ["SIGTERM"], ["SIGKILL"], ["SIGSTOP"]], ids="+".join
)
def test_the_vehicle_lands_however_the_harness_ends(by_hand, tmp_path, signals):
    emulator, words = by_hand(), command("pytest", "--rig=room")
    with subprocess.Popen(words, cwd=tmp_path, env=user_environment(), stdout=subprocess.DEVNULL) as harness:
        story = []
        for line in emulator.stdout:
            story.append(line)
            if "lift-off" in line and signals:
                subprocess.run(["sleep", "2"])
                while signals:
                    harness.send_signal(getattr(signal, signals.pop()))
                    subprocess.run(["sleep", "0.2"])
            if "the motors stop" in line:
                break
        harness.kill()
    assert_landed(story)


def test_stopping_the_run_keeps_a_failure_that_has_flown(by_hand, tmp_path):
    emulator, words = by_hand(), command("pytest", "--rig=room")
    write(tmp_path, "scenarios/a.yaml", {**HOVER, **LOW, "duration": 1, "expect": {"position_rms": {"max": 1e-5}}})
    with subprocess.Popen(words, cwd=tmp_path, env=user_environment(), stdout=subprocess.DEVNULL) as harness:
        for _ in range(2):
            next(line for line in emulator.stdout if "the motors start" in line)
        harness.send_signal(signal.SIGINT)
    record = latest_record(tmp_path)
    assert (record["complete"], [result["verdict"] for result in record["scenarios"]]) == (False, ["fail"])


def test_an_unknown_subject_and_a_dead_address_are_errors_that_say_so(by_hand, tmp_path):
    by_hand(subject="quad")
    assert "no subject 'quad'. Those that exist: 'x500'" in trouble(*fly(tmp_path)[1]["scenarios"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rig = tmp_path / "rigs/room.yaml"
        rig.write_text(re.sub(r'"127.0.0.1:\d+"', f'"127.0.0.1:{closed.getsockname()[1]}"', rig.read_text()))
        assert "cannot reach Vicon" in trouble(*fly(tmp_path)[1]["scenarios"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"wind": {"speed": 1}}, "no wind"),
        ({"fan": {"position": [0, 2, 1], "direction": [0, -1, 0], "speed": 3}}, "no fan"),
        ({"events": [{"at": 1, "attach": {"mass": 0.1}}]}, "timed 'attach'"),
        ({"latency": "5 ms"}, "latency"),
        ({"actual": {"mass": 2.2}}, "cannot be changed"),
        ({"initial": {"roll": "10 deg"}}, "starts from a hover"),
        ({"setpoint": [{"position": [0.9, 0, 1]}]}, "bounds in x"),
        ({"vary": {"setpoint.0.position.z": {"uniform": [1, 2]}}}, "bounds in z"),
        ({"expect": {"energy": {"max": 1}}}, "does not measure energy"),
        ({"vehicle": "omav"}, "in the room is x500"),
    ],
)
def test_what_a_room_cannot_do_is_deselected_with_the_reason(tmp_path, changes, reason):
    project(tmp_path)
    with (
        Harness(Options(str(tmp_path / "rigs/room.yaml")), flying=False) as harness,
        pytest.raises(Unfit, match=reason),
    ):
        harness.match(make_case(**changes))


@pytest.mark.parametrize(
    ("room", "message"),
    [
        ({"bounds": {"low": [-2000, -2000, 0], "high": [2000, 2000, 2500]}}, "add 'mm'"),
        ({"scenarios": ["any/hovr"]}, "Did you mean 'hover'"),
        ({"address": "127.0.0.1"}, "takes the 'port'"),
    ],
)
def test_a_bad_room_is_refused(tmp_path, room, message):
    project(tmp_path, **room)
    with pytest.raises(InputError, match=message):
        Harness(Options(str(tmp_path / "rigs/room.yaml")), flying=False)


ASKING = """
from hil.devices.operator import Operator
operator = Operator()
operator.arm("It will spin.", emulated=False)
operator.arm("It will spin.", emulated=False)
operator.have_done("Attach it.", emulated=False)
print("answers:", [entry["answer"] for entry in operator.answers])
"""


def ask_on_a_terminal(reply):
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    near, far = pty.openpty()
    take_terminal = f"import os; os.close(os.open({os.ttyname(far)!r}, os.O_RDWR))"
    words = [sys.executable, "-c", f"{take_terminal}\n{ASKING}"]
    with subprocess.Popen(words, env=environment, stdout=far, stderr=far, start_new_session=True):
        os.close(far)
        said = ""
        while not re.search(r"answers.*\n|RigError: .*\n", said):
            said += os.read(near, 4096).decode()
            if question := re.search(r"(?:'(arm \d+)' to go on:|\[yes/no\]) $", said):
                os.write(near, f"{reply(question[1])}\n".encode())
    os.close(near)
    return said


def test_only_the_code_of_this_run_arms_real_motors_and_the_answers_are_kept():
    assert re.search(
        r"answers: \['ARM \d+', 'Yes, 498 g'\]", ask_on_a_terminal(lambda code: code.upper() if code else "Yes, 498 g")
    )
    assert "did not arm" in ask_on_a_terminal(lambda code: "yes")
    assert "did not confirm: Attach it." in ask_on_a_terminal(lambda code: code or "no")


def test_no_unattended_run_arms_real_motors(monkeypatch):
    environment = {name: value for name, value in os.environ.items() if name != "CI"}
    done = subprocess.run(
        [sys.executable, "-c", ASKING], env=environment, input=b"yes\n", capture_output=True, start_new_session=True
    )
    assert b"no terminal" in done.stderr
    monkeypatch.setenv("CI", "true")
    with pytest.raises(RigError, match="CI says"):
        Operator().arm("", emulated=False)


def test_the_interlock_needs_a_permit_takes_nan_for_a_breach_and_latches():
    with pytest.raises(Stopped, match="nobody has armed"):
        Interlock(None, {})
    interlock = Interlock(Operator().arm("", emulated=True), {"speed": Limit("speed", 2.0)})
    interlock.check({"speed": 2.0, "other": 1e9})
    for readings in ({"speed": float("nan")}, {"speed": 1.0}):
        with pytest.raises(Stopped, match="speed was nan"):
            interlock.check(readings)
