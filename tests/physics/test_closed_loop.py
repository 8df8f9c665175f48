"""Closed loops against figures worked out apart from this code, to 10 %. Sensors are perfect; air is left out."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from helpers import fly
from hil.control.chain import built_in_stages
from hil.control.estimator import Estimator
from hil.control.stage import first_demand, run_stages
from hil.maths.rotation import from_euler
from hil.maths.vector import UP, Vec3
from hil.physics.air import ground_gain
from hil.spec.airframe import no_measurements
from hil.spec.signals import Orders, Setpoint
from physics.shipped import assert_reads, nominal
from sim.scripted import NO_AIR, attitudes, exact_case, series, times

MASS = {"mass": 0.5, "offset": [0.06, 0, -0.08]}


def about(figure):
    return pytest.approx(figure, rel=0.1)


def step_response(flight, progress, start):
    """Overshoot in per cent, 10-90 % rise time and 5 % settling time."""
    assert not flight.crashed.any()
    time, progress = times(flight)[times(flight) >= start - 1e-9] - start, progress[times(flight) >= start - 1e-9]
    rising = slice(np.argmax(progress > 0.9) + 1)
    rise = np.diff(np.interp([0.1, 0.9], progress[rising], time[rising]))[0]
    return 100 * max(progress.max() - 1, 0), rise, time[np.flatnonzero(abs(progress - 1) > 0.05)[-1] + 1]


def omav(*changes, height=50, roll=0, step=0.0, **scenario):
    setpoint = [
        {"at": 0, "position": [0, 0, height], "roll": f"{roll} deg"},
        {"at": 1, "position": [step, 0, height]},
    ]
    scenario = {"vehicle": "omav", "duration": 8, "setpoint": setpoint, **scenario}
    return exact_case(NO_AIR, {"propeller": {"inertia": 0}}, *changes, **scenario)


def test_pd_wrench():
    model = nominal("omav")
    estimate = Estimator(model).start(no_measurements(model.vehicle))[0]
    estimate = estimate._replace(
        position_world=Vec3(0.1, 0.0, 0.0),
        velocity_world=UP * 0.2,
        attitude=from_euler(np.radians(10), 0.0, 0.0),
        rates_body=UP * 0.5,
    )
    stages = built_in_stages("pd", model)
    memories = tuple(stage.start(estimate) for stage in stages)
    _, demand = run_stages(stages, memories, estimate, first_demand(Orders(Setpoint(), (), 0.0), estimate))
    assert_reads([*demand.force_body, *demand.torque_body], "-4.000 6.629 37.595 -0.521 0.000 -0.400")


@pytest.mark.parametrize("roll", [0, 60])
def test_pd_step(roll):
    flight = fly(omav(roll=roll, step=0.2), "pd")
    assert step_response(flight, series(flight, "position")[:, 0] / 0.2, 1)[2] == about(1.15)


@pytest.mark.parametrize(
    ("roll", "offset", "degrees"), [(0, MASS["offset"], 4.96), (60, MASS["offset"], 8.01), (0, [0.1, 0, 0], 9.29)]
)
def test_pd_with_an_offset_mass(roll, offset, degrees):
    flight = fly(omav(roll=roll, payload={**MASS, "offset": offset}), "pd")
    miss = Rotation.from_euler("x", roll, degrees=True).inv() * attitudes(flight)[-1]
    measured = (50 - series(flight, "position")[-1, 2], np.degrees(miss.magnitude()))
    assert measured == pytest.approx((0.1226, degrees), rel=0.01)


def test_pd_floats_on_ground_effect():
    assert_reads(series(fly(omav(height=0.25), "pd"), "position")[-1, 2] - 0.25, "0.049")


def test_pd_would_float_less_on_each_rotors_own_image():
    """The simulator always counts the neighbours, so this balances the forces instead of flying."""

    def surplus(lift):
        return (42.575 - 40 * lift) * ground_gain(0.25 + 0.035 + lift, 0.1524, [], 0.0) - 42.575

    assert_reads(brentq(surplus, 0, 0.1), "0.017")


def test_pd_in_ground_effect_with_the_mass():
    stumps = {"feet": [[x, y, -0.02] for x in (0.12, -0.12) for y in (0.12, -0.12)]}
    assert 0.25 - series(fly(omav(stumps, height=0.25, payload=MASS), "pd"), "position")[-1, 2] == about(0.042)


@pytest.mark.parametrize(("delay", "least", "most"), [(100, 0, 0.2), (110, 0.2, 5), (120, 5, np.inf)])
def test_pd_delay_margin(delay, least, most):
    """How much a small rocking grows in six seconds: it settles, is marginal, then oscillates."""
    flight = fly(omav(latency=f"{delay} ms", initial={"roll": "0.2 deg", "pitch": "0.2 deg"}), "pd")
    rocking = np.linalg.norm(series(flight, "rates"), axis=1)
    assert least < rocking[700:].max() / rocking[100:200].max() < most


def sprayer(*changes, axis="roll", degrees=10, **scenario):
    setpoint = [{"at": 0, "position": [0, 0, 50]}, {"at": 0.5, axis: f"{degrees} deg"}]
    ahrs = {"sensors": {"ahrs": {"latency": 0, "noise": 0}}}
    return exact_case(
        NO_AIR, ahrs, *changes, vehicle="sprayer", track="attitude", duration=4, setpoint=setpoint, **scenario
    )


def angle_response(flight, degrees, axis=0):
    return step_response(flight, attitudes(flight).as_euler("xyz", degrees=True)[:, axis] / degrees, 0.5)


def pid(attitude, rate, derivative):
    gains = {"attitude": [attitude, attitude, 2.5], "rate": [rate, rate, 8], "rate_integral": 0.05, "lead": 0}
    return {"controllers": {"stated": {"type": "pid", **gains, "rate_derivative": [derivative, derivative, 0]}}}


PID_1, PID_2, PID_3 = (6, 0.64, 0), (6, 1.0, 0), (7.5, 1.45, 0.02)
ROLL_STEPS = [
    # gains, fill, overshoot in per cent, rise time, settling time
    (PID_1, 0, 1.4, 0.18, 0.28),
    (PID_1, 0.5, 8.0, 0.19, 0.50),
    (PID_1, 1, 11.0, 0.19, 0.57),
    (PID_2, 0, 0, 0.23, 0.43),
    (PID_2, 0.5, 0, 0.19, 0.30),
    (PID_2, 1, 0, 0.18, 0.28),
    (PID_3, 0, 0, 0.17, 0.29),
    (PID_3, 0.5, 0.1, 0.16, 0.26),
    (PID_3, 1, 1.6, 0.16, 0.27),
]
EULERS_ERROR = pytest.mark.xfail(
    strict=True, reason="the figure carries the error of a 1 ms Euler step: see the test of a one-axis model"
)


@cache
def roll_step(gains, fill):
    return angle_response(fly(sprayer(pid(*gains), tank={"fill": fill}), "stated"), 10)


@pytest.mark.parametrize(("gains", "fill", "rise", "settling"), [(*row[:2], *row[3:]) for row in ROLL_STEPS])
def test_sprayer_pid_rise_and_settling(gains, fill, rise, settling):
    assert roll_step(gains, fill)[1:] == about((rise, settling))


@pytest.mark.parametrize(
    ("gains", "fill", "overshoot"),
    [pytest.param(*row[:3], marks=[EULERS_ERROR] * (row[2] in (1.4, 1.6))) for row in ROLL_STEPS],
)
def test_sprayer_pid_overshoot(gains, fill, overshoot):
    assert roll_step(gains, fill)[0] == pytest.approx(overshoot, rel=0.1, abs=0.1)


def one_axis_overshoot(gains, mass, inertia, degrees, torque_per_speed_squared, steps):
    """In per cent, of a model that shares no code with the simulator: Euler's method, `steps` to a tick."""
    (attitude_gain, rate_gain, derivative_gain), target, dt = gains, math.radians(degrees), 0.01 / steps
    hover, share = mass * 9.81 / (4 * 5.7894e-4), 1 - math.exp(-dt / 0.035)
    fast = slow = hover**0.5
    angle = rate = last_rate = integral = peak = 0.0
    for _ in range(350):
        miss = attitude_gain * (target - angle) - rate
        integral += 0.05 * miss * 0.01
        action = min(max(rate_gain * miss + integral - derivative_gain * (rate - last_rate) / 0.01, -1), 1)
        faster, slower, last_rate = (hover + action * 94_418 / 4) ** 0.5, (hover - action * 94_418 / 4) ** 0.5, rate
        for _ in range(steps):
            fast, slow = fast + (faster - fast) * share, slow + (slower - slow) * share
            rate += 2 * torque_per_speed_squared * (fast**2 - slow**2) / inertia * dt
            angle += rate * dt
        peak = max(peak, angle)
    return 100 * (peak / target - 1)


@pytest.mark.parametrize(("gains", "fill", "inertia", "figure"), [(PID_1, 0, 1.066, 1.4), (PID_3, 1, 1.5449, 1.6)])
def test_a_one_axis_model_gives_the_figure_at_1_ms_and_our_overshoot_once_converged(gains, fill, inertia, figure):
    coarse, fine = (one_axis_overshoot(gains, 8 + 10 * fill, inertia, 10, 0.4596 * 5.7894e-4, n) for n in (10, 500))
    assert coarse == pytest.approx(figure, abs=0.06)
    assert roll_step(gains, fill)[0] == pytest.approx(fine, abs=0.06)


@pytest.mark.parametrize(("fill", "inertia"), [(0, 1.843), (1, 1.9737)])
def test_sprayer_pid_yaw_step(fill, inertia):
    """The integrator leaves an overshoot of 0.03 degrees, in the one-axis model too."""
    flight = fly(sprayer(pid(*PID_1), axis="yaw", degrees=20, tank={"fill": fill}), "stated")
    overshoot, _, settling = angle_response(flight, 20, axis=2)
    assert settling == about(1.2)
    assert overshoot == about(one_axis_overshoot((2.5, 8, 0), 8 + 10 * fill, inertia, 20, 2.283e-5, 100))


def rejecting(law, inertia, **scenario):
    """The figures are for a controller that assumes a half tank's inertia at every fill."""
    gains = {"type": law, "attitude": [5, 5, 2], "rate": [14, 14, 5], "lead": 0}
    changes = {"controllers": {"stated": {**gains, "torque_filter": {"indi": 50, "adrc": 40}[law]}}}
    told, real = (sprayer(changes, {"inertia": [j, j, 1.9]}, degrees=20, **scenario) for j in (1.3773, inertia))
    return fly(replace(real, vehicle=told.vehicle), "stated")


@pytest.mark.parametrize(
    ("law", "inertia", "settling"),
    [
        ("indi", 1.066, 0.42),
        ("indi", 1.3773, 0.38),
        ("indi", 1.5449, 0.36),
        ("adrc", 1.066, 0.44),
        ("adrc", 1.3773, 0.40),
        ("adrc", 1.5449, 0.37),
    ],
)
def test_sprayer_indi_and_adrc_roll_step(law, inertia, settling):
    measured = angle_response(rejecting(law, inertia), 20)
    assert measured[0] <= {"indi": 0.1, "adrc": 0.33}[law] and measured[2] == about(settling)


@pytest.mark.parametrize("law", ["indi", "adrc"])
def test_a_steady_torque_leaves_no_offset(law):
    flight = rejecting(law, 1.3773, events=[{"at": 2, "push": {"torque": [2, 0, 0], "duration": 5}}])
    miss = abs(attitudes(flight).as_euler("xyz", degrees=True)[200:, 0] - 20)
    assert miss.max() > 0.1 and miss[-1] < 0.01
