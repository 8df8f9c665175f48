"""The `bench` section of a rig file: a stand with one real rotor on it."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from hil.spec.errors import FieldError, suggestion
from hil.spec.model import Delay, Model, Time, number
from hil.spec.units import UNITS, Quantity
from hil.spec.vehicle import Vehicle

EMULATOR = "emulator"
DriverName = Literal["serial", "flight_stand", "px4", "ardupilot"]
Fault = Literal["spikes", "saturation", "stall", "frozen_speed", "unplugged"]
Fitted = Literal["C_T", "C_M", "speed_constant", "max_speed", "lag", "lag_down", "delay"]

# What a stand can report, and each one's kind of quantity.
CHANNELS = {"speed": "rotor speed", "thrust": "force", "torque": "torque", "voltage": "voltage", "current": "current"}
THROTTLE = "{throttle}"
_IN_A_LINE = {"time": "time", **CHANNELS}
_AS_WEIGHT = {"force": {"g": UNITS["force"]["gf"], "kg": UNITS["force"]["kgf"]}}  # as scales print it

Tolerance = Annotated[float, number("ratio", positive=True, high=0.5)]


def rotor_values(vehicle: Vehicle) -> dict[str, float]:
    """What a fit of this vehicle's rotor should find."""
    blades, motor = vehicle.propeller, vehicle.motor
    values = {
        "C_T": blades.thrust_coefficient,
        "C_M": blades.thrust_coefficient * blades.torque_ratio,
        "speed_constant": motor.max_speed - motor.min_speed,
        "max_speed": motor.max_speed,
        "lag": motor.lag or motor.mean_lag,
        "lag_down": motor.lag_down or motor.lag or motor.mean_lag,
        "delay": vehicle.delay,
    }
    return {name: float(value) for name, value in values.items()}


class Column(NamedTuple):
    name: str  # "_" for one that is not wanted
    scale: float  # to SI


def _column(text: str) -> Column:
    name, _, unit = (part.strip() for part in text.partition(":"))
    if (name := name.lower()) == "_":
        return Column(name, 1.0)
    if name not in _IN_A_LINE:
        raise ValueError(f"a line has no '{name}'. {suggestion(name, [*_IN_A_LINE, '_'])}")
    if not unit:
        raise ValueError(f"{{{name}}} needs its unit, as in {{thrust:gf}}, or {{thrust:0.002 gf}} for raw counts.")
    scale = Quantity(_IN_A_LINE[name]).parse(unit if re.match(r"[-+.\d]", unit) else f"1 {unit}", _AS_WEIGHT)
    if not scale:
        raise ValueError(f"{{{text}}} would always read zero. Give what one count stands for.")
    return Column(name, float(scale))


def split_line(line: str) -> tuple[list[str], list[Column]]:
    """The text around and between the columns, and the columns."""
    parts = re.split(r"{([^{}]*)}", line)
    return parts[::2], [_column(part) for part in parts[1::2]]


def _line(line: str) -> str:
    texts, columns = split_line(line)
    names = [column.name for column in columns if column.name != "_"]
    if any("{" in text or "}" in text for text in texts):
        raise ValueError("a brace has no partner. Write each column like {speed:rpm}.")
    if not all(texts[1:-1]):
        raise ValueError("two columns touch. Put between them what the stand prints there.")
    if len(set(names)) < len(names):
        raise ValueError("a column is named twice. Write {_} for one that is not wanted.")
    if not {"speed", "thrust"} & set(names):
        raise ValueError("nothing here shows that the rotor turns. Add {speed:rpm} or {thrust:gf}.")
    return line


class SerialFormat(Model):
    line: Annotated[str, AfterValidator(_line)] = (
        "{time:us},{speed:rpm},{thrust:gf},{torque:mN m},{voltage:V},{current:A}"
    )
    command: str = THROTTLE
    stop: Annotated[str, Field(min_length=1)] | None = None  # otherwise, the command for no throttle

    @model_validator(mode="after")
    def _commands(self) -> Self:
        if self.command.count(THROTTLE) != 1:
            raise FieldError(f"write {THROTTLE} once, where the number goes, and put it all in quotes.", "command")
        if self.stop and THROTTLE in self.stop:
            raise FieldError("this is sent just as it is. Write the number itself.", "stop")
        return self


class Limits(Model):
    throttle: Annotated[float, number("ratio", low=0.4, high=1)] = 1.0
    current: Annotated[float, number("current", positive=True)] | None = None
    speed: Annotated[float, number("rotor speed", positive=True)] | None = None
    sample_age: Annotated[float, number("time", low=0.005, high=0.25)] = 0.2


class Tolerances(Model):
    C_T: Tolerance = 0.05
    C_M: Tolerance = 0.1
    speed_constant: Tolerance = 0.1
    max_speed: Tolerance = 0.05
    lag: Tolerance = 0.25
    lag_down: Tolerance = 0.25
    delay: Annotated[float, number("time", positive=True, high=0.1)] = 0.005


class Emulation(Model):
    propeller: Annotated[float, number("ratio", low=0.1, high=2)] = 1.0  # of the hidden thrust and torque
    lag: Annotated[float, number("ratio", low=0.1, high=20)] = 1.0  # of the hidden lag
    latency: Delay = 0.0  # added to the hidden delay
    rate: Annotated[float, number("frequency", low=5, high=1000)] = 500.0
    fault: Fault | None = None
    fault_after: Time = 0.0  # from when the motor first turns


class Bench(Model):
    driver: DriverName
    address: Annotated[str, Field(min_length=1)]
    vehicle: str
    rotor: Annotated[int, Field(ge=0)] = 0  # which of the vehicle's the real one stands in for
    scenarios: tuple[str, ...] = ()
    limits: Limits = Field(default_factory=Limits)
    tolerances: Tolerances = Field(default_factory=Tolerances)
    unchecked: tuple[Fitted, ...] = ()
    baud: Annotated[int, Field(ge=9600, le=100_000_000)] = 921600
    throttle_range: tuple[int, int] = (1000, 2000)  # the numbers that mean none and full
    serial: SerialFormat = Field(default_factory=SerialFormat)
    motor: Annotated[int, Field(ge=1, le=12)] = 1  # as the autopilot's motor test counts
    esc: Annotated[int, Field(ge=1, le=12)] | None = None  # as its telemetry counts, if that differs
    emulator: Emulation = Field(default_factory=Emulation)

    @property
    def starts_emulator(self) -> bool:
        return self.address.lower() == EMULATOR

    def signal(self, throttle: float) -> int:
        low, high = self.throttle_range
        return round(low + throttle * (high - low))

    def throttle(self, signal: float) -> float:
        low, high = self.throttle_range
        return (signal - low) / (high - low)

    @property
    def stop_line(self) -> str:
        return self.serial.stop or self.serial.command.replace(THROTTLE, str(self.signal(0.0)))

    @model_validator(mode="before")
    @classmethod
    def _two_ends(cls, written: Any) -> Any:
        ends = written.get("throttle_range") if isinstance(written, dict) else None
        if isinstance(ends, list) and len(ends) != 2:
            raise FieldError("give the numbers for no throttle and for full, as in [1000, 2000].", "throttle_range")
        return written

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        autopilots = ("px4", "ardupilot")
        drivers_of = {
            "serial": ("serial",),
            "baud": ("serial", *autopilots),
            "throttle_range": ("serial", "flight_stand"),
            "motor": autopilots,
            "esc": autopilots,
        }
        for key, drivers in drivers_of.items():
            if key in self.model_fields_set and self.driver not in drivers:
                raise FieldError(f"the {self.driver} driver has no use for this. Remove it.", key)
        if self.throttle_range[1] - self.throttle_range[0] < 50:
            raise FieldError("put the number for no throttle first, and 50 or more below full.", "throttle_range")
        if set(self.unchecked) == set(Tolerances.model_fields):
            raise FieldError("nothing is left to check. Remove an entry.", "unchecked")
        return self
