"""Judges a checkpoint by flying it in the harness's own simulator, since a good loss can hide a crash.

The conditions and seeds here are none of the shipped scenarios'.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hil.control.policy import find_controller
from hil.grade.measurements import measure_flight
from hil.learn.conditions import case_for
from hil.learn.recipes import Recipe
from hil.run.batch import simulate
from hil.run.match import Match
from hil.spec.cases import Case

_TRIALS = 32
_SEED = 1_000_003


class Score(NamedTuple):
    """Lower is better, crashes first."""

    crashes: int
    error: float  # the geometric mean of each condition's RMS errors, in m and rad


def _pose_conditions(recipe: Recipe) -> dict[str, dict[str, Any]]:
    tilted = {} if recipe.nominal.leans else {"roll": "-40 deg", "pitch": "25 deg"}
    here, there = ({"position": [x, 0, "2 m + 2 span"], "yaw": "50 deg"} for x in (0, "40 cm"))
    load = {"mass": "0.08 vehicle_mass", "offset": ["-0.04 span", "0.06 span", "-0.05 span"]}
    fan = {"position": ["-3 span", 0, "2 m + 1 span"], "direction": [3, 0, 1], "speed": "0.7 downwash"}
    return {
        "calm": {"setpoint": [here]},
        "load": {"setpoint": [here | tilted], "events": [{"at": 2, "attach": load}]},
        # This grades nothing, so even a vehicle with no drag may stand in the fan.
        "fan": {"setpoint": [here | tilted], "fan": fan, "actual": {"drag_area": recipe.nominal.vehicle.drag_area}},
        "late": {"setpoint": [here, there | tilted | {"at": 0.5, "over": 1.5}], "latency": "35 ms"},
    }


def _attitude_conditions() -> dict[str, dict[str, Any]]:
    here = {"position": [0, 0, 200]}
    step = {"setpoint": [here, {"at": 2, "pitch": "-8 deg"}, {"at": 4, "roll": "12 deg"}]}
    conditions: dict[str, dict[str, Any]] = {
        "step": step,
        "late": {**step, "latency": "35 ms"},
        "tumble": {"setpoint": [here], "initial": {"attitude": "random"}, "settle": 5, "bounds": {"distance": 190}},
    }
    common = {"track": "attitude", "tank": {}, "vary": {"tank.fill": {"uniform": [0, 1]}}}
    return {name: common | keys for name, keys in conditions.items()}


def trial_cases(recipe: Recipe) -> list[Case]:
    conditions = _attitude_conditions() if recipe.attitude_only else _pose_conditions(recipe)
    return [
        case_for(recipe.vehicle_file, name, **{"duration": 6, "settle": 2, **keys}) for name, keys in conditions.items()
    ]


def score(policy: str, cases: list[Case]) -> Score:
    controller = find_controller(policy, cases[0].vehicle)
    crashes, errors = 0, []
    for case in cases:
        trials = case.trials(_SEED, range(_TRIALS))
        flight = simulate(Match(case, controller, controller), "policy", trials)
        measured = measure_flight(case, flight, trials.index)
        crashes += int(flight.crashed.sum())
        for name in ("position_rms", "attitude_rms"):
            if name in measured.values:
                errors.append(np.nan_to_num(measured.values[name], nan=1.0).mean())
    return Score(crashes, math.exp(np.log(errors).mean()))
