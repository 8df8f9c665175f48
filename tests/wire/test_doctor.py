"""`hil doctor` on a flight computer."""

import json

import pytest

from helpers import ROOT, run, write
from hil.cli.doctor import examine_rig
from hil.link.framing import COMPUTER, Framer
from hil.run.options import Options
from wire.inline import work_inline


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """Gives the findings on a rig with these keys, by subject."""
    work_inline(monkeypatch)
    monkeypatch.setattr("hil.run.examination._TIMED", 0.02)

    def examine(rig, vehicle=None):
        status = examine_rig(Options(str(write(tmp_path, "rigs/mine.yaml", rig)), vehicle=vehicle), as_json=True)
        findings = {finding["subject"]: finding for finding in json.loads(capsys.readouterr().out)["findings"]}
        assert status == (not all(finding["ok"] for finding in findings.values()))
        return findings

    return examine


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
def test_it_says_what_to_change_and_arms_nothing(doctor, board, fault, settings, problems):
    examined = board(fault)
    findings = doctor({"computer": {"port": examined.address, **settings}})
    assert "late in 99 % of ticks" in findings.pop("host timing")["seen"]
    said = {subject: found["seen"] + found["advice"] for subject, found in findings.items() if not found["ok"]}
    assert set(said) == set(problems)
    assert all(problems[subject] in said[subject] for subject in said)
    assert {message.get_type() for message in Framer(COMPUTER).unpack(examined.switch_off())} <= {
        "PARAM_EXT_REQUEST_LIST"
    }


@pytest.mark.parametrize(("named", "examined"), [(None, "on_the_stand"), ("crazyflie", "crazyflie")])
def test_it_examines_the_rigs_own_vehicle_unless_another_is_named(doctor, board, tmp_path, named, examined):
    x500 = str(ROOT / "fixtures/vehicles/x500.yaml")
    file = write(tmp_path, "rigs/beside.yaml", {"extends": x500, "name": "on_the_stand"})
    limits = {"throttle": "100 %", "current": "20 A", "speed": "11000 rpm"}
    bench = {"driver": "serial", "address": str(tmp_path / "unplugged"), "vehicle": "./beside.yaml", "limits": limits}
    port = board(vehicle=named or file).address
    findings = doctor({"bench": bench, "computer": {"port": port}}, named)
    assert f" on {examined}: " in findings["bandwidth"]["seen"]
    assert (findings["policy"]["ok"], findings["stand"]["ok"]) == (True, False)


def test_the_command_prints_json_alone(tmp_path):
    done = run(tmp_path, "hil", "doctor", "--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (0, True)
