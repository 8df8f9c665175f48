"""How far apart two simulators' flights are."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from sim.scripted import attitudes, series


class Path(NamedTuple):
    """Of the body's origin, at every control tick."""

    positions: np.ndarray
    attitudes: Rotation

    @property
    def metres(self):
        return np.linalg.norm(self.positions - self.positions[0], axis=1).max()

    @property
    def degrees(self):
        return np.degrees((self.attitudes[0].inv() * self.attitudes).magnitude().max())


class Gap(NamedTuple):
    """The largest over the flight."""

    millimetres: float
    degrees: float

    @property
    def agrees(self):
        return self.millimetres < 1 and self.degrees < 0.1

    def __str__(self):
        return f"{self.millimetres:.3g} mm and {self.degrees:.2g} deg"


def path_of(flight):
    assert not flight.crashed.any()
    return Path(series(flight, "position"), attitudes(flight))


def gap_between(ours, theirs):
    distance = np.linalg.norm(ours.positions - theirs.positions, axis=1)
    angle = (ours.attitudes.inv() * theirs.attitudes).magnitude()
    return Gap(1000 * distance.max(), np.degrees(angle.max()))
