"""How flights end, and vehicles of other shapes."""

import numpy as np
import pytest

from helpers import ROOT, fly, make_case, write
from hil.maths.tree import leaves
from hil.spec.signals import Ending
from sim.scripted import NO_AIR, X500_HOVER, attitudes, exact_case, fly_script, series

SHIPPED = ["x500", "crazyflie", "omav", "sprayer"]
INSTANT = {"motor": {"lag": 0.001, "lag_down": 0.001}}


def at_height(height):
    return [{"at": 0, "position": [0, 0, height]}]


def assert_ends(flight, ending, time):
    assert Ending(flight.ending[0]) == ending and flight.end_time[0] == pytest.approx(time, abs=0.0125)


@pytest.mark.parametrize(("speed", "ending"), [(1.9, Ending.COMPLETED), (2.1, Ending.HARD_TOUCHDOWN)])
def test_a_touchdown_is_hard_above_two_metres_a_second(speed, ending):
    flight, _ = fly_script(exact_case(NO_AIR, INSTANT, setpoint=at_height(0.23 + speed**2 / (2 * 9.81))), 0.0)
    assert_ends(flight, ending, speed / 9.81 if ending else 2)
    assert series(flight, "impact_speed").max() == pytest.approx(speed, abs=0.02)


def test_a_hub_on_the_ground_is_a_strike():
    case = exact_case(NO_AIR, INSTANT, setpoint=at_height(0.16), initial={"roll": "180 deg"})
    assert_ends(fly_script(case, 0.0)[0], Ending.ROTOR_STRIKE, (2 * 0.1 / 9.81) ** 0.5)


@pytest.mark.parametrize(
    ("bounds", "initial", "time"),
    [
        ({"distance": 1}, {"velocity": [0, -2, 0]}, 0.5),
        ({"room": {"low": [-1, -1, 0], "high": [1, 1, 50.5]}}, {"velocity": [0, 0, 2]}, 0.25),
        ({"tilt": "0.5 rad"}, {"rates": [0, 2, 0]}, 0.25),
    ],
    ids=["distance", "room", "tilt"],
)
def test_leaving_the_bounds(bounds, initial, time):
    flight, _ = fly_script(exact_case(NO_AIR, bounds=bounds, initial=initial), X500_HOVER)
    assert_ends(flight, Ending.OUT_OF_BOUNDS, time)


def test_holding_an_attitude_may_drift_but_not_sink():
    def flown(velocity):
        case = exact_case(NO_AIR, track="attitude", bounds={"distance": 1}, initial={"velocity": velocity})
        return fly_script(case, X500_HOVER)[0]

    assert_ends(flown([5, 0, 0]), Ending.COMPLETED, 2)
    assert_ends(flown([0, 0, -1]), Ending.OUT_OF_BOUNDS, 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("vehicle", "row", "rows"), [("x500", 2, 4), ("omav", 11, 12)], ids=["speed", "tilt"])
def test_one_bad_command_ends_the_flight_even_behind_a_delay_and_a_limit(bad, vehicle, row, rows):
    def commands(time):
        return np.where((np.arange(rows) == row) & (abs(time - 0.1) < 1e-6), bad, 0.0)

    assert_ends(fly_script(exact_case(vehicle=vehicle, latency=0.05), commands)[0], Ending.NOT_A_NUMBER, 0.11)


def test_a_wreck_keeps_its_first_ending_and_disturbs_no_other_trial():
    def commands(time):
        return np.where([time > 0.5, False], np.nan, [0.0 if time > 0.1 else X500_HOVER, X500_HOVER])

    case = exact_case(NO_AIR, bounds={"distance": 0.1})
    flight, sensed = fly_script(case, lambda time: np.tile(commands(time), (4, 1)), range(2))
    assert flight.ending.tolist() == [Ending.OUT_OF_BOUNDS, Ending.COMPLETED] and flight.end_time[0] < 0.3
    assert np.isfinite(leaves(sensed)).all()
    assert np.array_equal(series(flight, "position", 1), series(fly_script(case, X500_HOVER)[0], "position"))


@pytest.mark.parametrize("vehicle", SHIPPED)
def test_a_vehicle_on_the_ground_stays_put(vehicle):
    case = exact_case(vehicle=vehicle, initial={"on_ground": True, "velocity": [0.1, 0, 0], "rates": [0.1, 0, 0.3]})
    flight, sensed = fly_script(case, 0.0)
    assert not flight.crashed.any()
    assert series(flight, "position")[-1, 2] == pytest.approx(case.vehicle.stance - 0.002, abs=2e-4)
    assert abs(series(flight, "velocity")[-20:]).max() < 1e-3 and abs(series(flight, "rates")[-20:]).max() < 1e-3
    assert np.array(sensed.accelerometer_body)[:, -1, 0] == pytest.approx([0, 0, 9.81], abs=0.01)


@pytest.mark.parametrize("land", [True, False])
def test_the_motors_stop_at_touchdown_only_in_a_landing(land):
    case = exact_case(NO_AIR, setpoint=at_height(0.6), initial={"velocity": [0, 0, -0.5]}, land=land)
    flight, _ = fly_script(case, 700.0)
    assert not flight.crashed.any() and series(flight, "impact_speed")[-1, 0] > 0
    assert series(flight, "rotor_speed")[-1] == pytest.approx([0 if land else 700] * 4, abs=0.01)


def test_a_landing_may_start_with_a_take_off():
    case = exact_case(initial={"on_ground": True}, land=True, duration=3)
    flight, _ = fly_script(case, lambda time: 800.0 if time < 0.7 else 720.0)
    assert not flight.crashed.any() and series(flight, "position")[:, 2].max() > 0.4
    assert series(flight, "rotor_speed")[-1].max() < 0.01


@pytest.mark.parametrize(("vehicle", "roll"), [*((name, 0) for name in SHIPPED), ("omav", 60)])
def test_a_flight_starts_in_trim_whatever_the_vehicle_turns_out_to_be(vehicle, roll):
    setpoint = [{"at": 0, "position": [0, 0, 50], "roll": f"{roll} deg"}]
    payload = {"mass": "0.1 vehicle_mass", "offset": ["0.05 span", 0, "-0.1 span"]}
    flight = fly(make_case(vehicle=vehicle, setpoint=setpoint, payload=payload, duration=0.1, latency=0.1), trials=8)
    assert abs(flight.channels["velocity"].values).max() < 1e-3 and abs(flight.channels["rates"].values).max() < 1e-3


def ring(count, arm=0.3):
    angles = 2 * np.pi * (np.arange(count) + 0.5) / count
    return [
        {"position": [arm * np.cos(angle), arm * np.sin(angle), 0], "spin": ("ccw", "cw")[i % 2]}
        for i, angle in enumerate(angles)
    ]


def tricopter():
    left, tail, right = ring(3)
    servo = {"frequency": 60, "damping": 0.9, "travel": "40 deg"}
    return {"mass": 1.5, "servo": servo, "rotors": [left, {**tail, "tilt_axis": [-1, 0, 0]}, right]}


@pytest.mark.parametrize("policy", ["pid", "indi"])
@pytest.mark.parametrize(
    "layout",
    [{"mass": 3, "rotors": ring(6)}, {"mass": 4, "rotors": ring(8, 0.36)}, tricopter()],
    ids=["six", "eight", "tricopter"],
)
def test_other_layouts_fly_to_a_new_place_and_heading(tmp_path, layout, policy):
    x500 = str(ROOT / "fixtures" / "vehicles" / "x500.yaml")
    file = write(tmp_path, "other.yaml", {"extends": x500, "inertia": [0.04, 0.04, 0.07], **layout})
    setpoint = [*at_height(2), {"at": 0.5, "position": [1, -0.5, 2.5], "yaw": "60 deg"}]
    flight = fly(make_case(vehicle=str(file), setpoint=setpoint, duration=8), policy, trials=4)
    assert not flight.crashed.any()
    for trial in range(4):
        assert series(flight, "position", trial)[-1] == pytest.approx([1, -0.5, 2.5], abs=0.03)
        assert attitudes(flight, trial)[-1].as_euler("xyz", degrees=True) == pytest.approx([0, 0, 60], abs=2)
