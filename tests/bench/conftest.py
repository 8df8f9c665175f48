import json
import subprocess
import tempfile
import time

import pytest

from helpers import command, write

BENCH = {"driver": "serial", "address": "emulator", "vehicle": "x500", "limits": {"current": "20 A"}}


class Emulator:
    """`hil emulate bench`, as a process that outlives any harness, and what it has been told."""

    def __init__(self, folder, *options):
        self._log = folder / "commands.csv"
        words = command("hil", "emulate", "bench", "--json", f"--log={self._log}", *options)
        self.process = subprocess.Popen(words, stdout=subprocess.PIPE)
        facts = json.loads(self.process.stdout.readline())
        self.address, self.hidden = facts["address"], facts["hidden"]
        self.bench = {**BENCH, "driver": facts["driver"], "address": self.address}

    def commands(self, since=0.0):
        rows = (line.split(",") for line in self._log.read_text().split("\n")[:-1])
        return [(float(at), float(throttle), source) for at, throttle, source in rows if float(at) >= since]

    def first(self, wanted, since, timeout=30.0):
        """The first command with such a throttle."""
        deadline = time.monotonic() + timeout
        while not (found := [row for row in self.commands(since) if wanted(row[1])]):
            assert time.monotonic() < deadline, "the command never came"
            time.sleep(0.01)
        return found[0]

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture(scope="module")
def emulate(tmp_path_factory):
    """Each set of options gets one emulator, for the whole module."""
    started = {}

    def start(*options):
        if options not in started:
            started[options] = Emulator(tmp_path_factory.mktemp("emulator"), *options)
        return started[options]

    yield start
    for emulator in started.values():
        emulator.close()


@pytest.fixture(scope="session")
def rig_file():
    """Writes a rig whose bench section has these changes."""
    return lambda folder, rig=None, **bench: write(folder, "rig.yaml", {**(rig or {}), "bench": {**BENCH, **bench}})


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    """Tests that run side by side must not wait for each other's rigs."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
