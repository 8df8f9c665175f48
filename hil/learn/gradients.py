"""The default method: gradients of the loss through the simulator's own equations."""

import math
from typing import Any

import torch

from hil.learn.conditions import EPISODE
from hil.learn.fleet import Fleet
from hil.learn.network import Mlp
from hil.learn.recipes import RATE, Recipe
from hil.learn.setting import fleet_for, network_for

_STEEPEST = 100.0  # loss per unit of one action
_WARM_UP = 0.02  # of the updates


class Gradients:
    """Short windows, whose state carries over from one to the next."""

    def __init__(self, recipe: Recipe, seed: int, device: str = "cpu", learning_rate: float = 2e-3) -> None:
        self._recipe = recipe
        self.network: Mlp = network_for(recipe).to(device)
        self._fleet: Fleet = fleet_for(recipe, recipe.batch, seed, device)
        self.steps_per_update = self._fleet.count * recipe.window
        self.updates = max(recipe.steps // self.steps_per_update, 1)
        *hidden, output = (p for p in self.network.parameters() if p.ndim == 2)
        biases = [p for p in self.network.parameters() if p.ndim == 1]
        self._optimisers = [
            torch.optim.Muon(hidden, learning_rate, weight_decay=0.01, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam([output, *biases], learning_rate / 2, betas=(0.9, 0.99), fused=True),
        ]
        self._rates = [optimiser.param_groups[0]["lr"] for optimiser in self._optimisers]

    def update(self, number: int) -> float:
        fleet, losses = self._fleet, []
        for _ in range(self._recipe.window):
            action = self.network(fleet.observation.nan_to_num(0.0, 0.0, 0.0))
            # One tumbling vehicle's gradient must not drown the rest.
            action.register_hook(self._tamed)
            loss, crashed, time = fleet.step(action)
            losses.append(torch.where(crashed, 0.0, loss))
        mean = torch.stack(losses).mean()
        self.network.zero_grad()
        mean.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        share = (number + 1) / self.updates
        for optimiser, rate in zip(self._optimisers, self._rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(share / _WARM_UP, 0.505 + 0.495 * math.cos(math.pi * share))
            optimiser.step()
        fleet.restart(
            crashed
            | (time > EPISODE)
            | (torch.rand(fleet.count) < self._recipe.window / RATE / EPISODE).to(time.device)
        )
        return float(mean.detach())

    def _tamed(self, gradient: torch.Tensor) -> torch.Tensor:
        limit = _STEEPEST / self.steps_per_update
        return gradient.nan_to_num(0.0, 0.0, 0.0).clamp(-limit, limit)

    def state_dict(self) -> dict[str, Any]:
        return {"fleet": self._fleet.state_dict(), "optimisers": [each.state_dict() for each in self._optimisers]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._fleet.load_state_dict(state["fleet"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
