"""The one gate that every command to a real motor passes, on the bench and in the room."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from hil.devices.operator import Permit
from hil.spec.errors import RigError
from hil.spec.units import display


class Limit(NamedTuple):
    kind: str  # of quantity
    high: float
    low: float = -math.inf


class Stopped(RigError):
    """The interlock has latched."""


class Interlock:
    """It says when to stop, and from then on lets nothing start. How to stop is its user's business."""

    def __init__(self, permit: Permit, limits: Mapping[str, Limit]) -> None:
        if not isinstance(permit, Permit):
            raise Stopped("nobody has armed the rig")
        self._limits = limits
        self.cause = ""  # of the stop. Nothing clears it but a new run

    def trip(self, cause: str) -> None:
        self.cause = self.cause or cause

    def breach(self, readings: Mapping[str, float]) -> str:
        """The first reading that is out of its limits, which NaN always is. Those with no limit are let by."""
        for name, value in readings.items():
            if (limit := self._limits.get(name)) and not limit.low <= value <= limit.high:
                bound = limit.low if value < limit.low else limit.high
                return f"{name} was {display(value, limit.kind)}, and its limit is {display(bound, limit.kind)}"
        return ""

    def check(self, readings: Mapping[str, float] | None = None) -> None:
        """Call it with each reading and before each command. Raises Stopped, now and ever after."""
        if readings and (cause := self.breach(readings)):
            self.trip(cause)
        if self.cause:
            raise Stopped(f"the interlock stopped the run: {self.cause}")
