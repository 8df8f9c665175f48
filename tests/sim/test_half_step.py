"""Without sensor noise, halving the physics step moves no shipped metric by over 2 % or one control tick.

That holds for values that the grader can tell from zero. An error of a microradian is rounding, and may
change several times over, so a value below its metric's resolution is held to 2 % of that resolution.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from helpers import ROOT, make_match
from hil.grade.measurements import measure_flight
from hil.run.batch import simulate
from hil.sim.plant import LONGEST_STEP
from hil.spec.cases import read_cases

CASES = {case.id: case for file in sorted((ROOT / "scenarios").rglob("[!_]*.yaml")) for case in read_cases(file)}
NOISES = [
    *(f"imu.{part}.{kind}" for part in ("gyro", "accelerometer") for kind in ("density", "walk", "bias", "vibration")),
    *("mocap.position_noise", "mocap.attitude_noise", "gauge_noise"),
]


def quiet_trials(case, count):
    """Vehicles still vary and air is still turbulent: both are the same at either step."""
    trials = case.trials(1, range(count))
    paths = NOISES + [f"ahrs.noise.{axis}" for axis in range(3) if case.vehicle.sensors.ahrs]
    return replace(trials, values={**trials.values, **{f"actual.sensors.{path}": np.zeros(count) for path in paths}})


@cache
def at_both_steps(case_id):
    """For each side and metric: a label, the metric's traits, and 16 trials' values at the whole and the half step."""
    case = CASES[case_id]
    scenario, vehicle, trials, rows = case.scenario, case.vehicle, quiet_trials(case, 16), []
    policy = scenario.policy or vehicle.policy
    policy = ROOT / "fixtures/vehicles" / policy if policy.endswith(".onnx") else policy
    match = make_match(case, policy, scenario.baseline or vehicle.baseline)
    for side in ("policy", "baseline"):
        whole, half = (
            measure_flight(case, simulate(match, side, trials, longest_step=step), trials.index).values
            for step in (LONGEST_STEP, LONGEST_STEP / 2)
        )
        rows += [(f"{side} {name}", entry.traits, whole[name], half[name]) for name, entry in scenario.expect.items()]
    return rows


@pytest.mark.parametrize("case_id", CASES)
def test_halving_the_step(case_id):
    tick = 1 / CASES[case_id].vehicle.control_rate
    for label, traits, whole, half in at_both_steps(case_id):
        measured = np.isfinite(half)
        assert measured.any() and np.array_equal(measured, np.isfinite(whole)), label
        allowed = np.maximum(0.02 * np.maximum(abs(half), traits.resolution), tick * (traits.kind == "time"))
        assert (abs(whole - half) <= allowed)[measured].all(), label


def test_the_step_did_change_and_most_values_are_well_above_zero():
    """Otherwise the test above would show nothing. Prints the figures that the manual quotes."""
    rows = [row for case_id in CASES for row in at_both_steps(case_id)]
    resolution = np.concatenate([np.full(len(half), traits.resolution) for _, traits, _, half in rows])
    whole, half = (np.concatenate([row[column] for row in rows]) for column in (2, 3))
    change, large, small = abs(whole - half), abs(half) > resolution, abs(half) <= resolution
    print(f"\n{len(CASES)} scenarios")
    print(f"{large.sum()} values above resolution: moved by up to {(change[large] / abs(half[large])).max():.2%}")
    print(
        f"{small.sum()} below it: {(change > 0.02 * abs(half))[small].sum()} moved by over 2 % of themselves, "
        f"none by over {(change[small] / resolution[small]).max():.2%} of the resolution"
    )
    assert (change > 0).mean() > 0.9 and large.mean() > 0.5
