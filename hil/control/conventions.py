"""Between our frames and whichever a policy was trained in."""

from collections.abc import Sequence

from hil.maths.frames import swap_attitude, swap_enu_ned, swap_flu_frd
from hil.maths.rotation import LEVEL, Quat, from_euler
from hil.maths.scalar import Scalar, cos, sin
from hil.maths.tree import leaves
from hil.maths.vector import Vec3

_UPSIDE_DOWN = {"frd": "body", "setpoint_ned": "setpoint_heading"}  # each is the other, rolled by half a turn


def _turned_over(attitude: Quat) -> Quat:
    return Quat(attitude.w, *swap_flu_frd(attitude.vector))


class Axes:
    """The frames that a manifest can name, at one instant."""

    def __init__(self, attitude: Quat, setpoint_attitude: Quat) -> None:
        self._to_world = {
            "world": LEVEL,
            "body": attitude,
            "heading": from_euler(0.0, 0.0, attitude.euler().z),
            "setpoint_heading": from_euler(0.0, 0.0, setpoint_attitude.euler().z),
        }

    def vector(self, value: Vec3, source: str, target: str) -> Vec3:
        if source == "ned":
            return self.vector(swap_enu_ned(value), "world", target)
        if source in _UPSIDE_DOWN:
            return self.vector(swap_flu_frd(value), _UPSIDE_DOWN[source], target)
        if target == "ned":
            return swap_enu_ned(self.vector(value, source, "world"))
        if target in _UPSIDE_DOWN:
            return swap_flu_frd(self.vector(value, source, _UPSIDE_DOWN[target]))
        if source == target:
            return value
        return self._to_world[target].matrix().T @ (self._to_world[source].matrix() @ value)

    def attitude_in(self, frame: str, attitude: Quat) -> Quat:
        if frame in _UPSIDE_DOWN:
            return _turned_over(self.attitude_in(_UPSIDE_DOWN[frame], attitude))
        return swap_attitude(attitude) if frame == "ned" else self._to_world[frame].inverse() @ attitude

    def attitude_from(self, frame: str, attitude: Quat) -> Quat:
        if frame in _UPSIDE_DOWN:
            return self.attitude_from(_UPSIDE_DOWN[frame], _turned_over(attitude))
        return swap_attitude(attitude) if frame == "ned" else self._to_world[frame] @ attitude


def written_as(form: str, attitude: Quat) -> list[Scalar]:
    if form == "euler":
        return list(attitude.euler())
    if form == "rotation_vector":
        return list(attitude.rotation_vector())
    if form == "vee":  # of (R - Rᵀ) / 2
        return list(attitude.vector * (2.0 * attitude.w))
    if form.startswith("matrix"):
        return leaves(attitude.matrix() if form == "matrix_rows" else attitude.matrix().T)
    w, x, y, z = attitude.shortest()
    return [w, x, y, z] if form == "wxyz" else [x, y, z, w]


def read_as(form: str, values: Sequence[Scalar]) -> Quat:
    if form == "euler":
        return from_euler(*values)
    if form == "rotation_vector":
        turn = Vec3(*values)
        return Quat(cos(0.5 * turn.norm()), *(turn.unit() * sin(0.5 * turn.norm())))
    w, x, y, z = values if form == "wxyz" else (values[3], *values[:3])
    return Quat(w + 1e-12, x, y, z).unit()
