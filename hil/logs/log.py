"""A recorded flight: what every reader makes of its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from hil.flight import Channel, Flight
from hil.logs.glitches import flipped, frozen
from hil.spec.errors import InputError, Place
from hil.spec.signals import SIGNALS, Ending

if TYPE_CHECKING:
    from hil.logs.table import Table

Span = tuple[float, float]
Series = tuple[np.ndarray, np.ndarray]  # times, and values as (parts, samples)

CUT_OFF = "it is cut off in the middle of a record"
FRESH = 0.5  # s for which a setpoint holds
_OUT_OF_ORDER = 1.0  # s by which a clock may step back before the file counts as damaged
_MOST_LOST = 0.25  # of the poses, to such stamps; a spreadsheet rounds long times
_POSE = ("position", "attitude")
_UNIT_NORM = 0.05  # how far a quaternion's length may be from 1


@dataclass(frozen=True)
class Log:
    """A sample that is NaN was occluded, invalid or not commanded."""

    file: Path
    format: str
    flight: Flight  # one trial, with time from 0
    airborne: list[Span]
    airborne_from: str  # what that was judged by
    damage: str = ""  # empty if the file is whole
    ends_in_flight: bool = False  # though it is a whole flight's record, and no excerpt
    resets: list[float] = field(default_factory=list)  # when the estimate jumped
    crashes: list[tuple[float, str]] = field(default_factory=list)  # that the autopilot itself reported
    simulated: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    flips: list[Span] = field(default_factory=list)  # of a tracker; the attitude is NaN there
    bodies: dict[str, int] = field(default_factory=dict)  # of a motion-capture export, with their occluded frames

    @property
    def duration(self) -> float:
        """The span of the pose. A file's header, or a stray message, may claim far more."""
        channels = self.flight.channels
        time = next(channels[name].time for name in ("attitude", "position", *channels) if name in channels)
        return float(time[-1] - time[0])


class Unmapped(InputError):
    """A table that nothing explains."""

    def __init__(self, message: str, table: "Table") -> None:
        super().__init__(message, Place(table.file))
        self.table = table


def spans(time: np.ndarray, true: np.ndarray, end: float | None = None) -> list[Span]:
    """Each from a sample that is true to the next that is not, or to `end`."""
    edges = np.flatnonzero(np.diff(true, prepend=False, append=False))
    times = np.append(time, time[-1:] if end is None else max(end, time[-1]))[edges] if len(time) else time
    return [(float(start), float(stop)) for start, stop in times.reshape(-1, 2) if stop > start]


def within(time: np.ndarray, chosen: list[Span]) -> np.ndarray:
    """Whether each time lies in one of some spans, which are in order."""
    return np.asarray(np.searchsorted(np.ravel(chosen), time, side="right") % 2 == 1)


def latest(series: Series, time: np.ndarray) -> np.ndarray:
    """The newest values at other times, or NaN where those are stale."""
    stamps, values = series
    if np.array_equal(stamps, time):
        return values
    newest = np.searchsorted(stamps, time, side="right") - 1
    return np.where((newest >= 0) & (time - stamps[newest] <= FRESH + 1e-9), values[:, newest], np.nan)


def _in_order(time: np.ndarray) -> np.ndarray:
    """False for samples whose stamp does not follow the one before. A lone wild stamp hides no others."""
    kept = np.isfinite(time)
    kept[1:-1] &= ~((time[1:-1] > time[2:] + _OUT_OF_ORDER) & (time[2:] >= time[:-2]))
    latest = np.maximum.accumulate(np.where(kept, time, -np.inf))
    kept[1:] &= time[1:] > latest[:-1]
    return np.asarray(kept)


def _cleaned(name: str, values: np.ndarray) -> np.ndarray:
    values = np.where(np.isfinite(values), values, np.nan)
    if SIGNALS[name].frame != "attitude":
        return values
    norm = np.linalg.norm(values, axis=0)  # trackers write zeros for a body that they have lost
    return np.asarray(values / np.where(abs(norm - 1) < _UNIT_NORM, norm, np.nan))


class Recording:
    """Gathers what a reader finds, in SI and hil's frames but on the file's own clock."""

    def __init__(self, file: Path, format: str) -> None:
        self.file, self.format = file, format
        self.series: dict[str, Series] = {}
        self.damage: list[str] = []
        self.resets: list[float] = []
        self.crashes: list[tuple[float, str]] = []
        self.facts: dict[str, str] = {}
        self.simulated = False

    def add(self, name: str, time: np.ndarray, values: object) -> None:
        """The first source of a signal that has any value stands."""
        time = np.asarray(time, float)
        with np.errstate(all="ignore"):  # damaged bytes read as any number
            parts = _cleaned(name, np.atleast_2d(np.asarray(values, float)))
        if name in self.series or np.isnan(parts).all():
            return
        kept = _in_order(time)
        if (np.diff(time) < -_OUT_OF_ORDER).any():
            self.damage.append("its clock goes backwards, and the samples that are out of order are left out")
        elif name in _POSE and (~kept[1:] & (abs(np.diff(parts)) > 0).any(axis=0)).sum() > _MOST_LOST * len(time):
            self.damage.append("many of its poses are left out, because their times are blank, repeat or go backwards")
        if kept.any():
            self.series[name] = time[kept], parts[:, kept]

    def _blank_glitches(self) -> list[Span]:
        """Of a tracker. Returns its flips."""
        if "position" in self.series:
            stale = frozen(*self.series["position"])
            for name in self.series.keys() & set(_POSE):
                time, values = self.series[name]
                values[:, np.isin(time, self.series["position"][0][stale])] = np.nan
        if "attitude" not in self.series:
            return []
        time, attitude = self.series["attitude"]
        wrong = flipped(time, attitude)
        attitude[:, wrong] = np.nan
        return spans(time, wrong)

    def log(
        self,
        flying: Series | None,
        airborne_from: str,
        reference: Literal["truth", "motion capture", "estimate"] = "estimate",
        says_when_landed: bool = False,
    ) -> Log:
        if not self.series:
            found = f", and {self.damage[0]}" if self.damage else ""
            raise InputError(f"this {self.format} holds no signal that hil knows{found}.", Place(self.file))
        pose = [self.series[name][0] for name in _POSE if name in self.series]
        times = pose or [time for time, _ in self.series.values()]
        start, end = min(time[0] for time in times), max(time[-1] for time in times)
        flips, channels = self._blank_glitches() if reference == "motion capture" else [], {}
        for name, (time, values) in self.series.items():
            # The last sample before the start still holds then.
            first = max(int(np.searchsorted(time, start, side="right")) - 1, 0)
            channels[name] = Channel(time[first:] - start, values[:, first:, None])
        length, airborne = float(end - start), []
        if flying is not None:
            ordered = _in_order(flying[0])
            found_spans = spans(flying[0][ordered] - start, flying[1][ordered], length)
            airborne = [(max(a, 0.0), min(b, length)) for a, b in found_spans if b > 0 and a < length]
        limits = {"motor_command": (0.0, 1.0)} if "motor_command" in channels else {}
        ending = np.array([Ending.COMPLETED])
        return Log(
            self.file,
            self.format,
            Flight(channels, (0.0, length), ending, np.array([length]), limits, reference=reference),
            airborne,
            airborne_from,
            "; ".join(dict.fromkeys(self.damage)),
            bool(airborne and flying and flying[1][-1] and (says_when_landed or not flying[1][0])),
            sorted({float(time - start) for time in self.resets}),
            [(float(time - start), what) for time, what in self.crashes],
            self.simulated,
            {name: fact for name, fact in self.facts.items() if fact},
            [(a - float(start), b - float(start)) for a, b in flips],
        )
