"""RAPTOR, a policy that others trained in another simulator, on the shipped scenarios."""

import json

import numpy as np
import pytest

from helpers import NO_NOISE, NO_VARIATION, ROOT, fly, make_case, run

pytest.importorskip("foundation_policy", reason="RAPTOR comes in the package foundation-policy")

RAPTOR = "examples/raptor.py:Raptor"


def graded(reports, *arguments):
    result = run(ROOT, "pytest", *arguments, f"--policy={RAPTOR}", f"--hil-reports={reports}", "-pno:cacheprovider")
    return result, json.loads((reports / "latest" / "run.json").read_text())["scenarios"]


def test_its_recorded_examples_replay():
    result = run(ROOT, "hil", "check", RAPTOR)
    assert result.returncode == 0, result.stdout
    assert "22 inputs and 4 outputs on x500; 2 examples replayed" in result.stdout


# On the crazyflie it stays up but misses the limits: the vehicle's 10 ms of delay make it oscillate.
@pytest.mark.parametrize(
    ("vehicle", "kinds"), [("x500", {"crash", "replay", "max"}), ("crazyflie", {"crash", "replay"})]
)
def test_it_flies_every_scenario_for_any_vehicle(vehicle, kinds, tmp_path):
    result, scenarios = graded(tmp_path, "scenarios/any", f"--vehicle={vehicle}", "--trials=4")
    assert len(scenarios) == len(list(ROOT.glob("scenarios/any/[!_]*.yaml"))), result.stdout
    for scenario in scenarios:
        assert scenario["vehicle"]["name"] == vehicle
        assert [flight["ending"] for flight in scenario["wire"]] == ["completed"], scenario["id"]
        verdicts = {(check["kind"], check["verdict"]) for check in scenario["checks"] if check["kind"] in kinds}
        assert verdicts == {(kind, "pass") for kind in kinds}, scenario["id"]


def test_it_holds_an_ideal_crazyflie_within_2_cm_at_any_heading():
    ideal = {"delay": 0, "variation": NO_VARIATION, "sensors": NO_NOISE}
    setpoint = [{"at": "0 s", "position": [0, 0, 1.5], "yaw": "140 deg"}]
    case = make_case(
        vehicle="crazyflie", duration="8 s", actual=ideal, setpoint=setpoint, initial={"offset": [0.3, 0, 0]}
    )
    position = fly(case, ROOT / RAPTOR).channels["position"].values[:, -100:, 0]
    assert np.linalg.norm(position.T - [0, 0, 1.5], axis=1).max() < 0.02


def test_it_fails_on_the_full_sprayer(tmp_path):
    result, (scenario,) = graded(tmp_path, "scenarios/sprayer/tank_full.yaml")
    assert (result.returncode, scenario["verdict"]) == (1, "fail")
    assert {"max", "crash"} & {check["kind"] for check in scenario["checks"] if check["verdict"] == "fail"}


def test_the_x500s_own_policy_beats_it_everywhere(tmp_path):
    options = ("--policy=fixtures/policies/x500.onnx", f"--baseline={RAPTOR}", "--trials=16", "-pno:cacheprovider")
    result = run(ROOT, "pytest", "scenarios/any", *options, f"--hil-reports={tmp_path}")
    assert result.returncode == 0, result.stdout
    for scenario in json.loads((tmp_path / "latest" / "run.json").read_text())["scenarios"]:
        metrics = scenario["metrics"]
        assert metrics.get("horizontal_max", metrics["position_rms"])["interval"][1] < 1, scenario["id"]
