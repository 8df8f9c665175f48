"""The `vicon` section of a rig file: the motion-capture room, and the limits of its interlock."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hil.maths.vector import ZERO
from hil.spec.conditions import Room
from hil.spec.errors import FieldError
from hil.spec.model import Model, Position, Size, number

EMULATOR = "emulator"
_LARGEST_ROOM = 200.0  # m


class RoomLimits(Model):
    tilt: Annotated[float, number("angle", positive=True, high=math.pi)] = math.radians(45)
    speed: Annotated[float, number("speed", positive=True, high=15)] = 3.0
    throttle: Annotated[float, number("ratio", positive=True, high=1)] = 0.95
    current: Annotated[float, number("current", positive=True)] | None = None
    pose_age: Annotated[float, number("time", low=0.02, high=0.5)] = 0.25
    cut_beyond: Size = 1.0  # outside the bounds, where the motors are cut in the air


class Vicon(Model):
    address: str
    client: Literal["own", "sdk"] = "own"
    vehicle: str
    subject: str | None = None
    origin: Position = ZERO  # of the scenarios, on the floor, in Vicon's axes
    bounds: Room
    fan: bool = False
    scenarios: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    limits: RoomLimits = Field(default_factory=RoomLimits)
    faults: tuple[str, ...] = ()  # as for `hil emulate vicon --fault`

    @property
    def starts_emulator(self) -> bool:
        return self.address.lower() == EMULATOR

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        sizes = {"bounds": max(self.bounds.high - self.bounds.low), "origin": max(map(abs, self.origin))}
        for key in (key for key, size in sizes.items() if size > _LARGEST_ROOM):
            raise FieldError(f"this is over {_LARGEST_ROOM:g} m. A bare number is in metres: add 'mm'.", key)
        if self.bounds.low.z > 0:
            raise FieldError("the vehicle starts on the floor. Give a z of 0.", "bounds", "low")
        if self.faults and not self.starts_emulator:
            raise FieldError("only the emulator can be given faults. Remove this.", "faults")
        return self
