"""The program of a worker process: pickled jobs on standard input, results on standard output."""

import os
import pickle
import sys
import traceback
from contextlib import suppress

from hil.run.watchdog import Watchdog
from hil.spec.errors import InputError


def serve(dump_path: str, timeout: str, start_timeout: str) -> None:
    # Users' code gets neither pipe: what it prints goes to standard error.
    jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with open(dump_path, "w", encoding="utf-8") as dump, suppress(EOFError, BrokenPipeError):
        with suppress(OSError):  # both sides hold it open, so nothing is left however they end
            os.remove(dump_path)
        watchdog = Watchdog(dump, float(timeout), float(start_timeout))
        while True:
            function, arguments = pickle.load(jobs)
            watchdog.allow_slow_work()
            try:
                outcome = function(watchdog, *arguments)
            except InputError as error:
                outcome = error
            except Exception:
                outcome = RuntimeError(traceback.format_exc())
            watchdog.rest()
            sys.stdout.flush()
            pickle.dump(outcome, results)
            results.flush()
    os._exit(0)  # threads that users' code left behind must not keep an orphan alive


if __name__ == "__main__":
    serve(*sys.argv[1:])
