"""Measures hil beside its peers, and exits with 1 if a target is missed. Run it as `make bench`."""

import argparse
import itertools
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator

from benchmarks import library, whole_run
from benchmarks.campaign import campaign
from benchmarks.commands import features, start_up
from benchmarks.exploring import envelope, search
from benchmarks.firmware import firmware
from benchmarks.logs import logs
from benchmarks.nightly import index, nights
from benchmarks.pages import pages
from benchmarks.realtime import endurance, real_time
from benchmarks.report import report
from benchmarks.room import pose_relay
from benchmarks.table import Row, ceiling, markdown, speed_up
from benchmarks.timing import CONTROL_RATE, DURATION, PHYSICS_RATE, QUADS, STEPS
from hil.run.workers import available_cores

_MANY_TRIALS = 10_000


def _peer_seconds(python: str, name: str, *arguments: object) -> float:
    command = [python, "-m", f"benchmarks.peer_{name}", *map(str, arguments)]
    peer = subprocess.run(command, capture_output=True, text=True)
    if peer.returncode:
        sys.exit(f"{name} failed:\n{peer.stderr}")
    return float(peer.stdout.split()[-1])


def _steps(flights: int, seconds: float) -> str:
    return f"{flights * STEPS / seconds / 1e6:.1f} M steps/s"


def _real_time(seconds: float) -> str:
    return f"{DURATION / seconds:.1f}× real time"


def _memory(what: str, cost: whole_run.Cost, limit: float) -> Iterator[Row]:
    for when, memory in (("warm", cost.memory), ("first run", cost.first_memory)):
        for kind, megabytes in memory._asdict().items():
            yield ceiling(f"{what}: {kind} memory, {when}", megabytes, limit, "MB")


def batches(peers: str) -> Iterator[Row]:
    devices = {1, 2 ** (available_cores().bit_length() - 1)}  # they must divide the batch
    theirs, sharded, integrator = min(
        (_peer_seconds(peers, "crazyflow", *setting), *setting)
        for setting in itertools.product(devices, ("euler", "symplectic_euler"))
    )
    yield Row(f"crazyflow, {QUADS:,} quads (devices: {sharded}, {integrator})", _steps(QUADS, theirs))
    ours = library.batch()
    yield speed_up(f"hil, {QUADS:,} quads", _steps(QUADS, ours), theirs / ours, 10)
    for trials in (QUADS, _MANY_TRIALS):
        flights, cost = 2 * trials, whole_run.cost(str(library.SCENARIO), f"--trials={trials}")
        yield speed_up(
            f"pytest, {trials:,} trials ({flights:,} flights: policy and baseline)",
            f"{cost.seconds:.2f} s, {_steps(flights, cost.seconds)}",
            (flights / cost.seconds) / (QUADS / theirs),
            5,
        )
    yield from _memory(f"pytest, {trials:,} trials", cost, 1000)


def single(peers: str) -> Iterator[Row]:
    yield Row("RotorPy, 1 kHz steps", _real_time(stepped := _peer_seconds(peers, "rotorpy", PHYSICS_RATE)))
    yield Row(
        "RotorPy, one adaptive call a tick", _real_time(adaptive := _peer_seconds(peers, "rotorpy", CONTROL_RATE))
    )
    ours = library.one_vehicle()
    yield speed_up("hil, Python controller, against the faster", _real_time(ours), min(stepped, adaptive) / ours, 10)


def wire() -> Iterator[Row]:
    seconds = library.wire()
    yield speed_up("The wire, against real time", f"{seconds:.3f} s", DURATION / seconds, 30)


def main_job() -> Iterator[Row]:
    cost = whole_run.cost("scenarios/", repeats=1)
    yield ceiling("The main job: wall time", cost.seconds, 30, "s")
    yield ceiling("The main job: what a first run adds, compiling", cost.first_seconds - cost.seconds, 15, "s")
    yield from _memory("The main job", cost, 500)


def main() -> int:
    quick = (batches, single, wire, main_job, start_up, real_time, pose_relay, report, index, envelope)
    slow = (features, endurance, nights, search, campaign, logs, firmware, pages)
    parts: dict[str, Callable[..., Iterator[Row]]] = {part.__name__: part for part in (*quick, *slow)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python that has benchmarks/requirements.txt")
    parser.add_argument("--only", nargs="+", choices=parts, default=[part.__name__ for part in quick])
    parser.add_argument("--all", action="store_true", help="every figure in the manual, which takes hours")
    options, rows = parser.parse_args(), []
    for name in parts if options.all else options.only:
        print(f"measuring {name}", file=sys.stderr)
        rows += parts[name](options.peers) if parts[name] in (batches, single) else parts[name]()
    print(f"{available_cores()} cores, {platform.machine()}, Python {platform.python_version()}\n\n{markdown(rows)}")
    return int(any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
