"""A Dask cluster as a campaign's crew. Dask moves the jobs of a lost worker to the others."""

import logging
import pickle
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

from distributed import Client

from hil.campaign import outpost
from hil.campaign.orders import Job, Order, hil_build
from hil.campaign.parcels import pack
from hil.grade.measurements import Measured
from hil.records.provenance import NUMERICAL, installed
from hil.spec.errors import RigError
from hil.spec.rig import Rig

# Left to itself, Dask runs anyone's code on every interface, and serves HTTP there even with no dashboard.
ON_LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
_FIRST_ANSWER = _FIRST_WORKER = 5.0  # s
_PATIENCE = 30.0  # s once under way, which lets Dask start a lost worker again
_LOOK_EVERY = 1.0  # s


class Cluster:
    def __init__(self, address: str, rig: Rig) -> None:
        for name in ("distributed", "distributed.client"):  # each logs a traceback when a connection is lost
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address, self._lock = address, threading.Lock()
        self._campaign = outpost.Campaign(secrets.token_hex(8), hil_build(), pickle.dumps((rig, installed(*NUMERICAL))))
        try:
            self._client = Client(address, timeout=_FIRST_ANSWER, set_as_default=False)
        except Exception as error:
            raise RigError(
                f"no Dask scheduler answers at {address} ({error}). "
                f"Check the address, or start one: dask scheduler {ON_LOOPBACK}"
            ) from None
        try:
            self._muster()
        except BaseException:
            self._client.close()
            raise

    def _muster(self) -> None:
        deadline = time.monotonic() + _FIRST_WORKER
        while not (count := self._threads()):
            if time.monotonic() > deadline:
                raise RigError(
                    f"the Dask scheduler at {self._address} has no workers. "
                    f"Start one on its machine: dask worker {self._address} {ON_LOOPBACK}"
                )
            time.sleep(_LOOK_EVERY / 4)
        self.count, self._looked = count, time.monotonic()
        self._had_workers = self._looked
        for worker, build in self._on_each_worker(hil_build, _PATIENCE).items():
            if isinstance(build, ImportError):
                build = f"missing or too old ({build})"
            if isinstance(build, str) and build != self._campaign.build:  # a worker that is just lost is no error
                raise outpost.other_build(worker, build, self._campaign.build)

    def _ask(self, question: Any, *arguments: Any, within: float, **options: Any) -> Any:
        try:
            return self._client.sync(question, *arguments, callback_timeout=within, **options)
        except Exception as error:
            raise self._failed(error) from None

    def _on_each_worker(self, function: Any, within: float, *arguments: Any) -> dict[str, Any]:
        async def run() -> Any:
            return await self._client.run(function, *arguments, on_error="return")

        return self._ask(run, within=within)

    def _threads(self) -> int:
        async def threads() -> Any:
            return await self._client.nthreads()

        return sum(self._ask(threads, within=_PATIENCE).values())

    def _failed(self, error: BaseException) -> RigError:
        what = f"{type(error).__name__}: {error}".removesuffix(": ")
        return RigError(f"the Dask cluster at {self._address} failed ({what}). The same command goes on from here.")

    def _look_at_workers(self) -> None:
        """Dask itself would wait for ever for one."""
        with self._lock:
            if time.monotonic() - self._looked > _LOOK_EVERY:
                if count := self._threads():
                    self.count, self._had_workers = count, time.monotonic()
                self._looked = time.monotonic()
            if self._looked - self._had_workers > _PATIENCE:
                raise self._failed(TimeoutError(f"it has had no workers for {_PATIENCE:g} s"))

    def _task(self, order: Order, job: bytes, parcel: bytes | None, worker: str | None) -> Any:
        preferred = {"workers": [worker], "allow_other_workers": True} if worker else {}
        try:
            task = self._client.submit(outpost.fly, self._campaign, order.key, job, parcel, pure=False, **preferred)
            while True:
                self._look_at_workers()
                with suppress(TimeoutError):
                    if error := task.exception(timeout=_LOOK_EVERY):  # which may be a TimeoutError itself
                        raise self._failed(error)
                    return task.result(timeout=_PATIENCE)  # a time-out starts the transfer over
        except RigError:
            raise
        except Exception as error:
            raise self._failed(error) from None

    def fly(self, order: Order, job: Job, *arguments: Any) -> Measured:
        """The order's files travel only to a worker that says it lacks them."""
        pickled = pickle.dumps((job, *arguments))
        outcome = self._task(order, pickled, None, None)
        if isinstance(outcome, outpost.NeedsParcel):
            outcome = self._task(order, pickled, pack(order), outcome.worker)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        with suppress(RigError):
            self._on_each_worker(outpost.leave, _FIRST_ANSWER, self._campaign.id)
        with suppress(OSError):
            self._client.close(timeout=_FIRST_ANSWER)
