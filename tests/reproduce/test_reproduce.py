import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import ROOT, write
from hil.cli import app
from hil.reproduce import omav, sprayer, targets
from hil.reproduce.findings import BETTER, Judgement, below, claim, every, ratio, worst
from hil.reproduce.lab import Lab
from hil.spec.cases import read_cases
from hil.spec.errors import InputError

# It stops the rotors.
FALLING = """
import numpy as np

class Falling:
    manifest = {
        "vehicles": ["omav"],
        "rate": 100,
        "inputs": [{"signal": "gravity"}],
        "outputs": [{"command": "tilt"}, {"command": "rotor_speed"}],
    }

    def __call__(self, observation):
        return np.zeros((len(observation), 12))
"""


def results(findings):
    return {f"{finding.source}: {finding.claim}": finding.result for finding in findings}


def result_of(table, words):
    (found,) = (result for name, result in table.items() if words in name)
    return found


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return Lab("omav", "indi", 32, 1, tmp_path_factory.mktemp("papers"))


def test_scenarios_are_flown_with_the_draws_that_pytest_gives_them(lab):
    (shipped,) = read_cases(ROOT / "scenarios/omav/roll_60_fan.yaml")
    ours = omav.flown(lab, "roll_60_fan").case
    np.testing.assert_equal(ours.trials(1, range(4)).values, shipped.trials(1, range(4)).values)


def test_claims_follow_the_flights(lab):
    table = results(omav.claims(lab))
    assert result_of(table, "With 500 g, its attitude is better") == "holds"
    assert result_of(table, "the PD is better") == "does not hold"
    assert result_of(table, "within 20 % of range") == "does not hold"


def test_a_tie_is_not_better(lab):
    pd = omav.flown(lab, "hover", "pd")
    assert ratio(pd, pd, "z_rms", 1.0).ok is True
    assert ratio(pd, pd, "z_rms", BETTER).ok is False


def test_one_trial_without_a_value_fails_ours_and_voids_theirs(lab):
    good, pd = omav.flown(lab, "hover"), omav.flown(lab, "hover", "pd")
    holed = replace(good, values={"z_rms": np.append(good.values["z_rms"][1:], np.nan)})
    assert (below(good, "z_rms", 1.0).ok, ratio(good, pd, "z_rms", 1.0).ok) == (True, True)
    assert (below(holed, "z_rms", 1.0).ok, ratio(holed, pd, "z_rms", 1.0).ok) == (False, False)
    assert ratio(pd, holed, "z_rms", 1000.0).ok is None


def test_only_a_whole_set_of_passes_holds():
    yes, unsure, no = Judgement(True, "yes", 9.0), Judgement(None, "unsure"), Judgement(False, "no")
    verdicts = [claim("", "", every(*parts)).result for parts in ([yes, yes], [yes, unsure], [unsure, no], [])]
    assert verdicts == ["holds", "inconclusive", "does not hold", "inconclusive"]
    assert worst({"a": yes, "b": no, "c": unsure})[:2] == (False, "no (b)")


def test_too_few_trials_meet_no_crash_target_and_a_baseline_does_not_beat_itself(tmp_path):
    table = results(targets.of_omav(Lab("omav", "indi_tuned", 16, 1, tmp_path)))
    assert result_of(table, "OMAV hover_offset_mass") == "inconclusive"
    assert result_of(table, "OMAV, fan") == result_of(table, "sudden payload") == "missed"
    assert result_of(table, "other payloads") == "met"


def test_a_pid_tuned_empty_does_not_serve_every_fill(tmp_path):
    lab = Lab("sprayer", "pid_empty", 10, 1, tmp_path)
    table = results(sprayer.claims(lab))
    assert result_of(table, "Table 2") == result_of(table, "Fig. 6:") == "holds"
    assert result_of(table, "Fig. 8") == result_of(table, "Fig. 10") == "does not hold"
    aims = results(targets.of_sprayer(lab, generations=1))
    assert result_of(aims, "Sprayer, full") == "missed"
    assert result_of(aims, "any attitude") != "met"


def test_a_policy_for_another_vehicle_is_refused(tmp_path):
    policy = f"{write(tmp_path, 'falling.py', FALLING)}:Falling"
    with pytest.raises(InputError, match="cannot fly the sprayer paper's"):
        Lab("sprayer", policy, 1, 1, tmp_path)


def test_nothing_holds_for_a_policy_that_falls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "falling.py", FALLING)
    options = ("--only=omav", "--omav-policy=falling.py:Falling", "--trials=10", "--out=out", "--json")
    result = CliRunner().invoke(app, ["reproduce", *options], catch_exceptions=False)
    assert result.exit_code == 1, result.output
    found = json.loads(result.stdout)
    assert {row["result"] for row in found["targets"]} == {"missed"}
    assert {row["result"] for row in found["claims"]} == {"does not hold", "inconclusive", "needs hardware", "not run"}
    assert "crashed in 10 of 10 trials" in (tmp_path / "out/tables.md").read_text("utf-8")
    assert len(list((tmp_path / "out").glob("omav_fig*.png"))) == 5
