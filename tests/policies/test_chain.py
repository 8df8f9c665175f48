"""Policies at each level and rate, in flight among the shared stages."""

import numpy as np
import pytest

from helpers import HOVER, fly, latest_record, make_case, make_match, run, write
from policies.grading import graded, rig_without_wire
from policies.linear import MANIFEST, WEIGHTS, python_policy

TARGET = [0.3, -0.2, 1.7]
STEP = {"duration": "5 s", "setpoint": [*HOVER["setpoint"], {"at": "0.1 s", "position": TARGET}]}
RAMP = {"duration": "2 s", "setpoint": [*HOVER["setpoint"], {"at": "0.6 s", "over": "1 s", "position": [0.5, 0, 1.5]}]}

ERRORS = MANIFEST["inputs"]
PUSH = "(-4 * x[:, 0:3] - 3 * x[:, 3:6]) / 9.81"
LEAN, LIFT = f"({PUSH})[:, [1, 0, 2]] * [-1, 1, 0]", f"({PUSH})[:, 2]"
THRUST = {"command": "thrust", "per": "weight", "offset": 1}
SHARED = [f"shared pid {loop} loop" for loop in ("position", "velocity", "attitude", "rate")] + ["allocation"]

# What it takes, its inputs, its outputs, its law, and the shared stages before and after it.
LEVELS = {
    "pose to pose": ("pose", [{"signal": "position_setpoint"}], [{"command": "position"}], "x", [], SHARED),
    "pose to velocity": ("pose", ERRORS[:1], [{"command": "velocity"}], "-x", [], SHARED[1:]),
    "pose to attitude": (
        "pose",
        ERRORS,
        [{"command": "attitude", "as": "euler"}, THRUST],
        f"np.c_[{LEAN}, {LIFT}]",
        [],
        SHARED[2:],
    ),
    "pose to rates": (
        "pose",
        ERRORS,
        [THRUST, {"command": "rates"}],
        f"np.c_[{LIFT}, 6 * ({LEAN} - x[:, 6:9])]",
        [],
        SHARED[3:],
    ),
    "velocity to attitude": (
        "velocity",
        [{**ERRORS[0], "scale": 0}, ERRORS[1]],
        [{"command": "attitude", "as": "rotation_vector"}, THRUST],
        f"np.c_[{LEAN}, {LIFT}]",
        SHARED[:1],
        SHARED[2:],
    ),
    "attitude to wrench": (
        "attitude",
        ERRORS[2:],
        [{"command": "torque", "scale": [0.024, 0.024, 0.01]}],
        "-200 * x[:, :3] - 22 * x[:, 3:]",
        SHARED[:2],
        SHARED[4:],
    ),
    "rates to wrench": (
        "rates",
        [{"signal": "rates_error"}, {"signal": "thrust_setpoint"}],
        [{"command": "torque", "scale": -0.5}, {"command": "thrust"}],
        "x",
        SHARED[:3],
        SHARED[4:],
    ),
}


def policy_at(level, folder):
    takes, inputs, outputs, law, *_ = LEVELS[level]
    return python_policy(folder, "p", f"return {law}", takes=takes, inputs=inputs, outputs=outputs)


def assert_arrives(flight):
    assert not flight.crashed.any(), flight.fault
    assert abs(flight.channels["position"].values[:, -1].T - TARGET).max() < 0.1


@pytest.mark.parametrize("level", LEVELS)
def test_every_level_flies_with_the_stages_that_it_lacks(level, tmp_path):
    case, policy, (*_, before, after) = make_case(**STEP), policy_at(level, tmp_path), LEVELS[level]
    assert make_match(case, policy).stage_names("policy") == [*before, "p", *after]
    assert_arrives(fly(case, policy))


def test_the_baseline_flies_on_the_same_outer_loops_as_an_attitude_policy(tmp_path):
    match = make_match(make_case(), policy_at("attitude to wrench", tmp_path), "indi")
    assert match.stage_names("baseline") == [*SHARED[:2], "indi attitude loop", "indi rate loop", "allocation"]


def recorded(folder, case, **manifest):
    """Every observation of one flight under the linear controller."""
    statement = f"print(*x[0], file=open({str(folder / 'seen')!r}, 'a')); x = x[:, :12]"
    flight = fly(case, python_policy(folder, "p", statement, **manifest))
    return flight, np.loadtxt(folder / "seen")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("rate", [40, 50, 250, 1000])
def test_a_policy_is_called_once_in_each_of_its_own_ticks(rate, tmp_path):
    flight, seen = recorded(tmp_path, make_case(**STEP), rate=rate)
    assert len(seen) == 5 * rate
    assert_arrives(flight)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_previews_history_and_past_actions_in_flight(tmp_path):
    extra = [{"signal": "position_setpoint", "order": [0], **keys} for keys in ({}, {"ahead": 0.5}, {"ticks_ago": 3})]
    _, seen = recorded(tmp_path, make_case(**RAMP), inputs=[*ERRORS, *extra, {"signal": "previous_action"}])
    now, ahead, past = seen[:, 12:15].T
    assert (now[0], now[-1]) == (0, 0.5)
    np.testing.assert_allclose(ahead[:-50], now[50:], atol=1e-6)
    np.testing.assert_array_equal(past[3:], now[:-3])
    np.testing.assert_allclose(seen[:, 15:], [[0] * 4, *seen[:-1, :12] @ WEIGHTS], atol=1e-6)


def test_previews_rates_and_shared_stages_over_the_wire(tmp_path):
    # It steers by the preview alone, so a wire that lost it would leave the vehicle at the start.
    ahead = [
        {"signal": "position_error", "ahead": "0.3 s"},
        {"signal": "velocity_error", "ahead": "0.1 s"},
        *ERRORS[2:],
    ]
    policies = {
        "preview": python_policy(tmp_path, "preview", inputs=ahead),
        "slow": python_policy(tmp_path, "slow", rate="40 Hz"),
        "fast": python_policy(tmp_path, "fast", rate="250 Hz"),
        "shared": policy_at("attitude to wrench", tmp_path),
    }
    scenarios = graded(
        write(tmp_path, f"scenarios/{name}.yaml", {**HOVER, **RAMP, "trials": 1, "policy": policy})
        for name, policy in policies.items()
    )
    assert {scenario["verdict"] for scenario in scenarios.values()} == {"pass"}
    ticks = {name: scenario["wire"][0]["ticks"] for name, scenario in scenarios.items()}
    assert ticks == {"preview": 200, "slow": 80, "fast": 500, "shared": 200}
    for scenario in scenarios.values():
        in_batch = scenario["metrics"]["position_rms"]["policy"]
        assert scenario["wire"][0]["metrics"]["position_rms"] == pytest.approx(in_batch, rel=1e-3)


@pytest.mark.parametrize("vehicles", ["x500", "Any"])
def test_scenarios_that_a_policy_does_not_fit_are_deselected_and_counted(vehicles, tmp_path):
    write(tmp_path, "scenarios/quad.yaml", HOVER)
    write(tmp_path, "scenarios/tilting.yaml", {**HOVER, "vehicle": "omav"})
    write(tmp_path, "scenarios/drifting.yaml", {**HOVER, "track": "attitude"})
    policy = python_policy(tmp_path, "p", vehicles=vehicles)
    result = run(tmp_path, "pytest", "scenarios", f"--policy={policy}", f"--rig={rig_without_wire(tmp_path)}")
    assert result.returncode == 0, result.stdout
    assert "1 passed, 2 deselected" in result.stdout
    unfit = latest_record(tmp_path)["unfit"]
    assert "not omav" in unfit["tilting"]
    assert "commands the attitude" in unfit["drifting"]
