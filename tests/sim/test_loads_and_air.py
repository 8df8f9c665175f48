"""Payloads, tank, battery and air do in the compiled simulator what the scenario says."""

import numpy as np
import pytest

from helpers import fly
from hil.spec.signals import Ending
from sim.scripted import NO_AIR, X500_HOVER, attitudes, exact_case, fly_script, series

TUMBLING = {"rates": [2, -3, 4], "velocity": [1, 0, 0]}
PAYLOAD = {"mass": 1, "offset": [0.2, 0.1, -0.1]}
# Drag on the body and none on the rotors: the acceleration then tells the wind.
VANE = {"drag_area": 0.05, "propeller": {"drag": 0, "inflow": 0}}


def sprayer_hover(mass):
    return (mass * 9.81 / (4 * 5.7894e-4)) ** 0.5


def accelerations(flight, trial=0):
    return np.diff(series(flight, "velocity", trial), axis=0) * 100


def wind_felt(flight):
    """By a hovering x500 with the drag of VANE, as (axes, ticks, trials)."""
    velocity = flight.channels["velocity"].values.astype(float)
    pull = np.diff(velocity, axis=1) * 100 * 2.064 / (0.5 * 1.225 * 0.05)
    return pull / np.sqrt(np.maximum(np.linalg.norm(pull, axis=0), 1e-12)) + (velocity[:, 1:] + velocity[:, :-1]) / 2


@pytest.mark.parametrize(
    "change",
    [{"events": [{"at": 0.5, "attach": PAYLOAD}]}, {"payload": PAYLOAD, "events": [{"at": 0.5, "drop": "payload"}]}],
    ids=["attach", "drop"],
)
def test_the_origin_does_not_jump_when_the_load_changes(change):
    """The centre of mass jumps by 8 cm, and its velocity by 0.4 m/s."""
    fine = {"control_rate": 1000, "propeller": {"inertia": 0}}
    flight, _ = fly_script(exact_case(NO_AIR, fine, duration=0.6, initial=TUMBLING, **change), 0.0)
    position, velocity = series(flight, "position")[400:], series(flight, "velocity")[400:]
    assert abs(np.diff(position, axis=0) - (velocity[1:] + velocity[:-1]) * 0.0005).max() < 2e-5
    jerks = np.linalg.norm(np.diff(velocity, 2, axis=0), axis=1)
    assert jerks.argmax() == 99 and 1e-4 < jerks.max() < 5e-3


def test_payloads_add_up_and_drop_together():
    half = {"attach": {"mass": 1.032}}
    events = [{"at": 0.2, **half}, {"at": 0.4, **half}, {"at": 0.6, "drop": "payload"}]
    flight, _ = fly_script(exact_case(NO_AIR, duration=0.8, events=events), X500_HOVER)
    np.testing.assert_allclose(accelerations(flight)[:, 2], np.repeat([0, -9.81 / 3, -9.81 / 2, 0], 20), atol=1e-3)


def test_a_payload_in_front_lowers_the_nose():
    events = [{"at": 0, "attach": {"mass": 0.1, "offset": [0.1, 0, 0]}}]
    flight, _ = fly_script(exact_case(NO_AIR, duration=0.1, events=events), X500_HOVER)
    lever, inertia = 0.01 / 2.164, 0.0239 + 0.01 * 0.1 * 2.064 / 2.164
    assert series(flight, "rates")[-1] == pytest.approx([0, 0.1 * 2.064 * 9.81 * lever / inertia, 0], abs=1e-4)


def test_a_tumbling_body_keeps_its_angular_momentum():
    case = exact_case(NO_AIR, {"inertia": [0.02, 0.03, 0.04]}, initial=TUMBLING, duration=3)
    flight, _ = fly_script(case, 0.0)
    momentum = attitudes(flight).apply(series(flight, "rates") * [0.02, 0.03, 0.04])[60:]  # the rotors have stopped
    assert abs(momentum - momentum[0]).max() < 1e-4 * np.linalg.norm(momentum[0])


@pytest.mark.parametrize("rate", [48, 100, 400])
@pytest.mark.parametrize(("at", "duration"), [(0.2, 0.1), (0.2, 0.004), (0.203, 0.015)])
def test_a_push_gives_its_whole_impulse(rate, at, duration):
    push = {"force": [4, 0, 0], "torque": [0, 0, 0.1], "duration": duration}
    case = exact_case(NO_AIR, {"control_rate": rate}, duration=0.5, events=[{"at": at, "push": push}])
    flight, _ = fly_script(case, X500_HOVER)
    assert series(flight, "velocity")[-1, 0] == pytest.approx(4 * duration / 2.064, rel=1e-3)
    assert series(flight, "rates")[-1, 2] == pytest.approx(0.1 * duration / 0.044, rel=1e-3)
    assert not series(flight, "velocity")[flight.channels["velocity"].time <= at, 0].any()


def test_a_gust_adds_to_the_steady_wind():
    gust = {"speed": 6, "direction": [0, 1, 0], "duration": 1}
    flight, _ = fly_script(exact_case(VANE, wind={"speed": 3}, events=[{"at": 0.5, "gust": gust}]), X500_HOVER)
    time = np.arange(200) / 100 + 0.005
    expected = [np.full(200, 3.0), 3 - 3 * np.cos(2 * np.pi * np.clip(time - 0.5, 0, 1))]
    np.testing.assert_allclose(wind_felt(flight)[:2, :, 0], expected, atol=0.01)


@pytest.mark.parametrize("direction", [[0, 1, 0], [0, 0, 1]], ids=["level", "updraught"])
def test_turbulence_has_its_strength_from_the_start(direction):
    wind = {"speed": 5, "direction": direction, "turbulence": "light"}
    case = exact_case(VANE, wind=wind, duration=1, setpoint=[{"at": 0, "position": [0, 0, 10]}])
    felt = wind_felt(fly_script(case, X500_HOVER, range(2048))[0])
    for tick in (0, -1):
        assert felt[:, tick].mean(axis=1) == pytest.approx(5 * np.array(direction), abs=0.15)
        assert felt[:, tick].std(axis=1) == pytest.approx([1.454, 1.454, 0.77], rel=0.06)


def test_a_fan_blows_only_while_it_is_on():
    fan = {"position": [-4, 0, 50], "direction": [1, 0, 0], "speed": 6}
    case = exact_case(VANE, fan=fan, duration=1.5, events=[{"at": 0.5, "fan": "on"}, {"at": 1, "fan": "off"}])
    felt = wind_felt(fly_script(case, X500_HOVER, range(512))[0])
    assert abs(felt[:2, :50]).max() == 0 and abs(felt[:2, 100:]).max() < 0.05
    hubs_off_axis = np.exp(-np.log(2) * (0.174**2 + 0.06**2) / 0.376**2)
    assert felt[0, 50:100].mean() == pytest.approx(4.35 * hubs_off_axis, rel=0.02)
    sideways = felt[1, 50:100]
    assert (sideways[9:] * sideways[:-9]).mean() / sideways.var() == pytest.approx(np.exp(-0.09 / 0.086), abs=0.05)


def test_a_fan_that_is_first_switched_off_was_on():
    fan = {"position": [-2, 0, 50], "direction": [1, 0, 0], "speed": 6}
    felt = wind_felt(fly_script(exact_case(VANE, fan=fan, events=[{"at": 1, "fan": "off"}]), X500_HOVER)[0])
    assert felt[0, :100].min() > 1 and abs(felt[0, 100:]).max() < 0.05


def test_ground_effect_lifts_as_the_table_says():
    stumps = {"feet": [[0, 0, -0.1]]}
    case = exact_case(NO_AIR, stumps, vehicle="sprayer", duration=0.1, setpoint=[{"at": 0, "position": [0, 0, 0.381]}])
    assert accelerations(fly_script(case, sprayer_hover(8))[0])[0, 2] / 9.81 == pytest.approx(0.2015, abs=1e-4)


def test_the_tank_drains_at_its_rate_until_empty_and_the_vehicle_lightens():
    tank, events = {"fill": 0.5, "drain": "1 L/s"}, [{"at": 1, "drain": 0}, {"at": 1.5, "drain": "4 L/s"}]
    case = exact_case(NO_AIR, vehicle="sprayer", duration=3, tank=tank, events=events)
    flight, sensed = fly_script(case, sprayer_hover(13))
    liquid = np.interp(np.arange(301) / 100, [0, 1, 1.5, 2.5], [5, 4, 4, 0])
    np.testing.assert_allclose(series(flight, "tank_liquid")[:, 0], liquid, atol=1e-4)
    np.testing.assert_allclose(sensed.tank_liquid[:, 0], liquid[:-1], atol=1e-4)
    np.testing.assert_allclose(accelerations(flight)[:, 2], 9.81 * (13 / (8 + liquid[1:]) - 1), atol=2e-3)


def test_slow_draining_at_100_metres_does_not_move_the_origin():
    """Each update shifts the centre of mass by less than float32 resolves there."""
    setpoint = [{"at": 0, "position": [0, 0, 100]}]
    case = exact_case(vehicle="sprayer", duration=10, setpoint=setpoint, tank={"fill": 1, "drain": "1.8 L/min"})
    flight = fly(case, "se3")
    height, climb = series(flight, "position")[:, 2], series(flight, "velocity")[:, 2]
    assert height[-1] - height[0] == pytest.approx(np.trapezoid(climb, dx=0.01), abs=3e-5)


@pytest.mark.parametrize("slosh", [True, False])
def test_a_knock_sets_free_liquid_ringing(slosh):
    knock = {"at": 0, "push": {"force": [13, 0, 0], "duration": 0.1}}
    too_stiff_to_tip, tank = {"inertia": [1e4] * 3}, {"fill": 0.5, "slosh": slosh}
    case = exact_case(NO_AIR, too_stiff_to_tip, vehicle="sprayer", duration=5, tank=tank, events=[knock])
    ripple = series(fly_script(case, sprayer_hover(13))[0], "velocity")[10:, 0] - 0.1  # momentum is kept
    if slosh:
        crossings = np.flatnonzero(ripple[1:] * ripple[:-1] < 0)
        assert 50 / np.diff(crossings).mean() == pytest.approx(1.53, abs=0.01)
    else:
        assert abs(ripple).max() < 1e-3


def test_the_pack_sags_and_runs_down():
    case = exact_case(NO_AIR, vehicle="sprayer", duration=10, tank={"fill": 1}, battery={"charge": 0.5})
    volts = series(fly_script(case, sprayer_hover(18))[0], "voltage")[:, 0]
    assert volts[0] == pytest.approx(43.38, abs=0.005)
    open_circuit_fall = 12 * (0.08 / 0.3) * 55.4 * 10 / (16 * 3600)
    assert volts[0] - volts[-1] == pytest.approx(open_circuit_fall / (1 - 0.04 * 55.4 / 43.38), rel=0.02)


@pytest.mark.parametrize(("governed", "command"), [(False, 250), (True, 316)])
def test_speed_follows_the_voltage_without_a_governor_or_beyond_its_reach(governed, command):
    case = exact_case({"battery": {"governed": governed}}, vehicle="sprayer", duration=1, battery={"charge": 0.2})
    flight, _ = fly_script(case, command)
    volts = series(flight, "voltage")[-1, 0]
    assert volts < 43.5 and series(flight, "rotor_speed")[-1] == pytest.approx([command * volts / 44.4] * 4, rel=1e-4)


@pytest.mark.parametrize(
    ("battery", "earliest", "latest"),
    [({"resistance": 0.3}, 0, 0), ({"capacity": "0.02 Ah"}, 1.2, 1.5)],
    ids=["weak", "empty"],
)
def test_brown_out(battery, earliest, latest):
    case = exact_case({"battery": battery}, vehicle="sprayer", tank={"fill": 1})
    flight, _ = fly_script(case, sprayer_hover(18))
    assert flight.ending[0] == Ending.BROWN_OUT and earliest <= flight.end_time[0] <= latest
