"""The pytest entry point. It is loaded in every project, so it imports nothing until it meets a scenario."""

from __future__ import annotations

import re
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hil.plugin.fixture import Hil
    from hil.plugin.session import Session

OPTIONS: dict[str, tuple[type, str, str]] = {
    "rig": (str, "NAME", "where to fly: rigs/NAME.yaml, or a path (default: sim)"),
    "policy": (str, "POLICY", "the candidate: a .onnx, .pt2 or manifest file, module:factory, or a built-in name"),
    "baseline": (str, "POLICY", "the controller to compare with: pd, pid, se3, indi, adrc, or any policy"),
    "vehicle": (str, "VEHICLE", "fly the scenarios for any vehicle on this one: a name or a file"),
    "trials": (int, "N", "trials for each scenario, in place of its own number"),
    "seed": (int, "N", "the seed of every random draw (default: 1)"),
    "reports": (str, "DIR", "where each run gets its folder (default: reports)"),
    "least_trials": (int, "N", "raise each scenario's own number of trials to this"),
    "reference": (str, "DIR", "fly the policies of an accepted reference"),
    "run": (str, "NAME", "the name of this run's folder (default: its time)"),
}
_ALWAYS_PREFIXED = ("seed", "reports", "least_trials", "reference", "run")
_YAML = (".yaml", ".yml")
_OUR_KEYS = re.compile(rb"(?m)^\W*(vehicle|setpoint|expect|baseline|settle|trials)\W?\s*:")

_SESSION = pytest.StashKey["Session"]()
_FOLDERS = pytest.StashKey[dict[Path, bool]]()


def _add_option(parser: pytest.Parser, flag: str, name: str, hidden: bool = False) -> None:
    kind, metavar, text = OPTIONS[name]
    parser.getgroup("hil", "flight scenarios").addoption(
        flag, dest=f"hil_{name}", type=kind, metavar=metavar, help=f"the same as --{name}" if hidden else text
    )


def pytest_addoption(parser: pytest.Parser) -> None:
    for name in OPTIONS:
        _add_option(parser, f"--hil-{name.replace('_', '-')}", name, hidden=name not in _ALWAYS_PREFIXED)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None]:
    """The short names come after the project's own options, because it may already use one of them."""
    yield
    taken = {
        flag for group in (*parser._groups, parser._anonymous) for option in group.options for flag in option.names()
    }
    for name in OPTIONS:
        if name not in _ALWAYS_PREFIXED and f"--{name}" not in taken:
            _add_option(parser, f"--{name}", name)


def pytest_configure(config: pytest.Config) -> None:
    """pytest would compile the whole of a plugin's package again, for the sake of its assertions."""
    marked: set[str] = getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", set())
    marked -= {name for name in marked if name.partition(".")[0] == "hil"}


def given_options(config: pytest.Config) -> dict[str, Any]:
    return {name: value for name in OPTIONS if (value := config.getoption(f"hil_{name}")) is not None}


def session_of(config: pytest.Config) -> Session:
    if _SESSION not in config.stash:
        from hil.plugin.session import Session

        config.stash[_SESSION] = Session(config, given_options(config))
        config.pluginmanager.register(config.stash[_SESSION], "hil-session")
    return config.stash[_SESSION]


def _looks_like_ours(file: Path) -> bool:
    with file.open("rb") as stream:
        keys = set(_OUR_KEYS.findall(stream.read(65536).replace(b"\0", b"")))
    return (len(keys) >= 3 and b"setpoint" in keys) or {b"vehicle", b"expect"} <= keys


def _is_scenario(file: Path, config: pytest.Config) -> bool:
    """Other tools keep YAML under `scenarios` too. One file of ours claims the folder, so no typo hides another."""
    folder = next((parent for parent in file.parents if parent.name == "scenarios"), None)
    if file.suffix.lower() not in _YAML or file.name.startswith(("_", ".")) or not folder:
        return False
    known = config.stash.setdefault(_FOLDERS, {})
    if folder not in known:
        files = (path for path in folder.rglob("*") if path.suffix.lower() in _YAML and path.is_file())
        known[folder] = bool(given_options(config)) or any(map(_looks_like_ours, files))
    return known[folder]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    named = (
        parent.session.isinitpath(file_path)
        and file_path.suffix.lower() in _YAML
        and not file_path.name.startswith("_")
    )
    if not (_is_scenario(file_path, parent.config) or (named and _looks_like_ours(file_path))):
        return None
    from hil.plugin.items import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path, run=session_of(parent.config))


def pytest_sessionstart(session: pytest.Session) -> None:
    if given_options(session.config):
        session_of(session.config)
    elif getattr(session.config.option, "dist", "no") != "no":
        session.config.pluginmanager.register(_Listener(session.config))


class _Listener:
    """Under xdist the controller collects nothing, so it learns of scenarios from the workers' reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._collected: list[str] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected = ids

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "hil") and _SESSION not in self._config.stash:
            session = session_of(self._config)
            session.pytest_xdist_node_collection_finished(self._collected)
            session.pytest_runtest_logreport(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if "hil" in getattr(node, "workeroutput", {}) and _SESSION not in self._config.stash:
            session_of(self._config).pytest_testnodedown(node)


@pytest.fixture
def hil(request: pytest.FixtureRequest) -> Hil:
    """Grades and flies scenarios from a Python test."""
    from hil.plugin.fixture import Hil

    return Hil(session_of(request.config), request.node)
