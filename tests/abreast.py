"""Runs a module's tests side by side, where each mostly waits for programs that keep to the wall clock.

A folder's conftest imports the fixtures. Such a test takes a `desk` and its own parameters, and no other fixture.
"""

import inspect
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from helpers import user_environment

AT_ONCE = 4
_LONGEST = 600  # s


class Desk:
    """A test's folder, with rig locks of its own, and the programs that it has started."""

    def __init__(self, folder):
        self.folder, self._started = folder, []
        self._environment = {**user_environment(), "TMPDIR": str(folder)}

    def start(self, words, **options):
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        self._started.append(process := subprocess.Popen(words, cwd=self.folder, env=self._environment, **options))
        return process

    def run(self, words):
        """Both outputs are in `.stdout`."""
        process = self.start(words, stderr=subprocess.STDOUT)
        said = process.communicate()[0]
        return subprocess.CompletedProcess(words, process.returncode, said)

    def kill_all(self):
        for process in reversed(self._started):
            process.kill()
            process.wait()

    def close(self):
        self.kill_all()
        for process in self._started:
            if process.stdout:
                process.stdout.close()


def abreast(test):
    """It starts with its module, and pytest's call only waits for it. What it returns is printed."""

    def wait(request, running_abreast, **_):
        if said := running_abreast[request.node].result(_LONGEST):
            print(said)

    names = ["request", "running_abreast", *(name for name in inspect.signature(test).parameters if name != "desk")]
    wait.__signature__ = inspect.Signature([inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names])
    wait.at_a_desk, wait.__name__, wait.__doc__ = test, test.__name__, test.__doc__
    return wait


def _at(desk, item):
    with closing(desk):
        return item.function.at_a_desk(desk, **(item.callspec.params if hasattr(item, "callspec") else {}))


@pytest.fixture(scope="module", autouse=True)
def running_abreast(request, tmp_path_factory):
    ours = (item for item in request.session.items if item.path == request.path)
    desks = {item: Desk(tmp_path_factory.mktemp("desk")) for item in ours if hasattr(item.function, "at_a_desk")}
    with ThreadPoolExecutor(AT_ONCE) as threads:
        yield {item: threads.submit(_at, desk, item) for item, desk in desks.items()}
        threads.shutdown(wait=False, cancel_futures=True)
        for desk in desks.values():
            desk.kill_all()


@pytest.fixture
def desk(tmp_path):
    """For a test that runs in its turn."""
    with closing(Desk(tmp_path)) as own:
        yield own


@pytest.fixture(scope="module", autouse=True)
def own_locks(tmp_path_factory):
    """For a harness in this process, which must not wait for another module's rig."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("locks")))
        yield


def listening(process):
    """The hosts on which it, or any process that it started, takes connections or datagrams."""
    family = [first := psutil.Process(process.pid), *first.children(recursive=True)]
    sockets = (one for member in family for one in member.net_connections() if not one.raddr)
    return {one.laddr.ip.removeprefix("::ffff:") for one in sockets}
