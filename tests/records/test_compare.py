import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.nightly import alarm_rates
from helpers import run, write
from hil.cli.deciding import compare_runs
from hil.grade.shift import chance_of_more, chance_of_rise
from hil.records.comparison import compare
from hil.records.reading import BadRecord, read_record
from hil.records.run import verdict_of
from hil.report.changes import lines


def scaled(run, factor, index=0):
    metrics = run["scenarios"][index]["per_trial"]["policy"]["metrics"]
    metrics["position_rms"] = [factor * value for value in metrics["position_rms"]]
    return run


def named(entries):
    return [(entry["scenario"], entry["metric"]) for entry in entries]


@pytest.mark.parametrize("seed", range(5))
def test_the_chances_are_scipys(seed):
    draw = np.random.default_rng(seed)
    before, after = draw.lognormal(size=(2, 40))
    assert chance_of_rise(before, after, True, 0.1) == pytest.approx(
        stats.ttest_rel(after, 1.1 * before, alternative="greater").pvalue
    )
    assert chance_of_rise(before, after, False, 0) == pytest.approx(
        stats.ttest_ind(after, before, alternative="greater").pvalue, abs=0.01
    )
    then, now = before > 3, after > 1.5
    table = [[now.sum(), (~now).sum()], [then.sum(), (~then).sum()]]
    assert chance_of_more(then, now, False) == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    assert chance_of_more(then, now, True) == pytest.approx(
        stats.binomtest((now & ~then).sum(), (now != then).sum(), alternative="greater").pvalue
    )


@pytest.mark.parametrize("paired", [True, False])
def test_the_chance_of_more_crashes_is_exact_in_a_million_trials(paired):
    then, now = np.random.default_rng(0).random((2, 1_000_000)) < [[0.3], [0.301]]
    exact = stats.binom.sf((now & ~then).sum() - 1, (now != then).sum(), 0.5)
    if not paired:
        exact = stats.hypergeom.sf(now.sum() - 1, 2_000_000, then.sum() + now.sum(), 1_000_000)
    assert chance_of_more(then, now, paired) == pytest.approx(exact, rel=1e-4)


def test_worse_better_and_too_small_to_matter(record):
    found = compare(record(), scaled(scaled(record(), 1.1), 0.9, index=1))
    assert (found["verdict"], named(found["regressions"])) == ("regression", [("a", "position_rms")])
    assert named(found["improvements"]) == [("b", "position_rms")]
    assert "(+10 %)" in "\n".join(lines(found))
    assert compare(record(), scaled(record(), 1.01))["verdict"] == "no regression"


def test_quiet_nights_stay_quiet_with_many_skewed_metrics_and_a_real_change_is_caught(record):
    draw, pools = np.random.default_rng(1), (record(), record())
    shared = draw.lognormal(sigma=0.8, size=(20, 2, 2000))
    for pool in pools:
        flown = shared * draw.lognormal(sigma=0.05, size=shared.shape)
        trials = [{"ending": ["completed"] * 2000, "metrics": {"position_rms": p, "attitude_rms": a}} for p, a in flown]
        pool["scenarios"] = [
            {**pool["scenarios"][0], "id": str(i), "per_trial": {"policy": t}} for i, t in enumerate(trials)
        ]
    rates = alarm_rates(*pools, count=25)
    assert (rates["same policy"], rates["as good a policy"], rates["10 % worse"], rates["drift"]) == (0, 0, 1, 1)


def test_crashes_are_worse_and_do_not_make_the_rest_look_better(record):
    after = scaled(record(), 0.5)
    trials = after["scenarios"][0]["per_trial"]["policy"]
    trials["ending"][:20], trials["metrics"]["position_rms"][:20] = ["rotor_strike"] * 20, [None] * 20
    found = compare(record(), after)
    assert (named(found["regressions"]), found["improvements"]) == ([("a", "crashed trials")], [])


def test_an_exceeded_limit_is_reported_apart_and_is_not_quiet(record):
    after = record()
    after["scenarios"][0]["verdict"] = "fail"
    found = compare(record(), after)
    assert (found["verdict"], found["regressions"]) == ("newly failing", [])
    assert [entry["scenario"] for entry in compare(after, record())["fixed"]] == ["a"]


@pytest.mark.parametrize(
    ("limits", "change"),
    [
        ({"max": 0.5}, "position_rms.max 30 cm → 50 cm"),
        ({"max": 0.3, "pass_rate": 0.9}, "pass_rate 1 → 0.9"),
        ({}, "30 cm → none"),
    ],
)
def test_a_loosened_limit_and_a_vanished_scenario_are_shown_and_are_no_improvement(record, limits, change):
    before, after = record(), record()
    before["scenarios"][0]["verdict"] = before["scenarios"][1]["verdict"] = "fail"
    after["scenarios"].pop()
    after["scenarios"][0]["inputs"]["expect"]["position_rms"] = {"metric": "position_rms", "unit": "", **limits}
    found = compare(before, after)
    assert (found["fixed"], found["improvements"], found["vanished"]) == ([], [], ["b"])
    assert change in found["loosened"][0]["change"]
    assert "1 no longer flown; 1 limit loosened" in list(lines(found))[-1]


def test_an_easier_scenario_is_named_and_is_no_improvement(record):
    after = scaled(record(), 0.5)
    after["scenarios"][0]["inputs"]["initial"]["offset"][0] = 0.15
    after["scenarios"][1]["policy"]["sha256"] = "f" * 64
    found = compare(record(), after)
    assert found["improvements"] == []
    assert [entry["change"][:37] for entry in found["changes"]] == [
        "scenario: initial.offset.0 0.3 → 0.15",
        f"policy: indi ({record()['scenarios'][1]['policy']['sha256'][:12]}) → indi (f",
    ]


@pytest.mark.parametrize("change", [{"complete": False}, {"scenarios": []}])
def test_an_unfinished_or_empty_run_is_not_called_free_of_regressions(record, change):
    assert compare(record(), {**record(), **change})["verdict"] == "cannot tell"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[]", "does not say its format"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "in format 2.*Upgrade hil"),
        (lambda text: text.replace('"complete": true', '"complete": false'), "does not follow"),
        (
            lambda text: text.replace('"kind": "max", "verdict": "pass"', '"kind": "max", "verdict": "fail"'),
            "its checks do not",
        ),
        (lambda text: text.replace('"crashes": 0', '"crashes": 1'), "its figures do not"),
        (lambda text: text.replace('"margin": 0', '"margin": -0'), "its figures do not"),
        (lambda text: text.replace('"crashes": 0', '"crashes": NaN'), "is damaged"),
        (lambda text: "[" * 100_000, "is damaged"),
        (lambda text: text.replace('"trials": 64', '"trials": 299'), "does not hold 299 trials"),
        (lambda text: text.replace('"per_trial"', '"per_triak"'), "per_trial: Field required"),
    ],
)
def test_a_damaged_or_newer_record_is_named(flown, tmp_path, damage, message):
    (tmp_path / "run.json").write_text(damage(flown[1]))
    with pytest.raises(BadRecord, match=f"run.json .*{message.removeprefix('is ')}"):
        read_record(tmp_path)


def test_a_bench_that_flew_none_of_its_scenarios_does_not_pass_on_its_rotor(record):
    checked = {**record(), "scenarios": [], "fits": [{"verdict": "pass"}]}
    benches = ({"bench": {"scenarios": names}} for names in ([], ["any/hover"]))
    assert [verdict_of({**checked, "rig": rig}) for rig in benches] == ["pass", "inconclusive"]


def test_the_command_exits_with_what_it_found(record, tmp_path):
    for name, content in (("a", record()), ("b", scaled(record(), 1.1))):
        write(tmp_path, f"{name}/run.json", content)
    worse = run(tmp_path, "hil", "compare", "a", "b", "--json")
    assert (worse.returncode, named(json.loads(worse.stdout)["regressions"])) == (1, [("a", "position_rms")])
    assert compare_runs(tmp_path / "b", tmp_path / "a", "2 %", as_json=False) == 0
    with pytest.raises(BadRecord, match="cannot read"):
        compare_runs(tmp_path / "a", tmp_path / "c", "2 %", as_json=False)
