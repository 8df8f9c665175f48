"""The proof of HIL mode, against a fake board. The loop runs in lockstep here, so that no test depends on the clock."""

import pytest
from pymavlink.dialects.v20 import common as mavlink

from firmware.fake import Board
from firmware.rigging import CLIMB, matched
from helpers import make_case, write
from hil.run.clock import Clock, HostStall, WallClock
from hil.run.firmware import connection, pilot, sortie
from hil.spec.errors import InputError
from hil.spec.signals import Ending
from wire.inline import NO_WATCHDOG


class Hurried(WallClock):
    """Never waits, and is never late unless a test says when."""

    stalls_at = None

    def wait_until(self, time):
        Clock.wait_until(self, time)
        self._lateness[self._count] = 0.0
        self._count += 1
        if self.stalls_at and time >= self.stalls_at:
            self.stall = HostStall(time, 0.5)
            raise self.stall


@pytest.fixture
def flying(tmp_path, monkeypatch):
    monkeypatch.setenv("HIL_PX4_PORT", str(tmp_path / "port"))
    monkeypatch.setattr("hil.run.clock.set_priority", lambda priority: False)
    for module in (pilot, sortie):
        monkeypatch.setattr(module, "WallClock", type("Hurried", (Hurried,), {}))
    rig, match = matched("px4-hitl")

    def fly(fault="none", parameters=None, **state):
        needed = match.policy.setup.values
        board = Board(needed | (parameters or {}), fault)
        vars(board.brain).update(state)
        monkeypatch.setattr(connection, "open_port", lambda address, baud: board)
        return sortie.fly(NO_WATCHDOG, rig, match, "policy", match.case.trials(1, range(1)), tmp_path), board.brain

    return fly


def armings(brain):
    commands = (message for message in brain.heard if message.get_type() == "COMMAND_LONG")
    return [(c.param1, c.param2) for c in commands if c.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM]


def kinds(brain):
    return {message.get_type() for message in brain.heard}


def test_a_proven_board_flies_unforced_and_keeps_its_parameters(flying):
    flown, brain = flying()
    assert (flown.flight.ending[0], flown.upset, flown.doubt) == (Ending.COMPLETED, None, None)
    assert {force for arm, force in armings(brain) if arm} == {0}
    assert not brain.armed
    assert not kinds(brain) & {"PARAM_SET", "HIL_STATE_QUATERNION"}
    assert "refused to reboot" in flown.messages[-1]


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ({"hil": False}, "heartbeat does not say HIL mode"),
        ({"armed": True}, "armed already"),
        ({"px4": False}, "this is not PX4"),
        ({"parameters": {"SYS_HITL": 2}}, "SYS_HITL is 2"),
    ],
)
def test_a_board_that_may_be_flying_for_real_is_sent_nothing_that_it_acts_on(flying, board, message):
    error, brain = flying(**board)
    assert message in str(error)
    assert kinds(brain) <= {"HEARTBEAT", "PARAM_REQUEST_READ"}


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ({"fault": "own_imu"}, "estimate does not follow the simulated sensors"),
        ({"fault": "no_outputs"}, "sends no HIL_ACTUATOR_CONTROLS"),
        ({"parameters": {"CA_ROTOR_COUNT": 6}}, "Load needed.params and reboot: CA_ROTOR_COUNT is 6, not 4"),
    ],
)
def test_an_unproven_board_is_never_armed(flying, board, message):
    error, brain = flying(**board)
    assert message in str(error)
    assert not armings(brain)
    assert not kinds(brain) & {"PARAM_SET", "SET_POSITION_TARGET_LOCAL_NED"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [("leave_hil", "left HIL mode"), ("restart", "PX4 rebooted"), ("hang", "no motor command for 1 s")],
)
def test_trouble_in_flight_stops_the_motors_and_is_the_rigs(flying, fault, message):
    flown, brain = flying(fault)
    assert message in flown.upset.cause
    assert flown.upset.time == pytest.approx(1.5, abs=0.05)
    assert not brain.armed


@pytest.mark.parametrize(("module", "at", "spoiled_from"), [(sortie, 1.0, 1.0), (pilot, 13.0, 0.0)])
def test_a_stall_of_the_host_is_flown_again(flying, module, at, spoiled_from):
    module.WallClock.stalls_at = at
    flown, brain = flying()
    assert flown.upset.passing
    assert flown.upset.time == pytest.approx(spoiled_from)
    assert armings(brain)
    assert not brain.armed


def test_a_board_is_rebooted_for_each_trial_and_must_prove_itself_again(flying, monkeypatch):
    monkeypatch.setattr(connection, "_SHUTTING_DOWN", 0.0)
    error, brain = flying("boots_for_real")
    assert "heartbeat does not say HIL mode" in str(error)
    assert "HIL_SENSOR" not in kinds(brain)


def test_a_slow_line_is_refused_with_a_baud_rate_that_would_do(tmp_path):
    rig = {"firmware": {"kind": "px4-hitl", "address": str(tmp_path / "port"), "baud": 115200}, "rate": "250 Hz"}
    with pytest.raises(InputError, match=r"at 115200 baud\. Use 460800 baud or more"):
        matched(write(tmp_path, "rig.yaml", rig), make_case(**CLIMB))
