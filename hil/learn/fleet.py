"""A batch of training episodes that advance together and restart one by one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hil.kernel.block import LANES, Block
from hil.kernel.native import Native
from hil.kernel.trace import shape_of
from hil.learn import differentiable
from hil.learn.episode import Carried, Episode, Fixed, Outcome
from hil.maths.scalar import Scalar

Loss = Callable[[Outcome], Scalar]
_POOL = 8192  # episodes drawn at a time


def by_vehicle(lanes: torch.Tensor) -> torch.Tensor:
    """(group, row, lane) as (vehicle, row)."""
    return lanes.transpose(1, 2).reshape(-1, lanes.shape[1])


def in_lanes(vehicles: torch.Tensor) -> torch.Tensor:
    return vehicles.reshape(-1, LANES, vehicles.shape[1]).transpose(1, 2)


class Fleet:
    """`draw(seed, count)` gives episodes. `count` is rounded up to whole groups of sixteen."""

    def __init__(
        self,
        episode: Episode,
        draw: Callable[[int, int], Fixed],
        loss: Loss,
        count: int,
        seed: int,
        device: str = "cpu",
        interpret: bool = False,
    ) -> None:
        self.count = count = -(-count // LANES) * LANES
        self._draw, self._seed, self._device = draw, seed, device
        drawn = Block(draw(seed, max(_POOL, count)), max(_POOL, count))
        carried, observation = shape_of(episode.begin, drawn)
        self._pool: list[Block[Any]] = [drawn, Block(carried, drawn.count), Block(observation, drawn.count)]
        self._begin = Native(episode.begin, self._pool[:1], self._pool[1:])

        def tick(fixed: Fixed, carried: Carried, action: tuple[Scalar, ...]) -> tuple[Any, ...]:
            carried, observation, outcome = episode.advance(fixed, carried, action)
            return carried, observation, (loss(outcome), outcome.ending, carried.time)

        reads: list[Block[Any]] = [
            Block(shape, count) for shape in (shape_of(lambda x: x, drawn), carried, episode.no_action)
        ]
        writes: list[Block[Any]] = [Block(shape, count) for shape in (carried, observation, (0.0,) * 3)]
        build = differentiable.interpreted if interpret or device != "cpu" else differentiable.compiled
        self._step = build(tick, reads, writes)
        # On a CPU the first shares its memory with the block that the kernels read.
        self._now = [torch.from_numpy(block.data).to(device) for block in (reads[0], *writes[:2])]
        self._now[1:] = [tensor.clone() for tensor in self._now[1:]]
        self._taken, self._pooled = 0, -1
        self.restart(torch.ones(count, dtype=torch.bool))

    @property
    def observation(self) -> torch.Tensor:
        return by_vehicle(self._now[2])

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For each vehicle: the loss, whether it has crashed, and its episode's time."""
        self._now[1], self._now[2], outcome = self._step(*self._now[:2], in_lanes(action))
        loss, ending, time = by_vehicle(outcome).unbind(1)
        return loss, ending.detach() > 0, time.detach()

    def restart(self, chosen: torch.Tensor) -> None:
        """Begin new episodes for these vehicles, and cut every gradient's path back to the past."""
        self._now[1:] = [tensor.detach().clone() for tensor in self._now[1:]]
        wanted, size = int(chosen.sum()), self._pool[0].count
        if self._taken % size + wanted > size:
            self._taken += size - self._taken % size
        batch, first = divmod(self._taken, size)
        if batch != self._pooled:
            self._pool[0].write(self._draw(int(np.random.SeedSequence([self._seed, batch]).generate_state(1)[0]), size))
            self._begin()
            self._fresh = [by_vehicle(torch.from_numpy(block.data)).to(self._device) for block in self._pool]
            self._pooled = batch
        for tensor, fresh in zip(self._now, self._fresh, strict=True):
            tensor.transpose(1, 2)[chosen.to(self._device).view(-1, LANES)] = fresh[first : first + wanted]
        self._taken += wanted

    def state_dict(self) -> dict[str, Any]:
        return {"now": [tensor.detach().cpu().clone() for tensor in self._now], "taken": self._taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for tensor, saved in zip(self._now, state["now"], strict=True):
            tensor.copy_(saved)
        self._taken = state["taken"]
