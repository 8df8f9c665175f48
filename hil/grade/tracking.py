"""A flight's errors against its setpoint, over time."""

from functools import cached_property

import numpy as np

from hil.flight import Flight
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3

PARTS = {
    "position": ("position", slice(0, 3)),
    "horizontal": ("position", slice(0, 2)),
    **{name: ("position", slice(i, i + 1)) for i, name in enumerate("xyz")},
    "attitude": ("attitude", slice(0, 3)),
    **{name: ("attitude", slice(i, i + 1)) for i, name in enumerate(("roll", "pitch", "yaw"))},
    "tilt": ("tilt", slice(0, 2)),
}


class Tracking:
    """Actual minus wanted, as parts of (samples, trials). Each is worked out once, when first asked for."""

    def __init__(self, flight: Flight) -> None:
        self.flight = flight
        self._squares: dict[str, np.ndarray] = {}

    def _against_setpoint(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        time, values = self.flight.channels[name]
        return values, self.flight.held(f"{name}_setpoint", time)

    @cached_property
    def position(self) -> Vec3:
        actual, wanted = self._against_setpoint("position")
        return Vec3(*(actual - wanted))

    @cached_property
    def _turn(self) -> Quat:
        actual, wanted = self._against_setpoint("attitude")
        return Quat(*wanted).inverse() @ Quat(*actual)

    @cached_property
    def attitude(self) -> Vec3:
        """A rotation vector in the setpoint's axes."""
        return self._turn.rotation_vector()

    @cached_property
    def tilt(self) -> Vec3:
        """Between the body's z axis and the setpoint's, whatever the yaw."""
        axis = self._turn.matrix().T.z
        lean = axis.horizontal() + Vec3(1e-9, 0.0, 0.0)  # upside down has a direction too
        return lean.unit() * np.arctan2(lean.norm(), axis.z)

    def time(self, error: str) -> np.ndarray:
        return self.flight.channels["position" if PARTS[error][0] == "position" else "attitude"].time

    def parts(self, error: str) -> tuple[np.ndarray, ...]:
        whole, parts = PARTS[error]
        return tuple(getattr(self, whole)[parts])

    def squared(self, error: str) -> np.ndarray:
        if error not in self._squares:
            first, *others = (part * part for part in self.parts(error))
            self._squares[error] = sum(others, first)
        return self._squares[error]
