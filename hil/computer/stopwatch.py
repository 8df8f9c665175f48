"""Times a tick, and tells the program's own time from time for which the system kept it off the processor."""

import os
import signal
import sys
import threading
import time


class Stopwatch:
    """Only Linux says enough to tell. Elsewhere all the time counts as the program's."""

    def __init__(self) -> None:
        self._continued = 0
        self._statistics = None
        if sys.platform == "linux" and os.path.exists(path := "/proc/thread-self/schedstat"):
            self._statistics = open(path, "rb", buffering=0)  # noqa: SIM115
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGCONT, self._note_continuing)

    def _note_continuing(self, *_: object) -> None:
        self._continued += 1

    def _counters(self) -> tuple[float, float, int, int]:
        """Time on the processor, time queueing for it, and how often the thread slept and was stopped."""
        if not self._statistics:
            return time.perf_counter(), 0.0, 0, 0
        import resource

        queued = int(os.pread(self._statistics.fileno(), 64, 0).split()[1]) * 1e-9
        return time.thread_time(), queued, resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, self._continued

    def start(self) -> None:
        self._before = self._counters()
        self._began = time.perf_counter()

    def stop(self) -> tuple[float, float]:
        """The time that passed, and the part of it that was withheld."""
        passed = time.perf_counter() - self._began
        running, queued, sleeps, stops = (now - then for now, then in zip(self._counters(), self._before, strict=True))
        # A policy that sleeps, or waits for a GPU, is using its own time.
        withheld = queued if sleeps and not stops else passed - running
        return passed, min(max(withheld, 0.0), passed)
