import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from helpers import HOVER, ROOT, command, user_environment, write
from hil.campaign.cluster import ON_LOOPBACK
from hil.cli import main
from hil.records.reading import read_record
from policies.linear import python_policy

DASK = Path(sys.executable).with_name("dask")

# Notes each chunk that it flies in $FLOWN, and stays in the third for as long as the file $HOLD exists.
_NOTING = """\
import os, time
from pathlib import Path

def note(x):
    if len(x) > 5 and "FLOWN" in os.environ:  # fewer are the checks before flight
        with open(os.environ["FLOWN"], "a") as flown:
            print(os.getpid(), file=flown)
        while len(Path(os.environ["FLOWN"]).read_text().split()) > 2 and os.path.exists(os.environ["HOLD"]):
            time.sleep(0.02)
"""


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A copy of hil, since an edit to the checkout during the tests would make it another build."""
    root = tmp_path_factory.mktemp("installed")
    for name in ("hil", "rigs", "fixtures"):
        shutil.copytree(ROOT / name, root / name)
    return root


class Project:
    """Four chunks of a Python policy with a module beside it, a vehicle file and a metric, all the user's own."""

    def __init__(self, folder, installed):
        self.folder, self.hold, self._flown = folder, folder / "hold", folder / "flown"
        self.environment = {**user_environment(), "PYTHONPATH": str(installed)}
        write(folder, "policy/noting.py", _NOTING)
        self.policy = python_policy(folder / "policy", "mine", "import noting; self.ticks == 1 and noting.note(x)")
        write(folder, "metrics.py", "def lowest(flight):\n    return flight.series('position')[1][:, 2].min()\n")
        write(folder, "own/x500.yaml", {"extends": str(installed / "fixtures/vehicles/x500.yaml"), "mass": "2.07 kg"})
        write(folder, "rigs/sim.yaml", {"timeout": "120 s"})  # a chunk that is held is not to count as hung
        self.scenario()

    def scenario(self, **changes):
        expect = {**HOVER["expect"], "lowest": {"metric": f"{self.folder}/metrics.py:lowest", "min": 1}}
        own = {"vehicle": "../own/x500.yaml", "duration": "1 s", "trials": 256, "expect": expect}
        write(self.folder, "scenarios/hover.yaml", {**HOVER, **own, **changes})

    @property
    def noting(self):
        return {"FLOWN": str(self._flown), "HOLD": str(self.hold)}

    def flown(self):
        """The process that flew each of the policy's chunks."""
        return list(map(int, self._flown.read_text().split())) if self._flown.exists() else []

    def forget_flown(self):
        self._flown.unlink()

    def start(self, *arguments):
        return subprocess.Popen(
            command("hil", "campaign", "scenarios", *arguments),
            cwd=self.folder,
            env={**self.environment, **self.noting},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, campaign):
        try:
            out, error = campaign.communicate(timeout=300)
        finally:
            campaign.kill()
        return subprocess.CompletedProcess(campaign.args, campaign.returncode, out, error)

    def run(self, *arguments):
        return self.finish(self.start(*arguments))

    def run_here(self, *arguments):
        """Quicker, and with the checkout's hil, so it shares no parts with the others."""
        words, out, error = ["hil", "campaign", "scenarios", *arguments], io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(error):
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", words)
            patch.setattr(sys, "excepthook", sys.excepthook)  # which Typer replaces
            with pytest.raises(SystemExit) as ending:
                main()
        return subprocess.CompletedProcess(words, ending.value.code, out.getvalue(), error.getvalue())

    def record(self):
        return read_record(self.folder / "reports" / "latest")

    def result(self):
        """All of the latest record that does not depend on where the project lies."""
        return json.loads(json.dumps(self.record()["scenarios"]).replace(str(self.folder), ""))


@pytest.fixture
def project(tmp_path, installed):
    return Project(tmp_path / "project", installed)


@pytest.fixture(name="wait_for")
def wait_for_fixture():
    return wait_for


class Dask:
    """Started as the docs say, in a folder of its own."""

    def __init__(self, folder, environment):
        self._folder, self._environment, self._processes = folder, environment, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port=0", f"--scheduler-file={file}")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, *arguments, **variables):
        with (self._folder / f"{len(self._processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [DASK, *arguments, *ON_LOOPBACK.split()],
                cwd=self._folder,
                env={**self._environment, "DASK_TEMPORARY_DIRECTORY": str(self._folder), **variables},
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self._processes.append(process)
        return process

    def workers(self, count, nanny=False, **variables):
        options = ("--nthreads=1", "--nanny" if nanny else "--no-nanny")
        started = [self._start("worker", self.address, *options, **variables) for _ in range(count)]
        for log in (self._folder / f"{self._processes.index(worker)}.log" for worker in started):
            wait_for(lambda log=log: "Registered to" in log.read_text())
        return started

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with the worker, if it is a nanny
            process.wait()


@pytest.fixture
def dask(tmp_path, project):
    (folder := tmp_path / "cluster").mkdir()
    cluster = Dask(folder, project.environment)
    yield cluster
    cluster.close()
