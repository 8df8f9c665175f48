"""The harness on the wall clock, with plant and controller both at 1 kHz."""

import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.table import Row, ceiling
from hil.control.policy import find_controller
from hil.run.batch import simulate
from hil.run.clock import empty_loop
from hil.run.computers import LocalComputer, computer_command
from hil.run.match import Match
from hil.run.realtime import RealTimePilot
from hil.spec import document
from hil.spec.cases import cases_of
from hil.spec.errors import Place
from hil.spec.rig import Computer, Rig
from hil.spec.trials import DEFAULT_SEED

_SCENARIO = Path(__file__).parent / "scenarios" / "kilohertz.yaml"
_RATE = 1000
# No UART is fast enough, and a stall must show in the figures without ending the flight.
_RIG = Rig(name="benchmark", clock="wall", longest_stall=10, computer=Computer(baud=12_000_000))
_COMPARED = 30  # s
_LONG = 600  # s


def _fly(duration: float) -> tuple[RealTimePilot, list[float]]:
    """Also the resident memory in MB, a tenth of the way in and just before the end."""
    written = document.merged(document.load(_SCENARIO), document.from_python({"duration": duration}, Place(_SCENARIO)))
    (case,) = cases_of(written, _SCENARIO, "kilohertz")
    match, trial = Match(case, *[find_controller("pid", case.vehicle)] * 2), case.trials(DEFAULT_SEED, range(1))
    memory: list[float] = []
    with closing(LocalComputer(_RIG, computer_command(_RIG, match, "pid"))) as computer:
        computer.greet()
        pilot = RealTimePilot(computer, match, trial, _RIG)
        for share in (0.1, 0.99):
            look = threading.Timer(share * duration, lambda: memory.append(psutil.Process().memory_info().rss / 1e6))
            look.start()
        flight = simulate(match, "policy", trial, pilot, clock=pilot.clock)
    assert not flight.crashed.any(), flight.fault
    return pilot, memory


def _microseconds(values: np.ndarray, rank: float) -> float:
    return float(np.percentile(values, rank)) * 1e6


def real_time() -> Iterator[Row]:
    before = empty_loop(_RATE, _COMPARED / 2)
    clock = _fly(_COMPARED)[0].clock
    empty = _microseconds(np.append(before.lateness, empty_loop(_RATE, _COMPARED / 2).lateness), 99)
    yield Row("Real-time priority", "yes" if clock.has_priority else "no")
    yield Row("The harness's work in a tick, median", f"{_microseconds(clock.work, 50):.0f} µs")
    yield ceiling("The same, 99th percentile", _microseconds(clock.work, 99), 150, "µs")
    yield Row("An empty timer loop's lateness, 99th percentile", f"{empty:.1f} µs")
    yield ceiling("The harness's lateness beyond that", max(_microseconds(clock.lateness, 99) - empty, 0), 50, "µs")


def endurance() -> Iterator[Row]:
    pilot, (early, late) = _fly(_LONG)
    tenths = np.array_split(pilot.clock.lateness, 10)
    drift = abs(_microseconds(tenths[-1], 50) - _microseconds(tenths[0], 50))
    yield Row(f"{_LONG // 60} minutes: ticks answered", f"{pilot.ticks:,} of {_LONG * _RATE:,}")
    yield ceiling("Drift: median lateness, last minute against first", drift, 50, "µs")
    yield ceiling(f"Growth of resident memory, from {early:.0f} MB", late - early, 1, "MB")
    yield Row("The latest tick", f"{pilot.clock.lateness.max() * 1e3:.1f} ms")
