import re
import subprocess
import tempfile

import pytest

from helpers import command


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


@pytest.fixture
def start():
    """Starts a `hil` command that runs until the test ends. Returns it, and the addresses in its first line."""
    started = []

    def start_one(*arguments):
        started.append(process := subprocess.Popen(command("hil", *arguments), stdout=subprocess.PIPE, text=True))
        return process, re.findall(r" on (\S+)", process.stdout.readline())

    yield start_one
    for process in started:
        process.kill()
        process.communicate()
