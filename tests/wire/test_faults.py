"""Whose fault it is when the wire goes wrong."""

import sys

import psutil
import pytest

from helpers import make_case

PORTS = pytest.mark.parametrize("port", ["pty", "tcp"])


def grade(rig):
    return rig.grade(rig.match(make_case(duration=0.5)))


def complaint(result):
    (check,) = (check for check in result["checks"] if check["verdict"] != "pass")
    assert (result["verdict"], check["kind"], check["source"]) == ("rig_error", "rig", "wire")
    assert "rig.yaml" in check["place"]
    return check["measured"]


def test_noise_on_the_line_changes_nothing(harness, faulty):
    noisy, clean = grade(harness(computer={"command": faulty("noise")})), grade(harness())
    assert noisy["verdict"] == "pass"
    assert noisy["wire"] == clean["wire"]
    assert noisy["wire"][0]["ticks"] == 50


def test_a_damaged_message_is_the_rigs_fault(harness, faulty):
    rig = harness(computer={"command": faulty("damaged")})
    assert "lost or damaged a message" in complaint(grade(rig))
    assert grade(rig)["verdict"] == "pass"


@PORTS
@pytest.mark.parametrize(
    ("code", "start_timeout", "cause"),
    [
        ("print('no weights'); exit(3)", 120, "exited with status 3; it last printed: no weights"),
        ("input()", 0.2, "sent no heartbeat within 0.2 s"),
    ],
    ids=["exits", "silent"],
)
def test_a_computer_that_never_answers_is_a_rig_error(harness, port, code, start_timeout, cause):
    rig = harness(computer={"port": port, "command": [sys.executable, "-c", code]}, start_timeout=start_timeout)
    result = grade(rig)
    assert cause in complaint(result)
    assert (result["trials"], result["crashes"]) == (1, 0)


def test_a_command_that_does_not_exist_is_a_rig_error(harness, tmp_path):
    missing = str(tmp_path / "firmware")
    result = grade(harness(computer={"command": [missing, "{port}"]}))
    assert complaint(result) == f"cannot start {missing}: No such file or directory"


@PORTS
def test_a_computer_killed_in_flight_is_a_rig_error_and_leaves_nothing(harness, faulty, port):
    me = psutil.Process()
    children, descriptors = set(me.children()), me.num_fds()
    with harness(computer={"port": port, "command": faulty("killed")}) as rig:
        killed, after = grade(rig), grade(rig)
    assert complaint(killed).startswith("the flight computer was killed by signal 9")
    assert 0 < killed["wire"][0]["ticks"] < 50
    assert after["verdict"] == "pass"
    assert set(me.children()) <= children
    assert me.num_fds() <= descriptors


def test_a_policy_that_raises_only_on_the_computer_fails_with_its_message(harness, throttle_policy):
    broken = throttle_policy("flashed", statement="raise KeyError('a layer is missing ' * 5)")
    result = grade(harness(throttle_policy("tested"), computer={"policy": broken}))
    (crash,) = (check for check in result["checks"] if check["kind"] == "crash" and check["source"] == "wire")
    assert result["verdict"] == crash["verdict"] == "fail"
    assert "a layer is missing " * 5 in crash["measured"]
    assert "flashed.py:" in crash["measured"]
