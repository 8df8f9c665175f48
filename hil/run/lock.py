"""One run at a time on a rig. The system drops the lock when its process ends, however it ends."""

import getpass
import hashlib
import os
import shlex
import sys
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from hil.spec.errors import InputError


class RigInUse(InputError):
    pass


class RigLock:
    def __init__(self, rig: str, resource: str) -> None:
        """Rigs that name the same `resource`, such as one serial port, shut each other out."""
        folder = Path(tempfile.gettempdir()) / "hil-locks"
        with suppress(FileExistsError):
            folder.mkdir()
            folder.chmod(0o777)  # a lab's users share its rigs
        stem = folder / hashlib.sha256(resource.encode()).hexdigest()[:16]
        holder, self._lock = stem.with_suffix(".holder"), FileLock(stem.with_suffix(".lock"), mode=0o666)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            who = "another run"
            with suppress(OSError):
                who = holder.read_text(encoding="utf-8")
            raise RigInUse(f"the rig {rig} is in use by {who}. Wait for it to end, or stop it.") from None
        user = "a user with no name"
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        holder.unlink(missing_ok=True)  # it may be another user's
        with holder.open("x", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{user}, process {os.getpid()} ({command}), since {datetime.now():%Y-%m-%d %H:%M:%S}")

    def release(self) -> None:
        self._lock.release()
