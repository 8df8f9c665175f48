"""How far each trial is past its limits: above zero it fails, and nearer zero from below is nearer failing."""

import numpy as np

from hil.grade.measurements import Measured, margins
from hil.spec.cases import Case

CRASH = 1000.0


def excesses(case: Case, measured: Measured) -> dict[str, np.ndarray]:
    """By limit, as a share of it. A crash is worse than any miss, and an earlier one worse still."""
    lasted = np.nan_to_num(measured.end_time / case.scenario.duration)
    found = {"crashes": np.where(measured.crashed, CRASH + 1 - lasted, -np.inf)}
    for name, expectation in case.scenario.expect.items():
        for side in ("max", "min"):
            if (limit := getattr(expectation, side)) is not None and not expectation.is_margin:
                excess = np.minimum(np.nan_to_num(-margins(measured.values[name], side, limit), nan=CRASH), CRASH)
                # A limit of zero that is met exactly would hide how near the others are.
                found[name] = np.maximum(np.where(excess == 0, -1.0, excess), found.get(name, -np.inf))
    return found


def excess(case: Case, measured: Measured) -> np.ndarray:
    return np.asarray(np.maximum(np.max(list(excesses(case, measured).values()), axis=0), -1.0))


def losses(case: Case, policy: Measured, baseline: Measured, group: int = 1) -> dict[str, np.ndarray]:
    """By `vs_baseline` limit, the excess of the mean of each `group` trials in a row. Nobody loses to a crash."""
    found = {}
    for name, expectation in case.scenario.expect.items():
        if ratio := expectation.vs_baseline:
            ours, theirs = (side.values[name].reshape(-1, group).mean(axis=1) for side in (policy, baseline))
            floor = max(expectation.traits.resolution, 1e-12)
            over = np.where(ours < floor, -1.0, ours / np.maximum(ratio * theirs, floor) - 1)
            found[name] = np.where(np.isnan(theirs), -1.0, np.minimum(np.nan_to_num(over, nan=CRASH), CRASH))
    return found
