"""The sprayer paper's two rewards, of the angle from the target and the body rates."""

import math

from hil.maths.scalar import Scalar, maximum, where
from hil.maths.vector import Vec3

_RATE_WEIGHT = 0.1


def _peak(x: Scalar, near: float, far: float) -> Scalar:
    """1 at zero, 0 at `near` and -1 at `far`, past which the paper leaves it undefined."""
    return where(abs(x) < near, 1.0 - abs(x) / near, maximum((near - abs(x)) / (far - near), -1.0))


def shaped(angle: Scalar, rates: Vec3) -> Scalar:
    return _peak(angle, 0.01, math.pi) + _RATE_WEIGHT * sum(_peak(rate, 0.1, math.tau) for rate in rates)


def squared(angle: Scalar, rates: Vec3) -> Scalar:
    """The paper gives no weights. These keep the shaped reward's ratio, and about its range."""
    return -(angle * angle + _RATE_WEIGHT * rates.dot(rates)) / math.pi**2


REWARDS = {"shaped": shaped, "squared": squared}
