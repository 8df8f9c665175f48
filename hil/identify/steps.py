"""Finds the steps in a command, and cuts out the response to each."""

from typing import NamedTuple

import numpy as np

from hil.identify import readings
from hil.identify.findings import Findings, Undetermined

_SMALLEST = 0.02  # of the command's range
_MOST_STEPS = 60
_MOST_READINGS = 400  # of each step


class Step(NamedTuple):
    time: np.ndarray  # from the command's change, with some readings before it
    value: np.ndarray
    start: float
    size: float
    period: float  # between new readings while it moves

    @property
    def progress(self) -> np.ndarray:
        return (self.value - self.start) / self.size

    @property
    def rise(self) -> float:
        """Roughly how long it takes to get most of the way, delay included."""
        return self.time_to(0.7)

    def time_to(self, share: float) -> float:
        """Found by counting readings, so that noise cancels."""
        after = self.time > 0
        return float(self.time[after][min(np.sum(self.progress[after] < share), after.sum() - 1)])


def _cut(time: np.ndarray, values: np.ndarray, before: float, after: float) -> Step | None:
    """`time` is from the step, and the command was held for `before` and `after` around it."""
    early, late = values[(time <= 0) & (time > -0.3 * before)], values[time > 0.7 * after]
    if min(len(early), len(late)) < 2:
        return None
    start, size = float(np.median(early)), float(np.median(late) - np.median(early))
    if abs(size) <= 4 * readings.noise(values):
        return None
    step = Step(time, values, start, size, np.inf)
    rise = step.rise
    if before < 4 * rise or after < 3 * rise:
        return None
    # A slow sensor behind a fast logger repeats itself, and only the first of each run is on time.
    # A coarse one repeats itself too, but it moves one count at a time, and its repeats are true.
    moving = (time > 0) & (time <= 2 * rise) & (np.abs(step.progress - 0.5) < 0.45)
    news = readings.fresh(values)
    jumps = np.abs(np.diff(values, prepend=start))[moving & news]
    coarse = len(jumps) > 0 and np.median(jumps) < 1.5 * readings.resolution(values)
    repeats = moving.any() and news[moving].mean() < 0.75 and not coarse
    kept = np.flatnonzero((news | (not repeats)) & (time > -min(3 * rise, 0.3 * before)) & (time < 8 * rise))
    kept = kept[:: 1 + len(kept) // _MOST_READINGS]
    active = time[kept][(time[kept] > 0) & (time[kept] <= 3 * rise)]
    period = max(readings.period(active), np.diff(active[active <= rise], prepend=0).max(initial=0) / 4)
    return Step(time[kept], values[kept], start, size, period) if len(kept) >= 5 else None


def find_steps(time: np.ndarray, command: np.ndarray, values: np.ndarray, name: str, findings: Findings) -> list[Step]:
    """The steps that begin and end settled. `command` has no blanks, and holds from each row's time on."""
    changes = np.flatnonzero(np.diff(command)) + 1
    edges = np.r_[time[:1], time[changes], time[-1:]]
    large = np.abs(command[changes] - command[changes - 1]) >= _SMALLEST * (np.ptp(command) if len(changes) else 0)
    at, values = time[np.isfinite(values)], values[np.isfinite(values)]
    steps = []
    for i in np.flatnonzero(large) + 1:
        before, after = edges[i] - edges[i - 1], edges[i + 1] - edges[i]
        rows = slice(*np.searchsorted(at, [edges[i] - 0.3 * before, edges[i + 1]]))
        if rows.stop - rows.start < 8:
            continue
        good = ~readings.spikes(values[rows])
        if step := _cut(at[rows][good] - edges[i], values[rows][good], before, after):
            steps.append(step)
            findings.reject(f"{name}: spike during a step", (~good).sum())
        if len(steps) == _MOST_STEPS:
            findings.notes.append(f"The response is fitted to the first {_MOST_STEPS} steps.")
            break
    if not steps:
        raise Undetermined(
            f"the log has no step of the command with the {name} settled and sampled on both sides. "
            "Log continuously, and hold each step for a second."
        )
    return steps
