"""A pool of worker processes. Users' code runs only there, so it cannot hang or crash the run."""

import os
import pickle
import queue
import re
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil

from hil.run import network, process
from hil.run.worker import serve
from hil.spec.rig import Rig
from hil.spec.usercode import users_place

Result = TypeVar("Result")


class WorkerLost(Exception):
    def __init__(self, exit_status: int, stack: str, timeout: float) -> None:
        frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', stack)]
        hung, place = stack.startswith("Timeout"), users_place(frames[::-1])
        what = f"gave no answer within {timeout:g} s" if hung else f"died with exit status {exit_status}"
        super().__init__(what + (f" at {place}" if place else ""))
        # No code of ours ends the process with no stack and no signal, as os._exit does.
        left = not stack and exit_status >= 0
        self.killed = not stack and exit_status < 0  # from outside, as when memory runs out
        self.in_policy = left or any(Path(file).parts[-3:-1] == ("hil", "control") for file, _ in frames)


class WorkerPaused(WorkerLost):
    """Its time ran out while the host held it still, which is no fault of the code that it ran."""

    def __init__(self) -> None:
        Exception.__init__(self, "was paused by the host for longer than the rig's timeout")
        self.in_policy = self.killed = False


class _Worker:
    def __init__(self, rig: Rig, forked: bool) -> None:
        handle, name = tempfile.mkstemp(prefix="hil-worker-")
        self._dump, self._dump_path, self._timeout = os.fdopen(handle, "rb"), Path(name), rig.timeout
        arguments = name, str(rig.timeout), str(rig.start_timeout)
        command = [*process.python_module("hil.run.worker"), *arguments]
        # Given an obstacle, the firmware is not started. A forked worker runs no command.
        if not forked and rig.firmware and rig.firmware.kept_private and not network.obstacle():
            command = network.on_loopback_only(command)
        self._longest_pause = rig.start_timeout
        self.process = process.Child(command, subprocess.PIPE, fork=partial(serve, *arguments) if forked else None)

    def _is_stopped(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
        return False

    def _paused_before_answering(self, results: IO[bytes]) -> bool:
        """For about as long as it takes to trip the watchdog. On a busy host, its exit may come well after that."""
        step, held, longest = self._timeout / 10, 0.0, 0.0
        while os.name == "posix":
            began = time.monotonic()
            answered = select.select([results], [], [], step)[0]
            waited = time.monotonic() - began
            held = held + waited if waited > 3 * step or self._is_stopped() else 0.0
            longest = max(longest, held)
            if held > self._longest_pause and not answered:
                self.process.kill()
            if answered:
                break
        return longest > self._timeout / 2

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        assert self.process.stdin and self.process.stdout
        paused = False
        try:
            self.process.stdin.write(pickle.dumps((function, arguments)))
            self.process.stdin.flush()
            paused = self._paused_before_answering(self.process.stdout)
            outcome = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.process.wait()
            self.process.end()
            if paused:
                raise WorkerPaused from None
            raise WorkerLost(status, self._dump.read().decode(errors="replace"), self._timeout) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self.process.close()
        self._dump.close()
        self._dump_path.unlink(missing_ok=True)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Starts processes as they are needed, up to `count`. Each job is called with a Watchdog first."""

    def __init__(self, rig: Rig, count: int, forked: bool = False) -> None:
        """A forked worker need not import hil again. That is only for a process that has run no other code."""
        self._rig, self.count, self._forked = rig, count, forked and sys.platform == "linux"
        self.in_parallel = True  # otherwise, jobs take turns in one process
        self._threads = {True: ThreadPoolExecutor(count), False: ThreadPoolExecutor(1)}
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        self._all: set[_Worker] = set()
        self._closing = False

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._threads[self.in_parallel].submit(self._call, function, arguments)

    def _free_worker(self) -> _Worker:
        with suppress(queue.Empty):
            while True:
                if (worker := self._idle.get_nowait()).process.poll() is None:
                    return worker
        worker = _Worker(self._rig, self._forked)
        self._all.add(worker)
        return worker

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        for retries_left in range(self._rig.retries, -1, -1):
            worker = self._free_worker()
            try:
                return None if self._closing else worker.call(function, arguments)
            except WorkerPaused:
                if not retries_left:
                    raise
            finally:
                self._idle.put(worker)

    def close(self) -> None:
        self._closing = True
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._all):
            worker.process.end()
        for threads in self._threads.values():
            threads.shutdown()
        for worker in self._all:
            worker.close()
