"""The sprayer paper's Algorithm 1, a deterministic policy gradient: as printed, and repaired so that it learns."""

import copy
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hil.learn.gimbal import EPISODE_TICKS, Gimbal, Start, policy_stages, random_starts
from hil.learn.network import Mlp
from hil.learn.recipes import Recipe, Sprayer
from hil.learn.rewards import REWARDS
from hil.learn.setting import network_for
from hil.spec.errors import InputError

VEHICLES = 128
UPDATES = 25_000
_CRITIC_RATE = 1e-3
# On the critics' inputs: the reward's peak is narrow in the angles and rates, and inertia and lag matter little.
_CRITIC_ZOOM = [1.0, *[4.0] * 6, *[0.3] * 4, *[4.0] * 3]
# Some vehicles hardly explore, or none would stay on the reward's narrow peak for long enough to value it.
_BOLDNESS = torch.linspace(0, 1, VEHICLES)[:, None]
_FOLLOWING = 0.01  # of the way that the target networks move towards the trained ones


@dataclass(frozen=True)
class Algorithm:
    discount: float  # from one action to the next
    hold: int  # ticks for which a training action lasts
    replay: int  # updates whose transitions are kept; 1 learns from the fresh ones alone
    batch: int
    critics: int  # the least of their values is the target
    target_networks: bool  # the paper updates them but never reads them
    actor_rate: float
    slowing: float  # the share of both learning rates that is gone by the end
    exact_critics: bool  # they see no angle noise, which is wider than the reward's peak
    actor_every: int  # updates
    saturation_cost: float  # on the actor's output before its tanh, which passes no gradient once saturated
    exploration: tuple[float, float]  # a standard deviation, at the start and at the end
    mirrored: bool  # transitions are reflected at random, so that no lopsided actor, with its offset, is learnt
    episode: int  # ticks
    near: float  # the share of episodes that start near the target


PRINTED = Algorithm(
    discount=0.1,
    hold=1,
    replay=1,
    batch=VEHICLES,
    critics=1,
    target_networks=False,
    actor_rate=1e-3,
    slowing=0.0,
    exact_critics=False,
    actor_every=1,
    saturation_cost=0.0,
    exploration=(0.0, 0.0),
    mirrored=False,
    episode=EPISODE_TICKS,
    near=0.0,
)
REPAIRED = Algorithm(
    discount=0.96,
    hold=10,
    replay=2000,
    batch=256,
    critics=2,
    target_networks=True,
    actor_rate=6e-4,
    slowing=0.98,
    exact_critics=True,
    actor_every=2,
    saturation_cost=5e-3,
    exploration=(0.3, 0.05),
    mirrored=True,
    episode=300,
    near=0.7,
)


def check_suits(recipe: Recipe) -> None:
    if not isinstance(recipe, Sprayer):
        lacks = "tilts its rotors" if recipe.vehicle.tank else "has no tank"
        raise InputError(
            f"--method=dpg trains a sprayer's attitude policy, and {recipe.vehicle.name} {lacks}. Leave out --method."
        )


def _mirrors() -> torch.Tensor:
    """Signs for a transition. Euler's equations still hold when any two axes' angles, rates and torques are negated."""
    axes = torch.tensor([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    observation = torch.cat([torch.ones(4, 1), axes, axes, torch.ones(4, 4)], 1)
    return torch.cat([observation, observation, axes, torch.ones(4, 1), observation, observation], 1)


MIRRORS = _mirrors()


def _value(critic: Mlp, observation: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    return critic(torch.cat([observation, action], 1))


class Dpg:
    """One update is one action of each vehicle, then one step of the critics and perhaps of the actor."""

    def __init__(
        self,
        recipe: Recipe,
        seed: int,
        as_printed: bool = False,
        reward: str = "shaped",
        steps: int | None = None,
        learning_rate: float | None = None,
    ) -> None:
        check_suits(recipe)
        self.algorithm = algorithm = PRINTED if as_printed else REPAIRED
        self.steps_per_update = VEHICLES * algorithm.hold
        self.updates = UPDATES if steps is None else max(steps // self.steps_per_update, 1)
        self._nominal, self._rng = recipe.nominal, np.random.default_rng(seed)
        self._plant = Gimbal(self._nominal, policy_stages(recipe), REWARDS[reward], self._starts(), self._rng)

        self.network = network_for(recipe, torch.nn.ReLU)
        inputs = len(self.network.mixing)
        zoom = torch.tensor(_CRITIC_ZOOM).diag()
        self._critics = [Mlp([inputs + 3, 128, 128, 1], zoom, torch.nn.ReLU) for _ in range(algorithm.critics)]
        self._trained = torch.nn.ModuleList([self.network, *self._critics])
        self._targets = copy.deepcopy(self._trained) if algorithm.target_networks else self._trained
        actor_rate = algorithm.actor_rate if learning_rate is None else learning_rate
        self._actor_optimiser = torch.optim.Adam(self.network.parameters(), actor_rate, fused=True)
        self._critic_optimiser = torch.optim.Adam(self._trained[1:].parameters(), _CRITIC_RATE, fused=True)
        self._columns = [inputs, inputs, 3, 1, inputs, inputs]  # both views, the action, the reward, both next views
        self._replay = torch.zeros(min(algorithm.replay, self.updates), VEHICLES, sum(self._columns))

    def _starts(self) -> Start:
        return random_starts(self._nominal, self._rng, VEHICLES, self.algorithm.near)

    def _views(self) -> list[torch.Tensor]:
        """The actor's and the critics'."""
        seen = self._plant.observation
        return [
            torch.from_numpy(x) for x in (seen, self._plant.exact_observation if self.algorithm.exact_critics else seen)
        ]

    def _explore(self, number: int) -> torch.Tensor:
        """One transition of each vehicle. A time limit is no end of the task, so none of them is terminal."""
        hold, (first, last) = self.algorithm.hold, self.algorithm.exploration
        if number * hold % self.algorithm.episode < hold:
            self._plant.restart(self._starts())
        seen, state = self._views()
        noise = torch.randn(VEHICLES, 3) * _BOLDNESS * (first + (last - first) * number / self.updates)
        action = (self.network(seen) + noise).clamp(-1, 1)
        reward = torch.from_numpy(sum(self._plant.step(action.numpy()) for _ in range(hold)) / hold)
        return torch.cat([seen, state, action, reward[:, None], *self._views()], 1)

    def _sample(self, number: int) -> torch.Tensor:
        kept = self._replay[: number + 1].flatten(0, 1)
        if len(kept) > self.algorithm.batch:
            kept = kept[torch.randint(len(kept), (self.algorithm.batch,))]
        return kept * MIRRORS[torch.randint(len(MIRRORS), (len(kept),))] if self.algorithm.mirrored else kept

    def update(self, number: int) -> float:
        """Returns the negated mean reward of the fresh transitions."""
        algorithm, (actor, *critics) = self.algorithm, self._targets
        with torch.no_grad():
            self._replay[number % len(self._replay)] = fresh = self._explore(number)
            seen, state, action, reward, next_seen, next_state = self._sample(number).split(self._columns, 1)
            onward = actor(next_seen)
            values = torch.stack([_value(critic, next_state, onward) for critic in critics])
            target = reward + algorithm.discount * values.amin(0)
        for optimiser in (self._actor_optimiser, self._critic_optimiser):
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * (1 - algorithm.slowing * number / self.updates)
        self._critic_optimiser.zero_grad()
        misses = torch.stack([_value(critic, state, action) - target for critic in self._critics])
        misses.square().mean().backward()
        self._critic_optimiser.step()
        if number % algorithm.actor_every == 0:
            self._improve_actor(seen, state)
        if algorithm.target_networks:
            with torch.no_grad():
                for follower, leader in zip(self._targets.parameters(), self._trained.parameters(), strict=True):
                    follower.lerp_(leader, _FOLLOWING)
        return -float(fresh.split(self._columns, 1)[3].mean())

    def _improve_actor(self, seen: torch.Tensor, state: torch.Tensor) -> None:
        unbounded: list[torch.Tensor] = []
        with self.network.layers[-1].register_forward_pre_hook(lambda _, given: unbounded.extend(given)):
            action = self.network(seen)
        value = _value(self._critics[0], state, action).mean()
        self._actor_optimiser.zero_grad()
        loss = self.algorithm.saturation_cost * unbounded[0].square().mean() - value
        loss.backward(inputs=list(self.network.parameters()))
        self._actor_optimiser.step()

    def _parts(self) -> list[Any]:
        return [self._trained, self._targets, self._actor_optimiser, self._critic_optimiser]

    def _tensors(self) -> list[torch.Tensor]:
        return [self._replay, *map(torch.from_numpy, self._plant.memory)]

    def state_dict(self) -> dict[str, Any]:
        return {
            "parts": [part.state_dict() for part in self._parts()],
            "tensors": [tensor.clone() for tensor in self._tensors()],
            "random": json.dumps(self._rng.bit_generator.state),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)
        for tensor, saved in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(saved)
        self._rng.bit_generator.state = json.loads(state["random"])
