"""The manifest can describe the policies of the sprayer paper and of the OMAV paper."""

import numpy as np
from numpy.testing import assert_allclose

from helpers import fly, make_case, write
from hil.control.stage import Allocation
from hil.maths.vector import UP
from policies import bench
from policies.bench import AIM_ATTITUDE, ATTITUDE, Bench, written_as

ERROR = AIM_ATTITUDE.inv() * ATTITUDE
RPM = np.pi / 30

SPRAYER = {
    "vehicles": "sprayer",
    "rate": "100 Hz",
    "takes": "attitude",
    "inputs": [
        {"signal": "attitude_error", "as": "wxyz"},
        {"signal": "rates", "std": "360 deg/s"},
        {"signal": "inertia", "mean": [1.25, 1.25, 1.95], "std": [0.45, 0.45, 0.15]},
        {"signal": "rotor_lag", "mean": "30 ms", "std": "15 ms"},
    ],
    "outputs": [{"command": "torque", "clip": 1, "per": "maximum"}],
}
OMAV = {
    "vehicles": "omav",
    "rate": "100 Hz",
    "inputs": [
        {"signal": "tilt", "as": "sin_cos"},
        {"signal": "rotor_thrust", "std": "16 N"},
        {"signal": "position_error", "frame": "body"},
        {"signal": "attitude_error", "as": "vee"},
        {"signal": "velocity_error", "frame": "body"},
        {"signal": "rates_error"},
        {"signal": "velocity_error", "frame": "body", "ticks_ago": 1},
        {"signal": "rates_error", "ticks_ago": 1},
        {"signal": "gravity"},
        {"signal": "previous_action"},
    ],
    "outputs": [
        {"command": "tilt_rate", "clip": 1, "scale": "6 rad/s"},
        {"command": "rotor_speed_rate", "clip": 1, "scale": "10000 rpm/s"},
    ],
}


def test_the_sprayers_11_inputs():
    inertia = (np.array([1.066, 0.961, 1.843]) - [1.25, 1.25, 1.95]) / [0.45, 0.45, 0.15]
    expected = [*written_as("wxyz", ERROR), *bench.RATES / (2 * np.pi), *inertia, 1 / 3]
    assert_allclose(Bench("sprayer", **SPRAYER).observe(), expected, atol=1e-6)


def test_the_sprayers_torques_and_mixer():
    stages = Bench("sprayer", **SPRAYER)
    assert_allclose(stages.act([1, -2, 1]).torque_body, [25.12, -25.12, 2.156], rtol=1e-3)
    hovering = stages.act([0.5, 0, 0])._replace(force_body=UP * 8 * 9.81)
    command = Allocation(stages.nominal).step(None, stages.estimate, hovering)[1].command
    assert_allclose(np.array(command.speeds) / 316, [0.4703, 0.4703, 0.6764, 0.6764], atol=1e-4)


def test_the_omavs_51_inputs():
    stages, action = Bench("omav", **OMAV), np.linspace(-1.5, 1.5, 12)
    stages.observe(velocity_world=0 * UP, rates_body=0 * UP)
    tilts, speeds = map(np.array, stages.estimate.actuators[::-1])
    to_body = ATTITUDE.inv().apply
    aim_velocity, aim_rates = to_body(bench.AIM_VELOCITY), ERROR.inv().apply(bench.AIM_RATES)
    expected = [
        *(np.sin(tilts), np.cos(tilts), 1.8e-5 * speeds**2 / 16),
        *(to_body(bench.POSITION - bench.AIM_POSITION), written_as("vee", ERROR)),
        *(to_body(bench.VELOCITY) - aim_velocity, bench.RATES - aim_rates, -aim_velocity, -aim_rates),
        *(to_body([0, 0, -1]), action.clip(-1, 1)),
    ]
    observed = stages.observe(action)
    assert len(observed) == 51
    assert_allclose(observed, np.concatenate(expected), atol=1e-9)


def test_the_omavs_rates_are_integrated_from_trim_and_stop_at_the_limit(tmp_path):
    write(tmp_path, "p.yaml", OMAV)
    source = "def full():\n    return lambda x: 0 * x[:, :12] + ([0.01] * 6 + [5] * 6)"
    flight = fly(make_case(vehicle="omav", duration="0.6 s"), f"{write(tmp_path, 'p.py', source)}:full")
    speeds, tilts = (flight.channels[name].values[:, :-1, 0] for name in ("rotor_speed_command", "tilt_command"))
    assert_allclose(speeds[:, 0], np.sqrt(4.34 * 9.81 / 6 / 1.8e-5), rtol=0.05)
    assert_allclose(np.diff(speeds[:, 1:20]), 100 * RPM, rtol=1e-4)
    assert_allclose(speeds[:, -1], 9000 * RPM, rtol=1e-6)
    assert_allclose(np.diff(tilts[:, 1:]), 0.01 * 0.06, rtol=1e-3)
