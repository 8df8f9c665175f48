"""What paces the flight loop: nothing, or the wall clock."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, sleep

import numpy as np

from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.spec.errors import RigError
from hil.spec.units import display

LONGEST_TICK = 0.01
_SPIN = 200e-6  # s before a deadline; a sleep may overrun by about this much


class HostStall(RigError):
    """This machine held the harness up."""

    def __init__(self, time: float, length: float) -> None:
        super().__init__(time, length)
        self.time, self.length = time, length

    def __str__(self) -> str:
        return f"the host stalled for {display(self.length, 'time')}"


class Clock:
    """Lockstep: time moves on as soon as the loop is ready."""

    def __init__(self, longest_tick: float = LONGEST_TICK) -> None:
        self.longest_tick = longest_tick
        self.time = 0.0  # of the tick in progress

    @contextmanager
    def running(self, ticks: int) -> Iterator[None]:
        """From time zero, for at most this many ticks."""
        self.time = 0.0
        yield

    def wait_until(self, time: float) -> None:
        self.time = time


class WallClock(Clock):
    """Every deadline is counted from the start, so lateness never adds up."""

    def __init__(self, rate: float, longest_stall: float) -> None:
        super().__init__(1 / rate)
        self._longest_stall = longest_stall
        self.listen: Callable[[float], None] = sleep  # passes the time, for at most as long as it is told
        self.stall: HostStall | None = None
        self.has_priority = self.behind = False
        self._origin, self._woke, self._count = perf_counter(), 0.0, 0
        self._lateness = self._work = np.empty(0, np.float32)

    @contextmanager
    def running(self, ticks: int) -> Iterator[None]:
        self._lateness, self._work = np.full((2, ticks), np.nan, np.float32)
        collecting = gc.isenabled()
        gc.disable()
        self.has_priority = set_priority(HARNESS_PRIORITY)
        self.time, self._count, self._woke, self._origin = 0.0, 0, 0.0, perf_counter()
        try:
            yield
        finally:
            if self.has_priority:
                set_priority(0)
            if collecting:
                gc.enable()

    def now(self) -> float:
        return perf_counter() - self._origin

    def wait_until(self, time: float) -> None:
        self.time, deadline, listen = time, self._origin + time, self.listen
        ready = self.now()
        self._work[self._count], self.behind = ready - self._woke, ready >= time
        while (left := deadline - perf_counter()) > 0:
            if left > _SPIN:
                listen(left - _SPIN)
            elif left > 0.1 * _SPIN and listen is not sleep:
                listen(0.0)
        self._woke = self.now()
        self._lateness[self._count] = late = self._woke - time
        self._count += 1
        if late > self._longest_stall:
            self.stall = HostStall(time, late)
            raise self.stall

    @property
    def lateness(self) -> np.ndarray:
        """Of each tick's start."""
        return self._lateness[: self._count]

    @property
    def work(self) -> np.ndarray:
        """How long each tick kept the loop busy."""
        return self._work[: self._count]


def empty_loop(rate: float, duration: float) -> WallClock:
    """The best that this host can do, for comparison."""
    clock, ticks = WallClock(rate, np.inf), round(rate * duration)
    with clock.running(ticks):
        for number in range(1, ticks + 1):
            clock.wait_until(number / rate)
    return clock
