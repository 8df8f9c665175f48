"""What a scenario does to the vehicle: loads, air, the link, and timed events."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from hil.maths.vector import ZERO, Vec3
from hil.spec import faults
from hil.spec.errors import FieldError
from hil.spec.model import (
    Angle,
    Delay,
    Direction,
    Model,
    Period,
    Position,
    Share,
    Size,
    Speed,
    Time,
    Triple,
    number,
    vector,
)

WIND_AT_20_FEET = {"light": 7.7, "moderate": 15.4, "severe": 23.2}

Flow = Annotated[float, number("flow", low=-0.1, high=0.1)]
Role = Literal["policy", "baseline"]


class Payload(Model):
    mass: Annotated[float, number("mass", low=0)]
    offset: Position = ZERO  # in body axes


class Fan(Model):
    position: Position
    direction: Direction
    speed: Speed
    diameter: Size = 0.5


def _turbulence(written: Any) -> Any:
    return WIND_AT_20_FEET.get(written.lower(), written) if isinstance(written, str) else written


class Wind(Model):
    speed: Speed = 0.0
    direction: Direction = Vec3(1.0, 0.0, 0.0)
    turbulence: Annotated[Speed, BeforeValidator(_turbulence)] | None = None  # or the wind speed at 20 ft


class Gust(Model):
    """It rises and falls as one minus cosine."""

    speed: Speed
    direction: Direction
    duration: Annotated[float, number("time", low=0.05)]  # the air is worked out every 10 ms


class Push(Model):
    force: Annotated[Triple, vector("force")] = ZERO  # in world axes
    torque: Annotated[Triple, vector("torque")] = ZERO  # in body axes
    duration: Period

    @model_validator(mode="after")
    def _pushes(self) -> Self:
        if not self.model_fields_set & {"force", "torque"}:
            raise FieldError("this push does nothing. Give a 'force' or a 'torque'.")
        return self


class Liquid(Model):
    fill: Share = 0.0
    drain: Flow = 0.0  # negative fills it
    slosh: bool | None = None


class Charge(Model):
    charge: Annotated[float, number("ratio", low=0.1, high=1)] = 1.0


class LinkFaults(Model):
    """In each direction between the vehicle and its flight computer."""

    delay: Delay = 0.0
    jitter: Delay = 0.0  # up to this much more
    loss: Share = 0.0  # of messages
    corrupt: Share = 0.0  # of bytes


class Outage(Model):
    duration: Period


class Blackout(Outage):
    of: Literal["everything", "pose"] = "everything"


class Initial(Model):
    """How the flight starts, where not trimmed at the first setpoint."""

    on_ground: bool = False
    offset: Position = ZERO
    velocity: Annotated[Triple, vector("speed", low=-100, high=100)] = ZERO
    attitude: Literal["setpoint", "random"] = "setpoint"
    roll: Angle = 0.0
    pitch: Angle = 0.0
    yaw: Angle = 0.0
    rates: Annotated[Triple, vector("angular speed", low=-100, high=100)] = ZERO

    @model_validator(mode="after")
    def _standing_level(self) -> Self:
        for key in sorted(self.model_fields_set & {"attitude", "roll", "pitch"}):
            if self.on_ground:
                raise FieldError("on the ground, the vehicle stands level. Remove one of the two.", key)
        return self


class Room(Model):
    low: Position
    high: Position

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if min(self.high - self.low) <= 0:
            raise FieldError("it must be above 'low' on every axis. Swap them.", "high")
        return self


class Bounds(Model):
    """Leaving them is a crash."""

    distance: Size = 5.0  # from the box around the path
    tilt: Annotated[float, number("angle", positive=True)] | None = None
    room: Room | None = None


class Event(Model):
    """One thing that happens, `at` a time."""

    at: Time
    attach: Payload | None = None
    drop: Literal["payload"] | None = None
    gust: Gust | None = None
    push: Push | None = None
    fan: Literal["on", "off"] | None = None
    drain: Flow | None = None
    engage: Role | None = None  # the other controller flies until then
    blackout: Blackout | None = None
    reboot: Outage | None = None
    rotor: faults.RotorFault | None = None
    servo: faults.ServoFault | None = None
    gyro: faults.GyroFault | None = None
    accelerometer: faults.AccelerometerFault | None = None
    mocap: faults.MocapFault | None = None
    pose_jump: faults.PoseJump | None = None
    ahrs: faults.AhrsFault | None = None
    tank_gauge: faults.GaugeFault | None = None
    battery: faults.BatteryFault | None = None
    wall: faults.WallFault | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if len(self.model_fields_set) != 2:
            actions = ", ".join(name for name in type(self).model_fields if name != "at")
            raise FieldError(f"an event does one thing. Give exactly one of: {actions}.")
        return self

    @property
    def action(self) -> str:
        return next(iter(self.model_fields_set - {"at"}))

    @property
    def fault(self) -> faults.Fault | None:
        done = getattr(self, self.action)
        return done if isinstance(done, faults.Fault) else None
