"""Ends a worker whose job stops making progress, and leaves the stack that it was stuck in."""

import faulthandler
import time
from typing import IO


class Watchdog:
    """faulthandler's timer needs no interpreter lock, so it also catches a hang inside C code."""

    def __init__(self, dump: IO[str], timeout: float, start_timeout: float) -> None:
        self._dump, self._timeout, self._start_timeout = dump, timeout, start_timeout
        self._rewind_at = 0.0
        faulthandler.enable(dump)

    def allow_slow_work(self) -> None:
        faulthandler.dump_traceback_later(self._start_timeout, exit=True, file=self._dump)
        self._rewind_at = 0.0

    def alive(self) -> None:
        now = time.monotonic()
        if now >= self._rewind_at:  # rewinding starts a thread, which is too slow for every tick
            faulthandler.dump_traceback_later(1.1 * self._timeout, exit=True, file=self._dump)
            self._rewind_at = now + 0.1 * self._timeout

    def rest(self) -> None:
        faulthandler.cancel_dump_traceback_later()
