"""Metrics on made-up flights whose answers are known in closed form."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hil.flight import Channel, Flight
from hil.grade.metrics import Request, measure
from hil.grade.tracking import Tracking
from hil.spec.signals import Ending

TIME = np.arange(1001) * 0.01
STEP = (TIME >= 1 - 1e-9).astype(float)
SINCE = np.maximum(TIME - 1, 0)


def metric(name, start=0.0, end=10.0, within=0.05, ending=Ending.COMPLETED, **signals):
    still = {"position": (0, 0, 0), "attitude": (1, 0, 0, 0), "rates": (0, 0, 0)}
    signals = {**still, **{f"{key}_setpoint": value for key, value in still.items()}, **signals}
    channels = {
        key: Channel(TIME, np.array([np.broadcast_to(part, TIME.shape) for part in parts], np.float32)[:, :, None])
        for key, parts in signals.items()
    }
    limits = {"rotor_speed_command": (0.0, 1000.0)}
    flight = Flight(channels, (0, 10), np.array([ending]), np.array([10.0]), limits, steps=((1.0, math.inf),))
    return measure(Tracking(flight), Request(name, start, end, within))[0]


def quaternions(axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).as_quat(scalar_first=True).T


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("position_rms", math.sqrt(0.09 / 2 + 0.16)),
        ("position_max", 0.5),
        ("position_steady", 0.4),
        ("horizontal_rms", 0.3 / math.sqrt(2)),
        ("x_max", 0.3),
        ("y_max", 0.0),
        ("z_rms", 0.4),
    ],
)
def test_position_errors(name, expected):
    wave = 0.3 * np.sin(2 * math.tau * TIME + math.pi / 2)
    assert metric(name, position=(wave, 0, 1.1), position_setpoint=(0, 0, 1.5)) == pytest.approx(expected, abs=1e-3)


def test_only_the_window_counts():
    assert metric("x_max", start=2, end=6, position=(TIME, 0, 0)) == pytest.approx(6)
    assert metric("x_max", start=2, position=(10 - TIME, 0, 0)) == pytest.approx(8)


def test_attitude_errors_match_scipy():
    actual, wanted = Rotation.random(2, rng=3)
    signals = {"attitude": actual.as_quat(scalar_first=True), "attitude_setpoint": wanted.as_quat(scalar_first=True)}
    error = wanted.inv() * actual
    assert metric("attitude_rms", **signals) == pytest.approx(error.magnitude(), abs=1e-5)
    assert metric("pitch_max", **signals) == pytest.approx(abs(error.as_rotvec()[1]), abs=1e-5)
    assert metric("tilt_max", **signals) == pytest.approx(math.acos(error.as_matrix()[2, 2]), abs=1e-5)


@pytest.mark.parametrize("degrees", [0.02, 180])
def test_tiny_and_inverted_attitudes_are_not_read_as_zero(degrees):
    for name in ("attitude_max", "tilt_max"):
        assert metric(name, attitude=quaternions("x", degrees)) == pytest.approx(math.radians(degrees), rel=1e-3)


def test_a_first_order_step():
    signals = {"position": (0, -2 * (1 - np.exp(-SINCE / 0.5)), 0), "position_setpoint": (0, -2 * STEP, 0)}
    assert metric("rise_time", **signals) == pytest.approx(0.5 * math.log(9), abs=1e-3)
    assert metric("settling_time", **signals) == pytest.approx(0.5 * math.log(20), abs=1e-3)
    assert metric("overshoot", **signals) == pytest.approx(0, abs=1e-6)


def test_a_second_order_step_in_roll_overshoots_by_the_textbook_amount():
    damping, turning = 0.5, math.sqrt(0.75)
    response = 1 - np.exp(-damping * 5 * SINCE) * np.sin(turning * 5 * SINCE + math.acos(damping)) / turning
    attitude, setpoint = (quaternions("x", 10 * series[:, None]) for series in (response, STEP))
    assert metric("overshoot", attitude=attitude, attitude_setpoint=setpoint) == pytest.approx(0.1630, abs=1e-3)


@pytest.mark.parametrize("name", ["rise_time", "overshoot", "settling_time", "recovery_time"])
def test_a_vehicle_that_ignores_the_step_has_no_value(name):
    assert math.isnan(metric(name, position_setpoint=(STEP, 0, 0)))


def test_recovery_counts_from_the_last_time_outside_the_band():
    bumps = np.exp(-SINCE) * STEP + 0.2 * ((TIME > 5.995) & (TIME < 6.495))
    assert metric("recovery_time", start=1, position=(bumps, 0, 0)) == pytest.approx(5.5, abs=0.01)
    assert metric("recovery_time", start=7, position=(bumps, 0, 0)) == 0


def test_effort_metrics():
    assert metric("oscillation", rates=(1 + np.sin(math.tau * TIME), 0, 0)) == pytest.approx(math.sqrt(0.5), abs=1e-3)
    assert metric("saturation", rotor_speed_command=(500, np.where(TIME < 2.5, 1000, 990))) == pytest.approx(0.25, 0.01)
    assert metric("command_rate", rotor_speed_command=(50 * TIME, 50 * TIME)) == pytest.approx(0.05, rel=1e-3)
    assert metric("energy", start=2, shaft_power=(100,)) == pytest.approx(800)
    assert metric("force_efficiency", force_efficiency=(0.8,)) == pytest.approx(0.8)


def test_touchdown_needs_a_landing():
    down, standing = (0, 0, 0.2 + np.maximum(1 - TIME, 0)), (0, 0, 0.2)
    impact = STEP * np.maximum(0.4 - SINCE, 1e-3)
    assert metric("touchdown_speed", position=down, impact_speed=(impact,)) == pytest.approx(0.4)
    assert math.isnan(metric("touchdown_speed", position=down, impact_speed=((1 - STEP) * 1e-3,)))
    assert math.isnan(metric("touchdown_speed", position=standing, impact_speed=(STEP * 1e-3,)))


@pytest.mark.parametrize("degrees", [170, 180])
@pytest.mark.parametrize("name", ["rise_time", "overshoot", "settling_time"])
def test_turning_the_wrong_way_is_not_arriving(name, degrees):
    attitude, setpoint = (quaternions("z", series[:, None]) for series in (-3 * SINCE, degrees * STEP))
    assert math.isnan(metric(name, attitude=attitude, attitude_setpoint=setpoint))


def test_a_crash_leaves_no_metric_that_could_pass():
    assert math.isnan(metric("position_rms", ending=Ending.ROTOR_STRIKE))
    assert metric("crashes", ending=Ending.ROTOR_STRIKE) == 1
