"""What is at the far end of the wire, as the harness sees it: a flight computer, or an autopilot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from hil.control.policy import Onboard
from hil.run.match import Match
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.trials import Trials

if TYPE_CHECKING:  # `hil check` needs neither
    from hil.flight import Flight
    from hil.grade.timing import Timing


class Unfit(Exception):
    """The scenario is not for the vehicle, policy or rig that the user chose. It is left out, and counted."""


class Upset(NamedTuple):
    """Something that the rig did to a flight."""

    time: float  # of the scenario. What came before it stands
    cause: str
    passing: bool = False  # it may well not happen again, so the trial is worth flying again


class Mismatch(NamedTuple):
    """The largest difference between the computer's commands and a local replay."""

    share: float  # of the actuator's range
    tick: int
    actuator: int
    ticks: int  # that were compared


@dataclass(frozen=True)
class WireFlight:
    flight: Flight
    transport: str
    ticks: int
    upset: Upset | None = None  # from then on, the flight says nothing about the controller
    doubt: Upset | None = None  # too slight to spoil a pass, but a failure after it may not be the controller's
    mismatch: Mismatch | None = None
    timing: Timing | None = None
    delays: Mapping[Role, float] = field(default_factory=dict)  # what each side's link and computing would add
    factors: Mapping[str, float] = field(default_factory=dict)  # of a measured rotor, as in Match
    reported: Mapping[str, str] = field(default_factory=dict)  # what the far end says that it runs
    messages: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    alarm: str = ""  # what must end the scenario and be shown, whatever became of this flight
    interrupted: bool = False  # the user wants the run to end, once this flight is recorded


class Finding(NamedTuple):
    """One line of `hil doctor`."""

    subject: str
    ok: bool
    seen: str
    advice: str = ""


class Station(Protocol):
    """Only `introduce`, `fly` and `examine` may touch the device."""

    section: str  # of the rig file
    resource: str | None  # what no other run may use meanwhile
    emulated: bool  # whether a program stands in for a device
    abreast: int  # how many trials may fly at once, each from a thread of its own

    def controller(self, name: str | None, role: Role, case: Case) -> Onboard | None:
        """The station's own controller, if that is what `name` from the command line, or its absence, means."""

    def introduce(self, match: Match) -> Match:
        """The match as the device says that it would fly it. Raises Unfit."""

    def admit(self, match: Match) -> None:
        """Raises Unfit or InputError for what this station cannot fly."""

    def flies_all(self, match: Match, side: Role) -> bool:
        """Whether each of this side's trials must cross the wire, because no batch can stand for them."""

    def fly(self, match: Match, side: Role, trial: Trials, keep: Path | None) -> WireFlight:
        """One trial. Files go to the folder `keep`, which may not exist yet. Raises RigError if nothing flew."""

    def examine(self, match: Match) -> Iterator[Finding]: ...

    def close(self) -> None: ...
