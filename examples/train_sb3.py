"""Train with Stable-Baselines3's PPO, export one ONNX file, and grade it.

    python examples/train_sb3.py --out=ppo.onnx scenarios/sprayer/roll_step.yaml

Arguments that are not listed by --help go to pytest, whose exit code this returns.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

from hil.learn.gym import FlightEnv
from hil.learn.network import with_manifest


class Adapter(VecEnv):
    """Stable-Baselines3 has a vector interface of its own."""

    def __init__(self, env: FlightEnv) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> np.ndarray:
        seed = self._seeds[0]
        self._reset_seeds()
        return self.env.reset(seed=seed)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observation, reward, terminated, truncated, info = self.env.step(self.actions)
        infos: list[dict[str, Any]] = [{} for _ in reward]
        for i in np.flatnonzero(terminated | truncated):
            infos[i] = {"terminal_observation": info["final_obs"][i], "TimeLimit.truncated": truncated[i]}
        return observation, reward, terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self.env.close()

    def set_attr(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("the environments are one batch")

    env_method = set_attr


class Squashed(FlattenExtractor):
    """Observations are scaled for small errors, so large ones would saturate the network."""

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return torch.asinh(observations)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--vehicle", default="sprayer")
    parser.add_argument("--steps", type=int, default=4_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("ppo.onnx"))
    options, for_pytest = parser.parse_known_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)
    env = FlightEnv(options.vehicle, num_envs=128, autoreset_mode=AutoresetMode.SAME_STEP)
    model = PPO(
        "MlpPolicy",
        # Normalised observations would have to be exported too. Rewards need not be.
        VecNormalize(VecMonitor(Adapter(env)), norm_obs=False, gamma=0.98),
        learning_rate=lambda left: 2e-3 * left,
        n_steps=64,
        batch_size=1024,
        n_epochs=5,
        gamma=0.98,
        policy_kwargs={"features_extractor_class": Squashed, "log_std_init": -1.0},
        seed=options.seed,
        device="cpu",
        verbose=1,
    )
    policy = model.learn(options.steps, log_interval=50).policy

    # The mean action, without the sampling.
    actor = torch.nn.Sequential(policy.features_extractor, policy.mlp_extractor.policy_net, policy.action_net).eval()
    example = torch.zeros(2, *env.single_observation_space.shape)
    exported = torch.onnx.export(actor, (example,), dynamic_shapes=({0: "vehicles"},), verbose=False).model_proto
    made_by = {"command": shlex.join(["python", *sys.argv]), "seed": options.seed, "steps": model.num_timesteps}
    options.out.write_bytes(with_manifest(exported, {**env.manifest, "name": options.out.name}, made_by))

    grade = [sys.executable, "-m", "pytest", f"--vehicle={options.vehicle}", f"--policy={options.out}", *for_pytest]
    return subprocess.run(grade, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
