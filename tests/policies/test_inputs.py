"""What a policy is shown, against SciPy's rotations and sums done by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hil.maths.rotation import LEVEL, Quat
from hil.maths.vector import Vec3
from hil.spec.manifest import ATTITUDE_SIZES, INPUTS
from policies import bench
from policies.bench import AIM_ATTITUDE, ATTITUDE, FRAMES, FRD, Bench, written_as

IN_WORLD_AXES = {
    "position": bench.POSITION,
    "velocity": bench.VELOCITY,
    "position_setpoint": bench.AIM_POSITION,
    "velocity_setpoint": bench.AIM_VELOCITY,
    "acceleration_setpoint": bench.AIM_ACCELERATION,
    "position_error": bench.POSITION - bench.AIM_POSITION,
    "velocity_error": bench.VELOCITY - bench.AIM_VELOCITY,
}
BODY_IN_WORLD_AXES = {
    "rates": ATTITUDE.apply(bench.RATES),
    "specific_force": ATTITUDE.apply(bench.FORCE),
    "gravity": np.array([0, 0, -1.0]),
    "rates_setpoint": AIM_ATTITUDE.apply(bench.AIM_RATES),
    "rates_error": ATTITUDE.apply(bench.RATES) - AIM_ATTITUDE.apply(bench.AIM_RATES),
}
_ROTORS = np.arange(6)
ON_THE_OMAV = {
    "rotor_speed": 200 + 10 * _ROTORS,
    "rotor_speed_command": 250 + 10 * _ROTORS,
    "rotor_thrust": 1.8e-5 * (200 + 10 * _ROTORS) ** 2,
    "rotor_thrust_command": 1.8e-5 * (250 + 10 * _ROTORS) ** 2,
    "tilt": 0.1 * (_ROTORS + 1),
    "tilt_command": -0.2 * (_ROTORS + 1),
    "mass": [4.34],
    "inertia": [0.117, 0.120, 0.228],
    "thrust_setpoint": [bench.THRUST],
    "tank_liquid": [0],
}


def seen(signal, form=None, **keys):
    return Bench(inputs=[{"signal": signal, "as": form, **keys}]).observe()


@pytest.mark.parametrize("signal", [*IN_WORLD_AXES, *BODY_IN_WORLD_AXES])
def test_vectors_in_every_frame(signal):
    in_world = (IN_WORLD_AXES | BODY_IN_WORLD_AXES)[signal]
    for frame, to_world in FRAMES.items():
        assert_allclose(seen(signal, frame=frame), to_world.inv().apply(in_world), atol=1e-12, err_msg=frame)
    assert seen(signal) == seen(signal, frame="world" if signal in IN_WORLD_AXES else "body")


@pytest.mark.parametrize("form", ATTITUDE_SIZES)
def test_attitudes_against_every_frame(form):
    for signal, attitude in (("attitude", ATTITUDE), ("attitude_setpoint", AIM_ATTITUDE)):
        for frame in ("world", "heading", "setpoint_heading", "ned", "setpoint_ned"):
            expected = FRAMES[frame].inv() * (attitude * FRD if "ned" in frame else attitude)
            assert_allclose(seen(signal, form, frame=frame), written_as(form, expected), atol=1e-9, err_msg=frame)
        assert_allclose(seen(signal, form, sign=-1), written_as(form, attitude.inv()), atol=1e-9)


@pytest.mark.parametrize("form", ATTITUDE_SIZES)
def test_attitude_error_in_every_frame(form):
    assert_allclose(seen("attitude_error", form), written_as(form, AIM_ATTITUDE.inv() * ATTITUDE), atol=1e-9)
    assert_allclose(seen("attitude_error", form, sign=-1), written_as(form, ATTITUDE.inv() * AIM_ATTITUDE), atol=1e-9)
    for frame, to_world in FRAMES.items():
        expected = to_world.inv() * ATTITUDE * AIM_ATTITUDE.inv() * to_world
        assert_allclose(seen("attitude_error", form, frame=frame), written_as(form, expected), atol=1e-9, err_msg=frame)


def test_both_quaternions_of_one_attitude_look_the_same():
    both = [Bench(inputs=[{"signal": "attitude", "as": "wxyz"}]).observe(attitude=LEVEL.scaled(s)) for s in (1, -1)]
    assert both == [(1, 0, 0, 0)] * 2


@pytest.mark.parametrize("signal", ON_THE_OMAV)
def test_signals_without_a_frame(signal):
    stages = Bench("omav", takes="attitude", inputs=[{"signal": signal}], outputs=[{"command": "torque"}])
    assert_allclose(stages.observe(), ON_THE_OMAV[signal])


def test_the_tank_gauge_and_the_motor_lag():
    stages = Bench("sprayer", inputs=[{"signal": "tank_liquid"}, {"signal": "rotor_lag"}])
    assert_allclose(stages.observe(tank_liquid=4.0), [4.0, 0.035])


def test_no_signal_is_left_untested():
    by_name = {"attitude", "attitude_setpoint", "attitude_error", "rotor_lag", "previous_action"}
    assert set(INPUTS) == {*IN_WORLD_AXES, *BODY_IN_WORLD_AXES, *ON_THE_OMAV, *by_name}


@pytest.mark.parametrize(
    ("keys", "expected"),  # of a position of [1, -2, 3]
    [
        ({"sign": -1}, [-1, 2, -3]),
        ({"clip": "150 cm"}, [1, -1.5, 1.5]),
        ({"sign": -1, "clip": [-2, 1]}, [-1, 1, -2]),
        ({"clip": 2, "scale": [1, 2, 3], "offset": 10}, [11, 6, 16]),
        ({"mean": [1, 1, 0], "std": [1, 2, 4]}, [0, -1.5, 0.75]),
        ({"scale": 2, "offset": 1, "mean": 3, "std": 0.5, "clip_normalised": 10}, [0, -10, 8]),
        ({"order": [2, 0], "scale": [10, 100]}, [30, 100]),
        ({"as": "sin_cos"}, [*np.sin([1, -2, 3]), *np.cos([1, -2, 3])]),
    ],
    ids=str,
)
def test_sign_clip_scale_and_normalisation(keys, expected):
    assert_allclose(seen("position", **keys), expected)


def test_previews_go_by_their_time_and_not_by_their_place_in_the_list():
    (near, far), terms = bench.PREVIEWS, [("position_error", 0.5), ("velocity_setpoint", 0.2), ("velocity_error", 0.5)]
    stages = Bench(inputs=[{"signal": signal, "ahead": ahead} for signal, ahead in terms])
    assert_allclose(stages.observe(), [*bench.POSITION - far[0], *near[1], *bench.VELOCITY - far[1]])


@pytest.mark.parametrize(
    ("term", "whole", "expected"),  # of a signal that counts 1, 2, 3, 4
    [
        ({"history": 3}, {}, [(1, 1, 1), (1, 1, 2), (1, 2, 3), (2, 3, 4)]),
        ({"history": 2}, {"history_order": "newest_first"}, [(1, 1), (2, 1), (3, 2), (4, 3)]),
        ({"history": 2}, {"history_start": "zeros"}, [(0, 1), (1, 2), (2, 3), (3, 4)]),
        ({"ticks_ago": 2}, {"history_start": "zeros"}, [(0,), (0,), (1,), (2,)]),
        ({"ticks_ago": 1, "history": 2}, {}, [(1, 1), (1, 1), (1, 2), (2, 3)]),
        ({"order": [0, 1], "history": 2}, {}, [(1, -1, 1, -1), (1, -1, 2, -2), (2, -2, 3, -3), (3, -3, 4, -4)]),
        ({"history": 2}, {"history": 2}, [(1, 1, 1, 1), (1, 1, 1, 2), (1, 2, 2, 3), (2, 3, 3, 4)]),
    ],
)
def test_history(term, whole, expected):
    stages = Bench(inputs=[{"signal": "position", "order": [0], **term}], **whole)
    assert [stages.observe(position_world=Vec3(n, -n, 0.0)) for n in (1.0, 2.0, 3.0, 4.0)] == expected


def test_a_history_of_whole_frames_keeps_each_frame_together():
    stages = Bench(inputs=[{"signal": name, "order": [0]} for name in ("position", "velocity")], history=2)
    stages.observe(position_world=Vec3(5.0, 0, 0), velocity_world=Vec3(6.0, 0, 0))
    assert stages.observe() == (5, 6, bench.POSITION[0], bench.VELOCITY[0])


def test_past_actions_are_clipped_but_neither_scaled_nor_reordered():
    output = {"command": "throttle", "clip": 1, "scale": 0.5, "offset": 0.5, "order": [3, 2, 1, 0]}
    stages = Bench(inputs=[{"signal": "previous_action", "history": 2}], outputs=[output])
    stages.observe([0.1, 0.2, 0.3, 0.4])
    assert stages.observe([-5, 0.6, 0.7, 5]) == (0.1, 0.2, 0.3, 0.4, -1, 0.6, 0.7, 1)


@pytest.mark.parametrize("form", ATTITUDE_SIZES)
def test_torch_differentiates_an_observation_even_when_level(form):
    torch = pytest.importorskip("torch", reason="gradients need torch")
    inputs = [
        {"signal": "attitude", "as": form},
        {"signal": "rates_error", "frame": "heading", "clip": 9, "history": 2},
    ]

    def observed(attitude, rates):
        return Bench(inputs=inputs).observe(attitude=Quat(*attitude), rates_body=Vec3(*rates))

    state = [torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in (LEVEL, bench.RATES)]
    assert torch.autograd.gradcheck(observed, state, fast_mode=True)
