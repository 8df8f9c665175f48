import csv

import numpy as np
import pytest

from helpers import ROOT
from hil.identify.rotor import RotorLog, fit_rotor
from hil.logs.stand import read_rotor
from hil.spec.errors import InputError
from identify.intervals import held
from identify.synthetic import ROTOR, SWEEP, rotor_log

DATA = ROOT.parent / "shared" / "data"
TOLERANCES = {
    "C_T": 0.02,
    "C_M": 0.02,
    "speed_constant": 0.02,
    "max_speed": 0.02,
    "lag": 0.1,
    "lag_down": 0.1,
    "delay": 0.1,
}


def assert_recovers(fit, names=TOLERANCES):
    for name in names:
        assert fit.estimates[name].value == pytest.approx(ROTOR[name], rel=TOLERANCES[name]), name


def during(log, start, end):
    return (log.time >= start) & (log.time < end)


def spiking(log, random):
    for column, size in ((log.thrust, 8388607), (log.thrust, 3), (log.torque, -1), (log.speed, 5000), (log.speed, 0)):
        column[random.choice(len(column), 25)] = size


def saturated(log, random):
    np.minimum(log.thrust, 5, out=log.thrust)


def against_a_mechanical_stop(log, random):
    saturated(log, random)
    log.thrust[:] += random.normal(0, 0.02, len(log.time))


def frozen_load_cell(log, random):
    log.thrust[during(log, 4.5, 8.5)] = log.thrust[during(log, 4.5, 8.5)][0]


def frozen_speed(log, random):
    log.speed[during(log, 4.05, 6.6)] = log.speed[during(log, 4.05, 6.6)][0]


def stalled(log, random):
    rows = during(log, 7.4, 9.5)
    log.speed[rows], log.thrust[rows], log.torque[rows] = 0, random.normal(0.3, 0.05, rows.sum()), -0.05


def pulled_load_cell(log, random):
    log.thrust[log.time > 12.5] = random.normal(0, 0.05, np.sum(log.time > 12.5))


def pulled_speed_probe(log, random):
    log.speed[log.time > 12.5] = 0


def silent_stand(log, random):
    for column in (log.speed, log.thrust, log.torque):
        column[during(log, 4.02, 6.5)] = np.nan


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (spiking, "thrust: spike"),
        (saturated, "thrust: saturated"),
        (against_a_mechanical_stop, "thrust: out of line"),
        (frozen_load_cell, "thrust: saturated or frozen"),
        (frozen_speed, "speed: frozen"),
        (stalled, "stalled"),
        (pulled_load_cell, "thrust: "),
        (pulled_speed_probe, "no signal"),
        (silent_stand, "not steady"),
    ],
)
def test_faults_are_left_out_and_the_rest_gives_the_rotor(fault, reason):
    log = rotor_log()
    fault(log, np.random.default_rng(1))
    fit = fit_rotor(log)
    assert_recovers(fit)
    assert reason in " ".join(fit.rejected)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_sound_log_loses_only_its_transients(noise):
    fit = fit_rotor(rotor_log(noise=noise))
    assert_recovers(fit)
    assert set(fit.estimates) == set(ROTOR)
    assert set(fit.rejected) == {"speed: not steady"}


@pytest.mark.parametrize("since", [0, 3.5])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_load_cell_that_is_dead_for_most_of_the_log_gives_nothing(since, noise):
    log = rotor_log()
    log.thrust[log.time >= since] = np.random.default_rng(0).normal(0.1, noise, np.sum(log.time >= since))
    fit = fit_rotor(log)
    assert "C_T" in fit.undetermined and "C_T" not in fit.estimates
    assert_recovers(fit, ["C_M"])


def test_sensors_may_take_turns_and_repeat_themselves():
    log = rotor_log(rate=400)
    turn = np.arange(len(log.time)) % 4
    repeated = np.repeat(log.thrust[::40], 40)
    fit = fit_rotor(
        log._replace(
            speed=np.where(turn < 2, log.speed, np.nan), thrust=repeated, torque=np.where(turn == 3, log.torque, np.nan)
        )
    )
    assert_recovers(fit)


def test_a_coarse_speed_sensor_is_not_taken_for_a_slow_one():
    log = rotor_log(noise=0.2)
    assert_recovers(fit_rotor(log._replace(speed=np.round(log.speed, -1))))


def test_a_slow_ramp_gives_the_coefficients_and_no_response():
    ramp = np.r_[np.zeros(50), np.linspace(0.1, 0.9, 1500), np.linspace(0.9, 0.1, 1500)]
    fit = fit_rotor(rotor_log(rate=50, hold=0.02, throttles=list(ramp)))
    assert_recovers(fit, ["C_T", "C_M", "speed_constant"])
    assert "no step" in fit.undetermined["lag"]


def test_an_untared_log_without_a_rest_has_its_zero_fitted():
    log = rotor_log(throttles=SWEEP[1:-1])
    fit = fit_rotor(log._replace(thrust=log.thrust - 4))
    assert_recovers(fit, ["C_T"])
    assert any("not tared" in note for note in fit.notes)


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_slow_sensor_leaves_the_response_undetermined(repeats):
    log = rotor_log(rate=10 * repeats)
    fit = fit_rotor(log._replace(speed=np.repeat(log.speed[::repeats], repeats)))
    assert {"lag", "lag_down", "delay"} == set(fit.undetermined)
    assert_recovers(fit, ["C_T"])


def test_a_second_order_motor_is_recognised():
    found = fit_rotor(rotor_log(swing=(45, 0.7))).estimates
    assert [found[name].value for name in ("frequency", "damping", "lag")] == pytest.approx(
        [45, 0.7, 1.4 / 45], rel=0.03
    )


def test_a_load_cell_alone_gives_the_response():
    fit = fit_rotor(rotor_log(noise=0.3)._replace(speed=None))
    assert_recovers(fit, ["lag", "lag_down"])
    assert "no speed" in fit.undetermined["C_T"]


def test_a_low_sweep_does_not_give_the_top_speed():
    assert "Sweep further" in fit_rotor(rotor_log(throttles=[0, 0.1, 0.2, 0.3, 0.4, 0])).undetermined["max_speed"]


@pytest.mark.parametrize("rows", [0, 1, 2, 9, 390])
def test_too_little_data_is_refused(rows):
    with pytest.raises(InputError, match="too little good data"):
        fit_rotor(RotorLog(*(column[:rows] for column in rotor_log())))


def test_intervals_hold_under_correlated_noise_and_drift():
    counts = held("rotor", 20, rate=100, memory=0.05, drift=0.02)
    assert min(right for right, _ in counts.values()) >= 17, counts


@pytest.mark.skipif(not DATA.is_dir(), reason="the recorded bench files are not beside this checkout")
def test_recorded_files_give_their_reference_values():
    with (DATA / "MANIFEST.tsv").open() as manifest:
        files = [row for row in csv.DictReader(manifest, delimiter="\t") if row["file"].startswith("bench/")]
    assert files
    for row in files:
        reference = dict(pair.split("=") for pair in row["reference_values"].split(";"))
        found = fit_rotor(RotorLog(**read_rotor(DATA / row["file"])[0])).estimates
        expected = {name: float(reference[name]) for name in ("C_T", "C_M") if name in reference}
        assert {name: found[name].value for name in ("C_T", "C_M") if name in found} == pytest.approx(
            expected, rel=0.05
        )
        assert "lag" not in found
