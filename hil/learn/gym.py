"""A Gymnasium vector environment over the episodes that `hil train` learns from."""

import os
from typing import Any

import numpy as np
import torch
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from hil.learn.conditions import EPISODE
from hil.learn.fleet import Fleet
from hil.learn.recipes import RATE, read_recipe
from hil.learn.setting import fleet_for, manifest_of

Info = dict[str, Any]


def reward_for(loss: np.ndarray, crashed: np.ndarray) -> np.ndarray:
    """Above 0 for every tick in flight and 0 for a crash, so ending an episode early never pays."""
    return np.where(crashed, 0.0, 1.0 / (1.0 + loss))


class FlightEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """`vehicle` is a name or a file. A crash terminates an episode, and `seconds` truncates it."""

    def __init__(
        self,
        vehicle: str | os.PathLike[str],
        num_envs: int = 64,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        seconds: float = EPISODE,
    ) -> None:
        if num_envs < 1:
            raise ValueError(f"num_envs is {num_envs}. Make it 1 or more.")
        if not seconds * RATE >= 1:
            raise ValueError(f"seconds is {seconds}. Make it {1 / RATE} or more.")
        self.recipe = read_recipe(os.fspath(vehicle))
        self.num_envs, self._limit = num_envs, np.round(seconds * RATE)
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self._mode}
        manifest, model = manifest_of(self.recipe), self.recipe.vehicle
        self.single_observation_space = Box(-np.inf, np.inf, (manifest.observation_size(model),))
        self.single_action_space = Box(-1.0, 1.0, (manifest.action_size(model),))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._fleet: Fleet | None = None
        self._ticks, self._ended = np.zeros(num_envs, int), np.zeros(num_envs, bool)

    @property
    def manifest(self) -> dict[str, Any]:
        """Describes the observations and actions, for `with_manifest`."""
        return self.recipe.manifest

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """The option `reset_mask` picks the environments to restart."""
        super().reset(seed=seed)
        chosen = (options or {}).get("reset_mask")
        if chosen is not None and (seed is not None or np.shape(chosen) != (self.num_envs,)):
            raise ValueError(f"reset_mask takes {self.num_envs} booleans, and no seed beside it.")
        if self._fleet is None or seed is not None:
            self._fleet = fleet_for(self.recipe, self.num_envs, int(self.np_random.integers(2**32)))
            self._ticks[:], self._ended[:] = 0, False
        else:
            self._restart(self._fleet, np.full(self.num_envs, True if chosen is None else chosen, bool))
        return self._observation(self._fleet), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        fleet = self._fleet
        if fleet is None or (self._mode == AutoresetMode.DISABLED and self._ended.any()):
            raise ResetNeeded("Call reset before the first step, and after an episode ends if autoreset is disabled.")
        if np.shape(actions) != self.action_space.shape:
            raise ValueError(f"actions has shape {np.shape(actions)}, not {self.action_space.shape}.")
        with torch.no_grad():
            # The loss sees the action as given, and would charge for a part that no actuator gets.
            loss, crashed, _ = fleet.step(self._padded(fleet, np.clip(np.asarray(actions, np.float32), -1, 1)))
        self._ticks += 1
        flying = ~self._ended  # with NEXT_STEP, the others spend this step on their reset
        losses = loss.numpy()[: self.num_envs]
        terminated = flying & (crashed.numpy()[: self.num_envs] | ~np.isfinite(losses))
        truncated = flying & ~terminated & (self._ticks >= self._limit)
        reward = reward_for(losses, terminated | ~flying)

        info: Info = {}
        self._restart(fleet, ~flying)
        self._ended = terminated | truncated
        if self._mode == AutoresetMode.SAME_STEP and self._ended.any():
            final = self._observation(fleet)
            for index in np.flatnonzero(self._ended):
                info = self._add_info(info, {"final_obs": final[index], "final_info": {}}, int(index))
            self._restart(fleet, self._ended.copy())
        return self._observation(fleet), reward, terminated, truncated, info

    def _padded(self, fleet: Fleet, values: np.ndarray) -> torch.Tensor:
        """A fleet comes in whole groups of sixteen."""
        spare = np.zeros((fleet.count - self.num_envs, *values.shape[1:]), values.dtype)
        return torch.from_numpy(np.concatenate([values, spare]))

    def _restart(self, fleet: Fleet, chosen: np.ndarray) -> None:
        if chosen.any():
            fleet.restart(self._padded(fleet, chosen))
            self._ticks[chosen], self._ended[chosen] = 0, False

    def _observation(self, fleet: Fleet) -> np.ndarray:
        return fleet.observation[: self.num_envs].nan_to_num(0.0, 0.0, 0.0).numpy()
