"""Searches a law's gains by differential evolution, a whole population at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import differential_evolution

from hil.control.gains import Gains
from hil.maths.vector import Vec3

_REACH = 5.0  # in e-folds from the starting gains
_NARROWING = (1.0, 0.5, 0.2)
_PENALTY = 2.0  # steep enough that breaking a limit never pays, yet it shows the way back
_WORST_EXCESS = 6.0
# These gains may be zero, so they move in steps of this size, where the others move by factors.
_STEPS = {"lead": 1.0, "rate_derivative": 0.03}


class Knob(NamedTuple):
    gain: str
    axes: str = ""  # of a rotational gain; those named together move together


class Judged(NamedTuple):
    """For each tuning of a population."""

    cost: np.ndarray  # positive; lower is better
    limits: dict[str, np.ndarray]  # each as a share of what is allowed


class Found(NamedTuple):
    gains: Gains
    cost: float
    limits: dict[str, float]


class NoTuning(Exception):
    """Nothing that the search tried kept to every limit."""


def _turned(start: Gains, knobs: Sequence[Knob], turns: np.ndarray) -> Gains:
    """Rounded to three figures, so that the gains which are printed are the gains that flew."""

    def moved(gain: str, value: float, turn: float) -> float:
        step = _STEPS.get(gain, 0.0) * (start.rate.x if gain == "rate_derivative" else 1.0)
        return float(f"{max(value + step * turn, 0.0) if step else value * np.exp(turn):.3g}")

    gains = start
    for (gain, axes), turn in zip(knobs, turns, strict=True):
        value = getattr(gains, gain)
        if axes:
            value = Vec3(*value)._replace(**{axis: moved(gain, getattr(value, axis), turn) for axis in axes})
        change: dict[str, Any] = {gain: value if axes else moved(gain, value, turn)}
        gains = gains._replace(**change)
    return gains


def search(
    judge: Callable[[list[Gains]], Judged],
    start: Gains,
    knobs: Sequence[Knob],
    size: int,
    generations: int,
    seed: int,
    spread: float = 0.5,
    slower: float = 1.2,
    progress: Callable[[Found | None], None] = lambda best: None,
) -> Found:
    """The cheapest tuning within the limits. `start` is one of the first generation, so nothing worse comes back.

    In e-folds: the first generation is scattered by `spread`, and its gains lowered together by up to `slower`.
    """
    best: Found | None = None

    def penalised(columns: np.ndarray) -> np.ndarray:
        nonlocal best
        population = [_turned(start, knobs, turns) for turns in columns.T]
        cost, limits = judge(population)
        shares = np.nan_to_num(np.array(list(limits.values()), float), nan=np.inf)
        excess = np.minimum(np.log(np.maximum(shares, 1.0)), _WORST_EXCESS).sum(axis=0)
        for i in np.flatnonzero(excess == 0):
            if best is None or cost[i] < best.cost:
                best = Found(population[i], float(cost[i]), {name: float(x[i]) for name, x in limits.items()})
        progress(best)
        return np.log(cost) + _PENALTY * excess

    rng, centre = np.random.default_rng(seed), np.zeros(len(knobs))
    # Evolution huddles before it arrives, so it is scattered again around its best, each time less widely.
    for width, share in zip(_NARROWING, np.array_split(range(generations), len(_NARROWING)), strict=True):
        if not len(share):
            break
        first = centre + rng.normal(0, spread * width, (size, len(knobs)))
        if best is None:  # slowing every loop at once is the surest way into the limits
            first -= rng.uniform(0, slower, (size, 1))
        first[0] = centre
        centre = differential_evolution(
            penalised,
            [(-_REACH, _REACH)] * len(knobs),
            strategy="best1bin",
            maxiter=len(share) - 1,
            tol=0,
            mutation=(0.4, 0.9),
            recombination=0.9,
            seed=rng,
            polish=False,
            init=first,
            updating="deferred",
            vectorized=True,
        ).x
    if best is None:
        raise NoTuning(f"none of the {size * generations} tunings tried kept to the limits")
    return best
