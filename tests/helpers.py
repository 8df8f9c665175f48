"""Short ways to build and fly a scenario in a test."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from hil.control.policy import find_controller
from hil.run.batch import simulate
from hil.run.match import Match
from hil.spec import document
from hil.spec.cases import cases_of
from hil.spec.errors import Place

ROOT = Path(__file__).parents[1]

HOVER = {
    "vehicle": "x500",
    "duration": "2 s",
    "trials": 16,
    "setpoint": [{"at": "0 s", "position": [0, 0, 1.5]}],
    "expect": {"position_rms": {"max": "20 cm"}},
}

# As a scenario's `actual`: the vehicle is exactly its file, and its sensors have no noise.
NO_VARIATION = {"mass": 0, "inertia": 0, "thrust": 0, "center_of_mass": 0}
_QUIET = {"density": 0, "walk": 0, "vibration": 0}
NO_NOISE = {
    "imu": {"gyro": _QUIET, "accelerometer": _QUIET},
    "mocap": {"position_noise": 0, "attitude_noise": 0},
    "gauge_noise": 0,
}


def make_case(**changes):
    """A hover on the x500, with any of a scenario file's keys replaced."""
    file = ROOT / "tests" / "case.yaml"
    return cases_of(document.from_python({**HOVER, **changes}, Place(file)), file, "case")[0]


def make_match(case, policy="indi", baseline=None):
    return Match(case, *(find_controller(str(name), case.vehicle) for name in (policy, baseline or policy)))


def fly(case, policy="indi", trials=1, seed=1, **options):
    """In this process, with no wire."""
    return simulate(make_match(case, policy), "policy", case.trials(seed, range(trials)), **options)


def write(folder, name, content):
    """Text as it is, less its indent; anything else as JSON, which is YAML too."""
    file = folder / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else json.dumps(content, indent=1)
    )
    return file


def command(program, *arguments):
    return [sys.executable, "-m", program, *map(str, arguments)]


def user_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


def run(folder, program, *arguments, **variables):
    """`pytest` or `hil` as a user would run it in `folder`. Both outputs are in `.stdout`."""
    return subprocess.run(
        command(program, *arguments),
        cwd=folder,
        env={**user_environment(), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def latest_record(folder):
    return json.loads((folder / "reports" / "latest" / "run.json").read_text())
