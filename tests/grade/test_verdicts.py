"""Whole scenarios through the harness: what passes, what fails, and what cannot be told."""

import numpy as np
import pytest

from helpers import fly, make_case, make_match, write
from hil.grade.measurements import measure_flight
from hil.grade.outcome import overall
from hil.run.batch import simulate
from hil.run.harness import Harness
from hil.run.options import Options

GUSTY = {"wind": {"speed": "3 m/s", "turbulence": "light"}, "vary": {"wind.speed": {"uniform": [1, 5]}}}


@pytest.fixture(scope="module")
def harness():
    with Harness(Options(), workers=1) as running:
        yield running


@pytest.fixture
def grade(harness, monkeypatch):
    """In the batch alone, unless what a flight over the wire adds to the verdict is part of the claim."""

    def graded(wire_trials=0, **changes):
        monkeypatch.setattr(harness, "rig", harness.rig.model_copy(update={"wire_trials": wire_trials}))
        return harness.grade(harness.match(make_case(**changes)))

    return graded


def check(result, kind):
    return next(entry for entry in result["checks"] if entry["kind"] == kind)


@pytest.mark.parametrize("controller", ["pid", "indi"])
def test_a_controller_against_itself_passes(grade, controller):
    result = grade(policy=controller, baseline=controller, expect={"position_rms": {"vs_baseline": 1}}, **GUSTY)
    assert result["verdict"] == "pass"
    assert result["metrics"]["position_rms"]["interval"] == [1, 1]
    assert result["metrics"]["position_rms"]["policy"] > 0.005


def test_a_handover_against_itself_passes_too(grade):
    result = grade(
        policy="pid", events=[{"at": 1, "engage": "policy"}], expect={"position_rms": {"vs_baseline": 1}}, **GUSTY
    )
    assert (result["verdict"], result["window"]) == ("pass", [1, 2])


def test_the_worse_controller_fails_and_the_better_passes(grade):
    expect = {"position_rms": {"vs_baseline": 1}}
    assert grade(policy="se3", baseline="indi", expect=expect, trials=32, **GUSTY)["verdict"] == "fail"
    assert grade(wire_trials=1, policy="indi", baseline="se3", expect=expect, trials=32, **GUSTY)["verdict"] == "pass"


@pytest.mark.parametrize("vehicle", ["x500", "omav", "sprayer"])
def test_300_ms_of_delay_fails(grade, vehicle):
    result = grade(vehicle=vehicle, duration="6 s", latency="300 ms")
    assert result["verdict"] == "fail"
    assert grade(vehicle=vehicle, duration="6 s")["verdict"] == "pass"


def test_one_trial_over_the_limit_fails_and_is_named(grade):
    values = grade(**GUSTY)["per_trial"]["policy"]["metrics"]["position_rms"]
    result = grade(expect={"position_rms": {"max": np.mean(sorted(values)[-2:])}}, **GUSTY)
    assert result["verdict"] == "fail"
    assert check(result, "max")["trial"] == np.argmax(values)
    assert "1 of 16 trials" in check(result, "max")["measured"]


def test_a_minimum_holds_too(grade):
    assert grade(expect={"force_efficiency": {"min": "99 %"}})["verdict"] == "pass"
    rolled = [{"position": [0, 0, 1.5], "roll": "60 deg"}]
    assert grade(vehicle="omav", setpoint=rolled, expect={"force_efficiency": {"min": "90 %"}})["verdict"] == "fail"


@pytest.mark.parametrize(
    ("limit", "trials", "verdict"), [("1 m", 29, "pass"), ("1 m", 28, "inconclusive"), ("0.1 mm", 29, "fail")]
)
def test_a_pass_rate_needs_enough_trials(grade, limit, trials, verdict):
    expect = {"position_rms": {"max": limit, "pass_rate": "90 %"}}
    assert grade(wire_trials=1, trials=trials, expect=expect)["verdict"] == verdict


def test_leaving_the_bounds_while_settling_is_a_crash(grade):
    start = {"initial": {"velocity": [0, 0, 3]}, "duration": "6 s", "settle": "5 s"}
    assert grade(**start)["verdict"] == "pass"
    result = grade(bounds={"distance": "20 cm"}, **start)
    assert (result["verdict"], result["crashes"]) == ("fail", 16)
    assert result["metrics"]["position_rms"]["policy"] is None


def test_a_crashed_baseline_is_not_beaten(grade):
    heavy = {"vehicle": "omav", "baseline": "pd", "payload": {"mass": "2 kg"}, "bounds": {"distance": "30 cm"}}
    result = grade(expect={"position_rms": {"vs_baseline": 1}}, **heavy)
    assert (result["verdict"], result["crashes"], result["baseline_crashes"]) == ("inconclusive", 0, 16)


def test_a_crash_that_the_policy_cannot_have_caused_is_not_its_failure(grade):
    heavy = {"vehicle": "omav", "baseline": "pd", "policy": "indi", "payload": {"mass": "2 kg"}}
    result = grade(wire_trials=1, events=[{"at": 1.5, "engage": "policy"}], bounds={"distance": "20 cm"}, **heavy)
    assert result["verdict"] == "inconclusive"
    assert "with the baseline flying" in check(result, "crash")["measured"]
    assert grade(wire_trials=1, initial={"roll": "60 deg"}, bounds={"tilt": "45 deg"})["verdict"] == "rig_error"


def test_saturation_is_at_the_real_motors_limit(grade):
    climb = [{"position": [0, 0, 1.5]}, {"at": 0.5, "position": [0, 0, 5]}]
    weak = {"vary": {"actual.motor.max_speed": {"uniform": [820, 850]}}}
    result = grade(setpoint=climb, expect={"saturation": {"max": "1 %"}}, **weak)
    assert result["metrics"]["saturation"]["policy"] > 0.3


def test_too_few_trials_are_inconclusive(grade):
    result = grade(baseline="se3", trials=9, expect={"position_rms": {"vs_baseline": 10}})
    assert result["verdict"] == "inconclusive"
    assert "About 10 would" in check(result, "vs_baseline")["measured"]


def test_a_metric_that_is_missing_fails(grade):
    result = grade(expect={"recovery_time": {"within": "0.01 mm", "max": "100 s"}})
    assert result["verdict"] == "fail"
    assert "had not recovered" in check(result, "max")["measured"]


def test_the_users_own_metric(grade, tmp_path):
    code = write(
        tmp_path,
        "mine.py",
        """
        def height(flight):
            time, position = flight.series("position")
            assert time[0] == 1.0
            return position[:, 2].mean()

        def broken(flight):
            return 1 / 0
        """,
    )
    mine = {"metric": f"{code}:height", "unit": "m", "from": "1 s"}
    result = grade(wire_trials=1, expect={"height": {**mine, "min": "140 cm"}})
    assert result["verdict"] == "pass"
    assert result["metrics"]["height"]["policy"] == pytest.approx(1.5, abs=0.01)
    assert grade(expect={"height": {**mine, "min": "160 cm"}})["verdict"] == "fail"
    result = grade(expect={"height": {"metric": f"{code}:broken", "max": 1}})
    assert result["verdict"] == "fail"
    assert "ZeroDivisionError" in check(result, "max")["measured"]


def test_batch_size_and_order_change_nothing():
    fan = {"position": [0, 2, 1.5], "direction": [0, -1, 0], "speed": 5}
    case = make_case(fan=fan, **GUSTY)
    whole = measure_flight(case, fly(case, trials=40), np.arange(40)).values["position_rms"]
    for indices in (range(39, 40), range(5, 22)):
        trials = case.trials(1, indices)
        part = measure_flight(case, simulate(make_match(case), "policy", trials), trials.index)
        np.testing.assert_allclose(part.values["position_rms"], whole[indices], rtol=1e-9)
    assert len(set(whole)) == 40


def test_worker_count_changes_nothing(grade):
    case = make_case(trials=1100, **GUSTY)
    with Harness(Options(), workers=3) as several:
        several.rig = several.rig.model_copy(update={"wire_trials": 0})
        assert several.grade(several.match(case))["per_trial"] == grade(trials=1100, **GUSTY)["per_trial"]


def test_only_all_passes_pass():
    assert overall([]) == "inconclusive"
    assert overall(["pass", "inconclusive"]) == "inconclusive"
    assert overall(["pass", "rig_error", "inconclusive"]) == "rig_error"
    assert overall(["rig_error", "fail"]) == "fail"
