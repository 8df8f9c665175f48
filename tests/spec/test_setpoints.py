import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import make_case
from hil.maths.tree import leaves
from hil.spec import setpoints
from hil.spec.setpoints import Reference

START = {"position": [0, 0, 2], "yaw": "30 deg"}
TIME = np.arange(0, 10, 0.002)


def reference(*waypoints, leans=True):
    setpoint = Reference(make_case(duration=10, setpoint=[START, *waypoints]).scenario.setpoint, leans).at(TIME)
    return [np.array(np.broadcast_arrays(*field), float)[:, :, 0].T for field in setpoint]


def test_a_step_jumps_with_no_velocity_and_keeps_what_it_leaves_out():
    position, velocity, acceleration, attitude, rates = reference({"at": 1, "position": [1, 0, 2]})
    assert (position[499, 0], position[500, 0]) == (0, 1)
    assert not (velocity.any() or acceleration.any() or rates.any())
    assert Rotation.from_quat(attitude[-1], scalar_first=True).as_euler("ZYX")[0] == pytest.approx(math.radians(30))


def test_a_smooth_move_has_minimum_jerk():
    position, velocity, *_ = reference({"at": 1, "over": 4, "position": [2, 0, 2]})
    assert position[[500, 1500, 2500], 0] == pytest.approx([0, 1, 2])
    assert velocity[:, 0].max() == pytest.approx(1.875 * 2 / 4, rel=1e-4)


@pytest.mark.parametrize("shape", ["circle", "figure_eight"])
def test_a_figure_closes_and_its_derivatives_and_lean_are_consistent(shape):
    path = {"shape": shape, "radius": 1, "period": 3, "laps": 2, "ramp": 2}
    position, velocity, acceleration, attitude, rates = reference({"at": 1, "path": path})
    assert position[-1] == pytest.approx([0, 0, 2], abs=1e-6)
    assert np.ptp(position[:, 0]) == pytest.approx(2, abs=1e-3)
    np.testing.assert_allclose(np.gradient(position, TIME, axis=0), velocity, atol=1e-3)
    np.testing.assert_allclose(np.gradient(velocity, TIME, axis=0), acceleration, atol=1e-2)
    turned = Rotation.from_quat(attitude, scalar_first=True)
    thrust = acceleration + np.array([0, 0, 9.81])
    np.testing.assert_allclose(turned.apply([0, 0, 1]), thrust / np.linalg.norm(thrust, axis=1)[:, None], atol=1e-5)
    np.testing.assert_allclose((turned[:-2].inv() * turned[2:]).as_rotvec() / 0.004, rates[1:-1], atol=0.02)


def test_a_sway_swings_the_attitude():
    *_, attitude, _ = reference({"at": 1, "path": {"shape": "sway", "roll": "10 deg", "period": 4}}, leans=False)
    roll = Rotation.from_quat(attitude, scalar_first=True).as_euler("ZYX", degrees=True)[:, 2]
    assert (roll.min(), roll.max(), roll[-1]) == pytest.approx((-10, 10, 0), abs=0.01)


def test_many_setpoints_give_the_same_path_at_a_cost_that_does_not_multiply(monkeypatch):
    circle = {"path": {"shape": "circle", "radius": 0.01, "period": 0.04, "ramp": 0.02}}
    moves = [{}, {"over": 0.1}, circle]
    points = [{"at": i / 10, "position": [i / 500, i % 2 / 500, 2], **moves[i % 3]} for i in range(1, 90)]
    points.append({"at": 9, "recorded": {"every": 0.5, "position": [[0, 0, 0], [1, 0, 0]]}})
    vary = {"setpoint.40.over": {"uniform": [0.1, 3]}, "setpoint.70.position.x": {"uniform": [0, 1]}}
    case = make_case(duration=10, setpoint=[START, *points], vary=vary)
    waypoints, worked, eased = case.trials(1, range(3)).applied_to(case.scenario).setpoint, [], setpoints._eased
    monkeypatch.setattr(setpoints, "_eased", lambda share: worked.append(len(share)) or eased(share))

    in_stretches, cost = Reference(waypoints, leans=False).at(TIME[::5]), sum(worked)
    monkeypatch.setattr(setpoints, "_WAYPOINTS_TO_A_STRETCH", 1000)
    at_once = Reference(waypoints, leans=False).at(TIME[::5])
    for ours, expected in zip(leaves(in_stretches), leaves(at_once), strict=True):
        np.testing.assert_allclose(*np.broadcast_arrays(ours, expected), atol=1e-5)
    assert cost < 0.3 * (sum(worked) - cost)
