"""A real Dask scheduler and real workers, on loopback."""

import shutil
import socket
from contextlib import closing
from importlib import metadata
from types import SimpleNamespace

import psutil
import pytest

from abreast import listening
from helpers import HOVER, ROOT, write
from hil.campaign import cluster, outpost
from hil.spec.errors import RigError
from hil.spec.rig import read_rig
from policies.linear import STATEMENT_LINE, onnx_policy, python_policy


def test_two_workers_of_which_one_is_killed_give_the_result_of_one_process(project, dask, wait_for, tmp_path):
    write(project.folder, "scenarios/onnx.yaml", {**HOVER, "policy": str(onnx_policy(project.folder, "net"))})
    project.scenario(policy=project.policy)
    assert project.run_here("--workers=1").returncode == 0
    alone = project.result()

    workers = dask.workers(2, **project.noting)
    project.hold.touch()
    campaign = project.start(f"--scheduler={dask.address}")
    wait_for(lambda: len(project.flown()) >= 3)
    holding = psutil.Process(project.flown()[-1])
    assert holding.cwd().startswith(str(tmp_path / "cluster"))
    assert set().union(*map(listening, [campaign, dask.scheduler, *workers])) == {"127.0.0.1"}
    (lost,) = (worker for worker in workers if worker.pid == holding.ppid())
    lost.kill()
    project.hold.unlink()
    result = project.finish(campaign)
    assert result.returncode == 0, result.stderr
    assert project.result() == alone
    assert 5 <= len(project.flown()) <= 6  # four chunks, and what the lost worker had not handed over

    (left,) = set(workers) - {lost}
    assert not psutil.Process(left.pid).children()


def test_workers_fly_their_own_copies_and_outlive_code_that_hangs_or_dies(project, dask):
    write(project.folder, "rigs/sim.yaml", {"timeout": "2 s"})
    statements = {"hangs": "time.sleep(600)", "segfaults": "ctypes.string_at(0)", "raises": "1 / 0"}
    for name, statement in statements.items():
        policy = python_policy(project.folder, name, f"if self.ticks > 20: {statement}")
        write(project.folder, f"scenarios/{name}.yaml", {**HOVER, "policy": policy})
    write(project.folder, "unsent.txt", "")
    needy = python_policy(project.folder, "needy", "open('unsent.txt').close()")
    write(project.folder, "scenarios/needy.yaml", {**HOVER, "policy": needy})
    for file in ("policy/noting.py", "metrics.py"):
        with (project.folder / file).open("a") as module:
            print("import os; assert 'REMOTE' not in os.environ or '/cluster/' in __file__", file=module)
    project.scenario(policy=project.policy, trials=16)
    (worker,) = dask.workers(1, REMOTE="1")
    result = project.run(f"--scheduler={dask.address}")
    assert (result.returncode, worker.poll()) == (1, None), result.stderr
    graded = {scenario["id"]: scenario for scenario in project.record()["scenarios"]}
    assert (graded["hover"]["verdict"], graded["needy"]["verdict"]) == ("pass", "rig_error")
    for name in statements:
        assert (graded[name]["verdict"], graded[name]["crashes"]) == ("fail", 16)
        assert f" at {name}.py:{STATEMENT_LINE}" in graded[name]["checks"][0]["measured"]


def test_a_lost_scheduler_is_an_error_and_the_campaign_goes_on_without_it(project, dask, wait_for):
    dask.workers(1, **project.noting)
    project.hold.touch()
    campaign = project.start(f"--policy={project.policy}", f"--scheduler={dask.address}")
    wait_for(lambda: len(project.flown()) == 3)
    dask.scheduler.kill()
    result = project.finish(campaign)
    assert result.returncode == 2 and "goes on from here" in result.stderr and "Traceback" not in result.stderr
    project.hold.unlink()
    resumed = project.run(f"--policy={project.policy}")
    assert resumed.returncode == 0 and "kept from before" in resumed.stderr


def test_no_workers_and_another_version_are_errors(project, dask, installed, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_WORKER", 0.0)
    result = project.run_here(f"--scheduler={dask.address}")
    assert result.returncode == 2 and "has no workers" in result.stderr and cluster.ON_LOOPBACK in result.stderr

    monkeypatch.undo()
    shutil.copytree(installed / "hil", tmp_path / "other" / "hil")
    with (tmp_path / "other/hil/physics/rotor.py").open("a") as module:
        print("# changed", file=module)
    (nanny,) = dask.workers(1, nanny=True, PYTHONPATH=str(tmp_path / "other"))
    assert listening(nanny) == {"127.0.0.1"}
    result = project.run_here(f"--scheduler={dask.address}")
    assert result.returncode == 2 and "Install the same one there" in result.stderr


def test_a_worker_with_another_library_is_refused(project, dask, tmp_path):
    for name, version in {"numpy": "2.0.99", "scipy": f"{metadata.version('scipy')}+elsewhere"}.items():
        write(tmp_path, f"site/{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    dask.workers(1, PYTHONPATH=f"{project.environment['PYTHONPATH']}:{tmp_path / 'site'}")
    result = project.run(f"--scheduler={dask.address}")
    assert result.returncode == 2 and "has numpy 2.0.99, unlike" in result.stderr
    assert result.stderr.strip().endswith(f"pip install numpy=={metadata.version('numpy')}")


def test_a_task_that_times_out_is_not_waited_for_again(dask, monkeypatch):
    def times_out(*_):
        raise TimeoutError("the worker's disk")

    dask.workers(1, PYTHONPATH=str(ROOT))
    monkeypatch.setattr(outpost, "fly", times_out)
    with closing(cluster.Cluster(dask.address, read_rig("sim")[0])) as crew, pytest.raises(RigError, match="disk"):
        crew.fly(SimpleNamespace(key=""), print)


def test_an_unreachable_scheduler_is_an_error(project, monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_ANSWER", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = project.run_here(f"--scheduler=tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.returncode == 2 and "no Dask scheduler answers" in result.stderr
    assert cluster.ON_LOOPBACK in result.stderr


def test_the_manual_starts_dask_as_these_tests_do():
    lines = [line for line in (ROOT / "docs/campaigns.md").read_text().splitlines() if line.startswith("dask ")]
    assert [line.endswith(cluster.ON_LOOPBACK) for line in lines] == [True, True]
