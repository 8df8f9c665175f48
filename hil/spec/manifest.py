"""The manifest of a policy: what it reads, what it commands, and in which conventions."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from hil.spec.errors import FieldError, suggestion
from hil.spec.model import ControlRate, Model, Number, Positive, number
from hil.spec.signals import SIGNALS, Frame
from hil.spec.units import UNITS, Quantity, si_unit
from hil.spec.vehicle import Vehicle

MAX_HISTORY = 256

Level = Literal["pose", "velocity", "attitude", "rates", "wrench", "actuators"]
LEVELS: tuple[Level, ...] = ("pose", "velocity", "attitude", "rates", "wrench", "actuators")
VectorFrame = Literal["world", "body", "heading", "setpoint_heading", "ned", "setpoint_ned", "frd"]
Form = Literal["wxyz", "xyzw", "euler", "matrix_rows", "matrix_columns", "rotation_vector", "vee", "sin_cos"]

COMMANDED_SIZES = {"wxyz": 4, "xyzw": 4, "euler": 3, "rotation_vector": 3}
ATTITUDE_SIZES = {**COMMANDED_SIZES, "matrix_rows": 9, "matrix_columns": 9, "vee": 3}
PREVIEWED = ("position_setpoint", "velocity_setpoint", "position_error", "velocity_error")
NOT_OBSERVED = ("motor_command", "voltage", "shaft_power", "force_efficiency", "impact_speed")
INPUTS = [name for name in SIGNALS if name not in NOT_OBSERVED]


class Commanded(NamedTuple):
    level: Level
    slot: str  # what it fills at that level
    unit: str
    frame: Frame = None


COMMANDS = {
    "position": Commanded("pose", "position", "m", "world"),
    "velocity": Commanded("velocity", "velocity", "m/s", "world"),
    "attitude": Commanded("attitude", "attitude", "rad", "attitude"),
    "rates": Commanded("rates", "rates", "rad/s", "body"),
    "torque": Commanded("wrench", "torque", "N m", "body"),
    "thrust": Commanded("attitude", "force", "N"),
    "force": Commanded("attitude", "force", "N", "body"),
    "rotor_speed": Commanded("actuators", "rotors", "rad/s"),
    "rotor_speed_rate": Commanded("actuators", "rotors", "rad/s2"),
    "rotor_thrust": Commanded("actuators", "rotors", "N"),
    "rotor_thrust_rate": Commanded("actuators", "rotors", "N/s"),
    "throttle": Commanded("actuators", "rotors", ""),
    "throttle_rate": Commanded("actuators", "rotors", "1/s"),
    "tilt": Commanded("actuators", "tilts", "rad"),
    "tilt_rate": Commanded("actuators", "tilts", "rad/s"),
}


def _listed(written: Any) -> Any:
    return written if isinstance(written, list | tuple) else [written]


def _in_any_unit(written: Any) -> float:
    """Scales and offsets are SI, but '10000 rpm/s' says more than 1047.2. The term checks that the unit suits it."""
    for kind in UNITS:
        with suppress(ValueError):
            return Quantity(kind).parse(written)
    return Quantity("number").parse(written)


Numbers = Annotated[
    tuple[Annotated[float, PlainValidator(_in_any_unit)], ...], BeforeValidator(_listed), Field(min_length=1)
]
VehicleName = Annotated[str, AfterValidator(lambda name: "any" if name.lower() == "any" else name)]
Keyword = Annotated[str, AfterValidator(str.lower)]
Indices = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]
Count = Annotated[int, Field(ge=1, le=MAX_HISTORY)]


class Term(Model):
    frame: VectorFrame | None = None
    form: Annotated[Form | None, Field(alias="as")] = None
    order: Indices | None = None
    scale: Numbers = (1.0,)
    offset: Numbers = (0.0,)
    clip: Numbers | None = None

    @property
    def limits(self) -> tuple[float, float] | None:
        if self.clip is None:
            return None
        return (-self.clip[0], self.clip[0]) if len(self.clip) == 1 else (self.clip[0], self.clip[1])

    def check(self, frame: Frame, forms: Collection[str], units: Mapping[str, str]) -> None:
        """`forms` are the ways to write an attitude, and `units` the SI unit that each key may carry."""
        if self.clip and (len(self.clip) > 2 or not self.limits or self.limits[0] >= self.limits[1]):
            raise FieldError("give one limit above zero, or [low, high].", "clip")
        if self.frame and frame is None:
            raise FieldError("this has no frame. Remove the key.", "frame")
        if frame == "attitude" and self.form not in forms:
            raise FieldError(f"say how the attitude is written, with one of {', '.join(forms)}.", "as")
        if frame != "attitude" and self.form in ATTITUDE_SIZES:
            raise FieldError("only an attitude can be written like this. Remove the key.", "as")
        for key, unit in units.items():
            for value in getattr(self, key) or ():
                if (written := si_unit(value.quantity.kind)) not in ("", unit):
                    remedy = f"Give a bare number, or one in {unit}." if unit else "Give a bare number."
                    raise FieldError(f"this cannot be in {written}. {remedy}", key)

    def check_reference(self) -> None:
        if self.frame in ("body", "frd"):
            raise FieldError("an attitude is against world, heading, setpoint_heading, ned or setpoint_ned.", "frame")


class Input(Term):
    """value = (clip(sign * signal) * scale + offset - mean) / std, then clipped to ±clip_normalised."""

    signal: Keyword
    sign: Number = 1.0
    mean: Numbers = (0.0,)
    std: Numbers = (1.0,)
    clip_normalised: Positive | None = None
    ahead: Annotated[float, number("time", positive=True, high=60)] | None = None
    history: Count = 1
    ticks_ago: Annotated[int, Field(ge=0, le=MAX_HISTORY)] = 0

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if self.signal not in INPUTS:
            raise FieldError(f"unknown signal '{self.signal}'. {suggestion(self.signal, INPUTS)}", "signal")
        unit, frame, _ = SIGNALS[self.signal]
        unit = "rad" if self.form in ("euler", "rotation_vector") else "" if self.form else unit
        self.check(frame, ATTITUDE_SIZES, {"clip": unit, "scale": "", "offset": "", "mean": unit, "std": unit})
        if frame == "attitude" and self.signal != "attitude_error":
            self.check_reference()
        if abs(self.sign) != 1:
            raise FieldError("give 1 or -1. Use 'scale' for anything else.", "sign")
        if min(self.std) <= 0:
            raise FieldError("a standard deviation must be above zero. Add the epsilon used in training.", "std")
        if self.ahead and self.signal not in PREVIEWED:
            raise FieldError(f"only {', '.join(PREVIEWED)} can look ahead. Remove the key.", "ahead")
        return self

    def width(self, vehicle: Vehicle, actions: int) -> int:
        """Of the signal in its form, before `order` picks from it."""
        parts = SIGNALS[self.signal].parts
        sizes = {"rotors": len(vehicle.rotors), "tilts": vehicle.tilting, "actions": actions}
        natural = sizes[parts] if isinstance(parts, str) else len(parts)
        return 2 * natural if self.form == "sin_cos" else ATTITUDE_SIZES.get(self.form or "", natural)


class Output(Term):
    """command = (clip(value) * scale + offset) * per."""

    command: Keyword
    per: Literal["weight", "maximum"] | None = None

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if self.command not in COMMANDS:
            raise FieldError(f"unknown command '{self.command}'. {suggestion(self.command, COMMANDS)}", "command")
        unit = "" if self.per else self.commanded.unit
        self.check(self.commanded.frame, COMMANDED_SIZES, {"clip": "", "scale": unit, "offset": unit})
        if self.command == "attitude":
            self.check_reference()
        if self.command == "position" and self.frame not in (None, "world", "ned"):
            raise FieldError("a position command is a point in the room. Give world or ned.", "frame")
        if self.form == "sin_cos":
            raise FieldError("only an input can be written like this. Remove the key.", "as")
        forces = ("thrust", "force", "rotor_thrust", "rotor_thrust_rate")
        if self.per and self.command not in forces + ("torque",) * (self.per == "maximum"):
            raise FieldError(f"{self.command} cannot be given per {self.per}. Use 'scale'.", "per")
        return self

    @property
    def commanded(self) -> Commanded:
        return COMMANDS[self.command]

    def width(self, vehicle: Vehicle) -> int:
        sizes = {"rotors": len(vehicle.rotors), "tilts": vehicle.tilting}
        natural = sizes.get(self.commanded.slot, 1 if self.command == "thrust" else 3)
        return ATTITUDE_SIZES.get(self.form or "", natural)


class Memory(Model):
    """A recurrent ONNX model's state: an output that is fed back to an input."""

    input: str
    output: str


class Example(Model):
    input: tuple[Number, ...]
    output: tuple[Number, ...]


class Manifest(Model):
    model: str | None = None
    name: str | None = None
    vehicles: Annotated[tuple[VehicleName, ...], BeforeValidator(_listed), Field(min_length=1)]
    rate: ControlRate
    takes: Literal["pose", "velocity", "attitude", "rates"] = "pose"
    inputs: Annotated[tuple[Input, ...], Field(min_length=1)]
    outputs: Annotated[tuple[Output, ...], Field(min_length=1)]
    history: Count = 1
    history_order: Literal["oldest_first", "newest_first"] = "oldest_first"
    history_start: Literal["repeat", "zeros"] = "repeat"
    memory: tuple[Memory, ...] = ()
    input_name: str | None = None
    output_name: str | None = None
    examples: tuple[Example, ...] = ()

    @property
    def gives(self) -> Level:
        return max((output.commanded.level for output in self.outputs), key=LEVELS.index)

    @property
    def lookaheads(self) -> list[float]:
        return sorted({float(term.ahead) for term in self.inputs if term.ahead})

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        slots = [output.commanded.slot for output in self.outputs]
        needed = {"pose": "position", "wrench": "torque", "actuators": "rotors"}.get(self.gives, self.gives)
        optional = {"pose": None, "velocity": None, "actuators": "tilts"}.get(self.gives, "force")
        if needed not in slots or len(set(slots)) < len(slots) or set(slots) - {needed, optional}:
            raise FieldError(
                "these commands do not make one level. Give position; velocity; attitude, rates or torque, "
                "each with thrust or force if you like; or the rotors, with their tilts.",
                "outputs",
            )
        if LEVELS.index(self.gives) < LEVELS.index(self.takes):
            raise FieldError(f"the outputs are at a higher level than {self.takes}. Change one of them.", "takes")
        if optional == "force" and "force" not in slots and self.takes in ("pose", "velocity"):
            raise FieldError("nothing sets the thrust. Add a 'thrust' command, or write 'takes: attitude'.", "outputs")
        for index, term in enumerate(self.inputs):
            if term.signal == "thrust_setpoint" and self.takes in ("pose", "velocity"):
                message = "no stage before the policy sets a thrust. Remove this, or write 'takes: attitude'."
                raise FieldError(message, "inputs", index, "signal")
        return self

    def _drives_all_of(self, vehicle: Vehicle) -> bool:
        return self.gives != "actuators" or bool(vehicle.tilting) == (len(self.outputs) == 2)

    def fits(self, vehicle: Vehicle) -> bool:
        """`any` does not stretch from fixed rotors to tilting ones, or back."""
        names = [name.lower() for name in self.vehicles]
        return vehicle.name.lower() in names or ("any" in names and self._drives_all_of(vehicle))

    def action_size(self, vehicle: Vehicle) -> int:
        return sum(output.width(vehicle) for output in self.outputs)

    def observation_size(self, vehicle: Vehicle) -> int:
        actions = self.action_size(vehicle)
        widths = (len(term.order or range(term.width(vehicle, actions))) * term.history for term in self.inputs)
        return self.history * sum(widths)

    def check_against(self, vehicle: Vehicle) -> None:
        """Raises FieldError where a list's length does not suit the vehicle."""
        if not self._drives_all_of(vehicle):
            remedy = "Add a 'tilt' command." if vehicle.tilting else "Remove the tilt command."
            raise FieldError(f"{vehicle.name} has {vehicle.tilting} tilting rotors. {remedy}", "outputs")
        actions = self.action_size(vehicle)
        terms: list[tuple[str, int, Term, int]]
        terms = [("inputs", i, term, term.width(vehicle, actions)) for i, term in enumerate(self.inputs)]
        terms += [("outputs", i, term, term.width(vehicle)) for i, term in enumerate(self.outputs)]
        for section, index, term, width in terms:
            if not width:
                raise FieldError(f"{vehicle.name} has no tilting rotors. Remove this entry.", section, index)
            order = term.order or range(width)
            if max(order) >= width or (section == "outputs" and sorted(order) != list(range(width))):
                message = f"on {vehicle.name} this has {width} parts. Number them from 0 to {width - 1}, once each."
                raise FieldError(message, section, index, "order")
            for key in ("scale", "offset", "mean", "std"):
                if len(getattr(term, key, (0,))) not in (1, len(order)):
                    raise FieldError(f"give one value, or {len(order)}.", section, index, key)
