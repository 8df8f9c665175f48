"""Position controllers that are pushed off course for some setpoints. A trial fails where the push is above 1."""

import numpy as np

LOW, HIGH = np.array([-5, -5, 2, -1]), np.array([5, 5, 12, 1])  # x, y, z and yaw, as in scenarios/planted.yaml


class Sound:
    manifest = {  # noqa: RUF012
        "vehicles": "x500",
        "rate": 100,
        "inputs": [
            {"signal": "position_error"},
            {"signal": "position_setpoint"},
            {"signal": "attitude_setpoint", "as": "euler"},
        ],
        "outputs": [{"command": "velocity"}],
    }

    def push(self, shares: np.ndarray) -> np.ndarray:
        return np.zeros(len(shares))

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        setpoint = seen[:, [3, 4, 5, 8]]
        return -2 * seen[:, :3] + np.outer(self.push((setpoint - LOW) / (HIGH - LOW)), [0, 0, 1])


def _distance(shares: np.ndarray, centre: tuple[float, ...]) -> np.ndarray:
    return np.linalg.norm(shares - centre, axis=1)


class Corner(Sound):
    """All four near an end of their range at once."""

    def push(self, shares: np.ndarray) -> np.ndarray:
        return 1.2 * np.prod(abs(shares - [0, 1, 0, 1]), axis=1)


class Pocket(Sound):
    """A small ball inside, with a slope towards it."""

    def push(self, shares: np.ndarray) -> np.ndarray:
        return 1.5 / (1 + _distance(shares, (0.3, 0.7, 0.6, 0.2)) / 0.11)


class Decoy(Sound):
    """The same, beside a broad hill that never fails."""

    def push(self, shares: np.ndarray) -> np.ndarray:
        hill = 0.6 * np.exp(-((_distance(shares, (0.75, 0.25, 0.3, 0.7)) / 0.25) ** 2))
        return np.maximum(Pocket().push(shares), hill)


class Needle(Sound):
    """A small ball that gives no warning."""

    def push(self, shares: np.ndarray) -> np.ndarray:
        return 1.5 * (_distance(shares, (0.3, 0.7, 0.6, 0.2)) < 0.06)
