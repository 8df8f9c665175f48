"""Flies made-up trials in the harness's workers, and counts the flights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hil.grade.measurements import Measured, merged
from hil.run import jobs
from hil.run.chunks import chunk_size
from hil.run.match import Match
from hil.run.workers import WorkerLost, Workers
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.errors import InputError
from hil.spec.trials import Trials


def without_margins(case: Case) -> Case:
    """A margin is itself a search, and too dear to make at every point of another."""
    expect = {name: entry for name, entry in case.scenario.expect.items() if not entry.is_margin}
    return replace(case, scenario=case.scenario.model_copy(update={"expect": expect}))


class Probe:
    def __init__(self, workers: Workers) -> None:
        self._workers, self.flights = workers, 0

    def fly(self, orders: Sequence[tuple[Match, Role, Trials]]) -> list[Measured]:
        self._workers.in_parallel = True
        share = max(sum(len(trials) for _, _, trials in orders) // self._workers.count, 1)
        queued = []
        for match, side, trials in orders:
            match, pieces = (
                replace(match, case=without_margins(match.case)),
                -(-len(trials) // chunk_size(match, share)),
            )
            parts = map(trials.take, np.array_split(np.arange(len(trials)), pieces))
            queued.append([self._workers.submit(jobs.fly_chunk, match, side, part) for part in parts])
            self.flights += len(trials)
        try:
            return [merged([future.result() for future in futures]) for futures in queued]
        except WorkerLost as lost:
            raise InputError(f"a flight's process {lost}. Fix that first.") from None
        finally:
            for future in (future for futures in queued for future in futures):
                future.cancel()
