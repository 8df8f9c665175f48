"""Wall time and memory of a whole pytest run, as a user starts it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.timing import REPEATS

_SAMPLE_EVERY = 0.02  # s


class Memory(NamedTuple):
    """In MB, summed over processes."""

    resident: float  # a shared page counts once for each process, so this is an upper bound
    proportional: float  # a shared page is divided among them


class Cost(NamedTuple):
    seconds: float
    first_seconds: float
    memory: Memory
    first_memory: Memory  # with no kernel compiled yet


def memory_of(parent: psutil.Process) -> Memory:
    resident = proportional = 0
    with suppress(psutil.Error):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                used = process.memory_full_info()
                resident, proportional = resident + used.rss, proportional + getattr(used, "pss", used.rss)
    return Memory(resident / 1e6, proportional / 1e6)


def _check(reports: Path) -> None:
    """A verdict of fail costs as much as a pass. Flights that were cut short or left out do not."""
    record = json.loads((reports / "latest" / "run.json").read_text("utf-8"))
    assert record["complete"] and record["scenarios"] and not record["errors"], "the run did not finish"
    for scenario in record["scenarios"]:
        flown = scenario["wire"] and not scenario["crashes"] and all(c["kind"] != "rig" for c in scenario["checks"])
        assert flown, f"{scenario['id']} was not flown to its end"


def _run(arguments: tuple[str, ...], cache: str, sampled: bool) -> tuple[float, Memory]:
    with tempfile.TemporaryDirectory() as reports:
        command = [sys.executable, "-m", "pytest", *arguments, "--rig=sim", f"--hil-reports={reports}"]
        began, peak = time.perf_counter(), Memory(0, 0)
        with psutil.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "XDG_CACHE_HOME": cache}) as pytest:
            while sampled and pytest.poll() is None:
                peak = Memory(*map(max, peak, memory_of(pytest)))
                time.sleep(_SAMPLE_EVERY)
        seconds = time.perf_counter() - began
        _check(Path(reports))
    return seconds, peak


def cost(*arguments: str, repeats: int = REPEATS) -> Cost:
    """Time comes from runs of its own, because sampling memory takes a share of the cores."""
    with tempfile.TemporaryDirectory() as cache:
        first_seconds = _run(arguments, cache, sampled=False)[0]
    with tempfile.TemporaryDirectory() as cache:
        first, warm = (_run(arguments, cache, sampled=True)[1] for _ in range(2))
        return Cost(min(_run(arguments, cache, sampled=False)[0] for _ in range(repeats)), first_seconds, warm, first)
