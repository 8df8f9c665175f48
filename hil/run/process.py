"""Child processes that see what this one imports, and that never outlive it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import psutil

from hil.link.ports import LinkError

# The cores are shared out by process, so no library may start a pool of its own.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Leads the child's process group, and kills that group once our end of its input closes. Unlike
# anything inside the child, this works when we get SIGKILL while the child is stuck in C code.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0")
_LONGEST_EXIT = 5.0  # s


def python_module(name: str) -> list[str]:
    return [sys.executable, "-P", "-m", name]


def _become(program: Callable[[], None]) -> None:
    """In place of exec, which would close these too. Popen returns once they are closed."""
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    try:
        program()
    finally:
        os._exit(1)


class Child(subprocess.Popen[bytes]):
    """Its standard input stays open for as long as this process lives."""

    def __init__(
        self,
        command: Sequence[str],
        stdout: int | IO[bytes],
        stderr: IO[bytes] | None = None,
        folder: Path | None = None,
        variables: Mapping[str, str] | None = None,
        fork: Callable[[], None] | None = None,
    ) -> None:
        """Given `fork`, a copy of this process calls that in place of running the command."""
        imports = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": imports, **(variables or {})}
        # In a group of its own, Ctrl-C reaches only us, and we decide when it stops.
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) if os.name == "posix" else None
        group = self._guard.pid if self._guard else None
        try:
            super().__init__(
                command,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=environment,
                process_group=group,
                preexec_fn=fork and partial(_become, fork),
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


class Program:
    """A child at the far end of a link, whose exit status and last words explain why that link failed."""

    def __init__(
        self, name: str, command: Sequence[str], folder: Path | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        self._name, self._console = name, tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.child = Child(command, self._console, self._console, folder, variables)
        except OSError as error:
            self._console.close()
            raise LinkError(f"cannot start {command[0]}: {error.strerror}") from None

    def printed(self, last: int = sys.maxsize) -> str:
        """The child shares the file's position, so a seek would make it write over its own words."""
        size = os.fstat(self._console.fileno()).st_size
        return os.pread(self._console.fileno(), min(size, last), max(size - last, 0)).decode(errors="replace")

    def last_words(self) -> str:
        lines = self.printed(1000).strip().splitlines()
        return f"; it last printed: {lines[-1]}" if lines else ""

    def _exited(self) -> LinkError:
        status = self.child.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return LinkError(f"{self._name} {how}{self.last_words()}")

    def check_alive(self) -> None:
        if self.child.poll() is not None:
            raise self._exited()

    def explained(self, error: LinkError, timeout: float) -> LinkError:
        """A dying process closes its socket first, and its exit status says more."""
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(min(timeout, _LONGEST_EXIT))
            return self._exited()
        return LinkError(f"{error}{self.last_words()}")

    def close(self) -> None:
        self.child.close()
        self._console.close()
