"""Looks through a space for a point that scores above zero, and shrinks it."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from cmaes import CMA
from numpy.typing import ArrayLike
from scipy.stats import qmc

from hil.explore.space import Space

Score = Callable[[np.ndarray], np.ndarray]  # of each point; above zero is a failure

POPULATION = 32
_SCOUTS = 64
_FIRST_STEP = 0.3  # of each range
_PATIENCE = 6  # generations with no better score, after which it scouts afresh
_PROGRESS = 0.01
_FRACTIONS = np.linspace(0, 1, 9)[1:]


def hunt(space: Space, score: Score, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of points and their scores, for as long as they are asked for.

    Evenly spread scouts need no warning to find a failure. CMA-ES then climbs from the best of them.
    """
    size, draw = len(space.parameters), np.random.default_rng(seed)
    scouts = qmc.Sobol(size, seed=draw)
    while True:
        with warnings.catch_warnings(action="ignore"):  # that the total is no power of two
            shares = scouts.random(_SCOUTS)
        yield (points := space.at(shares)), (scores := score(points))
        best, stale = scores.max(), 0
        # It takes two dimensions at least, and is left to wander past the ends, where failures gather.
        start = np.append(shares[scores.argmax()], [0.5] * (size < 2))
        climber = CMA(start, _FIRST_STEP, population_size=POPULATION, seed=int(draw.integers(2**31)))
        while stale < _PATIENCE and not climber.should_stop():
            asked = np.array([climber.ask() for _ in range(POPULATION)])
            inside = np.clip(asked, 0, 1)
            yield (points := space.at(inside[:, :size])), (scores := score(points))
            costs = -scores + 0.1 * scores.std() * ((asked - inside) ** 2).sum(axis=1)
            climber.tell(list(zip(asked, costs.tolist(), strict=True)))
            stale = 0 if scores.max() > best + _PROGRESS * abs(best) else stale + 1
            best = max(best, scores.max())


def _reset(space: Space, point: np.ndarray, columns: ArrayLike) -> np.ndarray:
    return np.where(np.isin(np.arange(len(point)), columns), space.nominal, point)


def _fewest(space: Space, score: Score, point: np.ndarray) -> np.ndarray:
    while len(departed := np.flatnonzero(point != space.nominal)):
        scores = score(np.array([_reset(space, point, column) for column in departed]))
        idle = departed[np.argsort(-scores)][: (scores > 0).sum()]
        if not len(idle):
            break
        # Each can go alone, and as many go together as can.
        candidates = np.array([_reset(space, point, idle[:count]) for count in range(1, len(idle) + 1)])
        point = candidates[np.flatnonzero(np.append(True, score(candidates)[1:] > 0))[-1]]
    return point


def _mildest(space: Space, score: Score, point: np.ndarray, columns: np.ndarray) -> np.ndarray:
    step = point - _reset(space, point, columns)
    near, far = 0.0, 1.0  # the share of the step that is known to fail is `far`
    for _ in range(2):
        shares = near + (far - near) * _FRACTIONS
        failing = np.append(score(space.snapped(point - np.outer(1 - shares[:-1], step))) > 0, True)
        near, far = np.append(near, shares)[first := int(failing.argmax())], shares[first]
    return space.snapped(point - (1 - far) * step)


def shrink(space: Space, score: Score, point: np.ndarray) -> np.ndarray:
    """To the fewest departures from nominal that still fail, and then the mildest."""
    point = _fewest(space, score, point)
    departed = np.flatnonzero(point != space.nominal)
    for columns in [departed] * (len(departed) > 1) + [np.array([column]) for column in departed]:
        point = _mildest(space, score, point, columns)
    return point


def weights(space: Space, score: Score, point: np.ndarray) -> dict[int, float]:
    """For each departure, the score without it. The lower, the more it matters."""
    departed = np.flatnonzero(point != space.nominal)
    without = score(np.array([_reset(space, point, column) for column in departed])) if len(departed) else departed
    return dict(sorted(zip(departed.tolist(), map(float, without), strict=True), key=lambda pair: pair[1]))
