import json

import pytest
from typer.testing import CliRunner

from benchmarks.log_files import MAPPING
from helpers import write
from hil.cli import app
from hil.records.reading import read_record

LIMITS = "expect: {position_rms: {max: 15 cm}, attitude_rms: {max: 3 deg}}"


@pytest.fixture
def mapping(tmp_path):
    return write(tmp_path, "mapping.yaml", MAPPING)


@pytest.fixture
def grade(tmp_path, mapping, monkeypatch):
    """The scenario entry of `hil grade --json`, which must be the stored record and agree with the exit code."""
    monkeypatch.setattr("hil.report.page.packed_plotly", str)  # a megabyte in every page
    monkeypatch.chdir(tmp_path)

    def graded(*arguments, limits=LIMITS):
        options = [f"--scenario={write(tmp_path, 'limits.yaml', limits)}"] if limits else []
        command = ["grade", f"--mapping={mapping}", *map(str, arguments), *options, "--json"]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        run = json.loads(result.stdout)
        assert run == read_record(tmp_path / "reports" / "latest")
        assert result.exit_code == (run["verdict"] != "pass")
        (entry,) = run["scenarios"]
        said = " ".join([*(c["measured"] for c in entry["checks"]), *(log["notes"] for log in entry["logs"]["policy"])])
        return entry | {"said": said, "values": {name: metric["policy"] for name, metric in entry["metrics"].items()}}

    return graded
