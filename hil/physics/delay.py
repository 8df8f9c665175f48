"""Transport delay: a queue of past values, newest first, one entry per tick."""

import math

from hil.maths.scalar import Scalar, maximum, where
from hil.maths.tree import Tree, map_leaves


def queue_length(longest_delay: float, tick: float) -> int:
    return math.floor(longest_delay / tick + 1e-6) + 2


def pushed(queue: tuple[Tree, ...], value: Tree) -> tuple[Tree, ...]:
    return (value, *queue[:-1])


def entry(queue: tuple[Tree, ...], ticks_ago: Scalar) -> Tree:
    """The entry a whole number of ticks back."""
    chosen = queue[0]
    for age, older in enumerate(queue[1:], start=1):
        chosen = map_leaves(lambda new, old, age=age: where(ticks_ago > age - 0.5, old, new), chosen, older)
    return chosen


def interpolated(queue: tuple[Tree, ...], ticks_ago: Scalar) -> Tree:
    """The value any number of ticks back, on straight lines between the entries."""
    weights = [maximum(1.0 - abs(ticks_ago - age), 0.0) for age in range(len(queue))]

    def blend(newest: Scalar, *older: Scalar) -> Scalar:
        # Summing differences keeps a large steady value, such as a height of 100 m, exact.
        return newest + sum(weight * (value - newest) for weight, value in zip(weights[1:], older, strict=True))

    return map_leaves(blend, *queue)
