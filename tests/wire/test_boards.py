"""A flight computer that runs already, behind an address."""

import json
import socket
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

from helpers import HOVER, command, latest_record, make_case, run, write
from hil.link.addresses import device_path, is_stand_in, open_port
from hil.link.ports import LinkError
from hil.run.station import Unfit
from hil.spec.errors import InputError

# Limits that no load on this machine can break. A board's own scheduling counts against it.
PATIENT = {
    "longest_stall": 10,
    "timing": {"round_trip": 60, "inference_time": 60, "jitter": 60, "missed_deadlines": 1},
}


def grade(rig, **changes):
    return rig.grade(rig.match(make_case(duration=0.5, **changes)))


def trouble(result):
    assert result["verdict"] == "rig_error"
    return next(check["measured"] for check in result["checks"] if check["kind"] == "rig")


def test_the_record_holds_the_hash_that_the_board_reports(harness, board):
    rig = harness(computer={"port": board()}, clock="lockstep")
    result = grade(rig)
    assert result["verdict"] == "pass"
    assert result["wire"][0]["reported"]["policy_sha256"] == result["policy"]["sha256"]
    assert (result["wire"][0]["replay_error"], rig.station.emulated) == (0, True)


def test_a_board_with_another_policy_is_an_error_and_does_not_fly(harness, board):
    result = grade(harness("se3", computer={"port": board()}, clock="lockstep"))
    assert "the flight computer's policy is indi (" in trouble(result)
    assert ", not se3 (" in trouble(result)
    assert result["wire"] == []


def test_a_board_with_another_vehicle_file_is_an_error(harness, board, tmp_path):
    heavier = write(tmp_path, "x500.yaml", {"extends": str(make_case().vehicle_written.place.file), "drag_area": 1})
    result = grade(harness(computer={"port": board(vehicle=heavier)}, clock="lockstep"))
    assert "the flight computer's vehicle is x500 (" in trouble(result)


def test_with_no_policy_given_the_boards_own_flies_every_trial(harness, board):
    rig = harness(None, count=3, computer={"port": board(policy="se3")}, clock="lockstep")
    result, local = grade(rig), grade(harness("se3", count=3, wire_trials=0))
    assert (result["policy"]["name"], result["policy"]["kind"], result["trials"]) == ("se3", "onboard", 3)
    assert [flight["trial"] for flight in result["wire"]] == [0, 1, 2]
    assert {check["source"] for check in result["checks"]} == {"wire"}
    for side in ("policy", "baseline"):
        flown, expected = (entry["per_trial"][side]["metrics"]["position_rms"] for entry in (result, local))
        assert flown == pytest.approx(expected, rel=1e-3)


def test_scenarios_that_the_board_cannot_fly_are_left_out(harness, board):
    rig = harness(computer={"port": board()})
    with pytest.raises(Unfit, match="flies x500, not sprayer"):
        rig.match(make_case(vehicle="sprayer"))
    with pytest.raises(Unfit, match="has none"):
        rig.match(make_case(events=[{"at": 1, "engage": "baseline"}]))


@pytest.mark.parametrize(
    ("fault", "timeout", "cause"),
    [
        ("live", 60, "refusing to arm: its heartbeat does not say HIL mode"),
        ("px4", 60, "refusing to arm: this is PX4"),
        ("silent", 0.3, "sent no heartbeat within 0.3 s"),
        ("wrong baud", 2, "none was MAVLink 2, so the baud rate is wrong"),
    ],
)
def test_nothing_is_sent_to_a_port_that_has_not_shown_hil_mode(harness, board, tmp_path, fault, timeout, cause):
    rig = harness(computer={"port": board(fault)})
    rig.station.rig = rig.rig.model_copy(update={"timeout": timeout})
    assert cause in trouble(grade(rig))
    assert (tmp_path / "received").read_bytes() == b""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("unplugged", "closed or was unplugged"), ("reboots", "rebooted in flight"), ("freezes", "sent no command")],
)
def test_a_board_that_is_lost_in_flight_is_the_rigs_fault_and_the_flight_is_kept(board, tmp_path, fault, cause):
    write(tmp_path, "rigs/mine.yaml", {"computer": {"port": board(fault)}, "timeout": 4, **PATIENT})
    write(tmp_path, "scenarios/hover.yaml", {**HOVER, "trials": 1, "expect": {"position_rms": {"max": 2}}})
    done = run(tmp_path, "pytest", "--rig=mine")
    (result,) = latest_record(tmp_path)["scenarios"]
    assert cause in trouble(result)
    assert (done.returncode, "EMULATED" in done.stdout) == (1, True)
    (flight,) = result["wire"]
    assert 0 < flight["spoiled"]["at"] < 0.2 + 1e-6
    assert len((tmp_path / "reports/latest" / flight["files"][0]).read_text().splitlines()) > 100


def test_a_line_that_loses_frames_is_flown_again_and_then_blamed(harness, board):
    result = grade(harness(computer={"port": board("lossy")}, retries=1, **PATIENT))
    assert "check the cable and the baud rate" in trouble(result)
    assert len(result["wire"]) == 2


def test_a_missing_or_busy_port_is_an_error_in_every_scenario(harness, board, tmp_path):
    rig = harness(computer={"port": str(tmp_path / "ttyUSB0")})
    assert ["No such file or directory" in trouble(grade(rig)) for _ in range(2)] == [True, True]
    with closing(open_port(port := board(), 921600)):
        assert "it is busy" in trouble(grade(harness(computer={"port": port})))


def test_an_unset_variable_is_named(harness, monkeypatch):
    monkeypatch.delenv("HIL_SERIAL", raising=False)
    assert "environment variable HIL_SERIAL" in trouble(grade(harness(computer={"port": "$HIL_SERIAL"})))


@pytest.mark.parametrize(("protocol", "kind"), [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM)])
def test_hil_computer_serves_one_harness_after_another_on_a_network(harness, protocol, kind):
    with socket.socket(type=kind) as free:
        free.bind(("127.0.0.1", 0))
        number = free.getsockname()[1]
    words = command("hil", "computer", f"--port={protocol}in:{number}", "--vehicle=x500")
    with subprocess.Popen(words, stdout=subprocess.PIPE) as computer:
        try:
            assert b"is ready" in computer.stdout.readline()
            for _ in range(2):
                with harness(computer={"port": f"{protocol}:127.0.0.1:{number}"}, clock="lockstep") as rig:
                    result = grade(rig)
                assert (result["verdict"], result["wire"][0]["transport"]) == ("pass", protocol.upper())
        finally:
            computer.kill()


def test_ports_are_found_by_usb_id(monkeypatch):
    plugged = [
        ("/dev/ttyUSB0", 0x403, 0x6001, "A1"),
        ("/dev/ttyUSB1", 0x403, 0x6001, "A12"),
        ("/dev/ttyACM0", 1, 2, ""),
    ]

    class Found(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    found = [Found(**dict(zip(("device", "vid", "pid", "serial_number"), port, strict=True))) for port in plugged]
    monkeypatch.setattr(list_ports, "comports", lambda: found)
    assert (device_path("USB:0403:6001:a1"), device_path("usb:0001:0002")) == ("/dev/ttyUSB0", "/dev/ttyACM0")
    for address, cause in (("usb:0403:6001", "several ports"), ("usb:1234:5678", "not plugged in.*usb:0001:0002")):
        with pytest.raises(LinkError, match=cause):
            device_path(address)
    assert [is_stand_in(a) for a in ("usb:0001:0002", "tcp:localhost:1", "udp:192.0.2.1:1")] == [False, True, False]


def test_a_rig_is_locked_by_name_until_its_holder_dies(harness, tmp_path):
    rig = write(tmp_path, "held.yaml", {"computer": {"port": str(tmp_path / "tty")}})
    code = f"from hil.run.harness import *; h = Harness(Options({str(rig)!r})); print(flush=True); input()"
    with subprocess.Popen([command("")[0], "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        (tmp_path / "alias").symlink_to(tmp_path / "tty")
        with pytest.raises(InputError, match=f"in use by .*process {holder.pid}"):
            harness(computer={"port": str(tmp_path / "alias")})
        assert run(tmp_path, "hil", "check", rig, f"--rig={rig}").returncode == 0
        assert "PROBLEM  lock" in run(tmp_path, "hil", "doctor", f"--rig={rig}").stdout
        holder.kill()
    assert harness(computer={"port": str(tmp_path / "alias")}).station.resource == str(tmp_path / "tty")


@pytest.mark.parametrize(
    ("fault", "settings", "problems"),
    [
        ("none", {}, {}),
        ("none", {"baud": 115200}, {"bandwidth": "Use 460800 baud"}),
        ("none", {"policy": "se3"}, {"policy": "is indi"}),
        ("live", {}, {"heartbeat": "HIL mode"}),
        ("none", {"port": "/no/such/tty"}, {"port": "Plug it in"}),
    ],
)
def test_the_doctor_says_what_to_change_and_arms_nothing(board, tmp_path, fault, settings, problems):
    write(tmp_path, "rigs/mine.yaml", {"computer": {"port": board(fault), **settings}})
    done = run(tmp_path, "hil", "doctor", "--rig=mine", "--json")
    findings = {finding["subject"]: finding for finding in json.loads(done.stdout)["findings"]}
    assert done.returncode == (not all(finding["ok"] for finding in findings.values()))
    assert "late in 99 % of ticks" in findings.pop("host timing")["seen"]
    said = {subject: found["seen"] + found["advice"] for subject, found in findings.items() if not found["ok"]}
    assert set(said) == set(problems)
    assert all(problems[subject] in said[subject] for subject in said)
    assert b"\xff\xbe\x4c\x00\x00" not in (tmp_path / "received").read_bytes()  # the header of a command


def test_a_computer_on_this_machine_is_emulated_whatever_its_port_looks_like(harness, board, monkeypatch):
    monkeypatch.setattr("hil.run.computers.is_stand_in", lambda address: False)
    rig = harness(computer={"port": board()})
    rig.station.emulated = False
    rig.match(make_case())
    assert rig.station.emulated
