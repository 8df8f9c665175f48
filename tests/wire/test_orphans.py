"""Nothing outlives pytest, however it ends."""

import os
import subprocess
import time
from contextlib import suppress

import psutil

from helpers import HOVER, command, user_environment, write

PATIENCE = 120  # s; reached only when the test fails


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_sigkill_of_pytest_ends_a_worker_and_a_computer_that_hang(tmp_path, throttle_policy):
    hung = tmp_path / "hung"
    hung.mkdir()
    # PyDLL keeps the interpreter lock, so no thread of that process can notice anything.
    hang = f"import ctypes, os; open(f'{hung}/{{os.getpid()}}', 'w').close(); ctypes.PyDLL(None).sleep(600)"
    write(tmp_path, "scenarios/hover.yaml", HOVER)
    write(tmp_path, "rigs/patient.yaml", {"timeout": 3600, "start_timeout": 3600})
    arguments = command("pytest", "scenarios", "--rig=patient", f"--policy={throttle_policy('hangs', statement=hang)}")
    family = []
    with psutil.Popen(arguments, cwd=tmp_path, env=user_environment(), stdout=subprocess.DEVNULL) as pytest:
        try:
            wait_until(lambda: len(os.listdir(hung)) == 2 or pytest.poll() is not None)
            family = pytest.children(recursive=True)
            stuck = [" ".join(process.cmdline()) for process in family if (hung / str(process.pid)).exists()]
            assert sorted("hil.run.worker" in line for line in stuck) == [False, True]
            pytest.kill()
            wait_until(lambda: not any(map(running, family)))
        finally:
            for process in (pytest, *family):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
