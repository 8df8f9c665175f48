"""The code in docs/exporting.md, run on what each library trained, gives hil the library's own answers."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import ROOT, write
from hil.control.fit import check_fit
from hil.control.policy import find_controller
from hil.spec import document
from hil.spec.vehicle import read_vehicle
from policies.linear import MANIFEST

torch = pytest.importorskip("torch", reason="exporting needs torch")
gymnasium = pytest.importorskip("gymnasium", reason="the libraries train on Gymnasium's spaces")
pytest.importorskip("onnx", reason="exporting needs onnx")

VEHICLES = 3
OBSERVATIONS = gymnasium.spaces.Box(-np.inf, np.inf, (12,))
MEAN, STD = np.linspace(-3, 3, 12), np.geomspace(0.02, 5, 12)
# Ticks by vehicles. The later ones lie far past the normalisers' limits.
SEEN = np.float32(
    MEAN + STD * np.random.default_rng(1).normal(size=(6, VEHICLES, 12)) * 2 ** np.arange(6)[:, None, None]
)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The recipes use the working folder, and rl_games changes torch's settings for the whole process."""
    monkeypatch.chdir(tmp_path)
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        yield
    torch.set_num_threads(threads)
    torch.set_float32_matmul_precision(precision)


def block(heading, language):
    text = (ROOT / "docs" / "exporting.md").read_text()
    return re.search(rf"^#+ {heading}\n.*?```{language}\n(.*?)```", text, re.S | re.M)[1]


def assert_hil_answers_as(library, heading, folder, memories=0):
    memory = document.parse(block(heading, "yaml"), folder)["memory"][:memories] if memories else []
    write(folder, "policy.yaml", {**MANIFEST, "memory": memory})
    vehicle = read_vehicle("x500", folder)[0]
    policy = find_controller("policy.onnx", vehicle)
    check_fit(policy, vehicle)
    network, expected = policy.network(VEHICLES), np.array([np.asarray(library(tick)) for tick in SEEN])
    assert expected.std(axis=0).min() > 1e-3
    assert_allclose([network(tick) for tick in SEEN], expected.reshape(len(SEEN), VEHICLES, 4), rtol=1e-4, atol=1e-5)


def observe(random, *count):
    return np.float32(random.normal(MEAN, STD, (*count, 12)))


class Noise(gymnasium.Env):
    """Far from zero mean and unit variance, with lopsided limits that the actions reach."""

    observation_space, action_space = OBSERVATIONS, gymnasium.spaces.Box(-0.2, 0.5, (4,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return observe(self.np_random), {}

    def step(self, action):
        return observe(self.np_random), float(action.sum()), False, False, {}


def trained_by_sb3(algorithm, kind, **options):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env = VecNormalize(DummyVecEnv([Noise]))
    model = algorithm(kind, env, learning_rate=0.01, batch_size=32, seed=0, device="cpu", **options).learn(32)
    model.save("model.zip")
    env.save("vecnormalize.pkl")
    return model, env


@pytest.mark.parametrize("name", ["PPO", "SAC", "TD3"])
def test_stable_baselines3(tmp_path, name):
    library = pytest.importorskip("stable_baselines3", reason="Stable-Baselines3 is not installed")
    options = {"n_steps": 32, "n_epochs": 4} if name == "PPO" else {"learning_starts": 30, "buffer_size": 32}
    model, env = trained_by_sb3(getattr(library, name), "MlpPolicy", policy_kwargs={"net_arch": [16]}, **options)
    exec(block("Stable-Baselines3", "python").replace("PPO", name), {})
    assert_hil_answers_as(lambda obs: model.predict(env.normalize_obs(obs), deterministic=True)[0], "", tmp_path)


def test_recurrent_ppo(tmp_path):
    library = pytest.importorskip("sb3_contrib", reason="sb3-contrib is not installed")
    sizes = {"net_arch": [16], "lstm_hidden_size": 8, "n_lstm_layers": 2}
    model, env = trained_by_sb3(library.RecurrentPPO, "MlpLstmPolicy", n_steps=32, n_epochs=4, policy_kwargs=sizes)
    exec(block("RecurrentPPO", "python"), {})
    state = None

    def answer(obs):
        nonlocal state
        action, state = model.predict(env.normalize_obs(obs), state, deterministic=True)
        return action

    assert_hil_answers_as(answer, "RecurrentPPO", tmp_path, memories=2)


class NoiseForRlGames:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def reset(self):
        return observe(self.random, VEHICLES)

    def step(self, actions):
        return self.reset(), actions.sum(axis=1), np.zeros(VEHICLES, bool), {}

    def set_train_info(self, *_): ...
    def get_env_state(self): ...


RL_GAMES = """
    params:
      seed: 1
      torch_threads: 1
      algo: {name: a2c_continuous}
      model: {name: continuous_a2c_logstd}
      network:
        name: actor_critic
        mlp: {units: [16], activation: elu, initializer: {name: default}}
        space:
          continuous:
            {mu_activation: None, sigma_activation: None, mu_init: {name: default},
             sigma_init: {name: const_initializer, val: 0}, fixed_sigma: True}
        RNN
      config:
        {name: noise, env_name: noise, device: cpu, torch_compile: False, reward_shaper: {}, num_actors: 3,
         normalize_input: True, normalize_value: True, normalize_advantage: True, gamma: 0.9, tau: 0.9,
         learning_rate: 0.01, lr_schedule: constant, grad_norm: 1, entropy_coef: 0, e_clip: 0.2, clip_value: True,
         critic_coef: 1, horizon_length: 8, minibatch_size: 24, mini_epochs: 1, max_epochs: 1, mixed_precision: False,
         bounds_loss_coef: 0}
    """


@pytest.mark.parametrize(("cell", "memories"), [(None, 0), ("gru", 1), ("lstm", 2)])
def test_rl_games(tmp_path, cell, memories):
    library = pytest.importorskip("rl_games.torch_runner", reason="rl-games is not installed")
    rnn = f"rnn: {{name: {cell}, units: 8, layers: 2}}" if cell else ""
    config = pytest.importorskip("yaml").safe_load(
        write(tmp_path, "config.yaml", RL_GAMES.replace("RNN", rnn)).read_text()
    )
    spaces = {"observation_space": OBSERVATIONS, "action_space": gymnasium.spaces.Box(-1, 1, (4,))}
    config["params"]["config"].update(env_info=spaces, vec_env=NoiseForRlGames(), device_name="cpu")
    runner = library.Runner()
    runner.load(config)
    agent = runner.algo_factory.create("a2c_continuous", base_name="run", params=runner.params)
    agent.train()
    agent.writer.close()
    agent.save("checkpoint")
    exec(block("rl_games", "python"), {})

    player = runner.create_player()
    player.restore("checkpoint.pth")
    player.has_batch_dimension, player.batch_size = True, VEHICLES
    player.reset()
    assert player.model.running_mean_std.running_mean.abs().max() > 1
    assert_hil_answers_as(lambda obs: player.get_action(torch.tensor(obs), True), "rl_games", tmp_path, memories)


class NoiseForRslRl:
    num_envs, num_actions, device, cfg = VEHICLES, 4, "cpu", None

    def __init__(self, grouped):
        self.random, self.grouped = np.random.default_rng(0), grouped

    def get_observations(self):
        return self.grouped(observe(self.random, VEHICLES))

    def step(self, actions):
        return self.get_observations(), actions.sum(dim=1), torch.zeros(VEHICLES), {}


@pytest.mark.parametrize(("cell", "memories"), [(None, 0), ("lstm", 2)])
def test_rsl_rl(tmp_path, cell, memories):
    library = pytest.importorskip("rsl_rl.runners", reason="rsl-rl-lib is not installed")
    from tensordict import TensorDict

    def grouped(obs):
        return TensorDict({"policy": torch.tensor(obs)}, [VEHICLES])

    def new_runner():
        model = {"class_name": "MLPModel", "hidden_dims": [16], "obs_normalization": True}
        model |= {"class_name": "RNNModel", "rnn_type": cell, "rnn_hidden_dim": 8} if cell else {}
        config = {
            "num_steps_per_env": 8,
            "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
            "algorithm": {"class_name": "PPO", "num_learning_epochs": 1, "num_mini_batches": 1},
            "actor": {**model, "distribution_cfg": {"class_name": "GaussianDistribution"}},
            "critic": model,
        }
        return library.OnPolicyRunner(NoiseForRslRl(grouped), config)

    runner = new_runner()
    runner.learn(1)
    runner.save("model.pt")
    exec(block("rsl_rl", "python"), {"runner": new_runner()})
    policy = runner.get_inference_policy()
    policy.reset()
    assert policy.obs_normalizer.mean.abs().max() > 1
    assert_hil_answers_as(lambda obs: policy(grouped(obs)).detach(), "rsl_rl", tmp_path, memories)
