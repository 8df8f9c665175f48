"""Our ENU world and FLU body against the autopilots' NED and FRD. Each swap is its own inverse."""

import math

from hil.maths.rotation import Quat
from hil.maths.vector import Vec3

_HALF_ROOT = math.sqrt(0.5)


def swap_enu_ned(vector: Vec3) -> Vec3:
    return Vec3(vector.y, vector.x, -vector.z)


def swap_flu_frd(vector: Vec3) -> Vec3:
    return Vec3(vector.x, -vector.y, -vector.z)


def swap_attitude(attitude: Quat) -> Quat:
    """FLU-to-ENU from FRD-to-NED, or back."""
    w, x, y, z = attitude
    return Quat(_HALF_ROOT * (w + z), _HALF_ROOT * (x + y), _HALF_ROOT * (x - y), _HALF_ROOT * (w - z))
