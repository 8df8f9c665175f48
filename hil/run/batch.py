"""Flies trials in the simulator, with the controllers in this process or behind another pilot."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hil.control.batch_descent import DescendingStack
from hil.control.stack import Stack, lookaheads_of
from hil.flight import Flight
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.physics.airframe import Command
from hil.run.clock import Clock
from hil.run.loop import Pilot, fly, schedule
from hil.run.match import Match
from hil.sim.plant import LONGEST_STEP, Simulator, Timeline
from hil.spec.conditions import Role
from hil.spec.signals import Measurements
from hil.spec.trials import Trials


class LocalPilot:
    def __init__(self, match: Match, side: Role, count: int) -> None:
        kind = DescendingStack if match.case.scenario.loses_pose else Stack
        self._stack = kind(match.nominal(side), match.flying(side), match.entry, count, Native)

    def prepare(self) -> None:
        self._stack.reset()

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        self._stack.measurements.data[:] = measurements.data
        self._stack.orders.write_table(orders)
        self._stack.step(role)

    def poll(self) -> Block[Command]:
        return self._stack.command

    def finish(self) -> None:
        pass


def delayed(match: Match, side: Role, trials: Trials) -> Trials:
    if not (delay := match.delays.get(side)):
        return trials
    latency = trials.values.get("latency", np.full(len(trials), match.case.scenario.latency))
    return replace(trials, values={**trials.values, "latency": latency + delay})


def simulate(
    match: Match,
    side: Role,
    trials: Trials,
    pilot: Pilot | None = None,
    alive: Callable[[], None] = lambda: None,
    longest_step: float = LONGEST_STEP,
    clock: Clock | None = None,
    simulator: Callable[..., Simulator] = Simulator,
) -> Flight:
    case, nominal, clock = match.case, match.nominal(side), clock or Clock()
    trials = delayed(match, side, trials).scaled(case.scenario, match.factors)
    lookaheads = lookaheads_of(*match.flying(side).values())
    plan = schedule(trials.applied_to(case.scenario), 1 / nominal.dt, lookaheads, nominal.leans, clock.longest_tick)
    timeline = Timeline(plan.tick, len(plan.times) - 1)
    plant = simulator(case, trials, timeline, plan.orders.setpoint, nominal.allocate_about_origin, longest_step)
    return fly(case, plan, plant, pilot or LocalPilot(match, side, len(trials)), clock, alive)
