"""Completes a controller to a chain from the pose to the actuators, and runs it on a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hil.control.action import Action
from hil.control.estimator import Estimate
from hil.control.gains import Gains, gains_of
from hil.control.networks import Network
from hil.control.nominal import Nominal
from hil.control.observation import Observation
from hil.control.policy import Controller, Learned
from hil.control.rotation import AttitudeLoop, Geometric, RatePid, RateRejecting
from hil.control.stage import Allocation, Demand, Stage, first_demand, run_stages
from hil.control.translation import PositionLoop, Spring, Tuned, VelocityPid, VelocityRejecting
from hil.kernel.block import Block
from hil.kernel.trace import Backend, shape_of
from hil.physics.airframe import Command
from hil.spec.manifest import LEVELS, Level
from hil.spec.signals import Orders
from hil.spec.usercode import describe

_REJECTING = (PositionLoop, VelocityRejecting, AttitudeLoop, RateRejecting)
_LOOPS: dict[str, Sequence[type[Tuned]]] = {
    "pd": (Spring, Geometric),
    "se3": (Spring, Geometric),
    "pid": (PositionLoop, VelocityPid, AttitudeLoop, RatePid),
    "indi": _REJECTING,
    "adrc": _REJECTING,
}


class PilotFault(Exception):
    """The controller under test raised, or gave something that is not a command."""


def built_in_stages(name: str, nominal: Nominal) -> list[Stage]:
    return loops_of(*gains_of(name, nominal), nominal)


def loops_of(law: str, gains: Gains, nominal: Nominal) -> list[Stage]:
    return [loop(nominal, law, gains) for loop in _LOOPS[law]]


def entry_level(*controllers: Controller) -> Level:
    """Above this level, controllers that are compared fly on the same stages."""
    return max((controller.takes for controller in controllers), key=LEVELS.index)


def complete(controller: Controller, nominal: Nominal, entry: Level) -> list[Stage]:
    """The controller's own stages, with the vehicle's `pid` stages and the allocation around them."""
    own: list[Stage]
    if isinstance(controller, Learned):
        own = [kind(nominal, controller.manifest, controller.name) for kind in (Observation, Action)]
    else:
        *outer, inner = built_in_stages(controller.name, nominal)
        own = [*(stage for stage in outer if LEVELS.index(stage.takes) >= LEVELS.index(entry)), inner]
    return with_shared_stages(own, nominal)


def with_shared_stages(own: Sequence[Stage], nominal: Nominal) -> list[Stage]:
    shared = built_in_stages("pid", nominal)
    for stage in shared:
        stage.name = f"shared {stage.name}"
    shared.append(Allocation(nominal))
    return [*shared[: LEVELS.index(own[0].takes)], *own, *shared[LEVELS.index(own[-1].gives) :]]


def around_network(stages: Sequence[Stage]) -> tuple[Sequence[Stage], Sequence[Stage]]:
    """The stages before a network and those after it. With no network, all come after."""
    split = next((i for i, stage in enumerate(stages) if isinstance(stage, Action)), 0)
    return stages[:split], stages[split:]


class Chain:
    """Stages up to a network's input are one kernel, and those after its output another."""

    def __init__(
        self,
        controller: Controller | None,
        stages: list[Stage],
        blocks: tuple[Block[Estimate], Block[Orders], Block[Command]],
        backend: Backend,
    ) -> None:
        self._controller = controller
        self._loaded: Network | None = None
        self._estimate, orders, self._command = estimate, _, command = blocks
        self._halves = before, after = around_network(stages)
        self._memories = [
            Block(tuple(stage.start(estimate.shape) for stage in half), command.count) for half in self._halves
        ]

        if not isinstance(controller, Learned):

            def whole(memory: Any, estimate: Estimate, orders: Orders) -> tuple[Any, Command]:
                memory, demand = run_stages(after, memory, estimate, first_demand(orders, estimate))
                return memory, demand.command

            self.step = backend(whole, [self._memories[1], estimate, orders], [self._memories[1], command])
            return

        def observe(memory: Any, estimate: Estimate, orders: Orders, action: Any) -> tuple[Any, Demand, Any]:
            memory, demand = run_stages(before, memory, estimate, first_demand(orders, estimate, action))
            return memory, demand._replace(action=(), observation=()), demand.observation

        def act(memory: Any, estimate: Estimate, demand: Demand, action: Any) -> tuple[Any, Command]:
            memory, demand = run_stages(after, memory, estimate, demand._replace(action=action))
            return memory, demand.command

        self._name = controller.name
        self._action = Block((0.0,) * controller.manifest.action_size(stages[0].nominal.vehicle), command.count)
        reads: list[Block[Any]] = [self._memories[0], estimate, orders, self._action]
        demand, self._observation = (Block(shape, command.count) for shape in shape_of(observe, *reads)[1:])
        self._observe = backend(observe, reads, [self._memories[0], demand, self._observation])
        self._act = backend(act, [self._memories[1], estimate, demand, self._action], [self._memories[1], command])
        self.step = self._step_network

    def start(self) -> None:
        """Take over from the present estimate, with no memory."""
        estimate = self._estimate.read()
        for half, memory in zip(self._halves, self._memories, strict=True):
            memory.write(tuple(stage.start(estimate) for stage in half))
        if isinstance(self._controller, Learned):
            self._action.data.fill(0.0)
            self.load()
            assert self._loaded is not None
            self._network, self._loaded = self._loaded, None

    def load(self) -> None:
        if isinstance(self._controller, Learned) and self._loaded is None:
            try:
                self._loaded = self._controller.network(self._command.count)
            except (Exception, SystemExit) as error:
                raise self._fault(error) from error

    def _fault(self, error: BaseException) -> PilotFault:
        message, place = describe(error)
        return PilotFault(f"{self._name} raised {message}" + (f" at {place}" if place else ""))

    def _step_network(self) -> None:
        self._observe()
        try:
            action = np.asarray(self._network(np.ascontiguousarray(self._observation.read_table().T)), np.float32)
        except (Exception, SystemExit) as error:
            raise self._fault(error) from error
        if action.shape != (self._action.count, self._action.rows):
            raise PilotFault(f"{self._name} returned shape {action.shape} in flight")
        if np.isfinite(action).all():
            self._action.write_table(action.T)
            self._act()
            return
        # Limits further down would turn an infinity into a valid command.
        broken = ~np.isfinite(action).all(axis=1)
        self._action.write_table(np.where(broken, 0.0, action.T))
        self._act()
        self._command.write_table(np.where(broken, np.nan, self._command.read_table()))
