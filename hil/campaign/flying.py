"""Flies a campaign's orders in turn, each as an ordinary batch whose chunks are kept as they finish."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from hil.campaign.crew import Crew
from hil.campaign.orders import Job, Order
from hil.campaign.parts import Parts
from hil.grade.measurements import Measured
from hil.run.attempts import explain
from hil.run.chunks import Batch, chunk_size
from hil.run.options import Options
from hil.run.workers import WorkerLost
from hil.spec.errors import InputError
from hil.spec.trials import Trials

_FEWEST_CHUNKS = 4  # of an order, unless that would make them tiny
_AT_ONCE = 2  # chunks for each worker, so that none waits while a result is stored

Progress = Callable[[int, int, int], None]  # flights done, those of them that an earlier attempt flew, and all


class Flown(NamedTuple):
    batch: Batch
    measured: Measured | None
    trouble: str  # why there is nothing measured


def trials_of(order: Order, options: Options) -> int:
    return options.trials or order.match.case.scenario.trials


class Flying:
    def __init__(self, crew: Crew, parts: Parts, options: Options, retries: int) -> None:
        self.crew, self._parts, self._options, self._retries = crew, parts, options, retries
        self._threads: dict[int, ThreadPoolExecutor] = {}  # by the size of the crew, which may change
        self._lock, self._reused = threading.Lock(), 0

    def submit(self, order: Order, job: Job, trials: Trials, trace_all: bool) -> Future[Measured]:
        if (count := self.crew.count) not in self._threads:
            for threads in self._threads.values():
                threads.shutdown(wait=False)
            self._threads = {count: ThreadPoolExecutor(_AT_ONCE * count)}
        return self._threads[count].submit(self._part, order, job, trials, trace_all)

    def _part(self, order: Order, job: Job, trials: Trials, trace_all: bool) -> Measured:
        name = f"{trials.index[0]}-{trials.index[-1]}{'-traced' * trace_all}.part"
        if measured := self._parts.load(order, name):
            with self._lock:
                self._reused += len(trials)
            return measured
        measured = self._despite_kills(order, job, trials, trace_all)
        if measured:  # workers that are closing return nothing
            self._parts.keep(order, name, measured)
        return measured

    def _despite_kills(self, order: Order, *job: Any) -> Measured:
        for _ in range(self._retries):
            try:
                return self.crew.fly(order, *job)
            except WorkerLost as lost:
                if not lost.killed:
                    raise
        return self.crew.fly(order, *job)

    def _started(self, orders: Iterable[Order]) -> Iterator[tuple[Order, Batch]]:
        """Far enough ahead that small orders, too, keep every worker busy."""
        ahead: deque[tuple[Order, Batch, int]] = deque()
        for order in orders:
            count = trials_of(order, self._options)
            # The crew's size has no say, so that any crew gives the same sums and can go on from any other's parts.
            size = chunk_size(order.match, math.ceil(count / _FEWEST_CHUNKS))
            batch = Batch(_Pool(self, order), order.match, self._options.seed, count, [order.side], size)
            ahead.append((order, batch, math.ceil(count / size)))
            while sum(chunks for _, _, chunks in ahead) - ahead[0][2] >= self.crew.count:
                yield ahead.popleft()[:2]
        yield from (entry[:2] for entry in ahead)

    def fly(self, orders: list[Order], progress: Progress) -> Iterator[Flown]:
        """A cluster that fails is a RigError, and ends the campaign. Other trouble ends only its order."""
        before, total = 0, sum(trials_of(order, self._options) for order in orders)

        def report(done: int, _: int) -> None:
            progress(before + done, min(self._reused, before + done), total)

        for order, batch in self._started(orders):
            try:
                flown = Flown(batch, batch.finish(report)[order.side], "")
            except (WorkerLost, RuntimeError, InputError) as error:
                flown = Flown(batch, None, explain(error))
            before += trials_of(order, self._options)
            yield flown

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)


class _Pool:
    """What a batch takes for its workers."""

    in_parallel = True

    def __init__(self, flying: Flying, order: Order) -> None:
        self._flying, self._order = flying, order

    @property
    def count(self) -> int:
        return self._flying.crew.count

    def submit(self, function: Job, *arguments: Any) -> Future[Measured]:
        _match, _side, trials, trace_all = arguments
        return self._flying.submit(self._order, function, trials, trace_all)
