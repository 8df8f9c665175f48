"""A campaign gives pytest's result, however often it or its workers are killed."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import latest_record, run, write


def change(file):
    with file.open("a") as module:
        print("CHANGED = True", file=module)


def test_it_grades_as_pytest_does(project):
    project.scenario(expect={"position_rms": {"max": "1 mm", "vs_baseline": 20}})
    result = project.run(f"--policy={project.policy}", "--workers=1")
    record = project.record()
    assert (result.returncode, record["verdict"]) == (1, "fail"), result.stderr
    assert (record["rig"]["name"], record["rig"]["wire_trials"]) == ("batch", 0)
    assert "512 of 512 flights" in result.stderr and "hil fly scenarios/hover.yaml" in result.stdout
    assert (project.folder / "reports/latest/report.html").exists()

    write(project.folder, "rigs/unwired.yaml", {"wire_trials": 0})
    run(project.folder, "pytest", "scenarios", "--rig=unwired", f"--policy={project.policy}")
    (ours,), (theirs,) = record["scenarios"], latest_record(project.folder)["scenarios"]
    assert [(c["verdict"], c["trial"]) for c in ours["checks"]] == [
        (c["verdict"], c["trial"]) for c in theirs["checks"]
    ]
    for key in ("policy", "baseline", "interval"):
        assert ours["metrics"]["position_rms"][key] == pytest.approx(theirs["metrics"]["position_rms"][key], 1e-4)


def test_it_goes_on_after_a_kill_with_only_the_parts_that_are_sound_and_still_true(project, wait_for, tmp_path):
    policy, parts = f"--policy={project.policy}", project.folder / "reports/campaigns/parts"
    project.hold.touch()
    campaign = project.start(policy, "--workers=1")
    wait_for(lambda: len(project.flown()) == 3 and len(list(parts.rglob("*.part"))) == 6)  # two are the policy's
    campaign.kill()
    project.finish(campaign)
    project.hold.unlink()
    project.forget_flown()
    shutil.copytree(parts, tmp_path / "parts")

    newest = max(parts.rglob("*.part"), key=lambda part: part.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:-1000])
    resumed = project.run(policy, "--workers=2")
    assert (resumed.returncode, len(project.flown())) == (0, 3), resumed.stderr
    assert "320 of them kept from before" in resumed.stderr
    assert not list(parts.rglob("*.part"))
    result = project.result()
    assert "kept from before" not in project.run_here(policy, "--workers=1").stderr
    assert project.result() == result

    shutil.copytree(tmp_path / "parts", parts, dirs_exist_ok=True)
    assert "kept from before" not in project.run(policy, "--workers=1", "--hil-seed=2").stderr
    change(project.folder / "policy/noting.py")
    project.forget_flown()
    assert "256 of them kept from before" in project.run(policy, "--workers=1").stderr  # the baseline's
    assert len(project.flown()) == 4


@pytest.fixture
def midway(project, wait_for, monkeypatch):
    """Runs a campaign, and does something while the policy is in its third chunk."""

    def meddle(action):
        try:
            wait_for(lambda: len(project.flown()) == 3)
            action()
        finally:
            project.hold.unlink()

    def run_with(action):
        project.hold.touch()
        with ThreadPoolExecutor(1) as thread:
            meddled = thread.submit(meddle, action)
            result = project.run_here(f"--policy={project.policy}", "--workers=1")
        meddled.result()
        return result

    for name, value in project.noting.items():
        monkeypatch.setenv(name, value)
    return run_with


def test_a_killed_worker_costs_only_its_chunk(project, midway):
    result = midway(lambda: os.kill(project.flown()[-1], signal.SIGKILL))
    assert (result.returncode, len(project.flown())) == (0, 5), result.stdout
    assert project.record()["scenarios"][0]["trials"] == 256


@pytest.mark.parametrize("file", ["policy/noting.py", "metrics.py"])
def test_a_file_that_changes_midway_is_no_pass(project, midway, file):
    result = midway(lambda: change(project.folder / file))
    assert (result.returncode, project.record()["verdict"]) == (1, "rig_error")
    assert "changed during the campaign" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy=pd", "--checkpoints=."], "not both"),
        (["--checkpoints=scenarios"], "no .onnx or .pt2 files in scenarios"),
        (["--scheduler="], "--scheduler is empty"),
        (["--trials=0"], "out of range"),
        (["--vehicle=omav"], "no scenario fits"),
    ],
)
def test_bad_input_is_said_before_anything_flies(project, arguments, message):
    result = project.run_here(*arguments)
    assert result.returncode == 2 and message in result.stderr and "flights" not in result.stderr
