"""Runs a traced function on Python floats, for a single vehicle."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from hil.kernel.block import Block
from hil.kernel.trace import Operand, trace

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
    "atan2": "atan2({}, {})",
    **{name: name + "({})" for name in ("abs", "sqrt", "exp", "log", "sin", "cos")},
}


def _text(operand: Operand | str) -> str:
    return f"v{operand}" if isinstance(operand, int) else str(operand)


def plain(
    function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]
) -> Callable[[], None]:
    program = trace(function, reads, writes, {})
    lines = [
        f"v{number} = " + _EXPRESSIONS[name].format(*map(_text, operands))
        for number, (name, *operands) in program.operations.items()
    ]
    lines += [f"block{block}[{row}] = {_text(operand)}" for block, row, operand in program.stores]
    scope = dict(vars(math))
    scope.update({f"block{number}": block.data[0, :, 0].data for number, block in enumerate(program.blocks)})
    exec("\n    ".join(["def kernel():", *lines, "return"]), scope)
    kernel: Callable[[], None] = scope["kernel"]
    return kernel
