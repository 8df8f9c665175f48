"""The flight computer's descent on a stale pose, for a batch in which each vehicle loses its pose in its own time."""

from collections.abc import Mapping
from typing import Any

from hil.control.descent import descent_stages, oldest_pose
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.policy import Controller
from hil.control.stack import Stack
from hil.control.stage import first_demand, run_stages
from hil.kernel.block import Block
from hil.kernel.trace import Backend
from hil.maths.scalar import Scalar, where
from hil.maths.tree import Tree, map_leaves
from hil.physics.airframe import Command
from hil.spec.conditions import Role
from hil.spec.manifest import Level
from hil.spec.signals import Measurements, Orders


def _either(flag: Scalar, if_set: Tree, otherwise: Tree) -> Tree:
    return map_leaves(lambda one, other: where(flag > 0.5, one, other), if_set, otherwise)


class DescendingStack(Stack):
    def __init__(
        self, nominal: Nominal, controllers: Mapping[Role, Controller], entry: Level, count: int, backend: Backend
    ) -> None:
        super().__init__(nominal, controllers, entry, count, backend)
        stages, oldest = descent_stages(nominal), oldest_pose(nominal.vehicle)

        def start(estimate: Estimate) -> tuple[Any, ...]:
            return tuple(stage.start(estimate) for stage in stages)

        def descend(
            sensed: Measurements, estimate: Estimate, orders: Orders, descending: Scalar, memory: Any, command: Command
        ) -> tuple[Scalar, Any, Command]:
            memory = _either(descending, memory, start(estimate))
            memory, demand = run_stages(stages, memory, estimate, first_demand(orders, estimate))
            descending = where(sensed.mocap_age > oldest, 1.0, descending)
            return descending, memory, _either(descending, demand.command, command)

        self._descending = Block(0.0, count)
        kept: list[Block[Any]] = [self._descending, Block(start(self._estimate.shape), count), self.command]
        self._descend = backend(descend, [self.measurements, self._estimate, self.orders, *kept], kept)

    def reset(self) -> None:
        super().reset()
        self._descending.write(0.0)

    def control(self, role: str) -> None:
        super().control(role)
        self._descend()
