"""What the shipped suite's page costs, and whether it grows with the trials."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import Row, ceiling
from benchmarks.timing import fastest

_SUITE = Path(__file__).parents[1] / "scenarios"
_MANY_TRIALS = 640


def _flown(reports: Path, *options: str) -> Path:
    command = [sys.executable, "-m", "pytest", str(_SUITE), "--rig=sim", f"--hil-reports={reports}", *options]
    assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode in (0, 1), "the suite did not fly"
    return (reports / "latest").resolve()


def _megabytes(file: Path) -> float:
    return file.stat().st_size / 1e6


def _draw(run: Path) -> None:
    done = subprocess.run([sys.executable, "-m", "hil", "report", str(run)], capture_output=True, text=True)
    assert done.stdout.startswith("Wrote"), done.stderr


def report() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as reports:
        usual, many = _flown(Path(reports)), _flown(Path(reports), f"--trials={_MANY_TRIALS}")
        for what, run in (("The shipped suite", usual), (f"With {_MANY_TRIALS} trials each", many)):
            yield ceiling(f"{what}: hil report", fastest(lambda run=run: _draw(run)), 3, "s")
            yield ceiling(f"{what}: report.html", _megabytes(run / "report.html"), 5, "MB")
            yield Row(f"{what}: run.json", f"{_megabytes(run / 'run.json'):.3g} MB")
        growth = _megabytes(many / "report.html") / _megabytes(usual / "report.html") - 1
        yield ceiling("The page's growth with the trials", 100 * growth, 1, "%")
