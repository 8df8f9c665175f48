"""What the record keeps for the report."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import fly, make_case, make_match
from hil.flight.packing import pack, unpack
from hil.grade import checks
from hil.grade.measurements import measure_flight, merged
from hil.report import summary
from hil.report.traces import worst_flights
from hil.run.attempts import Attempt, WireResult
from hil.run.batch import simulate
from hil.run.harness import Harness
from hil.run.plots import plots_of, worst_pair


def measured(case, indices):
    trials = case.trials(1, indices)
    return measure_flight(case, simulate(make_match(case), "policy", trials), trials.index)


def test_packing_keeps_shapes_and_gaps_to_its_step():
    values = np.array([[0.0, 1.23456, np.nan], [-100.5, np.inf, 0.0]])
    back = unpack(pack({"a": [values, np.zeros(0)], "b": "text"}, 1e-3))
    np.testing.assert_allclose(back["a"][0], [[0, 1.235, np.nan], [-100.5, np.nan, 0]], atol=1e-12)
    assert (back["a"][1].shape, back["b"]) == ((0,), "text")


@pytest.mark.parametrize("latency", ["0 ms", "150 ms"])
def test_chunks_merge_to_the_same_plots(latency):
    case = make_case(vehicle="omav", latency=latency)

    def plots(*chunks):
        seen = {"policy": merged([measured(case, chunk) for chunk in chunks])}
        return plots_of(seen, {}, worst_pair(seen, WireResult(), lambda trial: None))

    whole = plots(range(24))
    assert whole == plots(range(3), range(3, 20), range(20, 24))
    assert set(whole["commands"]) == {"rotor_speed_command", "tilt_command"}


def test_command_histograms_agree_with_the_flight():
    case = make_case(settle="1 s")
    flight = fly(case, trials=8)
    start, width, counts = measure_flight(case, flight, np.arange(8)).commands["rotor_speed_command"]
    mean = np.average(start + width * (np.arange(len(counts)) + 0.5), weights=counts)
    assert mean == pytest.approx(flight.channels["rotor_speed_command"].values[:, 100:].mean(), abs=width / 4)


@pytest.fixture(scope="module")
def harness():
    with Harness(workers=1) as running:
        running.rig = running.rig.model_copy(update={"wire_trials": 0})
        yield running


@pytest.mark.parametrize("trials", [12, 140], ids=["kept", "flown again"])
def test_both_sides_of_the_replay_fly_the_policys_worst_trial(harness, trials):
    match = harness.match(make_case(trials=trials, vehicle="omav"))
    result = harness.grade(match)
    trial = result["plots"]["replay"]["trial"]
    flown = {side: harness.fly(match, side, range(trial, trial + 1)) for side in ("policy", "baseline")}
    errors = {side: result["per_trial"][side]["metrics"]["position_rms"] for side in flown}
    assert trial == np.argmax(errors["policy"]) != np.argmax(errors["baseline"])
    for side, flight in flown.items():
        kept = worst_flights(result)[side].channels["position"]
        np.testing.assert_allclose(kept.values, flight.channels["position"].values, atol=2e-5)


def test_the_replay_of_a_crash_is_the_trial_that_the_check_names(record):
    wreck = record["scenarios"][2]
    policy = worst_flights(wreck)["policy"]
    assert wreck["plots"]["replay"]["trial"] == wreck["checks"][0]["trial"]
    assert policy.crashed[0]
    assert policy.channels["position"].time[-1] == pytest.approx(policy.end_time[0], abs=0.011)


def test_a_flight_that_failed_only_over_the_wire_is_the_one_replayed():
    case = make_case()
    seen = {"policy": measured(case, range(4))}
    late = measured(make_case(latency="150 ms"), range(2, 3))
    pair = worst_pair(seen, WireResult([Attempt("policy", 2, None, late, None, [])]), lambda trial: None)
    assert (pair.trial, pair.only_over_the_wire) == (2, True)


@pytest.mark.parametrize(
    ("limits", "verdict", "margin"),
    [
        ({"max": 2}, "pass", 0.5),
        ({"max": 0.8}, "fail", -0.25),
        ({"min": 0.02}, "fail", -0.5),
        ({"max": 0.96, "pass_rate": "90 %"}, "pass", 0.0),  # four misses in 100 are the most that pass
        ({"max": 0.95, "pass_rate": "90 %"}, "inconclusive", -0.01 / 0.95),
    ],
)
def test_a_margin_is_below_zero_where_its_check_does_not_pass(limits, verdict, margin):
    case = make_case(duration="0.1 s", expect={"position_rms": limits})
    trials = replace(measured(case, range(100)), values={"position_rms": np.arange(1, 101) / 100})
    _, check = checks.absolute_checks(case, trials)
    assert (check.verdict, check.margin) == (verdict, pytest.approx(margin))


@pytest.mark.parametrize(("in_batch", "shown"), [("inconclusive", ["batch", "wire"]), ("fail", ["batch"])])
def test_a_wire_failure_is_left_out_only_as_an_echo(in_batch, shown):
    check = {"name": "position_rms", "kind": "max", "measured": "3 cm"}
    both = [{**check, "source": "batch", "verdict": in_batch}, {**check, "source": "wire", "verdict": "fail"}]
    assert [check["source"] for check in summary.open_checks({"checks": both})] == shown
