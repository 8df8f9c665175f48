"""The rig file: where each part of the loop is."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from hil.spec import document, lookup
from hil.spec.errors import Place
from hil.spec.model import Model, number, validate


class Computer(Model):
    port: Literal["auto", "pty", "tcp"] = "auto"
    policy: str | None = None  # what the computer runs, where that is not the policy under test
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # in place of `hil computer`


class Rig(Model):
    name: str
    computer: Computer = Field(default_factory=Computer)
    wire_trials: Annotated[int, Field(ge=0)] = 1
    timeout: Annotated[float, number("time", low=0.1, high=3600)] = 10.0
    start_timeout: Annotated[float, number("time", low=0.1, high=3600)] = 120.0


def read_rig(name: str) -> tuple[Rig, document.Section]:
    file = lookup.find(name, "rigs", "rig", Path.cwd())
    written = document.load(file)
    written.put("name", written.get("name", file.stem), Place(file))
    return validate(Rig, written), written
