"""Runs a traced function on Python floats, for a single vehicle."""

import functools
import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from hil.kernel.block import Block
from hil.kernel.trace import Operand, Program, trace

_EXPRESSIONS = {
    "load": "block{}[{}]",
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "neg": "-{}",
    "less": "{} < {}",
    "both": "{} and {}",
    "where": "{1} if {0} else {2}",
    "floor": "{} // 1.0",
    "coarsen": "{} // 1.0",
    "atan2": "atan2({}, {})",
    **{name: name + "({})" for name in ("abs", "sqrt", "exp", "log", "sin", "cos")},
}


def _text(operand: Operand | str) -> str:
    return f"v{operand}" if isinstance(operand, int) else str(operand)


def _function(program: Program, expressions: dict[str, str], library: ModuleType) -> Callable[[], None]:
    lines = [
        f"v{number} = " + expressions[name].format(*map(_text, operands))
        for number, (name, *operands) in program.operations.items()
    ]
    lines += [f"block{block}[{row}] = {_text(operand)}" for block, row, operand in program.stores]
    scope = dict(vars(library))
    scope.update({f"block{number}": block.data[0, :, 0].data for number, block in enumerate(program.blocks)})
    exec("\n    ".join(["def kernel():", *lines, "return"]), scope)
    kernel: Callable[[], None] = scope["kernel"]
    return kernel


def plain(
    function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]
) -> Callable[[], None]:
    program = trace(function, reads, writes, {})
    quick = _function(program, _EXPRESSIONS, math)
    tolerant = functools.cache(lambda: _function(program, {**_EXPRESSIONS, "div": "divide({}, {})"}, np))

    def run() -> None:
        try:
            quick()
        except (ArithmeticError, ValueError):
            # Python raises where the batch gets an infinity or a NaN, which `where` may well discard.
            # Stores come last, so nothing has changed yet.
            with np.errstate(all="ignore"):
                tolerant()()

    return run
