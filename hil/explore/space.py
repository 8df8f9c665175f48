"""Everything in which one trial of a scenario can differ from another, as a box to search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.explore.fields import Range
from hil.spec.cases import Case
from hil.spec.document import canonical_path, split_path
from hil.spec.model import value_at
from hil.spec.trials import CUT, Distribution, Trials, scattered


class Parameter(NamedTuple):
    field: Range
    nominal: float
    choices: tuple[float, ...] = ()


def _declared(path: str, spread: Distribution, case: Case) -> Parameter:
    nominal = value_at(case.scenario, split_path(path))
    low, high = min(spread.parameters), max(spread.parameters)
    if spread.shape == "normal":
        mean, deviation = spread.parameters
        low, high = mean - CUT * deviation, mean + CUT * deviation
    choices = spread.parameters if spread.shape == "choice" else ()
    nearest = min(choices, key=lambda value: abs(value - nominal)) if choices else min(max(nominal, low), high)
    return Parameter(Range(path, low, high, nominal.quantity.kind), float(nearest), choices)


class Space:
    """A point is an array of values in SI. Its shares are how far along each range they lie."""

    def __init__(self, case: Case, extra: Sequence[Range] = (), with_variation: bool = True) -> None:
        spreads = dict(scattered(case.scenario)) if with_variation else {}
        if case.scenario.initial.attitude == "random":
            limits = {"roll": math.pi, "pitch": math.pi / 2, "yaw": math.pi}
            spreads |= {f"initial.{name}": Distribution("uniform", (-most, most)) for name, most in limits.items()}
        spreads |= case.varied | {field.path: Distribution("uniform", (field.low, field.high)) for field in extra}
        by_path = {canonical_path(path): _declared(path, spread, case) for path, spread in spreads.items()}
        self.parameters, self._case = list(by_path.values()), case
        self._low, self._high = (np.array([getattr(p.field, end) for p in self.parameters]) for end in ("low", "high"))
        self.nominal = np.array([parameter.nominal for parameter in self.parameters])

    def snapped(self, points: np.ndarray) -> np.ndarray:
        points = np.array(points)
        for column, parameter in enumerate(self.parameters):
            if len(choices := np.array(parameter.choices)):
                points[..., column] = choices[abs(points[..., column, None] - choices).argmin(axis=-1)]
        return points

    def at(self, shares: np.ndarray) -> np.ndarray:
        return self.snapped(self._low + shares * (self._high - self._low))

    def trials(self, points: np.ndarray, seed: int, noise: range) -> Trials:
        """Each point in turn, with the sensor noise and turbulence of each of the scenario's trials `noise`."""
        seeds = self._case.trials(seed, noise).seed
        columns = np.repeat(points, len(noise), axis=0).T
        values = {canonical_path(p.field.path): column for p, column in zip(self.parameters, columns, strict=True)}
        return Trials(np.arange(len(points) * len(noise)), np.tile(seeds, len(points)), values)
