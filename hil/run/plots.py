"""What a run record keeps for drawing."""

from typing import Any

import numpy as np

from hil.grade.measurements import Measured
from hil.spec.conditions import Role


def numbers(values: Any, figures: int = 7) -> Any:
    """For JSON, which has no NaN."""
    array = np.asarray(values, float)
    if array.ndim > 1:
        return [numbers(row, figures) for row in array]
    listed = [float(f"{x:.{figures}g}") if x - x == 0 else None for x in np.atleast_1d(array).tolist()]
    return listed if array.ndim else listed[0]


def plots_of(sides: dict[Role, Measured]) -> dict[str, Any]:
    plots: dict[str, Any] = {"spreads": {}}
    for side, measured in sides.items():
        for error, spread in measured.spreads.items():
            mean = np.where(spread.trials > 0, spread.total / np.maximum(spread.trials, 1), np.nan)
            series = {"time": spread.time, "mean": mean, "low": spread.low, "high": spread.high}
            plots["spreads"].setdefault(error, {})[side] = {key: numbers(value, 4) for key, value in series.items()}
    if "policy" in sides and (worst := sides["policy"].worst):
        errors = {name: numbers(parts, 4) for name, parts in worst.errors.items()}
        plots["worst"] = {"trial": worst.trial, "time": numbers(worst.time, 6), **errors}
    return plots
