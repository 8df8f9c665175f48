import io
import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import ROOT

torch = pytest.importorskip("torch", reason="training needs torch")
onnx = pytest.importorskip("onnx", reason="export needs onnx")

from hil.cli import app  # noqa: E402
from hil.learn import training  # noqa: E402
from hil.learn.dpg import MIRRORS, Dpg  # noqa: E402
from hil.learn.gimbal import Gimbal, Start, policy_stages, random_starts  # noqa: E402
from hil.learn.recipes import recipe_for  # noqa: E402
from hil.learn.recovery import discounted_returns, final_errors, recoveries, recoveries_in_training  # noqa: E402
from hil.learn.rewards import shaped, squared  # noqa: E402
from hil.maths.rotation import LEVEL  # noqa: E402
from hil.maths.vector import ZERO, Vec3  # noqa: E402
from hil.spec.errors import InputError  # noqa: E402
from hil.spec.vehicle import read_vehicle  # noqa: E402


@pytest.fixture(scope="module")
def recipe():
    vehicle, written = read_vehicle("sprayer", ROOT)
    return recipe_for(vehicle, written.place.file.absolute())


@pytest.fixture(autouse=True)
def seeded():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def gimbal(recipe, start, **options):
    return Gimbal(recipe.nominal, policy_stages(recipe), shaped, start, np.random.default_rng(0), **options)


def in_si(recipe, observation):
    """The quaternion, rates, inertia and lag, without the manifest's normalisation."""
    terms = list(zip(recipe.manifest["inputs"], (4, 3, 3, 1), strict=True))
    mean, std = (np.concatenate([np.broadcast_to(t.get(key, 0), n) for t, n in terms]) for key in ("mean", "std"))
    return np.asarray(observation) * std + mean


def hil_train(folder, *arguments):
    return CliRunner().invoke(app, ["train", *arguments, f"--out={folder / 'out.onnx'}", f"--runs={folder}"])


def test_rewards():
    assert shaped(0.0, ZERO) == pytest.approx(1.3)
    assert shaped(0.5, Vec3(1.0, 0.05, 0.0)) == pytest.approx(-0.02103, abs=1e-5)
    assert shaped(math.pi, Vec3(50.0, -50.0, 7.0)) == pytest.approx(-1.3)
    assert squared(0.0, ZERO) == 0
    assert squared(0.4, Vec3(0.0, 2.0, 0.0)) == pytest.approx(4 * squared(0.2, Vec3(1.0, 0.0, 0.0)))
    assert squared(0.2, ZERO) < 0


def test_half_a_roll_action_gives_the_papers_torque(recipe):
    inertia = np.array([0.8, 1.7])
    plant = gimbal(recipe, Start(np.zeros(2), Vec3(inertia, 1.0, 2.0), 0.015, LEVEL, ZERO))
    for _ in range(20):
        plant.step(np.array([[0.5, 0, 0]] * 2))
    speeds = np.array(plant.state.drives.values().speeds)[:, 0] / recipe.vehicle.motor.max_speed
    assert speeds == pytest.approx([0.4703, 0.4703, 0.6764, 0.6764], abs=2e-4)
    assert plant.state.motion.angular_acceleration_body.x * inertia == pytest.approx(12.56, abs=0.01)
    assert not np.array(plant.state.motion.position_world).any()


def test_each_vehicle_has_its_own_rotor_lag(recipe):
    lags = np.array([0.015, 0.045])
    plant = gimbal(recipe, Start(np.zeros(2), recipe.vehicle.inertia, lags, LEVEL, ZERO))
    speeds = []
    for _ in range(60):
        speeds.append(plant.state.drives.speeds[3].value)
        plant.step(np.array([[0, 0, 0.5]] * 2))
    assert (speeds[-1] - speeds[1]) / (speeds[-1] - speeds[0]) == pytest.approx(np.exp(-0.01 / lags), abs=1e-3)


def test_the_actor_sees_the_papers_ranges_and_noise(recipe):
    start = random_starts(recipe.nominal, np.random.default_rng(0), 1000)._replace(attitude=LEVEL)
    plant = gimbal(recipe, start)
    seen = in_si(recipe, plant.observation)
    assert seen[:, 7:].min(0) == pytest.approx([0.8, 0.8, 1.8, 0.015], rel=0.01)
    assert seen[:, 7:].max(0) == pytest.approx([1.7, 1.7, 2.1, 0.045], rel=0.01)
    assert np.degrees(2 * abs(seen[:, 1:4]).max(0)) == pytest.approx(1, abs=0.02)
    assert seen[:, 4:7] == pytest.approx(np.transpose(start.rates_body), abs=1e-6)
    assert not plant.exact_observation[:, 1:4].any()


@pytest.mark.parametrize("mirror", [1, 2, 3])
def test_a_mirrored_transition_is_a_real_one(recipe, mirror):
    start = random_starts(recipe.nominal, np.random.default_rng(0), 16)
    action = np.random.default_rng(1).uniform(-0.3, 0.3, (16, 3))
    signs = MIRRORS[mirror].numpy()

    def transition(axes):
        turned = action * np.array(axes)
        attitude = start.attitude._replace(**(start.attitude.vector * axes)._asdict())
        plant = gimbal(recipe, start._replace(attitude=attitude, rates_body=start.rates_body * axes), noise=0.0)
        before, reward = plant.observation, sum(plant.step(turned) for _ in range(10))
        return np.column_stack([before, before, turned, reward, plant.observation, plant.observation])

    assert transition(Vec3(*signs[1:4])) == pytest.approx(transition(Vec3(1.0, 1.0, 1.0)) * signs, abs=1e-3)


@pytest.mark.parametrize(
    ("discount", "still", "recovering"), [(0.1, 0.213, 0.166), (0.9, 1.92, 1.43), (0.95, 3.8, 6.1), (0.99, 19, 90)]
)
def test_only_a_long_horizon_makes_recovering_pay(recipe, discount, still, recovering):
    """The expected figures come from a separate implementation, with the paper's own mixer."""
    returns = discounted_returns(recipe, discount)
    assert returns == pytest.approx((still, recovering), rel=0.03)
    assert (returns.recovering > returns.standing_still) == (discount > 0.9)


def test_recoveries_tell_a_pd_from_doing_nothing(recipe):
    def pd(observation):
        seen = in_si(recipe, observation)
        return -seen[:, 1:4] * [6, 6, 12] - seen[:, 4:7] * [0.8, 0.8, 5]

    assert recoveries(recipe, pd) >= 95
    assert recoveries(recipe, lambda observation: torch.zeros(len(observation), 3)) == 0


def test_the_repaired_algorithm_learns_and_the_printed_one_does_not(recipe):
    medians = []
    for as_printed, steps in ((False, 1_280_000), (True, 128_000)):  # 1000 updates of each
        method = Dpg(recipe, 0, as_printed, steps=steps)
        assert sum(weights.numel() for weights in method.network.parameters()) == 18_435
        first, last = recoveries_in_training(recipe, method, [0, 1])
        assert (first, last[0]) == ((0, 0), steps)
        medians.append(np.degrees(np.median(final_errors(recipe, method.network))))
    assert medians[0] < 45
    assert medians[1] > 90


def test_resuming_repeats_exactly(recipe):
    first, second = (Dpg(recipe, seed, steps=60_000) for seed in (0, 1))
    for number in range(25):
        first.update(number)
    torch.save(first.state_dict(), saved := io.BytesIO())
    second.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    losses = []
    for method in (first, second):
        torch.manual_seed(1)
        losses.append([method.update(number) for number in range(25, 40)])  # past the start of an episode
    assert losses[0] == losses[1]
    assert all(map(torch.equal, first.network.parameters(), second.network.parameters()))


def test_as_printed_does_not_converge_and_keeps_its_curve(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINTS", 2)
    result = hil_train(tmp_path, "sprayer", "--method", "dpg", "--as-printed", "--reward=shaped", "--steps=51200")
    assert result.exit_code == 1
    assert "did not converge" in result.output
    assert not (tmp_path / "out.onnx").exists()
    (folder,) = tmp_path.glob("out-*")
    assert len((folder / "curve.csv").read_text().splitlines()) == 3
    properties = {entry.key: entry.value for entry in onnx.load(folder / "best.onnx").metadata_props}
    command = json.loads(properties["hil_training"])["command"]
    assert command == "hil train sprayer --seed=0 --method=dpg --as-printed --reward=shaped --steps=51200"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x500 --method dpg", "x500 has no tank"),
        ("sprayer --as-printed", "--as-printed is only for --method=dpg"),
        ("sprayer --method dpg --no-rotor-gusts", "--no-rotor-gusts is only for --method=gradients"),
    ],
)
def test_what_a_method_cannot_do_is_refused(tmp_path, arguments, message):
    error = hil_train(tmp_path, *arguments.split()).exception
    assert isinstance(error, InputError)
    assert message in str(error)
    assert not list(tmp_path.iterdir())
