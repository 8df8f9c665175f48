import json

import pytest

from helpers import run, write
from records.step_project import POLICY, STEP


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
