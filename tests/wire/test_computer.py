"""`hil computer` as a program, and the commands that it obeys."""

import subprocess
import sys
from contextlib import closing

import pytest
from pymavlink.dialects.v20 import common as mavlink

from helpers import make_case, make_match, run
from hil.computer.program import FlightComputer
from hil.link import protocol
from hil.link.framing import COMPUTER, HARNESS, Framer
from hil.link.ports import PseudoTerminal
from hil.run.batch import simulate
from hil.run.computers import LocalComputer, computer_command
from hil.run.wire import WirePilot
from hil.spec.rig import Computer, Rig

# `hil`, noting each import in a file, so that those made in flight are seen too.
WATCHED = """
import sys
log = open(sys.argv.pop(1), "w", buffering=1)
sys.addaudithook(lambda event, arguments: event == "import" and print(arguments[0], file=log))
from hil.cli import main
main()
"""


def test_a_whole_flight_imports_nothing_heavy(tmp_path):
    match, log = make_match(make_case(duration=0.2)), tmp_path / "imports"
    options = ["--port={port}", "--vehicle={vehicle}", "--policy={policy}", "--baseline={baseline}", "--level={level}"]
    rig = Rig(name="rig", computer=Computer(command=(sys.executable, "-c", WATCHED, str(log), "computer", *options)))
    with closing(LocalComputer(rig, computer_command(rig, match, "indi"))) as computer:
        trial = match.case.trials(1, range(1))
        flight = simulate(match, "policy", trial, WirePilot(computer, match, trial))
    imported = {name.partition(".")[0] for name in log.read_text().split()}
    assert not flight.crashed.any()
    assert {"pymavlink", "serial", "numpy"} <= imported
    assert not imported & {"llvmlite", "scipy", "matplotlib", "plotly", "pytest", "torch"}


def test_a_bad_port_gets_one_clear_line(tmp_path):
    result = run(tmp_path, "hil", "computer", "--port=ttyMissing", "--vehicle=x500")
    assert (result.returncode, result.stdout) == (
        2,
        "cannot open ttyMissing: No such file or directory. Check --port.\n",
    )


def test_exit_with_parent_ends_it_when_its_input_closes():
    match, rig = make_match(make_case()), Rig(name="rig")
    with closing(PseudoTerminal()) as port:
        words = [word.replace("{port}", port.address) for word in computer_command(rig, match, "indi")]
        assert subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=120).returncode == 0


@pytest.fixture
def ask():
    match, harness, line = make_match(make_case()), Framer(HARNESS), Framer(COMPUTER)
    computer = FlightComputer(match.case.vehicle, match.flying("policy"), match.entry)

    def answers(message, lost_before=0):
        harness.pack([message] * lost_before)
        return computer.handle(*line.unpack(harness.pack([message])))

    return answers


def order(command, second=0):
    return mavlink.MAVLink_command_long_message(1, 1, command, 0, 1, second, 0, 0, 0, 0, 0)


IMU = mavlink.MAVLink_hil_sensor_message(protocol.EPOCH_US, 0, 0, -9.81, *[0] * 10, 63)


def test_it_commands_only_while_armed(ask):
    assert ask(IMU) == []
    assert ask(protocol.arming(True))[-1].result == mavlink.MAV_RESULT_ACCEPTED
    assert [(answer.time_usec, answer.active) for answer in ask(IMU)] == [(protocol.EPOCH_US, 0b1111)]
    ask(protocol.arming(False))
    assert ask(IMU) == []


def test_it_refuses_what_it_cannot_do(ask):
    results = [ask(order(mavlink.MAV_CMD_DO_SET_MODE, mode))[0].result for mode in (0, 1, 2)]
    assert results == [mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED, mavlink.MAV_RESULT_DENIED]
    assert ask(order(mavlink.MAV_CMD_NAV_TAKEOFF))[0].result == mavlink.MAV_RESULT_UNSUPPORTED


def test_it_reports_a_lost_message_and_flies_on(ask):
    ask(protocol.arming(True))
    assert ask(protocol.arming(True), lost_before=5)[-1].result == mavlink.MAV_RESULT_ACCEPTED
    assert all(ask(IMU)[0].get_type() == "ACTUATOR_OUTPUT_STATUS" for _ in range(300))  # the numbers wrap round
    report, answer = ask(IMU, lost_before=1)
    assert protocol.reports_loss(report)
    assert [answer.get_type(), *(later.get_type() for later in ask(IMU))] == ["ACTUATOR_OUTPUT_STATUS"] * 2
