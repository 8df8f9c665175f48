"""A controller that flies as a companion computer would: it sends body rates and thrust to the firmware."""

import math
from collections.abc import Sequence

import numpy as np

from hil.control.chain import PilotFault, complete
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.policy import Controller
from hil.control.stack import Stack
from hil.control.stage import Demand, Stage
from hil.devices.autopilots.signals import Rates
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Command
from hil.spec.errors import InputError
from hil.spec.manifest import LEVELS, Level
from hil.spec.signals import Measurements


class _ToFirmware(Stage):
    name, takes, gives = "firmware's rate loop", "rates", "actuators"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        rates = Rates(demand.setpoint.rates_body, demand.force_body.z)
        return None, demand._replace(command=rates)  # type: ignore[arg-type]


def companion_stages(controller: Controller, nominal: Nominal, entry: Level) -> list[Stage]:
    """The controller's chain as far as body rates. Raises InputError if it cannot be cut there."""
    stages = complete(controller, nominal, entry)
    below = [stage for stage in stages if LEVELS.index(stage.gives) > LEVELS.index("rates")]
    if below[0].takes != "rates" or entry == "rates" or controller.name == below[0].name:
        raise InputError(
            f"{controller.name} gives {below[0].gives} and has no loop that gives body rates, which is the lowest "
            "level that stock firmware takes over MAVLink. Choose a policy that gives rates or above, "
            "or pid, indi or adrc."
        )
    return [*stages[: -len(below)], _ToFirmware(nominal)]


class Companion:
    def __init__(self, controller: Controller, nominal: Nominal, entry: Level) -> None:
        self._name, self._output = controller.name, Block(Rates(ZERO, 0.0), 1)
        self.stages = companion_stages(controller, nominal, entry)
        self._stack = Stack(nominal, {"policy": controller}, entry, 1, Native)
        self._stack.add("policy", controller, self.stages, self._output)
        self._stack.load()

    def step(self, measurements: Block[Measurements], orders: np.ndarray, motors: Block[Command]) -> Rates:
        """`motors` is what the firmware last commanded, for the estimator's model of them."""
        stack = self._stack
        stack.measurements.data[:], stack.command.data[:] = measurements.data, motors.data
        stack.orders.write_table(orders)
        stack.step("policy")
        values: Sequence[float] = self._output.data[0, :, 0].tolist()
        if not math.isfinite(sum(values)):
            raise PilotFault(f"{self._name} gave a command that is NaN or infinite")
        return Rates(Vec3(*values[:3]), values[3])
