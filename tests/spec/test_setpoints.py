import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import make_case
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
