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

# Leads the child's process group, and kills that group once our end of its input closes. Unlike
# anything inside the child, this works when we get SIGKILL while the child is stuck in C code.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0")


def python_module(name: str) -> list[str]:
    return [sys.executable, "-P", "-m", name]


class Child(subprocess.Popen[bytes]):
    """Its standard input stays open for as long as this process lives."""

    def __init__(self, command: Sequence[str], stdout: int | IO[bytes], stderr: IO[bytes] | None = None) -> None:
        environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        # In a group of its own, Ctrl-C reaches only us, and we decide when it stops.
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) if os.name == "posix" else None
        group = self._guard.pid if self._guard else None
        try:
            super().__init__(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, env=environment, process_group=group
            )
        except BaseException:
            self._end_group()
            raise

    def _end_group(self) -> None:
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()
            self._guard.wait()

    def end(self) -> None:
        """With any processes that it started."""
        if self.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            self.kill()
        self.wait()
        self._end_group()

    def close(self) -> None:
        self.end()
        for pipe in (self.stdin, self.stdout):
            if pipe:
                with suppress(OSError):
                    pipe.close()
