"""A Flight: all that grading and plots know about what happened."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from hil.spec.errors import suggestion
from hil.spec.signals import SIGNALS, Ending

if TYPE_CHECKING:
    import pandas as pd


class Channel(NamedTuple):
    time: np.ndarray  # (samples,) in s
    values: np.ndarray  # (parts, samples, trials); one trial stands for all where they agree


class Column(NamedTuple):
    unit: str
    values: np.ndarray


@dataclass(frozen=True)
class Flight:
    """One or more trials of a scenario. Channels are named as in the signal table, and any may be absent."""

    channels: dict[str, Channel]
    window: tuple[float, float]
    ending: np.ndarray  # an Ending for each trial
    end_time: np.ndarray  # samples from a crash onwards mean nothing
    limits: dict[str, tuple[Any, Any]]  # the range of each command channel: two floats, or arrays by trial
    steps: tuple[tuple[float, float], ...] = ()  # when the setpoint jumps, and until when it then stays
    events: tuple[tuple[float, str], ...] = ()
    reference: Literal["truth", "motion capture", "estimate"] = "truth"
    fault: str = ""  # what stopped the controller, if something did

    def __len__(self) -> int:
        return len(self.ending)

    @property
    def crashed(self) -> np.ndarray:
        return np.asarray(self.ending != Ending.COMPLETED)

    def trial(self, index: int) -> "Flight":
        """A copy of one trial, cut off where it ended."""
        channels = {}
        for name, (time, values) in self.channels.items():
            samples = np.searchsorted(time, self.end_time[index] + 1e-4) if self.crashed[index] else len(time)
            column = index if values.shape[2] > 1 else 0
            channels[name] = Channel(time[:samples], values[:, :samples, column : column + 1].copy())
        one = slice(index, index + 1)
        limits = {
            name: (np.broadcast_to(low, len(self))[index], np.broadcast_to(high, len(self))[index])
            for name, (low, high) in self.limits.items()
        }
        return replace(self, channels=channels, limits=limits, ending=self.ending[one], end_time=self.end_time[one])

    def until(self, time: float) -> "Flight":
        """As it stood then, with whatever ended it later left out."""
        channels = {
            name: Channel(times[inside := between(times, -np.inf, time)], values[:, inside])
            for name, (times, values) in self.channels.items()
        }
        ending = np.where(self.end_time < time, self.ending, Ending.COMPLETED)
        ending = np.where(ending == Ending.CUT_SHORT, Ending.COMPLETED, ending)
        return replace(self, channels=channels, ending=ending, end_time=np.minimum(self.end_time, time))

    def held(self, name: str, time: np.ndarray) -> np.ndarray:
        """A channel's latest values at other times."""
        channel = self.channels[name]
        if np.array_equal(channel.time, time):
            return channel.values
        return channel.values[:, np.maximum(np.searchsorted(channel.time, time, side="right") - 1, 0)]

    def _must_be_single(self) -> None:
        if len(self) != 1:
            raise ValueError(f"this Flight holds {len(self)} trials: pick one with .trial(index)")

    def series(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Times, and values as (samples, parts), within the graded window of a single trial."""
        self._must_be_single()
        if name not in self.channels:
            raise KeyError(f"there is no channel '{name}'. {suggestion(name, self.channels)}")
        time, values = self.channels[name]
        inside = between(time, *self.window)
        return time[inside], values[:, inside, 0].T

    def columns(self) -> dict[str, Column]:
        """Each part of each channel of a single trial, at the position's times. NaN before its first sample."""
        self._must_be_single()
        one = self.trial(0)
        time = one.channels["position"].time
        columns = {"time": Column("s", time)}
        for name, channel in one.channels.items():
            unit, _, parts = SIGNALS[name]
            rows = np.full((len(channel.values), len(time)), np.nan)
            if len(channel.time):
                rows = np.where(time >= channel.time[0], one.held(name, time)[:, :, 0], rows)
            for part, row in zip(range(len(rows)) if isinstance(parts, str) else parts, rows, strict=True):
                columns[f"{name}_{part}".rstrip("_")] = Column(unit, row)
        return columns

    def frame(self) -> "pd.DataFrame":
        """The columns in SI, indexed by time. `attrs["units"]` has their units."""
        import pandas as pd

        columns = self.columns()
        frame = pd.DataFrame({name: column.values for name, column in columns.items()}).set_index("time")
        frame.attrs["units"] = {name: column.unit for name, column in columns.items()}
        return frame


def between(time: np.ndarray, start: float, end: float) -> slice:
    return slice(int(np.searchsorted(time, start - 1e-9)), int(np.searchsorted(time, end + 1e-9)))
