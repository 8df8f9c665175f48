"""Wall time and memory of `hil campaign` with the OMAV's policy, as a user starts it."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.table import Row, ceiling, speed_up
from benchmarks.whole_run import Memory, memory_of
from hil.records.reading import read_record

_SCENARIO = "scenarios/omav/hover.yaml"
_TRIALS = 100_000
_SCALING_TRIALS = 30_000
_SAMPLE_EVERY = 0.25  # s; rarely enough that one run can give both time and memory


def _cost(trials: int, workers: int) -> tuple[float, Memory]:
    with tempfile.TemporaryDirectory() as reports:
        options = [f"--trials={trials}", f"--workers={workers}", f"--hil-reports={reports}"]
        began, peak = time.perf_counter(), Memory(0, 0)
        command = [sys.executable, "-m", "hil", "campaign", _SCENARIO, *options]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = Memory(*map(max, peak, memory_of(process)))
                time.sleep(_SAMPLE_EVERY)
        seconds = time.perf_counter() - began
        (flown,) = read_record(Path(reports, "latest"))["scenarios"]
    assert (flown["trials"], flown["crashes"], flown["window"][1]) == (trials, 0, 10), "it was not flown to its end"
    return seconds, peak


def campaign() -> Iterator[Row]:
    _cost(64, 2)  # compiles the kernels
    what = f"A campaign of {_TRIALS:,} ten-second OMAV trials, policy and baseline"
    seconds, memory = _cost(_TRIALS, 2)
    yield ceiling(f"{what}: wall time", seconds, 300, "s")
    yield ceiling(f"{what}: resident memory", memory.resident, 1000, "MB")
    one, two = (_cost(_SCALING_TRIALS, workers)[0] for workers in (1, 2))
    yield speed_up(
        f"Two workers against one, {_SCALING_TRIALS:,} trials", f"{two:.0f} s against {one:.0f} s", one / two, 1.7
    )
