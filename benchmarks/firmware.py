"""What a lockstep step costs the harness, against what it costs the firmware."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import Row
from hil.run.firmware import sortie
from hil.run.harness import Harness
from hil.run.network import on_loopback_only
from hil.run.options import Options
from hil.run.watchdog import Watchdog
from hil.spec import document
from hil.spec.cases import cases_of
from hil.spec.errors import Place

RIGS = {"px4": "HIL_PX4", "ardupilot": "HIL_ARDUPILOT"}
SHORT, LONG = 10, 130  # s of flight; their difference leaves out compiling, booting, take-off and landing
REPEATS = 3


def _spent() -> list[float]:
    """Processor time so far, user and system: of this process, and of its children that have ended."""
    return [sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def _flight(harness: Harness, duration: int) -> tuple[int, float, float]:
    """Steps, and the processor time of harness and firmware."""
    path = {"shape": "figure_eight", "radius": 1, "period": 8, "laps": duration // 8}
    scenario = {
        "vehicle": "x500",
        "duration": duration,
        "setpoint": [{"position": [0, 0, 2.5], "path": path}],
        "expect": {"position_rms": {"max": 1}},
    }
    (case,) = cases_of(document.from_python(scenario, Place(Path(__file__))), Path(__file__), "benchmark")
    match, before = harness.match(case), _spent()
    with tempfile.TemporaryDirectory() as folder:
        watchdog = Watchdog(sys.stderr, harness.rig.timeout, harness.rig.start_timeout)
        flown = sortie.fly(watchdog, harness.rig, match, "policy", case.trials(1, range(1)), Path(folder))
        watchdog.rest()
    if isinstance(flown, Exception) or flown.flight.crashed[0]:
        raise SystemExit(f"the flight did not finish: {flown if isinstance(flown, Exception) else flown.flight.fault}")
    ours, theirs = (after - earlier for after, earlier in zip(_spent(), before, strict=True))
    return flown.ticks, ours, theirs


def row_of(rig: str) -> Row:
    costs = []
    with Harness(Options(rig=rig)) as harness:
        _flight(harness, SHORT)
        for _ in range(REPEATS):
            steps, ours, theirs = (b - a for a, b in zip(_flight(harness, SHORT), _flight(harness, LONG), strict=True))
            costs.append((1e6 * ours / steps, 1e6 * theirs / steps))
    ours, theirs = sorted(costs, key=lambda pair: pair[0] / pair[1])[REPEATS // 2]
    return Row(f"{rig}: the harness's share of a step", f"{ours:.0f} µs", f"under its {theirs:.0f} µs", ours < theirs)


def firmware() -> Iterator[Row]:
    for rig, variable in RIGS.items():
        if os.environ.get(variable):
            yield Row(*json.loads(subprocess.check_output(on_loopback_only([sys.executable, "-m", __name__, rig]))))
        else:
            yield Row(f"{rig}: a step", f"not measured: set {variable}")


if __name__ == "__main__":
    print(json.dumps(row_of(sys.argv[1])))
