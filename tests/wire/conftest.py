import gc
import sys
import tempfile
from pathlib import Path

import pytest

from helpers import write
from hil.run.harness import Harness
from hil.run.options import Options
from wire.board import BEAT, Board
from wire.inline import work_inline


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """Makes a Harness on a rig file with these keys."""
    work_inline(monkeypatch)
    made = []

    def make(policy="indi", count=1, **rig):
        options = Options(str(write(tmp_path, "rig.yaml", rig)), policy, baseline="pid", trials=count)
        made.append(Harness(options, workers=1))
        return made[-1]

    yield make
    for one in made:
        one.close()


@pytest.fixture
def faulty(tmp_path):
    """A rig's `computer.command` for the real flight computer behind a line with this fault."""
    program = str(Path(__file__).with_name("faulty_computer.py"))
    return lambda fault: [sys.executable, program, fault, str(tmp_path / "struck"), "{port}", "{vehicle}", "{policy}"]


@pytest.fixture
def throttle_policy(tmp_path):
    """Writes a policy that holds the x500 near hover, and runs `statement` first at each call."""

    def make(name, throttle=0.77, statement="pass"):
        source = f"""
            import os, signal, subprocess, sys, time
            from pathlib import Path
            import numpy as np

            class Policy:
                calls = 0
                manifest = {{
                    "vehicles": "x500",
                    "rate": 100,
                    "inputs": [{{"signal": "position"}}],
                    "outputs": [{{"command": "rotor_speed", "scale": 1000}}],
                }}

                def __call__(self, position):
                    self.calls += 1
                    on_board = "computer" in sys.argv
                    if position[0, 2] > 1:  # in flight, and not while it is being checked
                        {statement}
                    return np.full((len(position), 4), {throttle})
        """
        return f"{write(tmp_path, f'{name}.py', source)}:Policy"

    return make


@pytest.fixture
def board(monkeypatch):
    """Starts a Board."""
    monkeypatch.setattr("hil.computer.serving._HEARTBEAT_PERIOD", BEAT)
    started = []

    def start(fault="none", vehicle="x500", policy="indi", **facts):
        started.append(Board(fault, vehicle, policy, facts))
        return started[-1]

    yield start
    for one in started:
        one.switch_off()
    gc.unfreeze()  # as serving froze it


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    """Tests that run side by side must not wait for each other's rigs."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
