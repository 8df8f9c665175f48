"""Holds measured logs against their limits. What is unknown keeps a limit from passing, and fails none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hil.grade import checks
from hil.grade.measurements import Measured, merged
from hil.grade.outcome import Check
from hil.grade.statistics import Comparison, compare_unpaired
from hil.review.flights import Reviewed
from hil.spec.cases import Case
from hil.spec.errors import Place, shown
from hil.spec.expectations import Expectation

_MOST_NAMED = 3


def together(flights: Sequence[Reviewed]) -> Measured:
    return merged([flight.measured for flight in flights])


def _only(case: Case, expect: dict[str, Expectation]) -> Case:
    return replace(case, scenario=case.scenario.model_copy(update={"expect": expect}))


def _doubts(name: str, flights: Sequence[Reviewed]) -> str:
    said = [
        f"{one.source.log.file.name}{' is not gradable' * (name not in one.gradable)}: {one.doubts[name]}"
        for one in flights
        if name in one.doubts
    ]
    return "; ".join(said[:_MOST_NAMED]) + f"; and {len(said) - _MOST_NAMED} more" * (len(said) > _MOST_NAMED)


def _doubted(check: Check, doubts: str) -> Check:
    if not doubts or check.verdict == "fail":
        return check
    return replace(check, verdict="inconclusive", measured=f"{check.measured.rstrip('.')}. But {doubts}", margin=None)


def comparisons(
    entries: dict[str, Expectation], policy: Sequence[Reviewed], baseline: Sequence[Reviewed]
) -> dict[str, Comparison]:
    """For each metric that has a value in every flight of both."""
    if not baseline:
        return {}
    ours, theirs = together(policy).values, together(baseline).values
    return {
        name: compare_unpaired(ours[name], theirs[name], entry.vs_baseline, entry.traits.resolution)
        for name, entry in entries.items()
        if np.isfinite(ours[name]).all() and np.isfinite(theirs[name]).all()
    }


def _of_expectation(
    case: Case, name: str, policy: Sequence[Reviewed], baseline: Sequence[Reviewed], compared: dict[str, Comparison]
) -> Iterator[Check]:
    entry, doubts = case.scenario.expect[name], _doubts(name, policy)
    one, gradable = _only(case, {name: entry}), [flight for flight in policy if name in flight.gradable]
    for check in checks.absolute_checks(one, together(gradable or policy)):
        if check.kind != "crash":
            yield _doubted(check, doubts) if gradable else replace(check, verdict="inconclusive", measured=doubts)
    if not entry.vs_baseline:
        return
    doubts = _doubts(name, [*policy, *baseline])
    if baseline and all(name in flight.gradable for flight in (*policy, *baseline)):
        (check,) = checks.baseline_checks(one, together(policy), together(baseline), compared, paired=False)
        yield _doubted(check, doubts)
    else:
        text = doubts if baseline else "nothing to compare with. Give logs with --baseline"
        yield replace(checks.open_baseline_check(case, name), measured=text)


def judge(
    case: Case, policy: Sequence[Reviewed], baseline: Sequence[Reviewed], compared: dict[str, Comparison]
) -> Iterator[Check]:
    expect = case.scenario.expect
    compares = any(entry.vs_baseline for entry in expect.values())
    for flight in (*policy, *baseline[: len(baseline) * compares]):
        file = flight.source.log.file
        if flight.fragment:
            text = f"{file.name}: {flight.fragment}"
            yield Check("log", "log", "inconclusive", str(Place(file)), "the whole record of a flight", text)
        if flight.failed_climb:  # such a baseline would be too easy to beat
            ours = any(flight is one for one in policy)
            wanted, text = "at least half of the climb that it is told to make", f"{file.name}: {flight.failed_climb}"
            yield Check("climb", "log", "fail" if ours else "inconclusive", str(Place(file)), wanted, text)
    if flown := [flight for flight in policy if flight.graded]:
        yield from checks.absolute_checks(_only(case, {}), together(flown))
    for name in expect:
        yield from _of_expectation(case, name, policy, baseline, compared)
    if not any(entry.has_limit for entry in expect.values()):
        text = f"{shown(case.file)} sets none" if case.written else "none were given, so nothing can pass"
        yield Check("limits", "log", "inconclusive", "--scenario", "limits to hold the flight to", text)
        blind = [flight for flight in flown if not flight.gradable]
        for name in blind[0].doubts if blind else ():
            yield Check(
                name, "log", "inconclusive", str(Place(blind[0].source.log.file)), "a value", _doubts(name, blind)
            )
