"""A controller is a chain of stages, each taking the demand from one level to a lower one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.maths.scalar import Scalar
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Command
from hil.physics.body import Wrench
from hil.spec.manifest import Level
from hil.spec.signals import Orders, Preview, Setpoint


class Demand(NamedTuple):
    setpoint: Setpoint
    previews: tuple[Preview, ...]
    attitude_only: Scalar
    force_body: Vec3
    torque_body: Vec3
    command: Command
    action: tuple[Scalar, ...]  # a network's latest output
    observation: tuple[Scalar, ...]  # its next input

    def aiming(self, **changes: Any) -> "Demand":
        return self._replace(setpoint=self.setpoint._replace(**changes))


def first_demand(orders: Orders, estimate: Estimate, action: tuple[Scalar, ...] = ()) -> Demand:
    return Demand(*orders, ZERO, ZERO, estimate.command, action, ())


class Stage:
    name: str
    takes: Level
    gives: Level

    def __init__(self, nominal: Nominal) -> None:
        self.nominal = nominal

    def start(self, estimate: Estimate) -> Any:
        """The stage's memory when it takes over."""
        return None

    def step(self, memory: Any, estimate: Estimate, demand: Demand) -> tuple[Any, Demand]:
        raise NotImplementedError


def run_stages(
    stages: Sequence[Stage], memories: tuple[Any, ...], estimate: Estimate, demand: Demand
) -> tuple[tuple[Any, ...], Demand]:
    after = []
    for stage, memory in zip(stages, memories, strict=True):
        memory, demand = stage.step(memory, estimate, demand)
        after.append(memory)
    return tuple(after), demand


class Allocation(Stage):
    name, takes, gives = "allocation", "wrench", "actuators"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        force = demand.force_body
        about_origin = Wrench(force, demand.torque_body + estimate.mass.center.cross(force))
        thrusts, tilts = self.nominal.allocate_about_origin(about_origin, estimate.command.tilts)
        return None, demand._replace(command=Command(tuple(map(self.nominal.speed_for, thrusts)), tilts))
