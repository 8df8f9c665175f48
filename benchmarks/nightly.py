"""How often a night raises an alarm, rightly and wrongly, and how long the index takes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.table import Row, ceiling
from hil.nightly.night import TRIALS
from hil.records.comparison import compare
from hil.records.history import NIGHT
from hil.records.reading import Entry, read_record
from hil.report.index import write_index

ROOT = Path(__file__).parents[1]
NIGHTS = 200
_POOL = 3000  # trials of each scenario, from which the nights draw theirs
_RUNS = 1000


def _flown(reports: Path, *options: str) -> Entry:
    command = [sys.executable, "-m", "pytest", f"--hil-reports={reports}", *options]
    subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    return read_record(reports / "latest")


def _pools(folder: Path) -> tuple[Entry, Entry]:
    """The shipped suite; and the same trials with 1 ms more delay, which stands for a policy that is not a copy."""
    (folder / "rig.yaml").write_text("wire_trials: 0")
    for file in (ROOT / "scenarios").rglob("[!_]*.yaml"):
        (later := folder / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        later.write_text(json.dumps({"extends": str(file), "latency": "1 ms"}))
    options = f"--trials={_POOL}", f"--rig={folder / 'rig.yaml'}"
    return _flown(folder / "a", "scenarios", *options), _flown(folder / "b", str(folder / "scenarios"), *options)


def _as_arrays(run: Entry) -> Entry:
    for scenario in run["scenarios"]:
        trials = scenario["per_trial"]["policy"]
        trials["ending"] = np.array(trials["ending"])
        trials["metrics"] = {name: np.array(values, float) for name, values in trials["metrics"].items()}
    return run


def night_of(pool: Entry, seed: int, labels: Entry, worse: tuple[str, float] = ("", 1.0)) -> Entry:
    """A run on trials drawn from `pool`, scaled to the means of `labels`, and in one scenario by more."""
    scenarios = []
    for number, (flown, label) in enumerate(zip(pool["scenarios"], labels["scenarios"], strict=True)):
        trials, usual = flown["per_trial"]["policy"], label["per_trial"]["policy"]["metrics"]
        drawn = np.random.default_rng([seed, number]).choice(len(trials["ending"]), TRIALS)
        metrics = {}
        for place, (name, values) in enumerate(trials["metrics"].items()):
            scale = np.nanmean(usual[name]) / np.nanmean(values) if np.nanmean(values) else 1.0
            metrics[name] = values[drawn] * scale * (worse[1] if (flown["id"], place) == (worse[0], 0) else 1.0)
        per_trial = {"policy": {"ending": trials["ending"][drawn], "metrics": metrics}}
        scenarios.append({**label, "trials": TRIALS, "per_trial": per_trial})
    return {**labels, "seed": seed, "scenarios": scenarios}


def alarm_rates(pool: Entry, other: Entry, count: int = NIGHTS) -> dict[str, float]:
    pool, other = _as_arrays(pool), _as_arrays(other)
    names = [scenario["id"] for scenario in pool["scenarios"]]

    def alarms(seed: int, factor: float = 1.0) -> set[str]:
        tonight = night_of(other, seed, pool, (names[seed // 7 % len(names)], factor))
        return {shift["scenario"] for shift in compare(night_of(pool, seed, pool), tonight)["regressions"]}

    def caught(seed: int, factor: float) -> bool:
        return names[seed // 7 % len(names)] in alarms(seed, factor)

    weeks = range(0, 7 * count, 7)
    return {
        "same policy": np.mean(
            [bool(compare(*(night_of(pool, s + n, pool) for n in (0, 1)))["regressions"]) for s in weeks]
        ),
        "as good a policy": np.mean([bool(alarms(seed)) for seed in weeks]),
        "10 % worse": np.mean([caught(seed, 1.1) for seed in weeks]),
        "drift": np.mean([any(caught(seed + day, 1.02 ** (day + 1)) for day in range(7)) for seed in weeks]),
    }


def nights() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        rates = {name: 100 * float(rate) for name, rate in alarm_rates(*_pools(Path(folder))).items()}
    for name in ("same policy", "as good a policy"):
        yield Row(f"Alarms in {NIGHTS} nights: {name}", f"{rates[name]:g} %", "at most 2 %", rates[name] <= 2)
    for name, what in (("10 % worse", "10 % worse in one scenario"), ("drift", "2 % a night, within a week")):
        yield Row(f"Caught: {what}", f"{rates[name]:g} %", "at least 95 %", rates[name] >= 95)


def index() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        reports = Path(folder)
        _flown(reports / "one", "scenarios", f"--trials={TRIALS}")
        for number in range(_RUNS):
            (run := reports / "all" / f"{number:04d}").mkdir(parents=True)
            os.link(reports / "one/latest/run.json", run / "run.json")
            (run / NIGHT).write_text('{"comparison": null, "trouble": null}')
        seconds = []
        for _ in range(2):
            began = time.perf_counter()
            page = write_index(reports / "all")
            seconds.append(time.perf_counter() - began)
        yield ceiling(f"The index of {_RUNS:,} runs ({page.stat().st_size / 1e6:.1f} MB)", seconds[1], 2, "s")
        yield Row("The same, when no run has been read before", f"{seconds[0]:.0f} s")
