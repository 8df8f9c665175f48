from dataclasses import replace

import numpy as np
import pytest

from helpers import HOVER, ROOT, write
from hil.flight import Channel
from hil.identify.flight.fit import fit_flights, pieces_of
from hil.identify.flight.motors import Motors, with_speed_commands
from hil.identify.flight.study import hover_of, study
from hil.logs.reading import read_log
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle
from likeness.flights import HIDDEN, noisy, real, simulated, tracks, with_channels


def fitted(log, vehicle, motors=None):
    flown = tracks([log], vehicle, motors)
    return fit_flights(vehicle, hover_of(flown), pieces_of(flown))


def as_from_px4(log, vehicle):
    """Front right, rear left, front left, rear right; and proportional to thrust."""
    time, speeds = log.flight.channels["rotor_speed_command"]
    commands = Channel(time, (speeds[[0, 2, 3, 1]] / vehicle.motor.max_speed) ** 2)
    return with_channels(log, rotor_speed_command=None, motor_command=commands)


def test_hidden_parameters_are_recovered_and_predict_the_unseen_half(hidden, x500):
    found = study(x500, tracks([as_from_px4(noisy(hidden), x500)], x500, Motors("1,4,2,3", "thrust")))
    assert {name: found.fit.estimates[name].value for name in HIDDEN} == pytest.approx(HIDDEN, rel=0.05)
    assert len(found.held_out) == 2
    for prediction in found.held_out.values():
        for errors in prediction.errors.values():
            assert errors["fitted"][-1] < errors["unfitted"][-1] < prediction.guess[-1]
        assert prediction.errors["attitude"]["fitted"][-1] < 0.01


def test_thrust_is_recovered_from_under_a_sagging_battery(tmp_path):
    battery = {"cells": 4, "capacity": "0.5 Ah", "resistance": "40 mohm"}
    file = write(tmp_path, "sag.yaml", {"extends": str(ROOT / "fixtures/vehicles/x500.yaml"), "battery": battery})
    vehicle, actual = read_vehicle(str(file), tmp_path)[0], {"propeller": {"thrust_coefficient": 1e-5}}
    log = read_log(simulated(tmp_path / "sag.csv", actual, duration=10, vehicle=str(file)))
    found = fitted(log, vehicle).estimates
    assert found["thrust_coefficient"].value == pytest.approx(1e-5, rel=0.02)
    assert found["voltage_exponent"].value == pytest.approx(2, rel=0.05)
    with pytest.raises(InputError, match="no voltage"):
        study(vehicle, tracks([with_channels(log, voltage=None)], vehicle))


def test_a_hover_determines_no_drag_and_nothing_wrongly(tmp_path, x500):
    log = read_log(simulated(tmp_path / "hover.csv", duration=10, setpoint=HOVER["setpoint"]))
    fit = fitted(noisy(log), x500)
    assert {"drag", "drag_area", "inflow"} <= fit.undetermined.keys() and "thrust_coefficient" in fit.estimates
    for name in HIDDEN.keys() & fit.estimates.keys():
        assert fit.estimates[name].low < fit.in_file[name] < fit.estimates[name].high, name


@pytest.mark.parametrize(
    "motors, lost",
    [(Motors("1,2,3,4", "thrust"), "inertia_x"), (Motors("1,4,2,3", "speed"), "thrust_coefficient")],
)
def test_a_wrong_order_or_meaning_gives_no_wrong_number(nominal, x500, motors, lost):
    fit = fitted(as_from_px4(nominal, x500), x500, motors)
    assert "Check --" in fit.undetermined[lost]
    for name in HIDDEN.keys() & fit.estimates.keys():
        assert fit.estimates[name].value == pytest.approx(fit.in_file[name], rel=0.05), name


def test_an_inertia_that_no_body_has_is_undetermined(nominal, x500):
    wrong_ratio = x500.model_copy(update={"propeller": x500.propeller.model_copy(update={"torque_ratio": 0.04})})
    fit = fitted(nominal, wrong_ratio)
    assert "inertia_z" in fit.undetermined and fit.values["inertia_z"] == x500.inertia.z
    assert fit.estimates["inertia_x"].value == pytest.approx(x500.inertia.x, rel=0.05)


@pytest.mark.parametrize(
    "motors, asked",
    [(Motors(), "--motors"), (Motors("1,4,2,3"), "--command"), (Motors("1,1,2,3", "speed"), "4 different numbers")],
)
def test_the_motors_are_never_guessed(nominal, x500, motors, asked):
    with pytest.raises(InputError, match=asked):
        with_speed_commands(as_from_px4(nominal, x500), x500, motors)


def test_gaps_and_jumps_of_the_estimate_are_left_out(nominal, x500):
    time, position = nominal.flight.channels["position"]
    lost = Channel(time, np.where(((time > 3) & (time < 4))[:, None], np.nan, position))
    (track,) = tracks([replace(with_channels(nominal, position=lost), resets=[7.0])], x500)
    spans = [track.time[[part[0], part[-1]]] for part in track.stretches]
    assert np.array(spans) == pytest.approx(np.array([[0, 3], [4, 6.75], [7.25, 10]]), abs=0.03)


def test_logs_that_cannot_be_fitted_are_refused(nominal, x500):
    time, position = nominal.flight.channels["position"]
    refusals = {
        "Check the time's unit": [with_channels(nominal, position=Channel(time * 1e9, position))],
        "never airborne": [replace(nominal, airborne=[])],
        "at least 7 s": [replace(nominal, airborne=[(0.0, 5.0)])],
        "needs rates": [with_channels(nominal, rates=None)],
        "again": [nominal, nominal],
    }
    for message, logs in refusals.items():
        with pytest.raises(InputError, match=message):
            study(x500, tracks(logs, x500))


def test_each_real_flight_is_predicted_better_than_by_constant_velocity():
    vehicle, logs = read_vehicle("crazyflie", ROOT)[0], [*map(real, ["circle_slow", "figure8_fast", "trefoil_slow"])]
    found = study(vehicle, tracks(logs, vehicle))
    assert len(found.held_out) == 3
    for prediction in found.held_out.values():
        errors = prediction.errors["attitude"]
        assert errors["fitted"][-1] < min(0.05, prediction.guess[-1], errors["unfitted"][-1])
    assert {"inertia_x", "inertia_y", "inertia_z"} <= found.fit.undetermined.keys()
    assert {"thrust_coefficient", "drag"} <= found.fit.estimates.keys()
    with pytest.raises(InputError, match="never"):
        tracks([real("ramp_never_climbs")], vehicle)
