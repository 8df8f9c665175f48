"""The emulated room that a rig gets when its address is `emulator`."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any

from hil.link.ports import LinkError
from hil.run import process
from hil.run.match import Match
from hil.spec.rig import Rig


class StandIn:
    def __init__(self, rig: Rig, match: Match, subject: str) -> None:
        assert rig.vicon
        self._timeout, self._readies = rig.start_timeout, 1
        vehicle = match.case.vehicle_written.place.file.absolute()
        options = [f"--vehicle={vehicle}", f"--subject={subject}", f"--rate={1 / match.nominal('policy').dt}"]
        options += ["--port=0", "--io=tcpin:0", "--follow-input", *(f"--fault={fault}" for fault in rig.vicon.faults)]
        self._program = process.Program("the emulator", [*process.python_module("hil"), "emulate", "vicon", *options])
        try:
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise
        where = re.search(r" is on (\S+) and .* are on (\S+)", self._said())
        assert where
        self.cameras, self.io = where.groups()

    def _said(self) -> str:
        """Without a seek: the emulator shares the file's position, and would write over what it has said."""
        return self._program.printed()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + self._timeout
        while self._said().count(" s: ready\n") < self._readies:
            self._program.check_alive()
            if time.monotonic() > deadline:
                raise LinkError(f"the emulator was not ready within {self._timeout:g} s")
            time.sleep(0.02)

    def place(self, conditions: Mapping[str, Any]) -> None:
        self._program.check_alive()
        assert self._program.child.stdin
        self._program.child.stdin.write(f"{json.dumps(conditions)}\n".encode())
        self._program.child.stdin.flush()
        self._readies += 1
        self._wait_until_ready()

    def story(self) -> list[str]:
        """What really happened to the vehicle since it was last placed."""
        return [f"emulator: {line}" for line in self._said().rpartition(" s: ready\n")[2].splitlines()]

    def close(self) -> None:
        self._program.close()
