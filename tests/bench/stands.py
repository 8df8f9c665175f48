"""Rig files for a bench, and its emulator."""

import json
import time

from helpers import command, write

BENCH = {"driver": "serial", "address": "emulator", "vehicle": "x500", "limits": {"current": "20 A"}}


def rig_file(folder, rig=None, **bench):
    """A rig whose bench section has these changes."""
    return write(folder, "rig.yaml", {**(rig or {}), "bench": {**BENCH, **bench}})


class Emulator:
    """`hil emulate bench`, as a process that outlives any harness, and what it has been told."""

    def __init__(self, desk, *options):
        self._log = desk.folder / "commands.csv"
        self.process = desk.start(command("hil", "emulate", "bench", "--json", f"--log={self._log}", *options))
        facts = json.loads(self.process.stdout.readline())
        self.address, self.hidden = facts["address"], facts["hidden"]
        self.bench = {**BENCH, "driver": facts["driver"], "address": self.address}

    def commands(self, since=0.0):
        rows = (line.split(",") for line in self._log.read_text().split("\n")[:-1])
        return [(float(at), float(throttle), source) for at, throttle, source in rows if float(at) >= since]

    def first(self, wanted, since=0.0):
        """The first command with such a throttle."""
        deadline = time.monotonic() + 120
        while not (found := [row for row in self.commands(since) if wanted(row[1])]):
            assert time.monotonic() < deadline, "the command never came"
            time.sleep(0.02)
        return found[0]
