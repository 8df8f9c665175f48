"""Nested tuples of scalars. None marks a part that is absent."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from hil.maths.scalar import Scalar

Tree = TypeVar("Tree")


def leaves(tree: Any) -> list[Scalar]:
    if isinstance(tree, tuple):
        return [leaf for part in tree for leaf in leaves(part)]
    return [] if tree is None else [tree]


def map_leaves(function: Callable[..., Scalar], tree: Tree, *others: Any) -> Tree:
    """Apply `function` leaf by leaf to trees of the same shape."""
    if not isinstance(tree, tuple):
        return tree if tree is None else function(tree, *others)
    parts = [map_leaves(function, *group) for group in zip(tree, *others, strict=True)]
    return getattr(type(tree), "_make", tuple)(parts)  # type: ignore[return-value]


def builder(shape: Tree) -> Callable[[Sequence[Scalar]], Tree]:
    """`rebuild` for one shape, ten times as fast."""
    kinds: dict[str, type] = {}
    numbers = itertools.count()

    def source(tree: Any) -> str:
        if not isinstance(tree, tuple):
            return "None" if tree is None else f"values[{next(numbers)}]"
        kinds[name := f"kind{len(kinds)}"] = type(tree)
        return f"new({name}, ({''.join(source(part) + ', ' for part in tree)}))"

    built: Callable[[Sequence[Scalar]], Tree] = eval(f"lambda values: {source(shape)}", {"new": tuple.__new__, **kinds})
    return built


def rebuild(shape: Tree, values: Iterable[Scalar]) -> Tree:
    """A tree like `shape` that holds `values`."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), shape)
