"""One tick of a training episode, as one pure function: the plant, the estimator and the chain of stages.

These are the harness's own equations, in longer steps and with no feet: ground contact needs steps of 1 ms.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hil.control.chain import around_network
from hil.control.estimator import Estimate, Estimator, Filter
from hil.control.nominal import Nominal
from hil.control.stage import Demand, Stage, first_demand, run_stages
from hil.learn.task import Task, disturbed, setpoint
from hil.maths.scalar import Scalar
from hil.maths.vector import ZERO, Vec3
from hil.sim import instruments, surroundings, tick
from hil.sim.layout import Layout
from hil.sim.tick import Truth
from hil.spec.signals import Orders, Setpoint

LONGEST_STEP = 0.005


class Fixed(NamedTuple):
    """Constant through an episode."""

    layout: Layout  # as it starts
    task: Task
    rotor_lag: Scalar  # the true one, for a policy that is told it
    gains: Any  # of a built-in controller that is being tuned


class Carried(NamedTuple):
    time: Scalar
    plant: tuple[Any, ...]  # the fields of Layout that change
    gusts: tuple[Vec3, ...]
    estimate: Estimate
    filter: Filter
    before: tuple[Any, ...]  # memories of the stages before the network
    after: tuple[Any, ...]
    demand: Demand


class Outcome(NamedTuple):
    """What a tick led to, for losses and measurements."""

    truth: Truth
    setpoint: Setpoint
    action: tuple[Scalar, ...]
    ending: Scalar


_CHANGING = ("state", "weather", "history", "queue", "fate")


def physics_step(control_period: float) -> float:
    return control_period / math.ceil(control_period / LONGEST_STEP - 1e-9)


class Episode:
    """`stages` gives the chain for some gains. A chain with no network takes an empty action."""

    def __init__(
        self, nominal: Nominal, stages: Callable[[Any], Sequence[Stage]], attitude_only: bool, actions: int
    ) -> None:
        self._nominal, self._stages, self._attitude_only = nominal, stages, attitude_only
        self._estimator = Estimator(nominal)
        self.no_action = (0.0,) * actions

    def _halves(self, fixed: Fixed) -> tuple[Sequence[Stage], Sequence[Stage]]:
        return around_network(self._stages(fixed.gains))

    def _look(self, plant: Layout, time: Scalar) -> tuple[Layout, Truth]:
        seen = (plant.airframe, plant.instruments, plant.rules, plant.conditions, plant.state, plant.tally)
        kept = (plant.history, plant.fate, plant.measurements)
        history, fate, measurements, truth = tick.observe(
            *seen, plant.command, plant.liquid, plant.pack, time, *kept, self._nominal.dt
        )
        return plant._replace(history=history, fate=fate, measurements=measurements), truth

    def _prepare(
        self, fixed: Fixed, plant: Layout, carried: Carried, action: tuple[Scalar, ...]
    ) -> tuple[Carried, tuple[Scalar, ...], Setpoint]:
        target = setpoint(fixed.task, plant.world.key, carried.time, self._nominal.leans and not self._attitude_only)
        demand = first_demand(Orders(target, (), float(self._attitude_only)), carried.estimate, action)
        before, demand = run_stages(self._halves(fixed)[0], carried.before, carried.estimate, demand)
        changed = tuple(getattr(plant, name) for name in _CHANGING)
        kept = demand._replace(action=(), observation=())
        return carried._replace(plant=changed, before=before, demand=kept), demand.observation, target

    def begin(self, fixed: Fixed) -> tuple[Carried, tuple[Scalar, ...]]:
        """What is carried at the start, and the first observation."""
        plant, time = fixed.layout, fixed.layout.fate.end_time
        (history,) = instruments.powered_on(plant.instruments, plant.history, time)
        (weather,) = surroundings.first_weather(plant.world, plant.weather)
        plant, _ = self._look(plant._replace(history=history, weather=weather), time)
        estimate, state = self._estimator.start(plant.measurements)
        estimate = estimate._replace(rotor_lag=fixed.rotor_lag)
        before, after = (tuple(stage.start(estimate) for stage in half) for half in self._halves(fixed))
        gusts = (ZERO,) * len(plant.airframe.rotors)
        blank = first_demand(Orders(Setpoint(), (), 0.0), estimate)
        carried = Carried(time, (), gusts, estimate, state, before, after, blank)
        return self._prepare(fixed, plant, carried, self.no_action)[:2]

    def advance(
        self, fixed: Fixed, carried: Carried, action: tuple[Scalar, ...]
    ) -> tuple[Carried, tuple[Scalar, ...], Outcome]:
        """What is carried on, the next observation, and what the action led to."""
        period, dt = self._nominal.dt, physics_step(self._nominal.dt)
        steps = round(period / dt)
        plant = fixed.layout._replace(**dict(zip(_CHANGING, carried.plant, strict=True)))
        frame, world, state = plant.airframe._replace(feet=()), plant.world, plant.state

        demand = carried.demand._replace(action=action)
        after, demand = run_stages(self._halves(fixed)[1], carried.after, carried.estimate, demand)
        command = demand.command

        weather, conditions = surroundings.blow(frame, world, state, plant.weather, plant.conditions)
        sent = (plant.rules, world, plant.pack, plant.fate, command, carried.time, plant.queue, plant.tally, conditions)
        queue, due, tally, conditions = tick.dispatch(*sent, period, steps)
        gusts, conditions = disturbed(fixed.task, world.key, carried.time, carried.gusts, conditions, period)
        for _ in range(steps):
            state, tally = tick.substep(frame, conditions, due, state, tally, dt)

        time = carried.time + period
        plant, truth = self._look(
            plant._replace(state=state, weather=weather, queue=queue, tally=tally, command=command), time
        )
        estimate, filter_ = self._estimator.step(plant.measurements, command, carried.estimate, carried.filter)
        onward = carried._replace(time=time, gusts=gusts, estimate=estimate, filter=filter_, after=after)
        onward, observation, target = self._prepare(fixed, plant, onward, action)
        return onward, observation, Outcome(truth, target, action, plant.fate.ending)
