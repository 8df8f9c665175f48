"""A flight computer that runs already, behind an address."""

import socket
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from serial.tools import list_ports

from helpers import HOVER, latest_record, make_case, run, write
from hil.cli.doctor import examine_rig
from hil.link.addresses import device_path, is_stand_in, open_port
from hil.link.ports import LinkError, SerialPort
from hil.run.options import Options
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
    rig = harness(computer={"port": board().address}, clock="lockstep")
    result = grade(rig)
    assert result["verdict"] == "pass"
    assert result["wire"][0]["reported"]["policy_sha256"] == result["policy"]["sha256"]
    assert (result["wire"][0]["replay_error"], rig.station.emulated) == (0, True)


def test_a_board_with_another_policy_is_an_error_and_does_not_fly(harness, board):
    result = grade(harness("se3", computer={"port": board().address}, clock="lockstep"))
    assert "the flight computer's policy is indi (" in trouble(result)
    assert ", not se3 (" in trouble(result)
    assert result["wire"] == []


def test_a_board_with_another_vehicle_file_is_an_error(harness, board, tmp_path):
    heavier = write(tmp_path, "x500.yaml", {"extends": str(make_case().vehicle_written.place.file), "drag_area": 1})
    result = grade(harness(computer={"port": board(vehicle=heavier).address}, clock="lockstep"))
    assert "the flight computer's vehicle is x500 (" in trouble(result)


def test_with_no_policy_given_the_boards_own_flies_every_trial(harness, board):
    rig = harness(None, count=3, computer={"port": board(policy="se3").address}, clock="lockstep")
    result, local = grade(rig), grade(harness("se3", count=3, wire_trials=0))
    assert (result["policy"]["name"], result["policy"]["kind"], result["trials"]) == ("se3", "onboard", 3)
    assert [flight["trial"] for flight in result["wire"]] == [0, 1, 2]
    assert {check["source"] for check in result["checks"]} == {"wire"}
    for side in ("policy", "baseline"):
        flown, expected = (entry["per_trial"][side]["metrics"]["position_rms"] for entry in (result, local))
        assert flown == pytest.approx(expected, rel=1e-3)


def test_scenarios_that_the_board_cannot_fly_are_left_out(harness, board):
    rig = harness(computer={"port": board().address})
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
        ("wrong baud", 0.3, "none was MAVLink 2, so the baud rate is wrong"),
        ("MAVLink 1", 0.3, "speaks MAVLink 1"),
        ("system 2", 0.3, "system 2, component 1 spoke, and it must be system 1, component 1"),
    ],
)
def test_nothing_is_sent_to_a_port_that_has_not_shown_hil_mode(harness, board, monkeypatch, fault, timeout, cause):
    unproven, read = board(fault), SerialPort.read
    if fault != "silent":  # however long the board takes to say something
        monkeypatch.setattr(SerialPort, "read", lambda port, wait: read(port, wait and 60))
    assert cause in trouble(grade(harness(computer={"port": unproven.address}, timeout=timeout)))
    assert unproven.switch_off() == b""


@pytest.mark.parametrize(
    ("fault", "timeout", "cause"),
    [("unplugged", 60, "closed or was unplugged"), ("reboots", 60, "rebooted in flight"), ("freezes", 1, "no command")],
)
def test_a_board_that_is_lost_in_flight_is_the_rigs_fault_and_the_flight_is_kept(
    harness, board, tmp_path, fault, timeout, cause
):
    rig = harness(computer={"port": board(fault).address}, timeout=60, **PATIENT)
    match = rig.match(make_case(expect={"position_rms": {"max": 2}}))
    rig.station.rig = rig.rig.model_copy(update={"timeout": timeout})  # now that it is connected, for the flight alone
    result = rig.grade(match, run_folder=tmp_path)
    assert cause in trouble(result)
    (flight,) = result["wire"]
    assert 0 < flight["spoiled"]["at"] < 0.2 + 1e-6
    assert len((tmp_path / flight["files"][0]).read_text().splitlines()) > 100


def test_pytest_fails_on_a_lost_board_and_says_that_it_was_emulated(board, tmp_path):
    write(tmp_path, "rigs/mine.yaml", {"computer": {"port": board("unplugged").address}, "timeout": 60, **PATIENT})
    write(tmp_path, "scenarios/hover.yaml", {**HOVER, "trials": 1, "expect": {"position_rms": {"max": 2}}})
    done = run(tmp_path, "pytest", "--rig=mine")
    (result,) = latest_record(tmp_path)["scenarios"]
    assert "closed or was unplugged" in trouble(result)
    assert (done.returncode, "EMULATED" in done.stdout) == (1, True)
    assert (tmp_path / "reports/latest" / result["wire"][0]["files"][0]).is_file()


@pytest.mark.parametrize(("fault", "policy"), [("ponders", "se3"), ("reticent", "indi")])
def test_a_board_that_is_slow_to_say_what_it_runs_is_told_from_one_that_does_not(harness, board, fault, policy):
    rig = harness(None, computer={"port": board(fault, policy="se3").address})
    assert rig.match(make_case(policy="indi")).policy.name == policy


@pytest.mark.parametrize(
    "facts",
    [{"rate": "nan"}, {"level": "actuators"}, {"previews": "0.1 nan"}, {"previews": "-1"}, {"previews": "0.25 " * 30}],
    ids=["rate", "level", "NaN", "past", "cut short"],
)
def test_a_board_whose_account_of_itself_cannot_be_flown_is_a_rig_error(harness, board, facts):
    result = grade(harness(None, computer={"port": board(policy="se3", **facts).address}, clock="lockstep"))
    assert next(iter(facts)) in trouble(result)
    assert result["wire"] == []


def test_a_vehicle_is_known_by_a_name_that_the_wire_cannot_carry(harness, board, tmp_path):
    file = write(tmp_path, "mine.yaml", {"extends": str(make_case().vehicle_written.place.file), "name": "Möwe"})
    rig = harness(computer={"port": board(vehicle=file).address}, clock="lockstep")
    assert grade(rig, vehicle=str(file))["verdict"] == "pass"


def test_a_line_that_loses_frames_is_flown_again_and_then_blamed(harness, board):
    result = grade(harness(computer={"port": board("lossy").address}, retries=1, **PATIENT))
    assert "check the cable and the baud rate" in trouble(result)
    assert len(result["wire"]) == 2


def test_a_missing_or_busy_port_is_an_error_in_every_scenario(harness, board, tmp_path):
    rig = harness(computer={"port": str(tmp_path / "ttyUSB0")})
    assert ["No such file or directory" in trouble(grade(rig)) for _ in range(2)] == [True, True]
    with closing(open_port(port := board().address, 921600)):
        assert "it is busy" in trouble(grade(harness(computer={"port": port})))


def test_an_unset_variable_is_named(harness, monkeypatch):
    monkeypatch.delenv("HIL_SERIAL", raising=False)
    assert "environment variable HIL_SERIAL" in trouble(grade(harness(computer={"port": "$HIL_SERIAL"})))


@pytest.mark.parametrize(("protocol", "kind"), [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM)])
def test_hil_computer_serves_one_harness_after_another_on_a_network(harness, protocol, kind):
    with socket.socket(type=kind) as free:
        free.bind(("127.0.0.1", 0))
        number = free.getsockname()[1]
    hurried = "from hil.computer import serving; serving._HEARTBEAT_PERIOD = 0.05; from hil.cli import main; main()"
    words = [sys.executable, "-c", hurried, "computer", f"--port={protocol}in:{number}", "--vehicle=x500"]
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


def test_a_rig_is_locked_by_name_until_its_holder_dies(harness, tmp_path, capsys):
    rig = write(tmp_path, "held.yaml", {"computer": {"port": str(tmp_path / "tty")}})
    code = f"from hil.run.harness import *; h = Harness(Options({str(rig)!r})); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        (tmp_path / "alias").symlink_to(tmp_path / "tty")
        with pytest.raises(InputError, match=f"in use by .*process {holder.pid}"):
            harness(computer={"port": str(tmp_path / "alias")})
        assert run(tmp_path, "hil", "check", rig, f"--rig={rig}").returncode == 0
        assert examine_rig(Options(str(rig)), as_json=False) == 1
        assert "PROBLEM  lock" in capsys.readouterr().out
        holder.kill()
    assert harness(computer={"port": str(tmp_path / "alias")}).station.resource == str(tmp_path / "tty")


def test_a_computer_on_this_machine_is_emulated_whatever_its_port_looks_like(harness, board, monkeypatch):
    monkeypatch.setattr("hil.run.computers.is_stand_in", lambda address: False)
    rig = harness(computer={"port": board().address})
    rig.station.emulated = False
    rig.match(make_case())
    assert rig.station.emulated
