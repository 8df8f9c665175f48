"""What a policy's answer commands, against SciPy's rotations and sums done by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hil.spec.manifest import COMMANDED_SIZES
from policies.bench import AIM_ATTITUDE, ATTITUDE, FRAMES, FRD, THRUST, Bench, quaternion, written_as

VECTOR = [0.3, -0.5, 0.7]
WEIGHT, FULL_THRUST = 2.064 * 9.81, 8.54858  # the x500's, and one of its rotors'
LAST_SPEEDS = np.array([250, 260, 270, 280])
SHARES = np.array([0.2, 0.4, 0.6, 0.8])


def demand_of(action, command, **keys):
    takes = "pose" if command in ("position", "velocity") else "attitude"
    return Bench(takes=takes, outputs=[{"command": command, **keys}]).act(action)


@pytest.mark.parametrize("frame", FRAMES)
def test_vectors_from_every_frame(frame):
    in_world = FRAMES[frame].apply(VECTOR)
    in_body = ATTITUDE.inv().apply(in_world)
    assert_allclose(demand_of(VECTOR, "velocity", frame=frame).setpoint.velocity_world, in_world)
    assert_allclose(demand_of(VECTOR, "rates", frame=frame).setpoint.rates_body, in_body)
    wrench = Bench("omav", outputs=[{"command": name, "frame": frame} for name in ("force", "torque")])
    demand = wrench.act([*VECTOR, *np.negative(VECTOR)])
    assert_allclose([demand.force_body, demand.torque_body], [in_body, -in_body])


def test_a_commanded_position_gets_no_feed_forward_from_the_scenario():
    setpoint = demand_of(VECTOR, "position", frame="ned").setpoint
    assert_allclose(setpoint[:3], [[-0.5, 0.3, -0.7], [0, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize("form", COMMANDED_SIZES)
@pytest.mark.parametrize("frame", ["world", "heading", "setpoint_heading", "ned", "setpoint_ned"])
def test_attitudes(form, frame):
    wanted = ATTITUDE * AIM_ATTITUDE
    action = written_as(form, FRAMES[frame].inv() * (wanted * FRD if "ned" in frame else wanted))
    action *= 3 if len(action) == 4 else 1  # a network's quaternion is not of unit length
    setpoint = demand_of(action, "attitude", frame=frame, **{"as": form}).setpoint
    assert_allclose(setpoint.attitude.shortest(), quaternion(wanted).shortest(), atol=1e-9)
    assert setpoint.rates_body == (0, 0, 0)


@pytest.mark.parametrize(("per", "newtons"), [(None, 1), ("weight", WEIGHT), ("maximum", 4 * FULL_THRUST)])
def test_thrust(per, newtons):
    demand = Bench(outputs=[{"command": "thrust", "per": per}, {"command": "rates"}]).act([0.5, *VECTOR])
    assert_allclose([demand.force_body, demand.setpoint.rates_body], [[0, 0, 0.5 * newtons], VECTOR])


def test_without_a_thrust_command_the_shared_stages_keep_theirs():
    assert demand_of(VECTOR, "torque").force_body == (0, 0, THRUST)


@pytest.mark.parametrize(
    ("command", "keys", "speeds"),
    [
        ("throttle", {}, 1000 * SHARES),
        ("throttle", {"clip": 0.5, "scale": 0.5, "offset": 0.5}, [600, 700, 750, 750]),
        ("throttle", {"clip": [0.3, 0.7]}, [300, 400, 600, 700]),
        ("throttle", {"scale": 5, "offset": -1.5}, [0, 500, 1000, 1000]),
        # PX4 counts front right, rear left, front left, rear right.
        ("throttle", {"order": [0, 2, 3, 1], "offset": [0, 0, 0, 0.1]}, [200, 900, 400, 600]),
        ("rotor_speed", {"scale": "6000 rpm"}, 200 * np.pi * SHARES),
        ("rotor_thrust", {"scale": "2 N"}, 1000 * np.sqrt(2 * SHARES / FULL_THRUST)),
        ("rotor_thrust", {"per": "maximum"}, 1000 * np.sqrt(SHARES)),
        ("rotor_thrust", {"per": "weight"}, 1000 * np.sqrt(SHARES * WEIGHT / 4 / FULL_THRUST)),
        ("throttle_rate", {}, LAST_SPEEDS + 10 * SHARES),
        ("rotor_speed_rate", {"scale": -100}, LAST_SPEEDS - SHARES),
        ("rotor_thrust_rate", {"per": "maximum"}, np.sqrt(LAST_SPEEDS**2 + 1e4 * SHARES)),
    ],
)
def test_rotors(command, keys, speeds):
    assert_allclose(demand_of(SHARES, command, **keys).command.speeds, speeds)


def test_a_rate_is_integrated_over_the_policys_own_tick():
    stages = Bench(rate="250 Hz", outputs=[{"command": "rotor_speed_rate"}])
    assert_allclose(stages.act(SHARES).command.speeds, LAST_SPEEDS + SHARES / 250)


def test_tilts_stay_within_their_travel():
    stages = Bench("omav", outputs=[{"command": "tilt", "scale": "90 deg"}, {"command": "throttle"}])
    command = stages.act([1, -1, 0, 2, 99, -99, *[0.5] * 6]).command
    assert_allclose(np.degrees(command.tilts), [90, -90, 0, 180, 1080, -1080])
    assert_allclose(command.speeds, 4500 * np.pi / 30)


def test_torch_differentiates_an_action():
    torch = pytest.importorskip("torch", reason="gradients need torch")
    stages = Bench("omav", outputs=[{"command": "tilt_rate", "clip": 1}, {"command": "rotor_thrust_rate"}])
    action = torch.linspace(-0.9, 0.9, 12, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: sum(stages.act(values).command, ()), [action])
