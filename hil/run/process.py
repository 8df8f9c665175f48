"""Child processes that see what this one imports, and that never outlive it."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import psutil

# The cores are shared out by process, so no library may start a pool of its own.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def python_module(name: str) -> list[str]:
    return [sys.executable, "-P", "-m", name]


def start(command: Sequence[str], stdout: int | IO[bytes], stderr: IO[bytes] | None = None) -> subprocess.Popen[bytes]:
    """The child's standard input stays open for as long as this process lives."""
    environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # In a session of its own, Ctrl-C reaches only us, and we decide when it stops.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=environment, start_new_session=True
    )


def kill(process: subprocess.Popen[bytes]) -> None:
    """With any processes that it started."""
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    process.wait()


def stop(process: subprocess.Popen[bytes]) -> None:
    kill(process)
    for pipe in (process.stdin, process.stdout):
        if pipe:
            with suppress(OSError):
                pipe.close()
