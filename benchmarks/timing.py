"""The workload and the stopwatch that hil and its peers share. It runs in both environments."""

import time
from collections.abc import Callable

QUADS = 1024
DURATION = 10  # s of flight, as in scenarios/hover.yaml
PHYSICS_RATE = 1000
CONTROL_RATE = 100
STEPS = DURATION * PHYSICS_RATE
REPEATS = 3


def fastest(work: Callable[[], object]) -> float:
    """Seconds for the best of a few runs, after one that imports and compiles."""
    work()
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)
