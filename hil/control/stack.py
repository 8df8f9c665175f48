"""Everything that runs on the flight computer: the estimator, and whichever controller is engaged."""

from collections.abc import Mapping
from typing import Any

from hil.control.chain import Chain, complete
from hil.control.estimator import Estimator
from hil.control.nominal import Nominal
from hil.control.policy import Controller
from hil.control.stage import Stage
from hil.kernel.block import Block
from hil.kernel.trace import Backend
from hil.spec.airframe import no_measurements
from hil.spec.conditions import Role
from hil.spec.manifest import Level
from hil.spec.signals import Orders, Preview, Setpoint


def lookaheads_of(*controllers: Controller) -> list[float]:
    """How far ahead the setpoint must be previewed. Controllers that fly in turn must agree on it."""
    return max((list(controller.lookaheads) for controller in controllers), key=len)


class Stack:
    """Fill `measurements` and `orders`, call `step`, and read `command`."""

    def __init__(
        self, nominal: Nominal, controllers: Mapping[Role, Controller], entry: Level, count: int, backend: Backend
    ) -> None:
        blank = no_measurements(nominal.vehicle)
        previews = (Preview(),) * len(lookaheads_of(*controllers.values()))
        self.measurements = Block(blank, count)
        self.orders = Block(Orders(Setpoint(), previews, 0.0), count)
        self.command = Block(blank.actuators, count)
        self._estimator = Estimator(nominal)
        estimate, state = self._estimator.start(blank)
        self._estimate, self._filter = Block(estimate, count), Block(state, count)
        kept: list[Block[Any]] = [self._estimate, self._filter]
        self._update = backend(self._estimator.step, [self.measurements, self.command, *kept], kept)
        self._backend = backend
        self._chains: dict[str, Chain] = {}
        for role, controller in controllers.items():
            self.add(role, controller, complete(controller, nominal, entry))
        self._engaged: str | None = None

    def add(
        self, role: str, controller: Controller | None, stages: list[Stage], output: Block[Any] | None = None
    ) -> None:
        """Stages that stop short of the actuators write to `output`, and the caller keeps `command` up to date."""
        blocks = self._estimate, self.orders, output or self.command
        self._chains[role] = Chain(controller, stages, blocks, self._backend)

    def reset(self) -> None:
        self._engaged = None

    def load(self) -> None:
        """Make each network now, where otherwise the tick on which it takes over would."""
        for chain in self._chains.values():
            chain.load()

    def step(self, role: str) -> None:
        if self._engaged is None:
            estimate, state = self._estimator.start(self.measurements.read())
            self._estimate.write(estimate)
            self._filter.write(state)
        else:
            self._update()
        self.control(role)

    def control(self, role: str) -> None:
        """From the estimate as it stands."""
        if role != self._engaged:
            self._engaged = role
            self._chains[role].start()
        self._chains[role].step()
