"""RAPTOR, a policy that others trained in another simulator, on the shipped scenarios."""

import numpy as np
import pytest

from helpers import NO_NOISE, NO_VARIATION, ROOT, fly, make_case, run
from policies.grading import graded, rig_without_wire

pytest.importorskip("foundation_policy", reason="RAPTOR comes in the package foundation-policy")

RAPTOR = f"{ROOT}/examples/raptor.py:Raptor"
FOR_ANY_VEHICLE = sorted(ROOT.glob("scenarios/any/[!_]*.yaml"))


def verdicts(scenario, kinds):
    return {(check["kind"], check["verdict"]) for check in scenario["checks"] if check["kind"] in kinds}


def test_its_recorded_examples_replay():
    result = run(ROOT, "hil", "check", "examples/raptor.py:Raptor")
    assert result.returncode == 0, result.stdout
    assert "22 inputs and 4 outputs on x500; 2 examples replayed" in result.stdout


# On the crazyflie it stays up but misses the limits: the vehicle's 10 ms of delay make it oscillate.
@pytest.mark.parametrize(("vehicle", "kinds"), [("x500", {"crash", "max"}), ("crazyflie", {"crash"})])
def test_it_flies_every_scenario_for_any_vehicle(vehicle, kinds, tmp_path):
    scenarios = graded(FOR_ANY_VEHICLE, policy=RAPTOR, vehicle=vehicle, trials=4, rig=rig_without_wire(tmp_path))
    assert len(scenarios) >= 10
    for name, scenario in scenarios.items():
        assert scenario["vehicle"]["name"] == vehicle
        assert verdicts(scenario, kinds) == {(kind, "pass") for kind in kinds}, name


# Its memory starts in mid-flight in one, and it is the least stable in the other: the hardest to replay.
@pytest.mark.parametrize(("vehicle", "name"), [("x500", "engage_in_flight"), ("crazyflie", "handover_to_baseline")])
def test_its_commands_over_the_wire_equal_their_replay(vehicle, name):
    (scenario,) = graded([ROOT / f"scenarios/any/{name}.yaml"], policy=RAPTOR, vehicle=vehicle, trials=1).values()
    assert [flight["ending"] for flight in scenario["wire"]] == ["completed"]
    assert verdicts(scenario, {"replay"}) == {("replay", "pass")}


def test_it_holds_an_ideal_crazyflie_within_2_cm_at_any_heading():
    ideal = {"delay": 0, "variation": NO_VARIATION, "sensors": NO_NOISE}
    setpoint = [{"at": "0 s", "position": [0, 0, 1.5], "yaw": "140 deg"}]
    case = make_case(
        vehicle="crazyflie", duration="8 s", actual=ideal, setpoint=setpoint, initial={"offset": [0.3, 0, 0]}
    )
    position = fly(case, RAPTOR).channels["position"].values[:, -100:, 0]
    assert np.linalg.norm(position.T - [0, 0, 1.5], axis=1).max() < 0.02


def test_it_fails_on_the_full_sprayer(tmp_path):
    files = [ROOT / "scenarios/sprayer/tank_full.yaml"]
    (scenario,) = graded(files, policy=RAPTOR, trials=16, rig=rig_without_wire(tmp_path)).values()
    assert scenario["verdict"] == "fail"
    assert ("max", "fail") in verdicts(scenario, {"max"})


def test_the_x500s_own_policy_beats_it_everywhere(tmp_path):
    sides = {"policy": str(ROOT / "fixtures/policies/x500.onnx"), "baseline": RAPTOR}
    for name, scenario in graded(FOR_ANY_VEHICLE, **sides, trials=16, rig=rig_without_wire(tmp_path)).items():
        metrics = scenario["metrics"]
        assert scenario["verdict"] == "pass", name
        assert metrics.get("horizontal_max", metrics["position_rms"])["interval"][1] < 1, name
