"""The manifests in examples/manifests, against each project's equations. docs/exporting.md names the versions."""

from collections import deque

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from helpers import ROOT, fly, make_case, write
from hil.control.fit import check_fit
from hil.control.policy import find_controller
from hil.maths.vector import Vec3
from hil.spec import document
from policies.bench import AIM_POSITION, Bench, quaternion
from policies.linear import onnx_model

MANIFESTS = ROOT / "examples" / "manifests"
RPM = np.pi / 30
# A rotor's corner as the signs of forward and left, and its spin seen from above.
FRONT_RIGHT, REAR_RIGHT, REAR_LEFT, FRONT_LEFT = (1, -1, "ccw"), (-1, -1, "cw"), (-1, 1, "ccw"), (1, 1, "cw")
CLOCKWISE = [FRONT_RIGHT, REAR_RIGHT, REAR_LEFT, FRONT_LEFT]
DIAGONALS_FIRST = [FRONT_RIGHT, REAR_LEFT, FRONT_LEFT, REAR_RIGHT]


class Moment:
    """A random state in ENU and FLU, and the model's answer to it, often past its limits."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.position, self.velocity, self.rates = random.uniform(-3, 3, (3, 3))
        self.roll, self.pitch, self.yaw = random.uniform(-1, 1, 3) * [np.pi, 1.5, np.pi]
        self.attitude = Rotation.from_euler("ZYX", [self.yaw, self.pitch, self.roll])
        self.action = random.uniform(-1.3, 1.3, 4)

    def shown_by(self, bench, previous_action=None):
        return bench.observe(
            previous_action,
            position_world=Vec3(*self.position),
            velocity_world=Vec3(*self.velocity),
            attitude=quaternion(self.attitude),
            rates_body=Vec3(*self.rates),
        )


MOMENTS = [Moment(seed) for seed in range(40)]


def bench_of(name, vehicle, **output):
    manifest = dict(document.load(MANIFESTS / f"{name}.yaml"))
    manifest["outputs"] = [{**entry, **output} for entry in manifest["outputs"]]
    return Bench(vehicle, **manifest)


def speeds_at(corners, bench, action):
    """Found by where each rotor is and how it spins, not by its number."""
    places = [(*np.sign(rotor.position[:2]), rotor.spin) for rotor in bench.vehicle.rotors]
    speeds = dict(zip(places, bench.act(action).command.speeds, strict=True))
    return np.array([speeds[corner] for corner in corners])


def quad_with(folder, thrust_coefficient):
    """Light enough for PX4's default parameters."""
    changes = {"mass": "400 g", "propeller": {"thrust_coefficient": thrust_coefficient}, "motor": {"max_speed": 2500}}
    return str(write(folder, "small.yaml", {"extends": f"{ROOT}/fixtures/vehicles/x500.yaml", **changes}))


def test_px4s_inputs():
    def in_ned(east, north, up):
        return np.array([north, east, -up])

    half_roll, quarter_yaw = np.diag([1, -1, -1]), np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    to_network = half_roll @ quarter_yaw
    bench = bench_of("px4_mc_nn_control", "x500")
    for now in MOMENTS:
        # As PX4 has the state: its heading is clockwise from north, and a nose that rises has a positive pitch.
        attitude = Rotation.from_euler("ZYX", [np.pi / 2 - now.yaw, -now.pitch, now.roll]).as_matrix()
        gyro = now.rates * [1, -1, -1]
        expected = [
            to_network @ (in_ned(*AIM_POSITION) - in_ned(*now.position)),
            *(to_network @ attitude @ half_roll)[:2],
            to_network @ in_ned(*now.velocity),
            half_roll @ gyro,
        ]
        assert_allclose(now.shown_by(bench), np.concatenate(expected), atol=1e-9)


@pytest.mark.parametrize("ratio", [1, 1.3], ids=["true coefficient", "another coefficient"])
def test_px4s_rotor_speeds(tmp_path, ratio):
    coefficient, slowest, fastest = 1.2e-5, 1000, 22000
    changes = {"scale": ratio, "offset": ratio} if ratio != 1 else {}
    bench = bench_of("px4_mc_nn_control", quad_with(tmp_path, ratio * coefficient / (2 * np.pi) ** 2), **changes)
    for now in MOMENTS:
        rpm = 60 * np.sqrt((now.action.clip(-1, 1) + 1) / coefficient)
        assert_allclose(speeds_at(DIAGONALS_FIRST, bench, now.action) / RPM, rpm.clip(slowest, fastest), rtol=1e-4)


def test_aerial_gyms_inputs():
    bench = bench_of("aerial_gym", "x500")
    for now in MOMENTS:
        expected = [AIM_POSITION - now.position, *now.attitude.as_matrix()[:2], now.velocity, now.rates]
        assert_allclose(now.shown_by(bench), np.concatenate(expected), atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "corners", "least", "most"),
    [({}, DIAGONALS_FIRST, 0, 8), ({"scale": "0.5 N", "offset": "0.7 N", "order": None}, CLOCKWISE, 0.2, 1.2)],
    ids=["px4", "end_to_end"],
)
def test_aerial_gyms_thrusts(changes, corners, least, most):
    bench = bench_of("aerial_gym", "x500", **changes)
    for now in MOMENTS:
        thrusts = bench.vehicle.propeller.thrust_coefficient * speeds_at(corners, bench, now.action) ** 2
        assert_allclose(thrusts, np.interp(now.action, [-1, 1], [least, most]), atol=1e-9)


def test_isaac_labs_inputs_and_wrench():
    bench = bench_of("isaac_lab", "crazyflie")
    for now in MOMENTS:
        to_body = now.attitude.inv().apply
        expected = [to_body(now.velocity), now.rates, to_body([0, 0, -1]), to_body(AIM_POSITION - now.position)]
        assert_allclose(now.shown_by(bench), np.concatenate(expected), atol=1e-9)
        demand, (lift, *turn) = bench.act(now.action), now.action.clip(-1, 1)
        assert_allclose(demand.force_body, [0, 0, 1.9 * 0.027 * 9.81 * (lift + 1) / 2], atol=1e-12)
        assert_allclose(demand.torque_body, 0.01 * np.array(turn))


def test_gym_pybullet_drones_inputs_action_buffer_and_speeds():
    bench, hover = bench_of("gym_pybullet_drones", "crazyflie"), np.sqrt(9.8 * 0.027 / (4 * 3.16e-10))
    buffer, previous = deque([np.zeros(4)] * 15, maxlen=15), None
    for now in MOMENTS:
        position = now.position - AIM_POSITION + [0, 0, 1]  # the setpoint stands for its fixed target
        state = [position, [now.roll, now.pitch, now.yaw], now.velocity, now.attitude.apply(now.rates)]
        assert_allclose(now.shown_by(bench, previous), np.concatenate([*state, *buffer]), atol=1e-9)
        previous = now.action
        buffer.append(now.action.clip(-1, 1))  # Stable-Baselines3 clips before the environment sees it
        assert_allclose(speeds_at(CLOCKWISE, bench, now.action) / RPM, hover * (1 + 0.05 * buffer[-1]), rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "vehicle", "shape", "rate"),
    [
        ("px4_mc_nn_control", "x500", (1, 15), 400),
        ("aerial_gym", "x500", ("batch", 15), 100),
        ("isaac_lab", "crazyflie", (1, 12), 50),
        ("gym_pybullet_drones", "crazyflie", ("batch", 1, 72), 30),
    ],
)
def test_a_copy_beside_a_model_flies_at_the_projects_rate(tmp_path, name, vehicle, shape, rate):
    model = onnx_model(shape[:-1], weights=np.zeros((shape[-1], 4), np.float32))
    (tmp_path / "mine.onnx").write_bytes(model.SerializeToString())
    write(tmp_path, "mine.yaml", (MANIFESTS / f"{name}.yaml").read_text())
    case = make_case(vehicle=vehicle, duration="0.2 s")
    check_fit(policy := find_controller(str(tmp_path / "mine.onnx"), case.vehicle), case.vehicle)
    assert policy.rate == rate
    flight = fly(case, tmp_path / "mine.onnx", trials=2)
    assert not flight.crashed.any(), flight.fault
