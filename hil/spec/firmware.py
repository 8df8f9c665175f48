"""The `firmware` section of a rig file: which autopilot flies, and where it is."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from hil.spec.errors import FieldError
from hil.spec.model import Baud, Model

Kind = Literal["px4", "px4-hitl", "ardupilot"]
PositionSource = Literal["mocap", "gps"]


def _parameters(written: Any) -> Any:
    if isinstance(written, dict):
        return dict(written)
    if not isinstance(written, str):
        raise ValueError("give 'NAME: value' pairs, or the name of a parameter file.")
    return str(written)


class Firmware(Model):
    kind: Kind
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    etc: str | None = None  # PX4's start-up scripts, where they are not beside its program
    # Records leave it out, as it changes no flight.
    network: Literal["private", "host"] = Field("private", exclude=True)  # on the host's, others can command it
    address: str | None = None  # of the MAVLink link of firmware that runs already
    simulator: str | None = None  # where such firmware looks for its simulator
    baud: Baud | None = None
    parameters: Annotated[Any, PlainValidator(_parameters)] = Field(default_factory=dict)
    position: PositionSource = "mocap"
    mode: str | None = None
    follows_setpoints: bool = False  # whether `mode` does

    @property
    def on_a_board(self) -> bool:
        return self.kind == "px4-hitl"

    @property
    def kept_private(self) -> bool:
        return bool(self.command) and self.network == "private"

    @model_validator(mode="after")
    def _in_one_place(self) -> Self:
        if self.on_a_board and self.command:
            raise FieldError("a board is not started by hil. Give its port as 'address'.", "command")
        if bool(self.command) == bool(self.address):
            raise FieldError("give either 'command', which starts the firmware, or 'address', where it runs already.")
        needs = {
            "etc": (self.kind == "px4" and self.command, "PX4 that hil starts"),
            "network": (self.command, "firmware that hil starts"),
            "simulator": (self.address and not self.on_a_board, "a desktop build behind an 'address'"),
            "baud": (self.on_a_board, "px4-hitl"),
            "follows_setpoints": (self.mode, "a rig that names a 'mode'"),
        }
        for key, (applies, what) in needs.items():
            if key in self.model_fields_set and not applies:
                raise FieldError(f"this is only for {what}. Remove it.", key)
        return self
