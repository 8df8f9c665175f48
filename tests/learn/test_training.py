"""The default method: its gradients, its export, and a short run of `hil train`."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import onnxruntime
import pytest
from typer.testing import CliRunner

from helpers import ROOT, fly, write
from hil.cli import app
from hil.control.policy import TRAINING_KEY
from hil.grade.checks import absolute_checks
from hil.grade.measurements import measure_flight
from hil.spec.cases import read_cases
from hil.spec.vehicle import read_vehicle

torch = pytest.importorskip("torch", reason="training needs the train extra")

from hil.learn import selection, training  # noqa: E402
from hil.learn.gradients import Gradients  # noqa: E402
from hil.learn.network import export  # noqa: E402
from hil.learn.recipes import recipe_for  # noqa: E402
from hil.learn.setting import fleet_for, network_for  # noqa: E402
from hil.learn.training import Diverged, Job, train  # noqa: E402


def recipe_of(name, **choices):
    vehicle, written = read_vehicle(name, ROOT)
    return recipe_for(vehicle, written.place.file, **choices)


@pytest.mark.parametrize(("name", "parameters"), [("omav", 55_244), ("sprayer", 18_435)])
def test_the_networks_are_the_papers_size(name, parameters):
    assert sum(weights.numel() for weights in network_for(recipe_of(name)).parameters()) == parameters


@pytest.mark.parametrize("name", ["omav", "sprayer", "x500"])
def test_the_export_answers_as_torch_does(tmp_path, name):
    torch.manual_seed(0)
    recipe = recipe_of(name)
    network = network_for(recipe)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.08)
    export(network, recipe.manifest, {}, tmp_path / "policy.onnx")
    observations = torch.randn(64, len(network.mixing))
    (exported,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(
        None, {"observation": observations.numpy()}
    )
    assert exported.std() > 0.1
    np.testing.assert_allclose(exported, network(observations).detach(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["omav", "sprayer"])
def test_the_compiled_gradient_is_torchs_own(name):
    """The second fleet is what runs on a GPU: torch's operations, differentiated by its autograd."""
    recipe, results = recipe_of(name), []
    for interpret in (False, True):
        torch.manual_seed(0)
        fleet, network = fleet_for(recipe, 16, 0, interpret=interpret), network_for(recipe)
        loss = sum(fleet.step(30 * network(fleet.observation))[0].sum() for _ in range(8))
        loss.backward()
        results.append((loss.item(), torch.cat([weights.grad.ravel() for weights in network.parameters()])))
    (loss, gradient), (reference_loss, reference) = results
    assert loss == pytest.approx(reference_loss, rel=1e-3)
    assert (gradient - reference).norm() < 0.01 * reference.norm()


def test_the_gradient_predicts_what_a_changed_action_does():
    fleet = fleet_for(recipe_of("x500"), 16, 0)
    start = fleet.state_dict()

    def losses(action):
        fleet.load_state_dict(start)
        total = sum(fleet.step(action)[0] for _ in range(15))
        fleet.restart(torch.zeros(16, dtype=torch.bool))
        return total

    # Not zero: the motors' lag has a kink there, between speeding up and slowing down.
    action, nudge = torch.full((16, 4), 0.05, requires_grad=True), 1e-3 * torch.tensor([1.0, 0.5, 0.8, 1.2])
    losses(action).sum().backward()
    with torch.no_grad():
        change = (losses(action + nudge) - losses(action - nudge)) / 2
    assert (action.grad @ nudge - change).norm() < 0.05 * change.norm()


def test_a_short_run_on_the_users_own_hexacopter_improves_and_flies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "CHECKPOINTS", 7)
    arms = 0.275 * np.exp(1j * np.radians(range(30, 360, 60)))
    hexacopter = {
        "mass": "2.5 kg",
        "inertia": [0.045, 0.045, 0.08],
        "propeller": {"radius": "5 in", "thrust_coefficient": 1.1e-5, "torque_ratio": "16 mm"},
        "motor": {"max_speed": "8800 rpm", "lag": "40 ms"},
        "rotors": [{"position": [a.real, a.imag, 0.04], "spin": ("cw", "ccw")[i % 2]} for i, a in enumerate(arms)],
    }
    write(tmp_path, "hexa.yaml", hexacopter)
    result = CliRunner().invoke(app, ["train", "hexa.yaml", "--steps=1500000", "--seed=3", "--json"])
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    assert report["best"]["crashes"] == 0
    assert report["best"]["error"] < min(0.05, 0.25 * report["curve"][0]["error"])
    assert (tmp_path / report["folder"] / "curve.png").exists()

    policy = tmp_path / "fixtures/policies/hexa.onnx"
    made_by = json.loads(onnxruntime.InferenceSession(policy).get_modelmeta().custom_metadata_map[TRAINING_KEY])
    assert (made_by["command"], made_by["seed"]) == ("hil train hexa.yaml --seed=3 --steps=1500000", 3)
    (hover,) = read_cases(ROOT / "scenarios/any/hover.yaml", str(tmp_path / "hexa.yaml"))
    flown = measure_flight(hover, fly(hover, policy), np.arange(1))
    assert {check.verdict for check in absolute_checks(hover, flown)} == {"pass"}
    assert "exists. Name it with --out" in str(CliRunner().invoke(app, ["train", "hexa.yaml"]).exception)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Six updates, with the test flights replaced by a score that improves, and no curve drawn."""
    errors = iter(np.linspace(1, 0.1, 100).tolist())
    monkeypatch.setattr(selection, "score", lambda *_: selection.Score(0, next(errors)))
    monkeypatch.setattr(training, "_write_curve", lambda *_: None)
    recipe = recipe_of("x500", window=8, batch=16, steps=6 * 8 * 16)
    return Job(recipe, partial(Gradients, recipe, 0), 0, "hil train", tmp_path / "policy.onnx", tmp_path)


def test_a_resumed_run_ends_with_the_same_weights(job):
    def interrupt_at_the_third(line):
        lines.append(line)
        if len(lines) == 3:
            raise KeyboardInterrupt

    lines = []
    with pytest.raises(KeyboardInterrupt):
        train(job, interrupt_at_the_third)
    assert not job.out.exists()
    train(job, lines.append)
    assert lines[3].startswith("Resuming") and len(lines) == 7
    resumed = job.out.read_bytes()
    train(job, lines.append)
    assert len(lines) == 13
    assert job.out.read_bytes() == resumed


def test_a_diverged_run_says_so_and_keeps_its_best(job):
    class Diverging(Gradients):
        def update(self, number):
            if number == 3:
                self.network.layers[0].weight.data.fill_(float("inf"))
            return super().update(number)

    job.out.write_text("the old policy")
    with pytest.raises(Diverged, match=r"diverged .* best checkpoint is .*best\.onnx"):
        train(replace(job, method=partial(Diverging, job.recipe, 0)), print)
    assert job.out.read_text() == "the old policy"
    session = onnxruntime.InferenceSession(job.folder / "best.onnx")
    assert np.isfinite(session.run(None, {"observation": np.ones((1, 39), np.float32)})).all()
