"""Each way in, from start to exit, as a user waits for it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.table import Row, ceiling
from benchmarks.timing import fastest

_ROOT = Path(__file__).parents[1]
_SURVEY = _ROOT / "benchmarks/scenarios/survey"
_SCRIPT = "from hil.api import Lab\nwith Lab() as lab: lab.grade({!r})"


def _seconds(words: list[str], folder: Path, **variables: str) -> float:
    program = [sys.executable] if words[0] == "python" else [str(Path(sys.executable).with_name(words[0]))]
    began = time.perf_counter()
    done = subprocess.run([*program, *words[1:]], cwd=folder, env=os.environ | variables, capture_output=True)
    seconds = time.perf_counter() - began
    # 3 is the gate's SIMULATION ONLY. A command that failed may have stopped early.
    assert done.returncode in (0, 3), f"{words}: {(done.stdout + done.stderr).decode()}"
    return seconds


def start_up() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        _seconds(["hil", "init", "."], project := Path(name))
        for words, what, folder in (
            ("hil --help", "", _ROOT),
            ("hil check scenarios/any/hover.yaml", "", _ROOT),
            ("hil check fixtures/policies/omav.onnx", "", _ROOT),
            ("hil check", " in a new project", project),
            ("hil check", " on the 29 shipped scenarios", _ROOT),
        ):
            yield ceiling(f"`{words}`{what}", fastest(partial(_seconds, words.split(), folder)), 0.5, "s")


def _features(scenario: str) -> dict[str, list[str]]:
    return {
        "pytest": ["pytest", scenario, "--rootdir=.", "--hil-reports=reports"],
        "A script with `Lab.grade`": ["python", "-c", _SCRIPT.format(scenario)],
        "`hil fly`": ["hil", "fly", scenario],
        "`hil report`": ["hil", "report"],
        "`hil compare`": ["hil", "compare", "reports/latest", "reports/latest"],
        "`hil gate`": ["hil", "gate", "indi", scenario],
        "`hil nightly`": ["hil", "nightly", scenario],
        "`hil campaign`": ["hil", "campaign", scenario],
        "`hil search`": ["hil", "search", scenario, "--budget=1000"],
        "`hil envelope`": ["hil", "envelope", scenario, "--vary=wind.speed=0..10", "--trials=64"],
    }


def features() -> Iterator[Row]:
    """Cold is with no kernel compiled, and warm is the run after it."""
    times: dict[str, list[str]] = {}
    for size in ("small", "large"):
        with tempfile.TemporaryDirectory() as folder:
            for what, words in _features(str(_SURVEY / f"{size}.yaml")).items():
                with tempfile.TemporaryDirectory() as cache:
                    cold, warm = (_seconds(words, Path(folder), XDG_CACHE_HOME=cache) for _ in range(2))
                times.setdefault(what, []).append(f"{size}: {cold:.1f} s cold, {warm:.1f} s warm")
    yield from (Row(what, "; ".join(sizes)) for what, sizes in times.items())
