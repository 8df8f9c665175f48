"""Measurements on the sprayer paper's plant: how often an actor recovers, and whether recovering pays."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from hil.control.chain import built_in_stages
from hil.control.stage import Allocation
from hil.learn.gimbal import ANGLE_NOISE, EPISODE_TICKS, Gimbal, Start, policy_stages, random_starts
from hil.learn.recipes import Recipe
from hil.learn.rewards import shaped
from hil.learn.training import Method
from hil.maths.rotation import from_euler
from hil.maths.vector import ZERO

# From float32 observations of (vehicles, 11) to actions of (vehicles, 3), as a tensor or an array.
Actor = Callable[[torch.Tensor], torch.Tensor | np.ndarray]
_SEED = 2_000_003


def final_errors(
    recipe: Recipe, actor: Actor, count: int = 100, seed: int = _SEED, noise: float = ANGLE_NOISE
) -> np.ndarray:
    """The true angle from the target, 5 s after each of `count` uniformly random attitudes."""
    nominal, rng = recipe.nominal, np.random.default_rng(seed)
    plant = Gimbal(nominal, policy_stages(recipe), shaped, random_starts(nominal, rng, count), rng, noise)
    with torch.no_grad():
        for _ in range(EPISODE_TICKS):
            plant.step(np.asarray(actor(torch.from_numpy(plant.observation))))
    return plant.angle


def recoveries(recipe: Recipe, actor: Actor, within: float = math.radians(2), seed: int = _SEED) -> int:
    """Out of 100."""
    return int((final_errors(recipe, actor, seed=seed) < within).sum())


def recoveries_in_training(recipe: Recipe, method: Method, shares: Iterable[float]) -> Iterator[tuple[int, int]]:
    """Trains a new `method`, and gives (steps, recoveries out of 100) at each of these shares of its updates."""
    done = 0
    for end in sorted(round(share * method.updates) for share in shares):
        for number in range(done, end):
            method.update(number)
        done = end
        yield done * method.steps_per_update, recoveries(recipe, method.network)


class Returns(NamedTuple):
    standing_still: float
    recovering: float


def discounted_returns(
    recipe: Recipe, discount: float, controller: str = "pid_empty", roll: float = math.radians(20)
) -> Returns:
    """Of the shaped reward over one episode, from rest with an empty tank. `discount` is for one tick."""
    nominal, vehicle = recipe.nominal, recipe.vehicle
    start = Start(0.0, vehicle.inertia, vehicle.motor.mean_lag, from_euler(roll, 0.0, 0.0), ZERO)
    loops = [stage for stage in built_in_stages(controller, nominal) if stage.takes in ("attitude", "rates")]
    returns = []
    for stages in (policy_stages(recipe), ([], [*loops, Allocation(nominal)])):
        plant = Gimbal(nominal, stages, shaped, start, np.random.default_rng(0), noise=0.0)
        returns.append(sum(discount**tick * float(plant.step(np.zeros((1, 3)))[0]) for tick in range(EPISODE_TICKS)))
    return Returns(*returns)
