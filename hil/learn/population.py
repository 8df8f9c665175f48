"""Flies many tunings of one law at once, each on the same trials of a scenario."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hil.control.chain import loops_of, with_shared_stages
from hil.control.estimator import Estimate, Estimator
from hil.control.gains import Gains
from hil.control.nominal import Nominal
from hil.control.policy import find_controller
from hil.control.stage import Stage, first_demand, run_stages
from hil.flight import Flight
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.maths.tree import map_leaves
from hil.physics.airframe import Command
from hil.run.batch import simulate
from hil.run.match import Match
from hil.spec.airframe import no_measurements
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.signals import Measurements, Orders, Setpoint
from hil.spec.trials import Trials


def stages_of(law: str, gains: Gains, nominal: Nominal) -> list[Stage]:
    return with_shared_stages(loops_of(law, gains, nominal), nominal)


def by_lane(population: Sequence[Gains], each: int) -> Gains:
    """One tree, in which every tuning fills `each` lanes in a row."""
    return map_leaves(lambda *values: np.repeat(values, each), *population)


class _Pilot:
    """The flight computer's stack, with gains that are data instead of constants of the kernel."""

    def __init__(self, law: str, gains: Gains, nominal: Nominal, count: int) -> None:
        self._estimator, blank = Estimator(nominal), no_measurements(nominal.vehicle)
        self._stages = stages_of(law, gains, nominal)
        self._sensed, self._command = Block(blank, count), Block(blank.actuators, count)
        self._orders = Block(Orders(Setpoint(), (), 0.0), count)
        self._kept: list[Block[Any]] = [Block(tree, count) for tree in self._start(blank)]
        estimate, state, memory = self._kept

        def control(gains: Gains, memory: Any, estimate: Estimate, orders: Orders) -> tuple[Any, Command]:
            memory, demand = run_stages(
                stages_of(law, gains, nominal), memory, estimate, first_demand(orders, estimate)
            )
            return memory, demand.command

        self._update = Native(self._estimator.step, [self._sensed, self._command, estimate, state], [estimate, state])
        self._control = Native(control, [Block(gains, count), memory, estimate, self._orders], [memory, self._command])

    def _start(self, measurements: Measurements) -> tuple[Any, ...]:
        estimate, state = self._estimator.start(measurements)
        return estimate, state, tuple(stage.start(estimate) for stage in self._stages)

    def prepare(self) -> None:
        pass

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        self._sensed.data[:] = measurements.data
        self._orders.write_table(orders)
        if time:
            self._update()
        else:
            for block, tree in zip(self._kept, self._start(measurements.read()), strict=True):
                block.write(tree)
        self._control()

    def poll(self) -> Block[Command]:
        return self._command

    def finish(self) -> None:
        pass


def fly_population(case: Case, trials: Trials, law: str, population: Sequence[Gains]) -> Flight:
    """The first tuning's trials, then the second's, and so on."""
    size, controller = len(population), find_controller(law, case.vehicle)
    values = {path: np.tile(column, size) for path, column in trials.values.items()}
    repeated = Trials(np.tile(trials.index, size), np.tile(trials.seed, size), values)
    match = Match(case, controller, controller)
    pilot = _Pilot(law, by_lane(population, len(trials)), match.nominal("policy"), len(repeated))
    return simulate(match, "policy", repeated, pilot)
