"""What can go wrong with the vehicle, its sensors or the space around it. Controllers are never told."""

from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from hil.maths.vector import Vec3
from hil.spec.errors import FieldError
from hil.spec.model import Angle, Model, Position, Share, Size, Triple, number, pointing, vector
from hil.spec.sensors import Acceleration, AngularSpeed
from hil.spec.units import Quantity, display
from hil.spec.vehicle import Vehicle

_SHORTEST = 0.01  # s, the longest tick: anything shorter could fall between two


def _true(flag: bool) -> bool:
    if not flag:
        raise ValueError("'false' would do nothing. Write 'true', and end the fault with a 'duration'.")
    return flag


Flag = Annotated[bool, AfterValidator(_true)]
Index = Annotated[int, Field(ge=0)]
AngleNoise = Annotated[float, number("angle", low=0)]


class Fault(Model):
    duration: Annotated[float, number("time", low=_SHORTEST)] | None = None  # None: to the end

    overriding: ClassVar[frozenset[str]] = frozenset()  # the effects that hide every other on the same part

    @property
    def effects(self) -> set[str]:
        return self.model_fields_set - {"duration", "index"}

    @property
    def overrides(self) -> bool:
        return bool(self.effects & self.overriding)

    @property
    def part(self) -> str | None:
        """What it acts on, for people. None if any number of them can act at once."""
        return None

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        """Raises FieldError if it would do nothing to this vehicle."""

    def clashes_with(self, later: "Fault", same_start: bool) -> bool:
        """Whether, while both act, one would hide or contradict the other."""
        if self.part is None or self.part != later.part:
            return False
        return self.overrides or bool(self.effects & later.effects) or (same_start and later.overrides)

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not self.effects:
            choices = ", ".join(name for name in type(self).model_fields if name not in ("duration", "index"))
            raise FieldError(f"this fault does nothing. Give one of: {choices}.")
        if self.overrides and len(self.effects) > 1:
            hiding = min(self.effects & self.overriding)
            hidden = min(self.effects - {hiding})
            raise FieldError(f"'{hiding}' would hide it. Remove one of the two.", hidden)
        return self


class _OfOneRotor(Fault):
    index: Index

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if self.index >= len(vehicle.rotors):
            raise FieldError(f"{vehicle.name} has rotors 0 to {len(vehicle.rotors) - 1}. Choose one of them.", "index")


class RotorFault(_OfOneRotor):
    strength: Share | None = None  # of its thrust and drag torque at any speed
    dead: Flag | None = None  # the motor stops

    overriding = frozenset({"dead"})

    @property
    def part(self) -> str:
        return f"rotor {self.index}"


class ServoFault(_OfOneRotor):
    stuck: Flag | None = None
    stuck_at: Angle | None = None
    rate_limit: AngularSpeed | None = None

    overriding = frozenset({"stuck", "stuck_at"})

    @property
    def part(self) -> str:
        return f"servo {self.index}"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if not vehicle.servo:
            raise FieldError(f"{vehicle.name} has no servos. Remove this event.")
        super().check_against(vehicle, at)
        if not vehicle.rotors[self.index].tilt_axis:
            tilting = ", ".join(str(i) for i, rotor in enumerate(vehicle.rotors) if rotor.tilt_axis)
            raise FieldError(f"rotor {self.index} does not tilt. Choose one that does: {tilting}.", "index")
        if self.stuck_at is not None and abs(self.stuck_at) > vehicle.servo.travel:
            travel = display(vehicle.servo.travel, "angle", 4)
            raise FieldError(f"the servo travels {travel} either way. Stay within that.", "stuck_at")
        if self.rate_limit is not None and self.rate_limit > vehicle.servo.rate_limit:
            own = display(vehicle.servo.rate_limit, "angular speed")
            raise FieldError(f"a healthy servo is limited to {own}. Give less, and check the unit.", "rate_limit")


class SensorFault(Fault):
    freeze: Flag | None = None  # the last sample repeats, and looks fresh
    dropout: Flag | None = None  # the last sample stays, and ages

    overriding = frozenset({"freeze", "dropout"})

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if self.overrides and at < 1e-6:
            raise FieldError("the sensor must first give a sample to hold. Start later than 0 s.")


def _check_lasts_a_sample(fault: Fault, rate: float) -> None:
    if fault.duration is not None and fault.duration < 1 / rate - 1e-9:
        period = display(1 / rate, "time")
        raise FieldError(f"this could fall between two samples, which are {period} apart. Lengthen it.", "duration")


class _InertialFault(SensorFault):
    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if self.dropout:
            message = "without IMU samples the controller does not run. Use 'freeze', or a 'blackout' event."
            raise FieldError(message, "dropout")
        super().check_against(vehicle, at)
        _check_lasts_a_sample(self, vehicle.sensors.imu.rate)


class GyroFault(_InertialFault):
    bias: Annotated[Triple, vector("angular speed")] | None = None
    noise: AngularSpeed | None = None

    @property
    def part(self) -> str:
        return "the gyro"


class AccelerometerFault(_InertialFault):
    bias: Annotated[Triple, vector("acceleration")] | None = None
    noise: Acceleration | None = None

    @property
    def part(self) -> str:
        return "the accelerometer"


def _check_mocap(fault: Fault, vehicle: Vehicle, of_attitude: set[str]) -> None:
    if vehicle.sensors.ahrs and (unread := fault.effects & of_attitude):
        message = f"{vehicle.name} takes its attitude from its AHRS, so this would do nothing. Use an 'ahrs' event."
        raise FieldError(message, min(unread))
    _check_lasts_a_sample(fault, vehicle.sensors.mocap.rate)


class MocapFault(SensorFault):
    position_noise: Annotated[float, number("length", low=0)] | None = None
    attitude_noise: AngleNoise | None = None

    @property
    def part(self) -> str:
        return "the motion capture"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        super().check_against(vehicle, at)
        _check_mocap(self, vehicle, {"attitude_noise"})


class PoseJump(Fault):
    """A bias of the motion capture. The angles turn about the body's axes, as when markers are mistaken."""

    position: Position | None = None
    roll: Angle | None = None
    pitch: Angle | None = None
    yaw: Angle | None = None

    @property
    def part(self) -> str:
        return "the motion capture"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        _check_mocap(self, vehicle, {"roll", "pitch", "yaw"})


class AhrsFault(SensorFault):
    bias: Annotated[Triple, vector("angle")] | None = None  # roll, pitch, yaw
    noise: AngleNoise | None = None

    @property
    def part(self) -> str:
        return "the AHRS"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if not vehicle.sensors.ahrs:
            raise FieldError(f"{vehicle.name} has no AHRS. Use a 'mocap' or 'pose_jump' event for its attitude.")
        super().check_against(vehicle, at)
        _check_lasts_a_sample(self, vehicle.sensors.ahrs.rate)


class GaugeFault(Fault):
    """In shares of the tank's capacity."""

    reading: Share | None = None
    bias: Annotated[float, number("ratio", low=-1, high=1)] | None = None

    overriding = frozenset({"reading"})

    @property
    def part(self) -> str:
        return "the tank gauge"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if not vehicle.tank:
            raise FieldError(f"{vehicle.name} has no tank. Remove this event.")


class BatteryFault(Fault):
    sag: Annotated[float, number("ratio", low=0, high=0.99)]  # of the open-circuit voltage

    @property
    def part(self) -> str:
        return "the battery"

    def check_against(self, vehicle: Vehicle, at: float) -> None:
        if not vehicle.battery:
            raise FieldError(f"{vehicle.name} has no battery. Add one to its file or under 'actual', or remove this.")


def _horizontal(direction: Vec3) -> Vec3:
    x, y, z = direction
    if z or not (x or y):
        raise ValueError("a wall stands upright, so the way to it is horizontal. Write it like [1, 0, 0].")
    return Vec3(x, y, Quantity("number", low=0, high=0).parse(0))  # which `vary` cannot tilt either


class Wall(Model):
    """Upright and endless. It stands `distance` from the first setpoint, in `direction`."""

    distance: Size
    direction: Annotated[Triple, pointing(_horizontal)] = Vec3(1.0, 0.0, 0.0)


class WallFault(Wall, Fault):
    pass
