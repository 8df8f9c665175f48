"""Sharing a delay out between the computer and the host, on logs with known causes."""

import copy

import numpy as np
import pytest

from hil.grade.timing import TimingLog, shares_of, timing_checks, timing_of
from hil.spec.rig import TimingLimits

PERIOD, TICKS, WIRE = 0.01, 1000, 0.002
LIMITS = TimingLimits().at(PERIOD)


def log_of(inference=0.0003, withheld=0.0, unseen=0.0, harness=0.0, reported=True):
    """A computer that takes its ticks in turn, worked out step by step. Each cause is a number or {tick: number}."""

    def series(cause, usual=0.0):
        return np.array([cause.get(i, usual) if isinstance(cause, dict) else cause for i in range(TICKS)])

    due, free, usable = np.arange(TICKS) * PERIOD, 0.0, []
    spent, withheld, unseen, harness = series(inference, 0.0003), series(withheld), series(unseen), series(harness)
    for i in range(TICKS):
        free = max(free, due[i] + harness[i]) + unseen[i] + spent[i] + withheld[i]
        usable.append(free + WIRE)
    said = spent + withheld if reported else np.full(TICKS, np.nan)
    return TimingLog(due, np.array(usable), np.full(TICKS, WIRE), harness, said, withheld)


def failures(log, on_this_host):
    timing = timing_of(shares_of(log, PERIOD, on_this_host), PERIOD, TICKS, 0, 0)
    return {check.name for check in timing_checks([(0, timing)], LIMITS, "") if check.verdict == "fail"}


@pytest.mark.parametrize("on_this_host", [True, False])
@pytest.mark.parametrize("reported", [True, False])
def test_the_computers_own_time_is_held_against_it_and_the_harnesss_is_not(on_this_host, reported):
    assert failures(log_of(reported=reported), on_this_host) == set()
    assert {"inference_time", "missed_deadlines"} <= failures(log_of(0.015, reported=reported), on_this_host)
    assert failures(log_of({500: 0.05}, reported=reported), on_this_host) == {"missed_deadlines"}
    assert failures(log_of(harness=dict.fromkeys(range(0, TICKS, 20), 0.009), reported=reported), on_this_host) == set()


@pytest.mark.parametrize("cause", ["withheld", "unseen"])
def test_a_stall_of_this_host_is_excused_and_a_boards_is_not(cause):
    log = log_of(**{cause: {500: 0.2}})
    assert failures(log, on_this_host=True) == set()
    assert shares_of(log, PERIOD, True).host.max() == pytest.approx(0.2, abs=0.001)
    assert "missed_deadlines" in failures(log, on_this_host=False)


def test_a_delay_in_every_tick_is_no_stall_even_if_the_computer_does_not_own_up_to_it():
    assert "missed_deadlines" in failures(log_of(unseen=0.015), on_this_host=True)


def test_a_backlog_that_grows_on_untimed_overhead_is_not_blamed_on_the_host():
    assert (
        shares_of(log_of(0.0099, unseen={0: 0, **dict.fromkeys(range(1, TICKS), 0.0003)}), PERIOD, True).host.max()
        < 1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_without_stalls_the_whole_round_trip_is_the_computers(seed):
    log = log_of(dict(enumerate(np.random.default_rng(seed).exponential(0.007, TICKS))))
    shares = shares_of(log, PERIOD, True)
    assert shares.own == pytest.approx(log.usable - log.due)
    assert timing_of(shares, PERIOD, TICKS, 0, 0).link == pytest.approx(WIRE)


def test_a_few_ticks_of_a_spoiled_flight_fail_only_what_the_whole_flight_would():
    shares = shares_of(log_of({0: 0.009}).at(slice(5)), PERIOD, True)
    assert timing_of(shares, PERIOD, TICKS, 0, 0).values["round_trip"] < PERIOD
    assert timing_of(shares, PERIOD, 5, 0, 0).values["round_trip"] > PERIOD


def test_a_time_that_is_not_a_number_never_passes():
    fine = timing_of(shares_of(log_of(), PERIOD, True), PERIOD, TICKS, 0, 0)
    broken = copy.deepcopy(fine)
    broken.values["inference_time"] = np.nan
    verdicts = {check.name: check.verdict for check in timing_checks([(0, fine), (1, broken)], LIMITS, "")}
    assert verdicts["inference_time"] == "fail"
