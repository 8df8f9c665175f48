"""Whole sorties against the fake autopilot, as a process behind real sockets."""

import os
import socket
import subprocess
import sys
from contextlib import closing

import numpy as np
import psutil
import pytest

from firmware.rigging import CLIMB, rig_file, sortie_of
from helpers import make_case, write
from hil.link.addresses import open_port
from hil.run import network
from hil.run.firmware import launch, lead_in
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.errors import RigError
from hil.spec.signals import Ending
from wire.inline import work_inline


@pytest.fixture
def hurried(monkeypatch):
    """For tests of what goes wrong, to which the lead-in's long waits add nothing."""
    monkeypatch.setattr(lead_in, "_HOLD", 0.2)
    monkeypatch.setattr(lead_in, "LONGEST_WAIT", 5.0)


def assert_no_orphan(folder):
    process = int((folder / "flight" / "console.txt").read_text().split()[1])
    assert not psutil.pid_exists(process)


def graded(folder, rig, case=None, **options):
    with Harness(Options(rig=rig, **options), workers=2) as harness:
        return harness.grade(harness.match(case or make_case(**CLIMB)), run_folder=folder)


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
def test_the_scenario_starts_in_a_hover_at_its_first_setpoint(tmp_path, kind):
    flown = sortie_of(tmp_path, rig_file(tmp_path, kind))
    time, position = flown.flight.channels["position"]
    assert (flown.flight.ending[0], flown.upset, time[0]) == (Ending.COMPLETED, None, 0)
    np.testing.assert_allclose(position[:, 0, 0], [2, -1, 1], atol=0.02)
    np.testing.assert_allclose(position[:, -1, 0], [2, -1, 1.2], atol=0.02)
    assert flown.reported["firmware"].endswith(" 1.2.3")
    assert not flown.messages, "it settled and landed"
    assert_no_orphan(tmp_path)


def test_two_parameter_files_are_compared_and_the_evidence_is_kept(tmp_path):
    ours = write(tmp_path, "a.params", "1\t1\tMPC_THR_HOVER\t0.62\t9\n1\t1\tCA_ROTOR0_PX\t5\t9\n")
    result = graded(tmp_path, rig_file(tmp_path), policy=str(ours), baseline="firmware")
    assert (result["verdict"], result["policy"]["name"]) == ("pass", "PX4 with a.params")
    policy, baseline = result["wire"]
    assert policy["reported"]["parameters_sha256"] != baseline["reported"]["parameters_sha256"]
    assert policy["metrics"]["position_rms"] != baseline["metrics"]["position_rms"]
    assert "left out, as they describe a board or its wiring: CA_ROTOR0_PX" in policy["messages"][-1]
    assert {file.rpartition("/")[2] for file in policy["files"]} == {"console.txt", "flight.ulg", "flown.params"}


def test_a_companion_steers_by_rates_and_thrust(tmp_path):
    flown = sortie_of(tmp_path, rig_file(tmp_path), policy="indi")
    assert flown.flight.channels["position"].values[2, -1, 0] == pytest.approx(1.2, abs=0.01)
    assert flown.reported["companion"].endswith("indi attitude loop, firmware's rate loop")


_COMPANION = """
import time
import numpy as np

class Policy:
    manifest = {
        "vehicles": ["x500"],
        "rate": "50 Hz",
        "inputs": [{"signal": "position_error"}],
        "outputs": [{"command": "rates"}, {"command": "thrust", "per": "weight"}],
    }
    calls = 0

    def __call__(self, observation):
        self.calls += 1
        action = np.tile([0.0, 0.0, 0.0, 1.0], (len(observation), 1))
        if self.calls > 60:
            %s
        return action
"""


@pytest.mark.parametrize(
    ("misdeed", "timeout", "message"),
    [("action[:] = np.nan", 60, "NaN or infinite"), ("time.sleep(600)", 2, "gave no answer within")],
)
def test_a_broken_companion_is_the_policys_failure(tmp_path, monkeypatch, hurried, misdeed, timeout, message):
    if "sleep" not in misdeed:  # which only a worker's watchdog can end
        work_inline(monkeypatch)
    file = write(tmp_path, "companion.py", _COMPANION % misdeed)
    result = graded(tmp_path, rig_file(tmp_path, timeout=timeout), policy=f"{file}:Policy")
    assert result["verdict"] == "fail"
    assert message in result["checks"][0]["measured"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("mode", "PX4 left mode offboard for return: Failsafe activated"),
        ("disarm", "PX4 disarmed in flight"),
        ("failsafe", "PX4 went into a failsafe"),
    ],
)
def test_not_flying_as_told_fails_the_trial(tmp_path, hurried, fault, message):
    flown = sortie_of(tmp_path, rig_file(tmp_path, fault=fault))
    assert (flown.flight.ending[0], flown.flight.fault, flown.upset) == (Ending.PILOT_FAULT, message, None)
    assert 1.5 <= flown.flight.end_time[0] < 1.7


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("px4", "exit", "PX4 exited with status 1; it last printed: the fake gives up"),
        ("px4", "hang", "PX4 hung: it gave no answer within 2 s"),
        ("ardupilot", "restart", "ArduCopter restarted"),
    ],
)
def test_firmware_that_breaks_in_flight_is_the_rigs_fault(tmp_path, hurried, kind, fault, message):
    flown = sortie_of(tmp_path, rig_file(tmp_path, kind, fault, timeout=2 if fault == "hang" else 60))
    assert message in flown.upset.cause
    assert not flown.upset.passing
    assert flown.flight.ending[0] == Ending.CUT_SHORT
    assert flown.flight.channels["position"].time[-1] == pytest.approx(1.5, abs=0.05)
    assert_no_orphan(tmp_path)


@pytest.mark.parametrize(
    ("kind", "fault", "parameters", "message"),
    [
        ("ardupilot", "broken", {}, "ArduCopter exited with status 1; it last printed: the fake cannot start"),
        ("px4", "no_lockstep", {}, "built without lockstep"),
        ("px4", "unfit", {}, "PX4 refused to arm: Preflight Fail: the fake is unwell"),
        ("px4", "none", {"NO_SUCH": 1}, "PX4 1.2.3 has no parameter NO_SUCH ("),
        ("px4", "none", {"STUBBORN": 2}, "did not accept its parameters: STUBBORN is 0, not 2 ("),
    ],
)
def test_firmware_that_cannot_fly_says_why(tmp_path, hurried, kind, fault, parameters, message):
    error = sortie_of(tmp_path, rig_file(tmp_path, kind, fault, {"parameters": parameters}))
    assert isinstance(error, RigError)
    assert message in str(error)
    assert_no_orphan(tmp_path)


def test_firmware_that_never_connects_is_given_up(tmp_path):
    error = sortie_of(tmp_path, rig_file(tmp_path, fault="silent", start_timeout="0.5 s"))
    assert "PX4 did not connect to the simulator within 0.5 s" in str(error)
    assert not [child for child in psutil.Process().children(recursive=True) if "silent" in child.cmdline()]


@pytest.mark.parametrize(
    ("rig", "variable", "value", "message"),
    [
        ("px4", "HIL_PX4", "", "needs the environment variable HIL_PX4"),
        ("ardupilot", "HIL_ARDUPILOT", "{}/absent", "absent does not exist"),
        ("px4", "HIL_PX4", "/bin/true", "start-up scripts are not in"),
        ("px4-hitl", "HIL_PX4_PORT", "{}/absent", "cannot open"),
    ],
)
def test_a_shipped_rig_with_nothing_behind_it_is_a_rig_error(tmp_path, monkeypatch, rig, variable, value, message):
    work_inline(monkeypatch)
    monkeypatch.setenv(variable, value.format(tmp_path))
    with Harness(Options(rig=rig, trials=1), workers=1) as harness:
        match = harness.match(make_case())
        result, findings = harness.grade(match), list(harness.station.examine(match))
    assert result["verdict"] == "rig_error"
    assert message in result["checks"][0]["measured"]
    assert not findings[-1].ok


def test_a_busy_address_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = f"tcpin:{other.getsockname()[1]}"
        rig = write(tmp_path, "rig.yaml", {"firmware": {"kind": "px4", "address": "udpin:0", "simulator": busy}})
        assert f"cannot open {busy}: Address already in use" in str(sortie_of(tmp_path, rig))


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
def test_the_simulator_listens_on_loopback(kind):
    with launch.free_instance(kind) as instance, closing(open_port(launch.addresses_of(kind, instance)[0], 1)) as port:
        (bound,) = (found for found in psutil.Process().net_connections() if found.fd == port.fileno())
    assert bound.laddr.ip == "127.0.0.1"


@pytest.mark.parametrize("kind", ["px4", "ardupilot"])
def test_firmware_flies_in_a_network_of_its_own_unless_told_otherwise(tmp_path, kind):
    if obstacle := network.obstacle():
        pytest.skip(f"this host gives no private network: {obstacle}")
    assert graded(tmp_path, rig_file(tmp_path, kind, settings={"network": None}))["verdict"] == "pass"
    (console,) = tmp_path.glob("flights/*/*/console.txt")
    theirs = console.read_text().split()[3]
    assert theirs.startswith("net:") and theirs != os.readlink("/proc/self/ns/net")


def test_a_private_network_has_loopback_and_no_way_out():
    if obstacle := network.obstacle():
        pytest.skip(f"this host gives no private network: {obstacle}")
    script = "import psutil; print(*(name for name, state in psutil.net_if_stats().items() if state.isup))"
    assert subprocess.check_output(network.on_loopback_only([sys.executable, "-c", script]), text=True) == "lo\n"


def test_firmware_is_not_started_where_it_cannot_be_kept_private(tmp_path, monkeypatch):
    if not (outward := network.outward_interfaces()):
        pytest.skip("this host has nothing but loopback")
    write(tmp_path, "bin/unshare", "#!/bin/sh\necho 'unshare: not permitted' >&2; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(network, "obstacle", network.obstacle.__wrapped__)
    result = graded(tmp_path, rig_file(tmp_path, settings={"network": None}))
    assert result["verdict"] == "rig_error"
    for words in (outward[0], "unshare: not permitted", "network: host"):
        assert words in result["checks"][0]["measured"]
    assert not list(tmp_path.glob("flights/*/*/console.txt"))


def test_flights_at_once_get_ports_of_their_own():
    with launch.free_instance("px4") as first, launch.free_instance("px4") as second:
        assert first != second
