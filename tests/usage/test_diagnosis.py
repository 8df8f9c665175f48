"""Manifests that are known to be right are broken in the usual ways, and the probe must say how."""

import copy
import json
import re
from unittest.mock import Mock

import numpy as np
import pytest

from helpers import HOVER, ROOT, make_case, write
from hil.api import Lab
from hil.control.policy import find_controller
from hil.run.diagnosis.advice import advise
from hil.run.harness import Harness, Interrupted
from policies.linear import WEIGHTS, onnx_model, onnx_policy
from usage.test_tutorial import BLOCKS

FOREIGN = {
    "model": str(ROOT / "examples/tutorial/foreign.onnx"),
    "vehicles": "hexa",
    "rate": 100,
    "history": 3,
    "history_order": "newest_first",
    "inputs": [
        {"signal": "position_error", "frame": "ned", "sign": -1},
        {"signal": "velocity", "frame": "ned"},
        {"signal": "attitude", "frame": "ned", "as": "xyzw"},
        {"signal": "rates", "frame": "frd"},
    ],
    "outputs": [
        {"command": "rotor_thrust", "per": "maximum", "scale": 0.5, "offset": 0.5, "order": [1, 4, 5, 2, 0, 3]}
    ],
}


@pytest.fixture
def hexa(tmp_path):
    return str(write(tmp_path, "hexa.yaml", next(text for _, text in BLOCKS if "rotors:" in text)))


def broken(folder, manifest, **changes):
    """`changes` are by signal or command."""
    manifest = copy.deepcopy(manifest)
    for entry in manifest["inputs"] + manifest["outputs"]:
        entry.update(changes.get(entry.get("signal") or entry["command"], {}))
    return write(folder, "broken.yaml", manifest)


def shipped(vehicle):
    file = str(ROOT / f"fixtures/policies/{vehicle}.onnx")
    return {**json.loads(json.dumps(find_controller(file, make_case().vehicle).written)), "model": file}


def advice(vehicle, file):
    case = make_case(vehicle=vehicle)
    return advise(case, find_controller(str(file), case.vehicle), lambda: None)


def edits(lines):
    return [line.split(": ", 1)[1] for line in lines if ": write '" in line]


@pytest.mark.parametrize(
    ("changes", "cause", "wanted"),
    [
        ({"position_error": {"sign": 1}}, "sign", ["position_error: write 'sign: -1'"]),
        ({"rotor_thrust": {"scale": 1, "offset": 0}}, "scale", ["rotor_thrust: write 'scale: 0.5, offset: 0.5'"]),
        (
            {name: {"frame": "world"} for name in ("position_error", "velocity", "attitude")},
            "frame",
            [f"{name}: write 'frame: ned'" for name in ("position_error", "velocity", "attitude")],
        ),
    ],
)
def test_a_foreign_policy(tmp_path, hexa, changes, cause, wanted):
    lines = advice(hexa, broken(tmp_path, FOREIGN, **changes))
    assert lines[0].endswith(f"Likely wrong in its manifest: {cause}.")
    assert edits(lines) == wanted


@pytest.mark.parametrize(
    ("vehicle", "changes", "wanted"),
    [
        ("x500", {"rotor_speed_rate": {"order": [0, 2, 3, 1]}}, ["rotor_speed_rate: write 'order: [0, 1, 2, 3]'"]),
        ("x500", {"rates_error": {"scale": 57.3}}, ["rates_error: write 'scale: 1'"] * 2),
        ("omav", {"position_error": {"sign": -1}}, ["position_error: write 'sign: 1'"]),
    ],
)
def test_a_policy_trained_by_gradients(tmp_path, vehicle, changes, wanted):
    assert edits(advice(vehicle, broken(tmp_path, shipped(vehicle), **changes))) == wanted


def test_a_mistake_that_it_does_not_know_is_described_and_no_edit_is_made_up(tmp_path, hexa):
    position, velocity, attitude, rates = FOREIGN["inputs"]
    lines = advice(hexa, broken(tmp_path, {**FOREIGN, "inputs": [rates, velocity, attitude, position]}))
    assert "No usual mistake" in lines[0]
    assert re.search("nothing useful about: an error in x.*a roll rate", lines[1])
    assert not edits(lines)


def test_a_policy_that_hovers_is_not_suspected_for_a_crash_that_the_scenario_causes(tmp_path, hexa):
    following = {name: {"frame": "setpoint_ned"} for name in ("position_error", "velocity", "attitude")}
    with Lab(policy=broken(tmp_path, FOREIGN, **following), vehicle=hexa) as lab:
        heavy = lab.grade(ROOT / "scenarios/any/hover.yaml", payload={"mass": "9 kg"}, trials=10)
        calm = lab.grade(ROOT / "scenarios/any/hover.yaml", trials=10)
    assert (heavy["crashes"], heavy["diagnosis"]) == (10, [])
    assert calm["metrics"]["attitude_rms"]["policy"] < 0.05, "it faces east, as the setpoint does"


def test_stopping_the_probe_keeps_the_failure(monkeypatch):
    monkeypatch.setattr(Harness, "diagnose", Mock(side_effect=KeyboardInterrupt))
    with Lab() as lab, pytest.raises(Interrupted) as stop:
        lab.grade(HOVER, payload={"mass": "9 kg"})
    assert stop.value.entry["verdict"] == "fail"


def test_a_policy_that_saturates_unless_it_faces_north(tmp_path):
    """A linear one, with a stiff hold on its heading."""
    to_hils_axes = np.diag([1, -1, -1])
    weights = (np.kron(np.diag([1, 1, 2, 1]), to_hils_axes) @ WEIGHTS).astype(np.float32)
    weights[8] *= 8
    inputs = [
        {"signal": "position_error", "frame": "ned", "sign": -1},
        {"signal": "velocity", "frame": "ned"},
        {"signal": "attitude", "frame": "ned", "as": "xyzw", "order": [0, 1, 2]},
        {"signal": "rates", "frame": "frd"},
    ]
    lines = advice("x500", onnx_policy(tmp_path, "stiff", onnx_model(weights=weights), inputs=inputs))
    assert edits(lines) == ["position_error: write 'sign: 1'"]
