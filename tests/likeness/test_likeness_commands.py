import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import HOVER, NO_NOISE, ROOT, latest_record, make_case, write
from hil.cli import app
from hil.identify.findings import Estimate
from hil.identify.flight.check import fit_entry
from hil.identify.flight.fit import FlightFit
from hil.records.reading import read_record
from hil.spec.cases import read_cases
from hil.spec.errors import InputError
from hil.spec.setpoints import Reference
from hil.spec.vehicle import read_vehicle
from likeness.flights import HIDDEN, simulated


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hil(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_a_wrong_file_fails_its_check_and_passes_once_it_is_written(hidden, tmp_path):
    file = shutil.copy(ROOT / "fixtures/vehicles/x500.yaml", tmp_path / "mine.yaml")
    comments = [line.split("#")[1] for line in file.read_text().splitlines() if "#" in line]
    arguments = "identify", "flight", hidden.file, "--vehicle=mine.yaml", "--check"
    code, result = hil(*arguments, "--write=mine.yaml", "--vary=_fitted.yaml", "--no-plot", "--json")
    assert (code, result["verdict"]) == (1, "fail")
    assert result["drag_area"] is None and "drag_area" not in result["written"]
    assert read_vehicle("mine.yaml", tmp_path)[0].inertia.x == pytest.approx(HIDDEN["inertia_x"], rel=0.05)
    assert all(comment in file.read_text() for comment in comments)

    (case,) = read_cases(write(tmp_path, "hover.yaml", {**HOVER, "extends": "_fitted.yaml"}))
    lags, (low, high) = case.trials(1, range(50)).values["actual.motor.lag"], result["intervals"]["lag"]
    assert 0.999 * low < lags.min() < result["lag"] < lags.max() < 1.001 * high

    code, text = hil(*arguments)
    assert code == 0 and "PASS (EMULATED)" in text and "commands alone" in text
    assert read_record(tmp_path / "reports/latest")["verdict"] == "pass"
    assert latest_record(tmp_path)["rig"]["emulated"] and (tmp_path / "reports/identify/hidden.png").is_file()


def test_values_are_written_only_to_the_vehicle_that_was_fitted(hidden, tmp_path):
    write(tmp_path, "heavy.yaml", {"extends": str(ROOT / "fixtures/vehicles/x500.yaml"), "mass": "2.5 kg"})
    with pytest.raises(InputError, match="differs from x500"):
        hil("identify", "flight", hidden.file, "--vehicle=x500", "--write=heavy.yaml")


def test_neither_an_undetermined_value_nor_a_damaged_log_passes(nominal):
    fit = FlightFit({"thrust_coefficient": Estimate(1.0, 0.99, 1.01)}, {"lag": "no steps."})
    fit.in_file = {"thrust_coefficient": 1.0, "lag": 0.02}

    def verdict(log, *unchecked):
        return fit_entry(fit, *read_vehicle("x500", ROOT), [log], unchecked)["verdict"]

    assert verdict(nominal, "lag") == "pass"
    assert verdict(nominal) == verdict(replace(nominal, damage="it is cut off"), "lag") == "inconclusive"


def test_recorded_setpoints_are_joined_by_lines_and_feed_forward_only_what_is_listed():
    recorded = {"every": 0.5, "position": [[5, 0, 0], [6, 0, 0], [6, 2, 0]], "yaw": ["0 deg", "0 deg", "20 deg"]}

    def setpoint(**more):
        case = make_case(setpoint=[{"position": [0, 0, 1], "recorded": recorded | more}])
        return Reference(case.scenario.setpoint, True).at(np.array([0.25, 0.75, 1.5]))

    plain = setpoint()
    assert np.hstack(plain.position_world) == pytest.approx(np.array([[0.5, 0, 1], [1, 1, 1], [1, 2, 1]]), abs=1e-6)
    assert np.degrees(plain.attitude.euler().z[:, 0]) == pytest.approx([0, 10, 20], abs=1e-3)
    assert not np.hstack(plain.velocity_world).any()
    assert setpoint(velocity=[[2, 0, 0]] * 3).velocity_world.x[:, 0] == pytest.approx([2, 2, 0])
    with pytest.raises(InputError, match="each of the 3 positions"):
        setpoint(velocity=[[2, 0, 0]])
    with pytest.raises(InputError, match="nothing can follow"):
        make_case(setpoint=[{"position": [0, 0, 1], "recorded": recorded}, {"at": 1.5, "yaw": "5 deg"}])


CIRCLE = [
    {"position": [1, 2, 3], "yaw": "30 deg"},
    {"at": 0.5, "path": {"shape": "circle", "radius": 0.5, "period": 3}},
]


def test_a_replay_follows_the_flight_that_it_came_from(tmp_path):
    file = simulated(tmp_path / "circle.csv", policy="indi", duration=5, setpoint=CIRCLE)
    with pytest.raises(InputError, match="imdi"):
        hil("replay", file, "--vehicle=x500", "--policy=imdi", "--scenario=scenarios/again.yaml")
    code, result = hil("replay", file, "--vehicle=x500", "--policy=indi", "--scenario=scenarios/again.yaml", "--json")
    assert code == 0 and result["gap_rms"] < 0.02
    assert read_cases(tmp_path / "scenarios/again.yaml")[0].scenario.duration == pytest.approx(5, abs=0.02)
    assert (tmp_path / result["plot"]).is_file()
    with pytest.raises(InputError, match="exists"):
        hil("replay", file, "--vehicle=x500", "--scenario=scenarios/again.yaml")


@pytest.mark.parametrize("vehicle, policy", [("x500", "se3"), ("omav", ROOT / "fixtures/policies/omav.onnx")])
def test_a_policy_in_its_own_shadow_repeats_its_commands(tmp_path, vehicle, policy):
    file = simulated(tmp_path / "own.csv", {"sensors": NO_NOISE}, policy, duration=5, setpoint=CIRCLE, vehicle=vehicle)
    code, result = hil("shadow", file, f"--vehicle={vehicle}", f"--policy={policy}", "--json")
    assert code == 0 and min(actuator["correlation"] for actuator in result["actuators"]) > 0.95
    assert all(one["rms_difference"] < 0.01 * one["mean_sent"] for one in result["actuators"][:4])
    assert (tmp_path / result["csv"]).read_text().startswith("time [s],sent_rotor_0 [rad/s]")


def test_a_policy_that_raises_in_the_shadow_is_reported_with_no_figures(nominal, tmp_path):
    source = """
        import os

        class Policy:
            manifest = {
                "vehicles": ["x500"],
                "rate": "100 Hz",
                "inputs": [{"signal": "position_error", "frame": "world"}],
                "outputs": [{"command": "velocity", "frame": "world", "clip": 3}],
            }
            calls = 0

            def __call__(self, observations):
                self.calls += 1
                if self.calls > 200:
                    raise ValueError(f"in process {os.getpid()}")
                return -observations
    """
    write(tmp_path, "tiring.py", source)
    code, result = hil("shadow", nominal.file, "--vehicle=x500", "--policy=tiring.py:Policy", "--json")
    assert (code, result["actuators"]) == (1, [])
    assert "in process" in result["fault"] and f"process {os.getpid()} " not in result["fault"]
