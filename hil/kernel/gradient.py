"""Reverse-mode differentiation of a trace, so that the backward pass compiles like the forward one."""

from collections.abc import Callable, Sequence
from typing import Any

from hil.kernel.trace import Symbol
from hil.maths.scalar import Scalar, maximum, sign, where

# From the result's gradient, the result and the operands: each operand's gradient. Any other operation has none.
_RULES: dict[str, Callable[..., tuple[Scalar, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "sub": lambda g, y, a, b: (g, -g),
    "mul": lambda g, y, a, b: (g * b, g * a),
    "div": lambda g, y, a, b: (g / b, -(g / b) * y),
    "neg": lambda g, y, a: (-g,),
    "abs": lambda g, y, a: (g * sign(a),),
    "sqrt": lambda g, y, a: (0.5 * g / maximum(y, 1e-12),),
    "where": lambda g, y, choice, a, b: (0.0, where(choice, g, 0.0), where(choice, 0.0, g)),
    "coarsen": lambda g, y, a: (g,),
}


def pull_back(results: Sequence[Any], gradients: Sequence[Symbol], arguments: Sequence[Symbol]) -> list[Scalar]:
    """The gradient of each argument, given those of the results."""
    graph = arguments[0].graph
    recorded = [(key[0], symbol) for key, symbol in graph.symbols.items()]
    varying = {argument.number for argument in arguments}
    for (name, *operands), symbol in recorded:
        if name in _RULES and any(type(operand) is int and operand in varying for operand in operands):
            varying.add(symbol.number)

    totals: dict[int, Scalar] = {}
    for result, gradient in zip(results, gradients, strict=True):
        if isinstance(result, Symbol) and result.number in varying:
            totals[result.number] = totals.get(result.number, 0.0) + gradient
    for (name, *operands), symbol in reversed(recorded):
        if name not in _RULES or symbol.number not in totals:
            continue
        values = [recorded[operand][1] if type(operand) is int else operand for operand in operands]
        for operand, share in zip(operands, _RULES[name](totals[symbol.number], symbol, *values), strict=True):
            if type(operand) is int and operand in varying:
                totals[operand] = totals.get(operand, 0.0) + share
    return [totals.get(argument.number, 0.0) for argument in arguments]
