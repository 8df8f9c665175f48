"""Shares a scenario's trials out to the workers."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, Protocol

import numpy as np

from hil.flight import Flight
from hil.grade.measurements import Measured, merged, never_measured
from hil.run import jobs
from hil.run.match import SIDES, Match
from hil.run.workers import WorkerLost
from hil.spec.conditions import Role
from hil.spec.errors import InputError

_LARGEST_CHUNK = 512  # trials; more would spill out of the processor's cache
_SINGLY_CHUNK = 8  # trials, where they fly one after another
_SAMPLES_PER_CHUNK = 520_000  # ticks times trials, which bounds a worker's memory
_WORTH_SHARING = 2000.0  # s flown by one side; less is done before another process has earned its memory
_CHUNKS_AHEAD = 4  # per worker
_MOST_PARTS = 64  # kept apart, each with its worst flight, before they are merged
_ALL_TRACED = 128  # trials; up to here, keeping each of the baseline's for the replay is quicker than flying one again
_LOOK_EVERY = 0.5  # s

Progress = Callable[[int, int], None]  # flights done, and in all


class Pool(Protocol):
    in_parallel: bool

    @property
    def count(self) -> int: ...

    def submit(self, function: Callable[..., Measured], *arguments: Any) -> Future[Measured]: ...


def chunk_size(match: Match, share: int) -> int:
    """`share` is how many trials each worker would get if all had the same."""
    scenario, rate = match.case.scenario, max(100.0, *(1 / match.nominal(side).dt for side in SIDES))
    fitting = int(_SAMPLES_PER_CHUNK / (scenario.duration * rate))
    return min(_SINGLY_CHUNK if scenario.has_link_faults else _LARGEST_CHUNK, max(fitting, 1), max(share, 64))


class Batch:
    """Trials in chunks, only a few of them queued at a time so that memory stays flat."""

    def __init__(
        self, workers: Pool, match: Match, seed: int, count: int, sides: Sequence[Role], size: int | None = None
    ) -> None:
        """Unless it is given, the `size` of a chunk follows from the number of workers."""
        self._workers, self._match, self._seed, self._count, self._sides = workers, match, seed, count, sides
        scenario = match.case.scenario
        slow = scenario.has_link_faults or any(expectation.is_margin for expectation in scenario.expect.values())
        workers.in_parallel = slow or count * scenario.duration > _WORTH_SHARING
        self._waiting = self._chunks(
            size or chunk_size(match, math.ceil(count / math.ceil(workers.count / len(SIDES))))
        )
        self._flying: deque[tuple[Role, range, Future[Measured] | None]] = deque()
        self._lost: dict[Role, str] = {}
        self._top_up()

    def _chunks(self, size: int) -> Iterator[tuple[Role, range]]:
        for start in range(0, self._count, size):
            for side in self._sides:
                yield side, range(start, min(start + size, self._count))

    def _top_up(self) -> None:
        while len(self._flying) < _CHUNKS_AHEAD * self._workers.count and (chunk := next(self._waiting, None)):
            side, indices = chunk
            self._flying.append((side, indices, None if side in self._lost else self._submit(side, indices)))

    def _submit(self, side: Role, indices: range) -> Future[Measured]:
        trials = self._match.case.trials(self._seed, indices)
        trace_all = side == "baseline" and self._count <= _ALL_TRACED
        return self._workers.submit(jobs.fly_chunk, self._match, side, trials, trace_all)

    def _cancel(self, *sides: Role) -> None:
        for side, _, future in self._flying:
            if future and side in sides:
                future.cancel()

    def finish(self, progress: Progress) -> dict[Role, Measured]:
        parts: dict[Role, list[Measured]] = {side: [] for side in self._sides}
        progress(done := 0, len(self._sides) * self._count)
        try:
            while self._flying:
                side, indices, future = self._flying.popleft()
                parts[side].append(self._result(side, indices, future))
                if len(parts[side]) > _MOST_PARTS:
                    parts[side] = [merged(parts[side])]
                done += len(indices)
                progress(done, len(self._sides) * self._count)
                self._top_up()
        finally:
            self._cancel(*SIDES)
        return {side: merged(parts[side]) for side in self._sides}

    def baseline_trace(self, trial: int) -> Flight | None:
        """Flown again. It is only for a picture, so trouble with it changes no verdict."""
        if "baseline" not in self._sides:
            return None
        trials = self._match.case.trials(self._seed, range(trial, trial + 1))
        try:
            return self._workers.submit(jobs.fly_chunk, self._match, "baseline", trials, True).result().traces[trial]
        except (WorkerLost, RuntimeError, InputError):
            return None

    def _result(self, side: Role, indices: range, future: Future[Measured] | None) -> Measured:
        # Once a controller has hung, waiting for it to hang in every other chunk would add nothing.
        if future and side not in self._lost:
            try:
                return future.result()
            except WorkerLost as lost:
                if not (lost.in_policy and self._match.runs_users_code(side)):
                    raise
                self._lost[side] = f"{getattr(self._match, side).name} {lost}"
                self._cancel(side)
        return never_measured(self._match.case, np.array(indices), self._lost[side])


class Meanwhile:
    """Keeps a batch's workers busy while the caller flies over the wire, which takes only one core."""

    def __init__(self, batch: Batch) -> None:
        self._done, self._total, self._wanted = 0, 0, True
        thread = ThreadPoolExecutor(1)
        self._result = thread.submit(batch.finish, self._note)
        thread.shutdown(wait=False)

    def _note(self, done: int, total: int) -> None:
        if not self._wanted:
            raise CancelledError
        self._done, self._total = done, total

    def finish(self, progress: Progress) -> dict[Role, Measured]:
        progress(0, self._total)
        while wait([self._result], _LOOK_EVERY).not_done:
            if self._done:
                progress(self._done, self._total)
        return self._result.result()

    def close(self) -> None:
        self._wanted = False
