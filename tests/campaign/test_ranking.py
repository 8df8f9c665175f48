"""A folder of checkpoints, and the statistics of very many trials."""

import json
import random
import shlex

import numpy as np
import pytest

from helpers import write
from hil.campaign.ranking import Scores, Standing, ranked
from hil.grade import statistics
from hil.records.reading import read_record
from policies.linear import MANIFEST, WEIGHTS, onnx_model, onnx_policy


def test_checkpoints_are_ranked_on_the_same_trials(project, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", random.Random(0).randrange)  # on a rare fresh seed, a trial misses
    folder, slack = project.folder / "run", WEIGHTS * np.float32([0.3] * 6 + [1] * 6)[:, None]
    write(folder, "manifest.yaml", MANIFEST)
    for name, weights in {"step_1": -WEIGHTS, "step_2": slack, "step_10": WEIGHTS}.items():
        (folder / f"{name}.onnx").write_bytes(onnx_model(weights=weights).SerializeToString())
    onnx_policy(folder, "step_9")
    onnx_policy(folder, "step_4", vehicles="omav")
    (folder / "step_3.onnx").write_bytes(b"half a file")
    project.scenario(duration="3 s", trials=32, initial={"offset": [0, 0, -0.1]})

    result = project.run_here("--checkpoints=run")
    assert result.returncode == 0, result.stderr
    rows = json.loads((project.folder / "reports/latest/ranking.json").read_text())["ranking"]
    assert [row["name"] for row in rows] == [f"step_{step}.onnx" for step in (9, 10, 2, 1, 3, 4)]
    assert [row["surely_behind"] for row in rows] == [False, False, True, True, None, None]
    assert "160 of 160 flights" in result.stderr  # four checkpoints, and the baseline once
    assert "step_3.onnx is not a readable ONNX model" in result.stdout and "is for omav" in result.stdout
    assert "cannot tell step_9.onnx apart from step_10.onnx." in result.stdout
    records = [read_record(project.folder / row["run"]) for row in rows[:4]]
    assert [record["verdict"] for record in records] == ["pass", "pass", "fail", "fail"]
    assert records[0] == project.record()

    confirm = shlex.split(result.stdout.partition("fresh seed: ")[2].splitlines()[0])
    confirmed = json.loads(project.run_here(*confirm[3:], f"--policy={rows[1]['policy']}", "--json").stdout)
    assert (confirmed["verdict"], confirmed["confirm"]) == ("pass", None) and confirmed["seed"] != 1


def _standing(name, log_error, verdict="pass", crashes=0):
    crashed = np.arange(len(log_error)) < crashes
    return Standing(name, verdict, Scores(crashed, crashed, np.where(crashed, np.nan, log_error)))


def test_equal_policies_are_rarely_told_apart():
    noise = np.random.default_rng(0).normal(size=(200, 20, 64))
    alarms = [any(row["surely_behind"] for row in ranked([_standing("", e) for e in errors])) for errors in noise]
    assert np.mean(alarms) <= 0.02


def test_a_small_error_makes_up_for_no_crash():
    small, large = np.zeros(64), np.ones(64)
    rows = ranked(
        [_standing("often", small, "fail", 30), _standing("once", large, "fail", 1), _standing("never", large)]
    )
    assert [(row["name"], row["surely_behind"]) for row in rows] == [("never", False), ("once", False), ("often", True)]


def test_the_bounds_on_a_million_trials_are_those_of_the_normal_limit():
    policy, baseline = np.random.default_rng(0).lognormal(size=(2, 1_000_000))
    result = statistics.compare(policy, baseline, 1.01)
    error = (policy - baseline).std() / baseline.mean() / 1000
    assert result.at_most_limit
    assert [result.ratio - result.low, result.high - result.ratio] == pytest.approx([2.33 * error] * 2, 0.12)
