"""The emulator that a rig with `address: emulator` starts for itself."""

import json
import select
import subprocess
import tempfile
from pathlib import Path

from hil.run.process import Child, python_module
from hil.spec.errors import RigError


class StandIn:
    def __init__(self, rig_file: Path, timeout: float) -> None:
        command = [*python_module("hil"), "emulate", "bench", f"--rig={rig_file.absolute()}", "--json"]
        with tempfile.TemporaryFile() as errors:
            self._child = child = Child(command, subprocess.PIPE, errors)
            assert child.stdout
            if not (select.select([child.stdout], [], [], timeout)[0] and (line := child.stdout.readline())):
                child.close()
                errors.seek(0)
                last = errors.read().decode(errors="replace").strip().splitlines()[-1:]
                raise RigError(": ".join(["the bench emulator did not start", *last]))
        self.address: str = json.loads(line)["address"]

    def close(self) -> None:
        self._child.close()
