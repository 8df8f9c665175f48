"""A position and attitude controller in NumPy, as a user would write one, from the state to rotor thrusts."""

import numpy as np

_MASS, _INERTIA = 2.064, np.array([0.0239, 0.0239, 0.044])
_ARM, _TORQUE_RATIO = 0.174, 0.016
_WRENCH_OF_THRUSTS = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]])
_MIXER = np.linalg.inv(_WRENCH_OF_THRUSTS * np.array([[1], [_ARM], [_ARM], [_TORQUE_RATIO]]))


class Geometric:
    manifest = {  # noqa: RUF012
        "vehicles": "x500",
        "rate": "100 Hz",
        "inputs": [
            {"signal": "position_setpoint"},
            {"signal": "position"},
            {"signal": "velocity"},
            {"signal": "attitude", "as": "matrix_rows"},
            {"signal": "rates"},
        ],
        "outputs": [{"command": "rotor_thrust"}],
    }

    def __call__(self, seen):
        wanted, position, velocity, rates = seen[:, :3], seen[:, 3:6], seen[:, 6:9], seen[:, 18:]
        rotation = seen[:, 9:18].reshape(-1, 3, 3)
        force = _MASS * (9 * (wanted - position) - 5 * velocity + (0, 0, 9.81))
        force_body = np.einsum("nij,ni->nj", rotation, force)
        up = force_body / np.linalg.norm(force_body, axis=1, keepdims=True)
        turn = np.column_stack([-up[:, 1], up[:, 0], -0.2 * np.arctan2(rotation[:, 1, 0], rotation[:, 0, 0])])
        torque = _INERTIA * (150 * turn - 18 * rates)
        return np.column_stack([force_body[:, 2], torque]) @ _MIXER.T
