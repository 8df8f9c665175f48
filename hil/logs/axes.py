"""A file's axes and ways of writing an attitude, to ENU, FLU and wxyz."""

import math
from typing import NamedTuple

import numpy as np

from hil.maths.rotation import LEVEL, Quat, from_euler
from hil.spec.mapping import Form
from hil.spec.signals import SIGNALS

_HALF_ROOT = math.sqrt(0.5)
_TO_HIL = {
    **dict.fromkeys(("enu", "z_up", "flu"), LEVEL),
    "ned": Quat(0.0, _HALF_ROOT, _HALF_ROOT, 0.0),
    "frd": Quat(0.0, 1.0, 0.0, 0.0),
    "y_up": Quat(_HALF_ROOT, _HALF_ROOT, 0.0, 0.0),
}


class Axes(NamedTuple):
    world: str
    body: str

    def converted(self, signal: str, values: object) -> np.ndarray:
        """Values as (parts, samples)."""
        parts, frame = np.asarray(values, float), SIGNALS[signal].frame
        if frame == "attitude":
            return np.array(_TO_HIL[self.world] @ Quat(*parts) @ _TO_HIL[self.body].inverse())
        if frame is None:
            return parts
        # Picked and not multiplied out, so that an axis that is NaN leaves the others alone.
        matrix = np.rint(np.array(_TO_HIL[getattr(self, frame)].matrix()))
        return np.asarray(parts[abs(matrix).argmax(axis=1)] * matrix.sum(axis=1)[:, None])


AUTOPILOT = Axes("ned", "frd")


def quaternions(form: Form, values: object) -> np.ndarray:
    parts = np.asarray(values, float)
    if form == "euler":
        return np.array(from_euler(*parts))
    if form == "rotation_vector":
        angle = np.linalg.norm(parts, axis=0)
        return np.array([np.cos(angle / 2), *(parts * np.sinc(angle / math.tau) / 2)])
    return np.roll(parts, 1, axis=0) if form == "xyzw" else parts
