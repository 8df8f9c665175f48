"""Who flies a campaign's chunks: this machine's workers, or a cluster."""

import importlib.util
from typing import Any, Protocol

from hil.campaign.orders import Job, Order, carry_out
from hil.grade.measurements import Measured
from hil.run.harness import Harness
from hil.run.workers import Workers
from hil.spec.errors import InputError


class Crew(Protocol):
    count: int  # chunks that it can fly at once, just now

    def fly(self, order: Order, job: Job, *arguments: Any) -> Measured:
        """Waits for the result. Many threads call it at once."""

    def close(self) -> None: ...


class _Local:
    def __init__(self, workers: Workers) -> None:
        self._workers, self.count = workers, workers.count

    def fly(self, order: Order, job: Job, *arguments: Any) -> Measured:
        return self._workers.submit(carry_out, order, job, *arguments).result()

    def close(self) -> None:
        self._workers.close()


def crew_of(harness: Harness, scheduler: str | None) -> Crew:
    if scheduler is None:
        return _Local(harness.workers)
    if not scheduler.strip():
        raise InputError("--scheduler is empty. Give its address, or leave the option out.")
    if not importlib.util.find_spec("distributed"):
        raise InputError("--scheduler needs Dask. In hil's checkout, run: pip install '.[cluster]'")
    from hil.campaign.cluster import Cluster

    return Cluster(scheduler, harness.rig)
