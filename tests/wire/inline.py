"""Workers without processes, for tests of what is at the far end of the wire. A worker takes a second to start."""

import sys
from concurrent.futures import Future
from types import SimpleNamespace

from hil.run import harness
from hil.run.workers import Workers

NO_WATCHDOG = SimpleNamespace(alive=lambda: None, allow_slow_work=lambda: None)


class InlineWorkers(Workers):
    def submit(self, function, *arguments):
        future = Future()
        try:
            outcome = function(NO_WATCHDOG, *arguments)
        except Exception as error:
            outcome = error
        (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
        return future


def work_inline(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))  # to which a policy's folder is added
    monkeypatch.setattr(harness, "Workers", InlineWorkers)
