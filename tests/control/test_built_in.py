"""Gains follow from the vehicle file, so every law must fly vehicles that nobody tuned it for."""

import math

import numpy as np
import pytest

from helpers import ROOT, fly, make_case, write
from hil.control.chain import built_in_stages
from hil.control.nominal import Nominal
from hil.spec.vehicle import LAWS

MOVE = {
    "duration": "10 s",
    "setpoint": [{"position": [0, 0, 3]}, {"at": 1, "position": [1, -1, 4], "yaw": "90 deg"}],
}
REJECTING = ("pid", "indi", "adrc")


def final_errors(flight):
    assert not flight.crashed.any()
    actual, wanted = (flight.channels[name].values[:, -100:] for name in ("position", "position_setpoint"))
    return np.linalg.norm(actual - wanted, axis=0).mean(axis=0)


def ring(folder, rotors, mass, arm, lag):
    turns = [math.tau * (i + 0.5) / rotors for i in range(rotors)]
    inertia = 0.15 * mass * arm**2
    vehicle = {
        "mass": mass,
        "inertia": [inertia, inertia, 1.8 * inertia],
        "propeller": {
            "radius": 0.35 * arm,
            "thrust_coefficient": 2.2 * 9.81 * mass / rotors / 1e6,
            "torque_ratio": 0.05 * arm,
        },
        "motor": {"max_speed": 1000, "lag": lag},
        "rotors": [
            {"position": [arm * math.cos(turn), arm * math.sin(turn), 0], "spin": ("cw", "ccw")[i % 2]}
            for i, turn in enumerate(turns)
        ],
    }
    return str(write(folder, "ring.yaml", vehicle))


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("vehicle", ["x500", "sprayer", "omav"])
def test_every_law_flies_the_shipped_vehicles(vehicle, law):
    errors = final_errors(fly(make_case(vehicle=vehicle, **MOVE), law, trials=16))
    assert errors.max() < (0.03 if law in REJECTING else 0.3)


@pytest.mark.parametrize("law", REJECTING)
def test_laws_that_reject_a_steady_torque_fly_the_crazyflie(law):
    assert final_errors(fly(make_case(vehicle="crazyflie", **MOVE), law, trials=64)).max() < 0.03


@pytest.mark.parametrize("law", ["se3", *REJECTING])
@pytest.mark.parametrize("size", [(4, 0.6, 0.11, 0.02), (6, 2.5, 0.28, 0.04), (8, 25, 0.9, 0.09)])
def test_a_new_vehicle_has_a_working_baseline(tmp_path, size, law):
    errors = final_errors(fly(make_case(vehicle=ring(tmp_path, *size), **MOVE), law, trials=16))
    assert errors.max() < (0.05 if law in REJECTING else 0.6)


@pytest.mark.parametrize("law", REJECTING)
def test_an_offset_mass_leaves_no_steady_error_at_60_degrees(law):
    payload = {"mass": "500 g", "offset": [0.06, 0, -0.08]}
    case = make_case(vehicle="omav", duration=6, setpoint=[{"position": [0, 0, 2], "roll": "60 deg"}], payload=payload)
    assert final_errors(fly(case, law, trials=16)).max() < 0.015


def test_the_omav_rolls_through_its_singular_attitude():
    setpoint = [{"position": [0, 0, 3]}, {"at": 1, "over": 6, "roll": "180 deg"}]
    assert final_errors(fly(make_case(vehicle="omav", duration=10, setpoint=setpoint), trials=16)).max() < 0.03


def test_the_sprayers_authority_is_the_papers_torque_scale():
    nominal = Nominal(make_case(vehicle="sprayer").vehicle, 100)
    assert nominal.authority == pytest.approx((25.12, 25.12, 2.156), rel=1e-3)
    assert built_in_stages("pid_empty", nominal)[-1].gains.rate.x == 0.64


def test_controllers_are_not_told_what_the_scenario_changes():
    sunk = final_errors(fly(make_case(duration=5, actual={"mass": "2.5 kg"}), "se3", trials=16))
    assert sunk.min() > 0.1


@pytest.mark.parametrize("sensor", [{"rate": "100 Hz", "latency": "10 ms"}, {"rate": "30 Hz", "latency": "45 ms"}])
def test_the_estimator_makes_up_for_a_slow_late_pose(tmp_path, sensor):
    vehicle = write(
        tmp_path, "late.yaml", {"extends": f"{ROOT}/fixtures/vehicles/x500.yaml", "sensors": {"mocap": sensor}}
    )
    circle = {"at": 1, "path": {"shape": "circle", "radius": 2, "period": 6, "laps": 2}}
    case = make_case(vehicle=str(vehicle), duration=10, setpoint=[{"position": [0, 0, 3]}, circle])
    # At 2.1 m/s, taking the pose as current would be out by 2 cm and by 13 cm.
    assert final_errors(fly(case, trials=16)).mean() < 0.018
