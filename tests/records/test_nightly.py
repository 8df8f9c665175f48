import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import HOVER, command, latest_record, run, user_environment, write
from hil.cli.deciding import accept_run, fly_night
from hil.nightly.night import prune
from hil.nightly.references import current
from hil.records import history as stored
from hil.records.history import history
from hil.records.run import write_atomically
from hil.report.index import write_index
from hil.spec.errors import InputError
from hil.spec.nightly import Nightly
from records.step_project import STEP


@pytest.fixture
def night(project, monkeypatch, capfd):
    """As `hil nightly --json` in the project. What the wire adds is left to the test of two nights at once."""
    write(project, "rigs/sim.yaml", {"wire_trials": 0})
    monkeypatch.chdir(project)
    for name in os.environ.keys() - user_environment().keys():
        monkeypatch.delenv(name)

    def fly(trials=None, **given):
        capfd.readouterr()
        status = fly_night(given, None, trials, as_json=True)
        said = json.loads(capfd.readouterr().out)
        assert status == (not said["ok"])
        return {**said["rigs"][0], "ok": said["ok"]}

    return fly


def accept_latest():
    return accept_run(Path("reports/latest"), {}, as_json=False)


def test_nights_are_compared_with_the_accepted_policy_and_traced_to_the_first_bad_one(project, night):
    write(project, "nightly.yaml", {"policy": "policy.py:Policy"})
    np.save(project / "gain.npy", 2.0)
    first = night()
    assert (first["verdict"], first["comparison"]) == ("pass", None)
    assert run(project, "hil", "nightly", "--accept=reports/latest").returncode == 0
    quiet = night(20)
    assert (quiet["ok"], quiet["comparison"]["verdict"]) == (True, "no regression")

    np.save(project / "gain.npy", 1.5)
    with pytest.raises(InputError, match="has changed since that run"):
        accept_latest()
    write(project, "scenarios/step.yaml", (project / "scenarios/step.yaml").read_text().replace("30 cm", "40 cm"))
    bad = night(20)
    (shift,) = bad["comparison"]["regressions"]
    assert (bad["ok"], bad["verdict"], shift["metric"], shift["paired"]) == (False, "pass", "position_rms", True)
    assert "30 cm → 40 cm" in bad["comparison"]["loosened"][0]["change"]

    runs = history(project / "reports")
    assert [entry["scenarios"][0]["trials"] for entry in runs] == [299, 20, 20]
    assert len({entry["seed"] for entry in runs}) == 3
    assert (project / "reports/latest").resolve().name == runs[-1]["run"]
    assert current(project / "reports/references", "sim").run["seed"] == runs[0]["seed"]

    still_bad = shutil.copytree(bad["run"], project / "reports/later")
    write(still_bad, "run.json", {**latest_record(project), "started": "2100-01-01T00:00:00+00:00"})
    index = write_index(project / "reports").read_text()
    assert "REGRESSION on sim" in index
    assert f'First bad run: <a href="./{runs[2]["run"]}/' in index
    assert f'Last good one: <a href="./{runs[1]["run"]}/' in index


def test_a_failed_test_a_changed_scenario_or_a_lost_reference_is_no_quiet_night(project, night):
    plain = write(project, "scenarios/test_plain.py", "def test_that_flies_nothing():\n    assert False")
    first = night(20)
    assert (first["ok"], first["verdict"], "exited with status 1" in first["trouble"]) == (False, "pass", True)
    plain.unlink()
    accept_latest()
    write(project, "scenarios/step.yaml", {**STEP, "initial": {"offset": [0.1, 0, 0]}})
    comparison = night(20)["comparison"]
    assert (comparison["verdict"], comparison["not_compared"]) == ("cannot tell", ["step"])
    shutil.rmtree(project / "reports/references")
    assert "earlier nights had a reference" in night(20)["trouble"]


def test_a_night_that_cannot_start_shows_in_the_index_as_text(project, night):
    assert night(rigs=("<img src=x>",))["verdict"] == "rig_error"
    index = (project / "reports/index.html").read_text()
    assert "RIG ERROR on &lt;img src=x&gt;" in index
    assert "<img" not in index


def test_only_old_traces_of_nights_are_pruned_and_damage_is_shown(record, tmp_path):
    ages = {"old": "2020-01-01T00:00:00+00:00", "by_hand": "2020-01-02T00:00:00+00:00", "new": record()["started"]}
    for name, started in ages.items():
        write(tmp_path, f"{name}/run.json", {**record(), "started": started})
        for file in ("report.html", "flights/a/flight.csv", *["night.json"] * (name != "by_hand")):
            write(tmp_path, f"{name}/{file}", {"comparison": None, "trouble": None})
    write(tmp_path, "references/0001-old/run.json", record())
    before = {file for file in tmp_path.rglob("*") if file.is_file()}
    prune(Nightly().model_copy(update={"reports": str(tmp_path)}))
    assert {str(file.relative_to(tmp_path)) for file in before if not file.exists()} == {
        "old/report.html",
        "old/flights/a/flight.csv",
    }

    assert "PASS on sim" in write_index(tmp_path).read_text()
    (tmp_path / "new/run.json").write_text("{")
    index = write_index(tmp_path).read_text()
    assert "DAMAGED" in index
    assert 'href="./old/run.json"' in index


def test_a_copied_history_is_not_read_again_but_a_changed_record_is(record, tmp_path, monkeypatch):
    write(tmp_path, "here/a/run.json", record())
    briefs = history(tmp_path / "here")
    shutil.copytree(tmp_path / "here", tmp_path / "there", copy_function=shutil.copyfile)
    os.utime(file := tmp_path / "there/a/run.json", (0, 0))
    with monkeypatch.context() as patch:
        patch.delattr(stored, "read_record")
        assert history(tmp_path / "there") == briefs
    file.write_text(file.read_text().replace('"seed": 1,', '"seed": 2,'))
    assert [entry["seed"] for entry in history(tmp_path / "there")] == [2]


def test_a_full_disk_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(file := tmp_path / "run.json", b"whole")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(file, b"half")
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], b"whole")


def test_two_nights_at_once_do_not_mix(project):
    write(project, "scenarios/step.yaml", HOVER)
    words = [command("hil", "nightly", "--trials=10", f"--policy={policy}") for policy in ("pid", "se3")]
    both = [subprocess.Popen(one, cwd=project, env=user_environment(), stdout=subprocess.DEVNULL) for one in words]
    assert [process.wait() for process in both] == [0, 0]
    flown = [[scenario["policy"]["name"] for scenario in entry["scenarios"]] for entry in history(project / "reports")]
    assert sorted(flown) == [["pid"], ["se3"]]
