"""A quad in a wind, against RotorPy, which works out every force and torque itself.

Covers: the rigid body with products of inertia, rotors above the centre of mass, first-order motors
and their command limit, thrust, drag torque, rotor drag, inflow, body drag and steady wind.
"""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oracles.comparison import Path, gap_between, path_of
from sim.scripted import X500_HOVER, exact_case, fly_script

multirotor = pytest.importorskip("rotorpy.vehicles.multirotor", reason="rotorpy comes with the dev extra")

WIND, VELOCITY, RATES = [2.0, -1.0, 0.0], [1.0, 0.5, 0.0], [0.3, -0.2, 0.5]
# An x500 with only what RotorPy can model: one motor lag, and rotors without inertia.
QUAD = {
    "inertia_products": [0.001, -0.002, 0.0015],
    "drag_area": 0.04,
    "motor": {"lag": 0.025, "lag_down": 0.025, "max_speed": 860},
    "propeller": {"inertia": 0, "inflow": 2.0},
}


def speeds_at(time):
    roll, pitch, yaw = 12 * np.cos(5 * time), 9 * np.cos(4 * time), 45 * np.sin(3 * time)
    mix = np.array([[-1, -1, -1], [-1, 1, 1], [1, 1, -1], [1, -1, 1]])
    return X500_HOVER + 30 + 40 * np.sin(6 * time) + mix @ [roll, pitch, yaw]


def ours(*changes, **options):
    wind = {"speed": float(np.linalg.norm(WIND)), "direction": WIND}
    case = exact_case(QUAD, *changes, wind=wind, initial={"velocity": VELOCITY, "rates": RATES})
    return path_of(fly_script(case, speeds_at, **options)[0])


@pytest.fixture(scope="module")
def theirs():
    k_f, arm, body_drag = 8.54858e-6, 0.174, 0.5 * 1.225 * 0.04
    corners = [(1, -1), (-1, -1), (-1, 1), (1, 1)]
    parameters = {
        "mass": 2.064,
        **{"Ixx": 0.0239, "Iyy": 0.0239, "Izz": 0.0440, "Ixy": 0.001, "Ixz": -0.002, "Iyz": 0.0015},
        **dict.fromkeys(("c_Dx", "c_Dy", "c_Dz"), body_drag),
        "num_rotors": 4,
        "rotor_pos": {f"r{i}": np.array([x * arm, y * arm, 0.06]) for i, (x, y) in enumerate(corners)},
        "rotor_directions": np.array([-1, 1, -1, 1]),  # of the torque on the body
        **{"rotor_speed_min": 0, "rotor_speed_max": 860, "tau_m": 0.025},
        **{"k_eta": k_f, "k_m": 0.016 * k_f, "k_d": 8.064e-5, "k_z": k_f * 2.0 / 0.127},
    }
    state = {
        "x": np.array([0.0, 0.0, 50.0]),
        "v": np.array(VELOCITY),
        "q": np.array([0.0, 0.0, 0.0, 1.0]),
        "w": np.array(RATES),
        "wind": np.array(WIND),
        "rotor_speeds": np.full(4, X500_HOVER),
    }
    accurate = {"method": "DOP853", "rtol": 1e-10, "atol": 1e-12}
    vehicle, states = multirotor.Multirotor(parameters, state, integrator_kwargs=accurate), [state]
    for tick in range(200):
        states.append(vehicle.step(states[-1], {"cmd_motor_speeds": speeds_at(tick / 100)}, 0.01))
    return Path(np.array([s["x"] for s in states]), Rotation.from_quat([s["q"] for s in states]))


def test_the_flights_agree(theirs):
    gap = gap_between(ours(), theirs)
    print(f"\nRotorPy: {gap}, over {theirs.metres:.1f} m and {theirs.degrees:.0f} deg")
    assert theirs.metres > 2 and theirs.degrees > 40
    assert max(speeds_at(tick / 100).max() for tick in range(200)) > 860
    assert gap.agrees, gap


def test_the_gap_is_of_second_order_in_the_step(theirs):
    coarse, fine = (gap_between(ours(longest_step=step), theirs).millimetres for step in (0.01, 0.005))
    assert 3 < coarse / fine < 5


@pytest.mark.parametrize(
    "error",
    [
        {"inertia": [0.0239 * 1.01, 0.0239, 0.0440]},
        {"inertia_products": [-0.001, -0.002, 0.0015]},
        {"drag_area": 0.042},
        {"delay": "1 ms"},
        {"motor": {"lag": 0.026, "lag_down": 0.026}},
        {"motor": {"max_speed": 870}},
        {"propeller": {"drag": 8.064e-5 * 1.01}},
        {"propeller": {"inflow": 2.02}},
        {"propeller": {"torque_ratio": 0.016 * 1.01}},
    ],
    ids=str,
)
def test_a_small_error_in_our_model_shows(theirs, error):
    assert not gap_between(ours(error), theirs).agrees
