import json

import pytest

from helpers import HOVER, run, write

# A PD on position, whose stiffness is in a file of weights beside it.
POLICY = """
    from pathlib import Path

    import numpy as np

    class Policy:
        manifest = {
            "vehicles": "x500",
            "rate": 100,
            "inputs": [{"signal": "position_error"}],
            "outputs": [{"command": "velocity"}],
        }

        def __init__(self):
            self.gain = np.load(Path(__file__).with_name("gain.npy"))

        def __call__(self, error):
            return -self.gain * error
"""
STEP = {**HOVER, "initial": {"offset": [0.3, 0, 0]}, "expect": {"position_rms": {"max": "30 cm"}}}


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    """A project, and the text of a real record of its two scenarios."""
    project = tmp_path_factory.mktemp("project")
    for name in "ab":
        write(project, f"scenarios/{name}.yaml", {**STEP, "trials": 64})
    assert run(project, "pytest").returncode == 0
    return project, (project / "reports/latest/run.json").read_text()


@pytest.fixture
def record(flown):
    return lambda: json.loads(flown[1])


@pytest.fixture
def project(tmp_path):
    write(tmp_path, "scenarios/step.yaml", STEP)
    write(tmp_path, "policy.py", POLICY)
    return tmp_path
