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


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    first_megabytes: float  # with no kernel compiled yet


def _resident(parent: psutil.Process) -> int:
    """Pages that processes share count once for each, so this is an upper bound."""
    total = 0
    with suppress(psutil.Error):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total


def _check(reports: Path) -> None:
    """A verdict of fail costs as much as a pass. Flights that were cut short or left out do not."""
    record = json.loads((reports / "latest" / "run.json").read_text("utf-8"))
    assert record["complete"] and record["scenarios"] and not record["errors"], "the run did not finish"
    for scenario in record["scenarios"]:
        flown = scenario["wire"] and not scenario["crashes"] and all(c["kind"] != "rig" for c in scenario["checks"])
        assert flown, f"{scenario['id']} was not flown to its end"


def _run(arguments: tuple[str, ...], cache: str, sampled: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as reports:
        command = [sys.executable, "-m", "pytest", *arguments, "--rig=sim", f"--hil-reports={reports}"]
        began, peak = time.perf_counter(), 0
        with psutil.Popen(command, stdout=subprocess.DEVNULL, env={**os.environ, "XDG_CACHE_HOME": cache}) as pytest:
            while sampled and pytest.poll() is None:
                peak = max(peak, _resident(pytest))
                time.sleep(_SAMPLE_EVERY)
        seconds = time.perf_counter() - began
        _check(Path(reports))
    return seconds, peak / 1e6


def cost(*arguments: str, repeats: int = REPEATS) -> Cost:
    """Time comes from runs of its own, because sampling memory takes a share of the cores."""
    with tempfile.TemporaryDirectory() as cache:
        first, warm = (_run(arguments, cache, sampled=True)[1] for _ in range(2))
        return Cost(min(_run(arguments, cache, sampled=False)[0] for _ in range(repeats)), warm, first)
