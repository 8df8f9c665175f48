import sys
from pathlib import Path

import pytest

from helpers import write
from hil.run.harness import Harness
from hil.run.options import Options


@pytest.fixture
def harness(tmp_path):
    """Makes a Harness on a rig file with these keys."""
    made = []

    def make(policy="indi", **rig):
        options = Options(str(write(tmp_path, "rig.yaml", rig)), policy, baseline="pid", trials=1)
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
            import numpy as np

            class Policy:
                manifest = {{
                    "vehicles": "x500",
                    "rate": 100,
                    "inputs": [{{"signal": "position"}}],
                    "outputs": [{{"command": "rotor_speed", "scale": 1000}}],
                }}

                def __call__(self, position):
                    if position[0, 2] > 1:  # in flight, and not while it is being checked
                        {statement}
                    return np.full((len(position), 4), {throttle})
        """
        return f"{write(tmp_path, f'{name}.py', source)}:Policy"

    return make
