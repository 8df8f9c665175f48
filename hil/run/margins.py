"""Each trial's margins: how much more delay, or how far off its thrust, it can take within the scenario's limits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hil.grade.excess import excess
from hil.grade.measurements import Measured
from hil.spec.cases import Case
from hil.spec.expectations import MARGINS
from hil.spec.trials import Trials

_SCANS = 8  # steps outwards, because a trial may fail and then pass again further out
_HALVINGS = 5


def with_delay(case: Case, trials: Trials, delay: np.ndarray) -> Trials:
    latency = trials.values.get("latency", case.scenario.latency) + delay
    return replace(trials, values={**trials.values, "latency": latency})


def with_thrust_gain(case: Case, trials: Trials, gain: np.ndarray) -> Trials:
    paths = {f"actual.rotors.{i}.strength": rotor.strength for i, rotor in enumerate(case.scenario.actual.rotors)}
    return replace(trials, values=trials.values | {p: trials.values.get(p, own) * gain for p, own in paths.items()})


def _reach(passes: Callable[[np.ndarray], np.ndarray], furthest: float, count: int) -> np.ndarray:
    """For each trial, the furthest point that it is known to pass with no failure on the way."""
    good, bad = np.zeros(count), np.full(count, np.inf)
    for point in np.linspace(0, furthest, _SCANS + 1)[1:]:
        if not (open_ended := np.isinf(bad)).any():
            break
        passed = passes(np.full(count, point))
        good, bad = np.where(open_ended & passed, point, good), np.where(open_ended & ~passed, point, bad)
    for _ in range(_HALVINGS * bool(np.isfinite(bad).any())):
        middle = np.where(np.isfinite(bad), (good + bad) / 2, good)
        passed = passes(middle)
        good, bad = np.where(passed, middle, good), np.where(passed, bad, middle)
    return good


def with_margins(case: Case, trials: Trials, measured: Measured, fly: Callable[[Trials], Measured]) -> Measured:
    """A trial that misses a limit as it is has none, and one that crashes has no value."""

    def reach(change: Callable[[np.ndarray], Trials], furthest: float) -> np.ndarray:
        return _reach(lambda amount: excess(case, fly(change(amount))) <= 0, furthest, len(trials))

    values = dict(measured.values)
    for name, expectation in case.scenario.expect.items():
        if not expectation.is_margin:
            continue
        furthest = MARGINS[expectation.metric]
        if expectation.metric == "delay_margin":
            margin = reach(lambda delay: with_delay(case, trials, delay), furthest)
        else:
            weaker = reach(lambda share: with_thrust_gain(case, trials, 1 - share), furthest)
            margin = np.minimum(weaker, reach(lambda share: with_thrust_gain(case, trials, 1 + share), furthest))
        values[name] = np.where(measured.crashed, np.nan, np.where(excess(case, measured) > 0, 0.0, margin))
    return replace(measured, values=values)
