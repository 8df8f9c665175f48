import json

import numpy as np
import pytest

from helpers import HOVER, ROOT, latest_record, make_case, run, write
from hil.cli.exploring import find_failures
from hil.explore.search import hunt, shrink, weights
from hil.explore.space import Space
from hil.run.options import Options
from hil.spec.cases import read_cases

(PLANTED,) = read_cases(ROOT / "benchmarks/scenarios/planted.yaml")


def shares(space, points):
    low, high = (np.array([getattr(p.field, end) for p in space.parameters]) for end in ("low", "high"))
    return (points - low) / (high - low)


@pytest.mark.parametrize("seed", range(5))
def test_it_climbs_to_a_pocket_that_chance_would_take_20000_tries_to_hit(seed):
    space, tried = Space(PLANTED), 0

    def score(points):
        return 0.055 - np.linalg.norm(shares(space, points)[:, -4:] - [0.3, 0.7, 0.6, 0.2], axis=1)

    for points, scores in hunt(space, score, seed):
        assert ((shares(space, points) >= 0) & (shares(space, points) <= 1 + 1e-12)).all()
        if scores.max() > 0 or (tried := tried + len(points)) > 2000:
            break
    assert tried <= 2000


def test_shrinking_leaves_only_what_matters_and_no_more_of_it_than_it_takes():
    space = Space(PLANTED)

    def score(points):  # x must be over 2 and y under -1
        return np.minimum(points[:, -4] - 2, -1 - points[:, -3])

    found = space.at(np.random.default_rng(0).random(len(space.parameters)))
    found[-4:-2] = 4.5, -4.5
    small = shrink(space, score, found)
    assert sorted(weights(space, score, small)) == [len(small) - 4, len(small) - 3]
    assert score(small[None]) > 0 and small[-4:-2] == pytest.approx([2, -1], abs=0.05)


def test_the_space_holds_every_trial_that_the_scenario_draws_and_only_its_choices():
    vary = {"wind.speed": {"choice": [1, 5]}, "latency": {"normal": ["10 ms", "2 ms"]}}
    case = make_case(wind={"speed": 2}, vary=vary, initial={"attitude": "random"})
    space, drawn = Space(case), case.trials(1, range(500))
    assert set(space.trials(space.nominal[None], 1, range(1)).values) == set(drawn.values)
    assert (
        abs(
            shares(
                space, np.column_stack([drawn.values[p] for p in space.trials(space.nominal[None], 1, range(1)).values])
            )
            - 0.5
        )
        <= 0.5
    ).all()
    assert set(space.at(np.random.default_rng(0).random((50, len(space.parameters))))[:, -2]) == {1, 5}


def test_a_find_is_an_ordinary_scenario_that_fails_and_enters_no_failure_rate(tmp_path):
    policy = f"--policy={ROOT / 'benchmarks/planted.py'}:Corner"
    done = run(tmp_path, "hil", "search", PLANTED.file, policy, "--json")
    (search,) = json.loads(done.stdout.splitlines()[-1])["searches"]
    record = latest_record(tmp_path)
    assert (done.returncode, record["verdict"], search["flights"] < 1000) == (1, "fail", True)
    assert [(s["verdict"], s["trials"], s["crashes"]) for s in record["scenarios"]] == [("pass", 64, 0)]
    assert {d["path"] for d in search["find"]["departures"]} >= set(PLANTED.varied)
    assert "FOUND after" in (tmp_path / "reports/latest/report.html").read_text()

    write(tmp_path, "elsewhere/scenarios/mine.yaml", (tmp_path / search["find"]["file"]).read_text())
    run(tmp_path / "elsewhere", "pytest")
    assert latest_record(tmp_path / "elsewhere")["verdict"] == "fail"


def searched(folder, scenario, vary):
    """With `--no-variation --budget=256`."""
    file = write(folder, "scenarios/a.yaml", scenario)
    find_failures(str(file), [vary], 256, False, None, Options(), folder / "reports", anyway=False, as_json=False)
    return latest_record(folder)["searches"]


def test_a_scenario_whose_initial_is_none_can_be_searched_for_a_start_that_fails(tmp_path):
    write(tmp_path, "_tumbling.yaml", {**HOVER, "initial": {"attitude": "random"}})
    scenario = {"extends": "../_tumbling.yaml", "initial": "none"}
    for vary, path in (("wind.speed=0..40", "wind.speed"), ("initial.offset.x=0..1", "initial.offset.x")):
        (search,) = searched(tmp_path, scenario, vary)
        find = search["find"]
        assert (search["parameters"], find["verdict"], [d["path"] for d in find["departures"]]) == (1, "fail", [path])


def test_losing_to_the_baseline_is_found_and_finding_nothing_is_no_proof(tmp_path, capsys):
    expect = {"position_rms": {"max": "2 m", "vs_baseline": 3}}
    scenario = {
        **HOVER,
        "duration": 3,
        "policy": "se3",
        "baseline": "indi",
        "expect": expect,
        "initial": {"offset": [0.2, 0, 0]},
    }
    limits, baseline = searched(tmp_path, scenario, "payload.mass=0..1kg")
    said = capsys.readouterr().out
    assert (limits["find"], limits["flights"]) == (None, 128)
    assert "in 128 flights" in said and "no proof of safety" in said
    (departure,) = baseline["find"]["departures"]
    assert (departure["path"], 0.1 < departure["value"] < 1, baseline["find"]["verdict"]) == (
        "payload.mass",
        True,
        "fail",
    )
