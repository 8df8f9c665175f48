"""Quaternions, matrices and frames against SciPy and NumPy."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from hil.maths.frames import swap_attitude, swap_enu_ned, swap_flu_frd
from hil.maths.rotation import LEVEL, Quat, from_euler, from_thrust_axis
from hil.maths.scalar import wrap
from hil.maths.vector import Mat3, Vec3
from kernel.evaluate import evaluate

FIRST, SECOND = (Rotation.from_quat(draws) for draws in np.random.default_rng(6).normal(size=(2, 200, 4)))
VECTORS = np.random.default_rng(7).normal(size=(200, 3))


def ours(rotation):
    return Quat(*rotation.as_quat(scalar_first=True).T)


def rows(parts):
    return np.moveaxis(np.array(parts), -1, 0)


def assert_same_turn(quaternion, rotation, within=1e-9):
    assert (Rotation.from_quat(rows(quaternion), scalar_first=True).inv() * rotation).magnitude().max() < within


def test_product_inverse_and_matrix():
    assert_same_turn(ours(FIRST) @ ours(SECOND).inverse(), FIRST * SECOND.inv())
    assert_allclose(rows(ours(FIRST).matrix()), FIRST.as_matrix(), atol=1e-12)
    assert_allclose(rows(ours(FIRST).matrix() @ Vec3(*VECTORS.T)), FIRST.apply(VECTORS), atol=1e-12)


def test_euler_angles_both_ways():
    angles = FIRST.as_euler("xyz")
    assert_allclose(rows(ours(FIRST).euler()), angles, atol=1e-9)
    assert_same_turn(from_euler(*angles.T), FIRST)


def test_the_rotation_vector_goes_the_short_way_round():
    assert (ours(FIRST).w < 0).any() and (ours(FIRST).shortest().w >= 0).all()
    assert_allclose(rows(ours(FIRST).rotation_vector()), FIRST.as_rotvec(), atol=1e-9)
    assert LEVEL.rotation_vector() == (0, 0, 0)


def test_a_microradian_survives_float32():
    compiled = evaluate(Quat.rotation_vector, ours(Rotation.from_rotvec(VECTORS * 1e-6)))
    assert_allclose(compiled.T, VECTORS * 1e-6, rtol=1e-5)


def test_a_nudge_is_a_turn_in_body_axes():
    turn = VECTORS * 0.01
    assert_same_turn(ours(FIRST).nudged(Vec3(*turn.T)), FIRST * Rotation.from_rotvec(turn), within=1e-9)


def test_an_attitude_from_its_thrust_axis_and_yaw():
    upright = FIRST[FIRST.as_matrix()[:, 2, 2] > 0]
    assert_same_turn(from_thrust_axis(Vec3(*upright.apply([0, 0, 3]).T), upright.as_euler("xyz")[:, 2]), upright)


def test_the_autopilots_frames():
    vector, attitude = Vec3(*VECTORS.T), ours(FIRST)
    assert (swap_enu_ned(Vec3(1, 2, 3)), swap_flu_frd(Vec3(1, 2, 3))) == ((2, 1, -3), (1, -2, -3))
    assert_allclose(swap_attitude(attitude).matrix() @ swap_flu_frd(vector), swap_enu_ned(attitude.matrix() @ vector))
    assert_same_turn(swap_attitude(swap_attitude(attitude)), FIRST)


def test_matrix_inverse():
    matrix = np.array([[2.0, 0.3, -0.1], [0.5, 1.0, 0.2], [-0.4, 0.7, 3.0]])
    assert_allclose(Mat3(*(Vec3(*row) for row in matrix)).inverse(), np.linalg.inv(matrix))


def test_wrap_includes_minus_pi_and_not_pi():
    assert_allclose(wrap(np.array([-np.pi, np.pi, 7.0, -4.0])), [-np.pi, -np.pi, 7 - 2 * np.pi, 2 * np.pi - 4])
