import subprocess
import sys

import numpy as np
import pytest

from helpers import ROOT, latest_record, user_environment, write

pytest.importorskip("torch", reason="the environment needs torch")
pytest.importorskip("onnx", reason="the environment needs onnx")
gymnasium = pytest.importorskip("gymnasium", reason="the environment needs gymnasium")

from hil.learn.gym import FlightEnv, reward_for  # noqa: E402


def roll_out(env, ticks, action=0.0):
    """Observations, rewards, terminations and truncations, each by tick."""
    steps = [env.step(np.full(env.action_space.shape, action))[:4] for _ in range(ticks)]
    return [np.array(column) for column in zip(*steps, strict=True)]


def test_a_seed_repeats_and_episodes_differ():
    env = FlightEnv("x500", 3)
    flights = []
    for seed in (1, 1, 2):
        first, _ = env.reset(seed=seed)
        assert first in env.observation_space
        flights.append(np.array([first, *roll_out(env, 5)[0], env.reset()[0]]))
    assert np.array_equal(flights[0], flights[1])
    assert not np.array_equal(flights[0], flights[2])
    assert len(np.unique(flights[0][[0, -1]].reshape(6, -1), axis=0)) == 6


def test_a_crash_terminates_and_the_next_step_resets(tmp_path):
    file = write(tmp_path, "mine.yaml", {"extends": str(FlightEnv("x500").recipe.vehicle_file)})
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(FlightEnv(file, 17))
    assert env.unwrapped.manifest["vehicles"] == ["mine"]
    env.reset(seed=0)
    observations, rewards, terminated, truncated = roll_out(env, 250, action=-1.0)
    assert np.isfinite(observations).all()
    assert (terminated.sum(0) >= 2).all()
    assert not truncated.any()
    resetting = np.vstack([np.zeros(17, bool), terminated[:-1]])
    assert not (terminated & resetting).any()
    assert np.array_equal(rewards > 0, ~(terminated | resetting))
    # The last inputs are the previous action, which is zero only at an episode's start.
    assert np.array_equal(observations[:, :, -1] == 0, resetting)


def test_the_time_limit_truncates_in_each_autoreset_mode():
    later, same, manual = (FlightEnv("x500", 3, mode, seconds=0.03) for mode in ("NextStep", "SameStep", "Disabled"))
    for env in (later, same, manual):
        env.reset(seed=0)
    observations, _, terminated, truncated = roll_out(later, 7, 0.01)
    assert truncated.T.tolist() == [[False, False, True, False, False, False, True]] * 3
    assert not terminated.any()

    roll_out(same, 2, 0.01)
    observation, reward, _, truncated, info = same.step(np.full((3, 4), 0.01))
    assert truncated.all() and info["_final_obs"].all() and (reward > 0).all()
    assert np.array_equal(np.stack(info["final_obs"]), observations[2])
    assert np.array_equal(observation, observations[3])

    roll_out(manual, 3, 0.01)
    observation, _ = manual.reset(options={"reset_mask": np.array([False, True, False])})
    assert (observation == observations[2]).all(axis=1).tolist() == [True, False, True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        roll_out(manual, 1)


def test_the_worst_flight_pays_more_than_a_crash():
    best, poor, worst, crash = reward_for(np.array([0, 1, 1e6, 0]), np.array([False, False, False, True]))
    assert 1 == best > poor > worst > crash == 0


def test_misuse_is_refused_and_a_nan_action_ends_only_its_own_episode():
    with pytest.raises(ValueError, match="num_envs"):
        FlightEnv("x500", 0)
    env = FlightEnv("x500", 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        roll_out(env, 1)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="shape"):
        env.step(np.zeros(4))
    observation, reward, terminated, _, _ = env.step(np.array([[np.nan] * 4, [0] * 4]))
    assert terminated.tolist() == [True, False]
    assert np.isfinite(observation).all() and np.isfinite(reward).all()


def test_the_example_trains_exports_and_grades(tmp_path):
    pytest.importorskip("stable_baselines3", reason="the example needs stable-baselines3")
    pytest.importorskip("onnxscript", reason="torch's exporter needs onnxscript")
    scenario = {
        "vehicle": "sprayer",
        "track": "attitude",
        "tank": {},
        "duration": "0.5 s",
        "settle": 0,
        "trials": 4,
        "setpoint": [{"position": [0, 0, 20]}],
        "expect": {"attitude_rms": {"max": "30 deg"}},
    }
    write(tmp_path, "scenarios/level.yaml", scenario)
    write(tmp_path, "rigs/sim.yaml", {"wire_trials": 0})
    result = subprocess.run(
        [sys.executable, ROOT / "examples" / "train_sb3.py", "--steps=8192", "scenarios"],
        cwd=tmp_path,
        env=user_environment(),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 passed" in result.stdout
    assert "ppo.onnx" in str(latest_record(tmp_path))
