"""What runs in a Dask worker. It flies in processes of its own, so users' code cannot take the worker down."""

import os
import pickle
import re
import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker

from hil.campaign.orders import carry_out, hil_build
from hil.campaign.parcels import Delivered, unpack
from hil.grade.measurements import Measured
from hil.records.provenance import installed
from hil.run.watchdog import Watchdog
from hil.run.workers import WorkerLost, Workers
from hil.spec.errors import InputError, RigError, shown
from hil.spec.rig import Rig

_ABANDONED_AFTER = 60.0  # s without a job; a campaign that is killed cannot say that it has ended
_LEFT_AT_HOME = re.compile(r"raised (ModuleNotFound|Import|FileNotFound)Error")


class Campaign(NamedTuple):
    """Plain enough for another version of hil to read, and refuse."""

    id: str
    build: str
    setting: bytes  # the rig and the versions of the libraries, pickled


class NeedsParcel(NamedTuple):
    worker: str


class LostOnCluster(WorkerLost):
    def __init__(self, message: str, in_policy: bool = False, killed: bool = False) -> None:
        Exception.__init__(self, message)
        self.in_policy, self.killed = in_policy, killed


def _carry_out_in_copy(watchdog: Watchdog, delivered: Delivered, *job: Any) -> Measured:
    os.chdir(delivered.cwd)
    measured = carry_out(watchdog, delivered.order, *job)
    for problem in filter(_LEFT_AT_HOME.search, (measured.fault, *measured.missing.values())):
        raise InputError(f"{problem}. If that file does not travel with the job, install it there.")  # no failure
    return measured


class _Outpost:
    """One campaign's files and processes on this worker."""

    def __init__(self, rig: Rig) -> None:
        worker = get_worker()
        self.root = Path(tempfile.mkdtemp(prefix="hil-", dir=worker.local_directory)).resolve()
        self.workers = Workers(rig, worker.state.nthreads)
        self.delivered: dict[str, Delivered] = {}
        self.running = self.begun = 0

    def fly(self, delivered: Delivered, job: bytes) -> Measured | Exception:
        def as_at_home(text: object) -> str:
            for copy in (f"{delivered.cwd}{os.sep}", self.root, f"{shown(delivered.cwd)}/", shown(self.root)):
                text = str(text).replace(str(copy), "")
            return str(text)

        try:
            measured = self.workers.submit(_carry_out_in_copy, delivered, *pickle.loads(job)).result()
        except WorkerLost as lost:
            return LostOnCluster(as_at_home(lost), lost.in_policy, lost.killed)
        except (InputError, RuntimeError) as error:
            return RuntimeError(f"on the Dask worker {get_worker().address}: {as_at_home(error)}")
        missing = {name: as_at_home(problem) for name, problem in measured.missing.items()}
        return replace(measured, fault=as_at_home(measured.fault), missing=missing)


_lock = threading.RLock()
_outposts: dict[str, _Outpost] = {}


def other_build(worker: str, theirs: str, ours: str) -> RigError:
    return RigError(f"the Dask worker {worker} has hil {theirs}, and this is {ours}. Install the same one there.")


def _other_libraries(ours: dict[str, str]) -> RigError | None:
    """The record names ours. One that is missing here is an error only if it is needed."""
    wanted = {name: version.partition("+")[0] for name, version in ours.items()}  # torch adds its build: +cpu
    other = {name: found for name, found in installed(*ours).items() if found.partition("+")[0] != wanted[name]}
    if not other:
        return None
    has = ", ".join(f"{name} {version}" for name, version in other.items())
    pins = " ".join(f"{name}=={wanted[name]}" for name in other)
    return RigError(f"the Dask worker {get_worker().address} has {has}, unlike this machine. There: pip install {pins}")


def leave(campaign_id: str) -> None:
    with _lock:
        if outpost := _outposts.pop(campaign_id, None):
            outpost.workers.close()
            shutil.rmtree(outpost.root, ignore_errors=True)


def _leave_if_abandoned(campaign_id: str, outpost: _Outpost, begun: int) -> None:
    with _lock:
        if _outposts.get(campaign_id) is outpost and outpost.begun == begun:
            leave(campaign_id)


def fly(campaign: Campaign, key: str, job: bytes, parcel: bytes | None) -> Measured | NeedsParcel | Exception:
    """The Dask task. Errors are returned, since Dask would log a raised one with all its arguments."""
    with _lock:
        if campaign.id not in _outposts:
            if (build := hil_build()) != campaign.build:  # it may have joined after the campaign began
                return other_build(get_worker().address, build, campaign.build)
            rig, libraries = pickle.loads(campaign.setting)
            if refusal := _other_libraries(libraries):
                return refusal
            _outposts[campaign.id] = _Outpost(rig)
        outpost = _outposts[campaign.id]
        if parcel and key not in outpost.delivered:
            outpost.delivered[key] = unpack(parcel, outpost.root)
        outpost.running += 1
        outpost.begun += 1
    try:
        delivered = outpost.delivered.get(key)
        return outpost.fly(delivered, job) if delivered else NeedsParcel(get_worker().address)
    finally:
        with _lock:
            outpost.running -= 1
            if not outpost.running:
                timer = threading.Timer(_ABANDONED_AFTER, _leave_if_abandoned, (campaign.id, outpost, outpost.begun))
                timer.daemon = True
                timer.start()
