"""Delay, control rate, sampling and noise in the compiled simulator."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from helpers import NO_VARIATION, fly, make_case
from hil.maths.tree import leaves
from hil.maths.vector import UP
from sim.scripted import HIGH, NO_AIR, X500_HOVER, exact_case, fly_script, series, times

STORM = {
    "setpoint": HIGH,
    "duration": 0.5,
    "wind": {"speed": 2, "turbulence": "light"},
    "fan": {"position": [-2, 0, 50], "direction": [1, 0, 0], "speed": 4},
}


def noisy_hover(**scenario):
    return make_case(**{"setpoint": HIGH, "actual": {"variation": NO_VARIATION, **NO_AIR}, **scenario})


@pytest.mark.parametrize("rate", [48, 100, 400])
@pytest.mark.parametrize("delay", [0, 0.0004, 0.0025, 0.01, 0.0137, 0.03])
def test_a_command_arrives_after_its_delay(rate, delay):
    """Half is the vehicle's own and half the scenario's. A delay that ends within a step is shared across it."""
    case = exact_case({"delay": delay / 2, "control_rate": rate}, latency=delay / 2, duration=0.4)
    flight, _ = fly_script(case, lambda time: X500_HOVER + 100 * (time > 0.25 - 1e-9))
    expected = X500_HOVER + 100 * (1 - np.exp(-np.maximum(times(flight) - 0.25 - delay, 0) / 0.0125))
    np.testing.assert_allclose(series(flight, "rotor_speed")[:, 0], expected, atol=0.1)  # 13 µs at the steepest


def test_each_trial_has_its_own_delay():
    case = exact_case(duration=0.2, vary={"latency": {"uniform": [0, 0.04]}})
    flight, _ = fly_script(case, X500_HOVER + 100, range(20))
    left = X500_HOVER + 100 - flight.channels["rotor_speed"].values[0, 5]
    np.testing.assert_allclose(
        0.05 + 0.0125 * np.log(left / 100), case.trials(1, range(20)).values["latency"], atol=2e-5
    )


@pytest.mark.parametrize("rate", [48, 50, 400, 1000])
def test_the_pilot_is_asked_at_its_rate_and_the_physics_does_not_care(rate):
    def flown(rate):
        case = exact_case({"control_rate": rate}, duration=1, initial={"rates": [1, 0, 2]}, wind={"speed": 3})
        return fly_script(case, [800, 790, 800, 792])

    flight, sensed = flown(rate)
    assert len(sensed.mocap_age) == rate and times(flight)[-1] == pytest.approx(1)
    np.testing.assert_allclose(series(flight, "position")[-1], series(flown(100)[0], "position")[-1], atol=1e-4)


@pytest.mark.parametrize("rate", [48, 50, 400, 1000])
def test_the_default_sensors_and_controller_hover_at_any_rate(rate):
    case = make_case(duration=4, initial={"offset": [0.2, 0, 0]})
    flight = fly(replace(case, vehicle=case.vehicle.model_copy(update={"control_rate": rate})), "pid")
    assert not flight.crashed.any() and np.linalg.norm(series(flight, "position")[-1] - [0, 0, 1.5]) < 0.03


@pytest.mark.parametrize(("rate", "latency"), [(100, 0.01), (30, 0.023), (240, 0.004)])
def test_motion_capture_is_sampled_and_late(rate, latency):
    mocap = {"sensors": {"mocap": {"rate": rate, "latency": latency}}}
    case = exact_case(NO_AIR, mocap, initial={"velocity": [1, 0, 0], "rates": [0, 0, 1]})
    _, sensed = fly_script(case, X500_HOVER)
    now = np.arange(200) / 100
    taken = np.floor((now - latency) * rate + 1e-6) / rate
    np.testing.assert_allclose(sensed.mocap_age[:, 0], now - taken, atol=1e-5)
    np.testing.assert_allclose(sensed.mocap_position_world.x[:, 0], np.maximum(taken, 0), atol=1e-5)
    np.testing.assert_allclose(2 * np.arcsin(sensed.mocap_attitude.z[:, 0]), np.maximum(taken, 0), atol=1e-4)


def test_the_gyro_is_sampled_and_late():
    twist = {"at": 0, "push": {"torque": [0, 0, 0.044], "duration": 2}}
    case = exact_case(NO_AIR, {"sensors": {"imu": {"rate": 25, "latency": 0.015}}}, events=[twist])
    taken = np.floor((np.arange(200) / 100 - 0.015) * 25) / 25
    np.testing.assert_allclose(fly_script(case, X500_HOVER)[1].gyro_body.z[:, 0], np.maximum(taken, 0), atol=1e-4)


def test_the_accelerometer_sits_at_the_origin():
    spinning = exact_case(NO_AIR, {"center_of_mass": [0.02, 0, 0]}, initial={"rates": [0, 0, 10]}, duration=0.5)
    flight, sensed = fly_script(spinning, 0.0)
    rates = series(flight, "rates")[-2]
    expected = np.cross(rates, np.cross(rates, [-0.02, 0, 0]))
    assert np.array(sensed.accelerometer_body)[:, -1, 0] == pytest.approx(expected, abs=0.02) and expected[0] > 1.9


def test_noise_has_its_stated_size_and_is_independent():
    flight, sensed = fly_script(noisy_hover(), X500_HOVER, range(64))
    noises = np.array(
        [
            *np.array(sensed.gyro_body) / np.hypot(0.0024, 0.02),
            *np.array(sensed.accelerometer_body - UP * 9.81) / np.hypot(0.0283, 0.5),
            *(np.array(sensed.mocap_position_world) - flight.channels["position"].values[:, :-1]) / 0.0005,
            *2 * np.array(sensed.mocap_attitude.vector) / np.radians(0.1),
        ]
    )
    with_neighbours = np.concatenate([noises[:, 1:, 1:], noises[:, :-1, 1:], noises[:, 1:, :-1]]).reshape(36, -1)
    np.testing.assert_allclose(np.cov(with_neighbours), np.eye(36), atol=0.05)
    assert abs(noises.mean(axis=(1, 2))).max() < 0.05 and (noises**4).mean() == pytest.approx(3, abs=0.1)


def test_the_bias_starts_at_its_size_and_walks():
    case = exact_case(NO_AIR, {"sensors": {"imu": {"gyro": {"bias": 0.01, "walk": 0.003}}}}, duration=4)
    gyro = np.array(fly_script(case, X500_HOVER, range(512))[1].gyro_body)
    assert gyro[:, 0].std() == pytest.approx(0.01, rel=0.06)
    assert (gyro[:, -1] - gyro[:, 0]).std() == pytest.approx(0.006, rel=0.06)


def test_the_ahrs_errs_within_its_bounds_and_the_gauge_by_its_share():
    _, sensed = fly_script(noisy_hover(vehicle="sprayer", tank={"fill": 0.5}), 234.7, range(64))
    quaternions = np.array(sensed.ahrs_attitude).reshape(4, -1).T
    angles = Rotation.from_quat(quaternions, scalar_first=True).as_euler("xyz", degrees=True)
    assert abs(angles).max(axis=0) == pytest.approx([0.1, 0.1, 1], abs=0.004)
    assert angles.std(axis=0) == pytest.approx(np.array([0.1, 0.1, 1]) / 3**0.5, rel=0.03)
    assert sensed.tank_liquid.std() == pytest.approx(0.1, rel=0.06)
    assert np.count_nonzero(np.diff(sensed.tank_liquid[:, 0])) == 19


def test_a_trial_is_the_same_to_the_bit_in_any_batch():
    def trial_21(trials):
        flight, sensed = fly_script(make_case(**STORM), X500_HOVER, trials)
        column = trials.index(21)
        return np.column_stack([series(flight, "position", column)[1:], np.array(leaves(sensed))[:, :, column].T])

    alone = trial_21(range(21, 22))
    assert np.array_equal(alone, trial_21(range(40))) and np.array_equal(alone, trial_21(range(18, 23)))


def test_the_noise_changes_with_the_seed_and_not_with_the_control_rate():
    def seen(rate, seed):
        case = exact_case(NO_AIR, {"control_rate": rate, "sensors": {"mocap": {"position_noise": 0.001}}}, duration=1)
        return fly_script(case, X500_HOVER, seed=seed)[1].mocap_position_world.x[:: rate // 50, 0]

    assert np.array_equal(seen(50, 1), seen(400, 1))
    assert abs(np.corrcoef(seen(50, 1), seen(50, 2))[0, 1]) < 0.5


def test_a_millimetre_a_second_is_not_lost_at_100_metres():
    """A step's travel is an eighth of float32's spacing there."""
    far = [{"at": 0, "position": [100, -100, 100]}]
    flight, _ = fly_script(exact_case(NO_AIR, setpoint=far, initial={"velocity": [0.001, 0.001, 0]}), X500_HOVER)
    assert series(flight, "position")[-1, :2] == pytest.approx([100.002, -99.998], abs=1e-5)


def test_a_flight_at_100_metres_is_the_flight_at_10():
    def errors(height):
        case = exact_case(setpoint=[{"at": 0, "position": [0, 0, height]}], initial={"offset": [0.1, 0, -0.1]})
        return series(fly(case, "pid"), "position") - [0, 0, height]

    np.testing.assert_allclose(errors(100), errors(10), atol=1e-4)
