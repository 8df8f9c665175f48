"""The rig file: where each part of the loop is."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hil.spec import document, lookup
from hil.spec.bench import Bench
from hil.spec.errors import FieldError, RigError
from hil.spec.firmware import Firmware
from hil.spec.model import Baud, Model, Period, Share, number, validate
from hil.spec.room import Vicon
from hil.spec.scenario import MAX_TRIALS

DEFAULT_BAUD = 921600
OWN_PORTS = ("auto", "pty", "tcp")
_ADDRESS = re.compile(r"[/$\\]|^COM\d|^\w+:", re.IGNORECASE)

Timeout = Annotated[float, number("time", low=0.1, high=3600)]


def expanded(text: str) -> str:
    """With each $NAME replaced from the environment, so that a rig file need not hold one machine's paths."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(name := found[1] or found[2]):
            raise RigError(f"the rig needs the environment variable {name}, which is not set")
        return os.environ[name]

    return re.sub(r"\$(?:(\w+)|{(\w+)})", value, text)


def _port(written: str) -> str:
    if written.lower() in OWN_PORTS:
        return written.lower()
    if not _ADDRESS.search(written):
        raise ValueError(
            f"'{written}' is not a port. Write auto, pty or tcp for a process on this machine, "
            "or a board's path, usb:VENDOR:PRODUCT, tcp:HOST:PORT or udp:HOST:PORT."
        )
    return written


class Computer(Model):
    port: Annotated[str, AfterValidator(_port)] = "auto"
    baud: Baud | None = None
    policy: str | None = None  # what the computer runs, where that is not the policy under test
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # in place of `hil computer`

    @property
    def attached(self) -> bool:
        """Whether it runs already, behind an address. Otherwise the harness starts it."""
        return self.port not in OWN_PORTS

    @model_validator(mode="after")
    def _started_here(self) -> Self:
        if self.attached and self.command:
            raise FieldError("hil starts a program only behind a port of its own. Remove this or 'port'.", "command")
        return self


class TimingLimits(Model):
    """Those left out follow from the policy's period."""

    round_trip: Period | None = None
    inference_time: Period | None = None
    jitter: Period | None = None
    missed_deadlines: Share = 0.001
    lost_frames: Share = 0.001

    def at(self, period: float) -> dict[str, float]:
        shares = {"round_trip": 1.0, "inference_time": 1.0, "jitter": 0.5}
        return {name: shares[name] * period if limit is None else limit for name, limit in self}


class Rig(Model):
    name: str
    clock: Literal["lockstep", "wall"] | None = None
    rate: Annotated[float, number("frequency", low=100, high=1000)] = 1000.0  # of the plant, on the wall clock
    computer: Computer = Field(default_factory=Computer)
    firmware: Firmware | None = None  # an autopilot, in place of the computer
    vicon: Vicon | None = None  # a real vehicle, in place of the simulator
    bench: Bench | None = None  # a real rotor, in place of one of the simulator's
    wire_trials: Annotated[int, Field(ge=0, le=MAX_TRIALS)] = 1  # how many trials the flight computer flies
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] | None = None  # at most, where each must cross the wire
    timing: TimingLimits = Field(default_factory=TimingLimits)
    longest_stall: Annotated[float, number("time", low=0.001, high=10)] = 0.02
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    timeout: Timeout = 10.0
    start_timeout: Timeout = 120.0

    @property
    def real_time(self) -> bool:
        if self.firmware:
            return self.firmware.on_a_board
        if self.vicon or self.bench:
            return True
        return self.clock == "wall" if self.clock else self.computer.attached

    @model_validator(mode="after")
    def _one_far_end(self) -> Self:
        if not self.firmware:
            return self
        for key in sorted(self.model_fields_set & {"computer", "wire_trials", "timing"}):
            raise FieldError("this is for a flight computer, and the rig has 'firmware'. Remove one of the two.", key)
        if self.clock and (self.clock == "wall") != self.real_time:
            raise FieldError("a board flies on the wall clock, and a desktop build in lockstep. Remove this.", "clock")
        if not self.real_time:
            for key in sorted(self.model_fields_set & {"rate", "longest_stall"}):
                raise FieldError("nothing is timed in lockstep. Remove this.", key)
        return self

    @model_validator(mode="after")
    def _room_has_a_vehicle(self) -> Self:
        if not self.vicon:
            return self
        for key in sorted(self.model_fields_set & {"firmware", "bench", "wire_trials", "timing", "rate", "clock"}):
            raise FieldError("this does not apply to a real flight, and the rig has 'vicon'. Remove it.", key)
        if self.vicon.starts_emulator == self.computer.attached or self.computer.command or self.computer.policy:
            raise FieldError(
                "a real room takes the 'port' of the vehicle's flight computer, and the emulator takes nothing.",
                "computer",
            )
        return self

    @model_validator(mode="after")
    def _bench_keeps_time(self) -> Self:
        if self.bench and (self.firmware or self.clock == "lockstep"):
            message = "a bench flies with a flight computer, on the wall clock. Remove this."
            raise FieldError(message, "firmware" if self.firmware else "clock")
        return self

    @model_validator(mode="after")
    def _tests_what_it_names(self) -> Self:
        if not self.wire_trials and (self.real_time or self.computer.attached):
            raise FieldError("with 0, this rig would pass without flying on its computer. Give 1.", "wire_trials")
        for key in sorted(self.model_fields_set & {"rate", "timing", "longest_stall"}):
            if not self.real_time:
                raise FieldError("nothing is timed in lockstep. Add 'clock: wall', or remove this.", key)
        return self


def read_rig(name: str) -> tuple[Rig, document.Section]:
    written = document.load_named(lookup.find(name, "rigs", "rig", Path.cwd()))
    return validate(Rig, written), written
