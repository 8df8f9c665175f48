"""Holds measurements against a scenario's expectations."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from hil.flight import Flight
from hil.grade import statistics
from hil.grade.measurements import Measured, margins, measured_in
from hil.grade.metrics import Request, measure
from hil.grade.outcome import Check, Verdict
from hil.grade.statistics import Comparison, ratio_text
from hil.grade.tracking import Tracking
from hil.spec.cases import Case
from hil.spec.expectations import Expectation
from hil.spec.signals import Ending
from hil.spec.units import display

_SAME_TIME = 1e-4  # s
_SHORTEST_PART = 0.02  # s of a window
_WHY_MISSING = {
    "rise_time": "it never reached 90 % of the step",
    "overshoot": "it never reached 90 % of the step",
    "settling_time": "it had not settled when the step ended",
    "recovery_time": "it had not recovered when the window ended",
    "attitude_recovery_time": "it had not recovered when the window ended",
    "touchdown_speed": "it did not land",
}


def _some(count: int, of: Measured) -> str:
    return f"{count} of {len(of.index)} trial{'s' * (len(of.index) != 1)}"


def _excuses(case: Case, measured: Measured) -> tuple[np.ndarray, np.ndarray]:
    """Trials that were crashed from the start, and those that crashed before the policy was engaged."""
    at_start = measured.crashed & (measured.end_time == 0) & (measured.ending != Ending.PILOT_FAULT)
    return at_start, measured.crashed & (measured.end_time < case.scenario.policy_from - _SAME_TIME)


def _blame(case: Case, measured: Measured, lost: np.ndarray) -> Verdict:
    """For trials with no result: the policy fails, unless it cannot have been the cause of any."""
    at_start, before_engaging = _excuses(case, measured)
    if (lost & ~at_start & ~before_engaging).any():
        return "fail"
    return "rig_error" if (lost & at_start).any() else "inconclusive"


def _crash_check(case: Case, measured: Measured) -> Check:
    crashed = np.flatnonzero(measured.crashed)
    check = Check("crashes", "crash", "pass", str(case.place("bounds")), "no crash in any trial", _some(0, measured))
    if not len(crashed):
        return check
    verdict = _blame(case, measured, measured.crashed)
    if verdict == "fail":
        crashed = np.flatnonzero(measured.crashed & ~np.logical_or(*_excuses(case, measured)))
    first = crashed[np.nan_to_num(measured.end_time[crashed]).argmin()]
    ending, time = Ending(measured.ending[first]), measured.end_time[first]
    cause = measured.fault if ending == Ending.PILOT_FAULT else str(ending)
    when = f", after {time:.2f} s" if np.isfinite(time) else ""
    flying = [role for at, role in case.scenario.switches if at < time + _SAME_TIME] or [case.scenario.first_pilot]
    when += ", with the baseline flying" * (flying[-1] == "baseline" and bool(np.isfinite(time)))
    text = f"{_some(int(measured.crashed.sum()), measured)} crashed. The first{when}: {cause}"
    text += ". The scenario starts that way: check 'initial' and 'bounds'." * (verdict == "rig_error")
    return replace(check, verdict=verdict, measured=text, trial=int(measured.index[first]))


def _missing(name: str, expectation: Expectation, measured: Measured) -> tuple[str, int] | None:
    missing = np.isnan(measured.values[name])
    if not missing.any():
        return None
    unexplained = missing & ~measured.crashed
    why = measured.missing.get(name) or _WHY_MISSING.get(expectation.metric, "it is not a finite number")
    text = f"no value in {_some(int(missing.sum()), measured)}: {why if unexplained.any() else 'crashed'}"
    return text, int(measured.index[(unexplained if unexplained.any() else missing).argmax()])


def _bound(side: str, limit: float, kind: str) -> str:
    return f"at {'most' if side == 'max' else 'least'} {display(limit, kind)}"


def _margin(values: np.ndarray, side: str, limit: float, rate: float | None) -> float | None:
    """Of the trial that decides: the worst one or, with a pass rate, the worst of those that must hold."""
    count = len(values)
    passing = (
        bisect.bisect(range(count), 1 - rate, key=lambda k: statistics.failure_rate_below(k, count)) if rate else 0
    )
    return float(np.sort(margins(values, side, limit))[max(passing - 1, 0)]) if limit else None


def _limit_check(case: Case, name: str, side: Literal["max", "min"], measured: Measured, by_rate: bool) -> Check:
    expectation, values = case.scenario.expect[name], measured.values[name]
    limit, kind, rate = getattr(expectation, side), expectation.traits.kind, expectation.pass_rate
    where = f"{display(rate, 'ratio')} of trials" if rate else "every trial"
    wanted = f"{_bound(side, limit, kind)} in {where}"
    check = Check(name, side, "fail", str(case.place("expect", name, side)), wanted, "")
    if missing := _missing(name, expectation, measured):
        return replace(check, verdict=_blame(case, measured, np.isnan(values)), measured=missing[0], trial=missing[1])
    excess = values - limit if side == "max" else limit - values
    worst, misses = int(excess.argmax()), int((excess > 0).sum())
    text = f"{display(values[worst], kind)} at worst" + (
        f"; {_some(misses, measured)} missed the limit" if misses else ""
    )
    verdict: Verdict = "fail" if misses else "pass"
    if rate and not by_rate:
        verdict = "pass"  # a few trials say nothing of a rate; the replay ties them to the batch
    elif rate and statistics.failure_rate_below(misses, len(values)) <= 1 - rate:
        verdict = "pass"
    elif rate and statistics.failure_rate_above(misses, len(values)) <= 1 - rate:
        verdict = "inconclusive"
        text += f". Too few to tell: that rate takes at least {statistics.clean_trials_needed(rate)} trials"
    margin = None if rate and not by_rate else _margin(values, side, limit, rate)
    return replace(check, verdict=verdict, measured=text, trial=int(measured.index[worst]), margin=margin)


def absolute_checks(case: Case, measured: Measured, by_rate: bool = True) -> Iterator[Check]:
    yield _crash_check(case, measured)
    for name, expectation in case.scenario.expect.items():
        for side in ("max", "min"):
            if getattr(expectation, side) is not None and (by_rate or not expectation.is_margin):
                yield _limit_check(case, name, side, measured, by_rate)


def failures_before(case: Case, flight: Flight, trial: int, time: float) -> Iterator[Check]:
    """The limits that one flight had missed by `time`, whatever might have followed."""
    tracking = Tracking(flight.until(time))
    for name, expectation in case.scenario.expect.items():
        start, end = case.scenario.window(expectation)
        over, growing = end <= time, expectation.metric.endswith(("_max", "_rms"))
        if (
            expectation.own
            or expectation.is_margin
            or expectation.pass_rate
            or not (over or (growing and time > start + _SHORTEST_PART))
        ):
            continue
        (value,) = measure(tracking, Request(expectation.metric, start, min(end, time), expectation.within))
        if expectation.metric.endswith("_rms") and not over:
            value *= math.sqrt((time - start) / (end - start))  # as if the rest had been perfect
        for side, sign in (("max", 1), ("min", -1))[: 1 + over]:
            limit, kind = getattr(expectation, side), expectation.traits.kind
            if limit is not None and not sign * (value - limit) <= 0:
                place, wanted = case.place("expect", name, side), _bound(side, limit, kind)
                text = f"{display(value, kind) if np.isfinite(value) else 'no value'} by {time:.2f} s already"
                yield Check(name, "max" if sign > 0 else "min", "fail", str(place), wanted, text, trial, "wire")


def comparisons(case: Case, policy: Measured, baseline: Measured) -> dict[str, Comparison]:
    """For each metric that has a value in every trial of both."""
    return {
        name: statistics.compare(policy.values[name], baseline.values[name], entry.vs_baseline, entry.traits.resolution)
        for name, entry in measured_in(case).items()
        if np.isfinite(policy.values[name]).all() and np.isfinite(baseline.values[name]).all()
    }


def open_baseline_check(case: Case, name: str) -> Check:
    place, limit = str(case.place("expect", name, "vs_baseline")), case.scenario.expect[name].vs_baseline
    return Check(name, "vs_baseline", "inconclusive", place, f"a mean of at most {limit:g} times the baseline's", "")


def baseline_checks(
    case: Case, policy: Measured, baseline: Measured, compared: dict[str, Comparison], paired: bool = True
) -> Iterator[Check]:
    for name, expectation in case.scenario.expect.items():
        if not (limit := expectation.vs_baseline):
            continue
        check, kind = open_baseline_check(case, name), expectation.traits.kind
        ours, theirs = policy.values[name], baseline.values[name]
        if missing := _missing(name, expectation, policy):
            yield replace(check, verdict=_blame(case, policy, np.isnan(ours)), measured=missing[0], trial=missing[1])
        elif baseline.crashed.any():
            crash = _crash_check(case, baseline)
            yield replace(check, measured=f"nothing to compare with. Baseline: {crash.measured}", trial=crash.trial)
        elif missing := _missing(name, expectation, baseline):
            yield replace(check, measured=f"nothing to compare with. Baseline: {missing[0]}", trial=missing[1])
        else:
            result = compared[name]
            text = f"{display(ours.mean(), kind)} against {display(theirs.mean(), kind)}: "
            text += "a tie" if result.tie else ratio_text(result.ratio, result.low, result.high)
            if result.at_most_limit is None:
                more = f"About {result.trials_needed} would" if result.trials_needed else "No number of trials would"
                fewer = min(len(ours), len(theirs))
                text += f". {fewer} trial{'s' * (fewer != 1)}{' on a side' * (not paired)} cannot tell. {more}."
            verdicts: dict[bool | None, Verdict] = {True: "pass", False: "fail", None: "inconclusive"}
            worst = int(policy.index[(ours - limit * theirs if paired else ours).argmax()])
            margin = None if result.high is None else 1 - result.high / limit
            yield replace(check, verdict=verdicts[result.at_most_limit], measured=text, trial=worst, margin=margin)
