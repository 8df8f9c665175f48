"""A mapping file: which columns of a table hold which signal, in what unit and frame."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from hil.spec.document import load
from hil.spec.errors import FieldError
from hil.spec.model import Model, Number, validate
from hil.spec.signals import SIGNALS
from hil.spec.units import UNITS, Quantity

World = Literal["enu", "z_up", "ned", "y_up"]
Body = Literal["flu", "frd", "y_up"]
Form = Literal["wxyz", "xyzw", "euler", "rotation_vector"]

_KINDS = {"s": "time", "m": "length", "m/s": "speed", "m/s2": "acceleration", "rad/s": "angular speed", "V": "voltage"}
_STANDARD_GRAVITY = {"acceleration": {"g": 9.80665}}


def in_si(unit: str, kind: str) -> float:
    """The size of a unit. Raises ValueError with the remedy."""
    if not unit:
        raise ValueError(f"say which unit the columns are in: {', '.join(list(UNITS[kind])[:5])}.")
    return float(Quantity(kind).parse(f"1 {unit}", _STANDARD_GRAVITY))


def _names(written: Any) -> tuple[str, ...]:
    return tuple(map(str, written if isinstance(written, list | tuple) else [written]))


class Source(Model):
    columns: Annotated[tuple[str, ...], BeforeValidator(_names)]  # names or numbers; '-name' turns the sign
    unit: str = ""
    form: Form | None = None
    range: tuple[Number, Number] | None = None  # of a motor command


class Mapping(Model):
    world: World
    body: Body | None = None
    reference: Literal["truth", "motion capture", "estimate"] = "estimate"
    time: Source
    airborne: Source | None = None  # not zero while in flight
    position: Source | None = None
    velocity: Source | None = None
    attitude: Source | None = None
    rates: Source | None = None
    specific_force: Source | None = None
    position_setpoint: Source | None = None
    velocity_setpoint: Source | None = None
    acceleration_setpoint: Source | None = None
    attitude_setpoint: Source | None = None
    rates_setpoint: Source | None = None
    motor_command: Source | None = None
    rotor_speed: Source | None = None
    voltage: Source | None = None

    @property
    def signals(self) -> dict[str, Source]:
        return {name: source for name, source in self if name in SIGNALS and source}

    def kind(self, name: str) -> str | None:
        """Of the unit that a signal's columns need."""
        if getattr(self, name).form in ("euler", "rotation_vector"):
            return "angle"
        return _KINDS.get("s" if name == "time" else SIGNALS[name].unit)

    def factor(self, name: str) -> float:
        """From the columns' unit to SI."""
        kind = self.kind(name)
        return in_si(getattr(self, name).unit, kind) if kind else 1.0

    @model_validator(mode="after")
    def _nothing_left_to_guess(self) -> Self:
        if self.airborne and len(self.airborne.columns) != 1:
            raise FieldError(f"expected 1 here, and found {len(self.airborne.columns)}.", "airborne", "columns")
        for name, source in {"time": self.time, **self.signals}.items():
            frame, parts = SIGNALS[name][1:] if name in SIGNALS else (None, ("",))
            if (frame == "attitude") != bool(source.form):
                forms = "give its 'form': wxyz, xyzw, euler (roll, pitch, yaw) or rotation_vector."
                raise FieldError("only an attitude has a form. Remove it." if source.form else forms, name)
            if frame in ("attitude", "body") and not self.body:
                raise FieldError("this depends on the body's axes. Add 'body: flu', or frd or y_up.", name)
            count = 3 if source.form in ("euler", "rotation_vector") else len(parts)
            if not isinstance(parts, str) and len(source.columns) != count:
                raise FieldError(f"expected {count} here, and found {len(source.columns)}.", name, "columns")
            if not source.columns:
                raise FieldError("name at least one column.", name, "columns")
            if name == "motor_command" and not (source.range and source.range[0] < source.range[1]):
                raise FieldError("give the values for off and full, as in 'range: [1000, 2000]'.", name)
            if name != "motor_command" and source.range:
                raise FieldError("only a motor command has a range. Remove it.", name, "range")
            try:
                self.factor(name)
            except ValueError as error:
                raise FieldError(str(error), name, "unit") from None
        return self


def load_mapping(file: Path) -> Mapping:
    return validate(Mapping, load(file))
