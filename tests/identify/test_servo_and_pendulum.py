import numpy as np
import pytest

from hil.identify.findings import Estimate
from hil.identify.pendulum import Platform, moment_of_inertia, time_swing
from hil.identify.servo import fit_servo
from hil.spec.errors import InputError
from identify.synthetic import SERVO, coloured, servo_log, swing_log


def exact(*values):
    return [Estimate.around(value, 0) for value in values]


def test_a_servo_is_recovered_through_spikes_and_a_frozen_step():
    log = servo_log()
    log.angle[37::211] = 6.28
    log.angle[910:1150] = log.angle[910]
    fit = fit_servo(log._replace(angle=-log.angle))
    assert {name: fit.estimates[name].value for name in SERVO} == pytest.approx(SERVO, rel=0.02)
    ratio = fit.estimates["bandwidth"].value / SERVO["frequency"]
    assert 1 / abs(1 - ratio**2 + 2j * SERVO["damping"] * ratio) == pytest.approx(0.5**0.5, rel=0.02)


def test_small_steps_do_not_give_a_rate_limit():
    fit = fit_servo(servo_log(targets=[0, 0.1, 0, -0.1, 0]))
    assert "never reach" in fit.undetermined["rate_limit"]
    assert fit.estimates["frequency"].value == pytest.approx(SERVO["frequency"], rel=0.03)


def test_large_steps_alone_give_no_false_bandwidth():
    found = fit_servo(servo_log(rate=250, targets=[0, 1, 0, 1, 0])).estimates
    assert "rate_limit" in found and "lag" not in found
    for name in SERVO.keys() & found.keys():
        assert found[name].value == pytest.approx(SERVO[name], rel=0.05), name


def test_steps_of_one_size_that_hide_the_rate_limit_determine_no_bandwidth():
    log = servo_log(seed=1, rate=250, targets=[0, 0.33, 0, 0.33, 0], memory=0.02)
    fit = fit_servo(log._replace(angle=log.angle + 0.003 * coloured(np.random.default_rng(10), len(log.time), 5)))
    assert not fit.estimates
    assert all("one size" in fit.undetermined[name] for name in ("bandwidth", "frequency", "damping", "rate_limit"))


def test_a_first_order_servo_gets_a_lag():
    log = servo_log(targets=[0, 0.1, 0, -0.1, 0])
    angle = np.random.default_rng(0).normal(0, 0.001, len(log.time))
    for row in np.flatnonzero(np.diff(log.command)) + 1:
        size = (log.command[row] - log.command[row - 1]) / 400
        angle += size * (1 - np.exp(-np.maximum(log.time - log.time[row] - 0.01, 0) / 0.04))
    fit = fit_servo(log._replace(angle=angle))
    assert fit.estimates["lag"].value == pytest.approx(0.04, rel=0.03)
    assert "damping" in fit.undetermined


def test_a_servo_that_is_sampled_slowly_or_does_not_move_is_refused():
    with pytest.raises(InputError, match="Log faster"):
        fit_servo(servo_log(rate=25))
    log = servo_log()
    with pytest.raises(InputError, match="no step"):
        fit_servo(log._replace(angle=np.random.default_rng(0).normal(0, 0.001, len(log.time))))


def test_the_pendulum_formula():
    assert moment_of_inertia(*exact(2, 0.2, 1.5, 1.5), None).value == pytest.approx(0.029819, rel=1e-4)


def test_the_platform_is_taken_off():
    def period(inertia, mass):
        return 2 * np.pi * np.sqrt(inertia * 1.5 / (mass * 9.81 * 0.2**2))

    platform = Platform(*exact(0.6, period(0.02, 0.6)))
    assert moment_of_inertia(*exact(2, 0.2, 1.5, period(0.064, 2.6)), platform).value == pytest.approx(0.044)
    with pytest.raises(InputError, match="empty platform has more"):
        moment_of_inertia(*exact(2, 0.2, 1.5, period(0.01, 2.6)), platform)


def test_errors_add():
    found = moment_of_inertia(*(Estimate.around(value, value / 1000) for value in (2, 0.2, 1.5, 1.5)), None)
    assert found.high / found.value - 1 == pytest.approx(0.006, rel=0.01)


def test_the_period_of_a_logged_swing_and_its_interval():
    periods = []
    for seed in range(20):
        time, twist = swing_log(seed, memory=0.3)
        twist[[20, 500, 900]] = 360, np.nan, 0
        periods.append(time_swing(time, twist).period)
    assert [period.value for period in periods] == pytest.approx([1.5] * 20, rel=1e-3)
    assert sum(period.low <= 1.5 <= period.high for period in periods) >= 18


def test_a_short_swing_noise_and_two_releases_are_refused():
    with pytest.raises(InputError, match="8 swings"):
        time_swing(*swing_log(duration=10))
    time, twist = swing_log()
    with pytest.raises(InputError, match="swing"):
        time_swing(time, np.random.default_rng(0).normal(size=len(time)))
    with pytest.raises(InputError, match="one release"):
        time_swing(time, np.r_[twist[:1000], twist[:1000]])
