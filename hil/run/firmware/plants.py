"""A trial's two plants: the scenario's own, and a calm one for all that comes before and after it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.run.batch import delayed
from hil.run.loop import Schedule, schedule
from hil.run.match import Match
from hil.sim.plant import Simulator, Timeline
from hil.spec.conditions import Bounds, Role
from hil.spec.scenario import Scenario
from hil.spec.trials import Trials

_ROOM_TO_STRAY = 50.0  # m


class Plants(NamedTuple):
    plan: Schedule
    scenario: Scenario  # with this trial's numbers
    graded: Simulator
    calm: Simulator


def _calmed(scenario: Scenario) -> Scenario:
    """The same vehicle and load, standing below the first setpoint. As in a batch, the weather starts at time zero."""
    changes = {
        "initial": scenario.initial.model_copy(update={"on_ground": True}),
        "tank": scenario.tank and scenario.tank.model_copy(update={"drain": 0.0}),
        "bounds": Bounds(distance=_ROOM_TO_STRAY),
        "land": False,
        "wind": None,
        "fan": None,
        "wall": None,
        "events": (),
    }
    return scenario.model_copy(update=changes)


def plants_of(match: Match, side: Role, trial: Trials, longest_tick: float) -> Plants:
    case, nominal, trial = match.case, match.nominal(side), delayed(match, side, trial)
    lookaheads = getattr(match, side).lookaheads
    plan = schedule(trial.applied_to(case.scenario), 1 / nominal.dt, lookaheads, nominal.leans, longest_tick)
    # Firmware reads its IMU at every step, and takes a repeated sample for a broken sensor.
    trial = replace(trial, values={**trial.values, "actual.sensors.imu.rate": np.array([1 / plan.tick])})
    scenario = trial.only(case.scenario)
    setpoint, trim = plan.orders.setpoint, nominal.allocate_about_origin
    graded = Simulator(case, trial, Timeline(plan.tick, len(plan.times) - 1), setpoint, trim)
    calm_case, plain = replace(case, scenario=_calmed(scenario)), replace(trial, values={})
    return Plants(plan, scenario, graded, Simulator(calm_case, plain, Timeline(plan.tick, None), setpoint, trim))
