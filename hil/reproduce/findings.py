"""Judgements on flights, with the harness's own statistics, and the rows that they make."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hil.grade import statistics
from hil.grade.checks import absolute_checks
from hil.grade.statistics import ratio_text
from hil.reproduce.lab import Flown
from hil.spec.units import display

BETTER = 0.999  # as a limit on a ratio: unlike 1, a tie does not meet it


class Judgement(NamedTuple):
    ok: bool | None  # None: the trials cannot tell
    text: str
    size: float = 0.0  # larger is worse, among judgements of one kind


class Finding(NamedTuple):
    source: str
    claim: str
    figure: str
    result: str


def _together(judgements: Iterable[Judgement]) -> bool | None:
    verdicts = {judgement.ok for judgement in judgements}
    return False if False in verdicts else True if verdicts == {True} else None


def every(*judgements: Judgement) -> Judgement:
    return Judgement(_together(judgements), "; ".join(judgement.text for judgement in judgements if judgement.text))


def named(name: str, judgement: Judgement) -> Judgement:
    return judgement._replace(text=f"{name}: {judgement.text}")


def worst(judgements: Mapping[str, Judgement]) -> Judgement:
    """All must hold, and the one that comes off worst speaks for them."""
    name = max(judgements, key=lambda name: ((True, None, False).index(judgements[name].ok), judgements[name].size))
    return Judgement(_together(judgements.values()), f"{judgements[name].text} ({name})", judgements[name].size)


def _finding(words: tuple[str, str], source: str, text: str, judgement: Judgement, aside: str) -> Finding:
    result = "inconclusive" if judgement.ok is None else words[not judgement.ok]
    return Finding(source, text, judgement.text + f". {aside}" * bool(aside), result)


def claim(source: str, text: str, judgement: Judgement, aside: str = "") -> Finding:
    return _finding(("holds", "does not hold"), source, text, judgement, aside)


def target(source: str, text: str, judgement: Judgement, aside: str = "") -> Finding:
    return _finding(("met", "missed"), source, text, judgement, aside)


def _label(metric: str) -> str:
    return metric.removesuffix("_rms").replace("_", " ")


def _lacking(flown: Flown, metric: str) -> str:
    trials, crashes = len(flown.measured.index), int(flown.measured.crashed.sum())
    if crashes:
        return f"{flown.name} crashed in {crashes} of {trials} trials"
    missing = int(np.isnan(flown.values[metric]).sum())
    return f"{flown.name} has no {_label(metric)} in {missing} of {trials} trials" if missing else ""


def largest(flown: Flown, metric: str) -> str:
    return _lacking(flown, metric) or display(flown.values[metric].max(), flown.traits(metric)[0])


def below(flown: Flown, metric: str, limit: float) -> Judgement:
    """In every trial."""
    if problem := _lacking(flown, metric):
        return Judgement(False, problem, np.inf)
    most = float(flown.values[metric].max())
    return Judgement(most < limit, f"{_label(metric)} {largest(flown, metric)}", most / limit)


def ratio(ours: Flown, theirs: Flown, metric: str, limit: float) -> Judgement:
    """Is our mean at most `limit` times theirs, with the confidence of a `vs_baseline` check?"""
    for flown, verdict in ((ours, False), (theirs, None)):
        if problem := _lacking(flown, metric):
            return Judgement(verdict, problem, np.inf)
    found = statistics.compare(ours.values[metric], theirs.values[metric], limit, ours.traits(metric)[1])
    text = "a tie" if found.tie else ratio_text(found.ratio, found.low, found.high)
    return Judgement(found.at_most_limit, f"{_label(metric)} {text}", found.ratio or 0.0)


def within_own_limits(flown: Flown) -> Judgement:
    """No crash, and the scenario's `max` and `min` in every trial."""
    ok = all(check.verdict == "pass" for check in absolute_checks(flown.case, flown.measured))
    limited = {name: entry.max for name, entry in flown.case.scenario.expect.items() if entry.max}
    shown = [below(flown, name, limit) for name, limit in limited.items()]
    return Judgement(ok, ", ".join(dict.fromkeys(each.text for each in shown)), max(each.size for each in shown))


def enough(flown: Flown, trials: int) -> Judgement:
    """A target that names a number of trials is not met by fewer."""
    count = len(flown.measured.index)
    return Judgement(True, "") if count >= trials else Judgement(None, f"only {count} of {trials} trials flown")
