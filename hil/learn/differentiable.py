"""A pure function of the simulator as a step that torch can differentiate.

On a CPU, both passes are compiled kernels. On any other device torch runs the same trace itself,
one operation at a time. Tensors keep a Block's layout: (group, row, lane).
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from hil.kernel.block import Block
from hil.kernel.elementary import EXPANSIONS
from hil.kernel.gradient import pull_back
from hil.kernel.native import Native
from hil.kernel.trace import trace
from hil.maths.tree import leaves

Tensors = tuple[torch.Tensor, ...]
# Takes the constants and then the variables, and gives the results.
Step = Callable[..., Tensors]


def compiled(function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]) -> Step:
    """The first of `reads` is constant. It is read from its block, so it must not change before `backward`."""
    count = writes[0].count
    incoming, outgoing = ([Block(block.shape, count) for block in blocks] for blocks in (writes, reads[1:]))

    def gradients(*trees: Any) -> list[tuple[Any, ...]]:
        given, variables = trees[len(reads) :], trees[1 : len(reads)]
        flat = iter(pull_back(leaves(tuple(function(*trees[: len(reads)]))), leaves(given), leaves(variables)))
        return [tuple(next(flat) for _ in range(block.rows)) for block in outgoing]

    forward, backward = Native(function, reads, writes), Native(gradients, [*reads, *incoming], outgoing)

    def call(kernel: Native, blocks: Sequence[Block[Any]], values: Tensors, results: Sequence[Block[Any]]) -> Tensors:
        for block, value in zip(blocks, values, strict=True):
            block.data[:] = value.detach().numpy()
        kernel()
        return tuple(torch.from_numpy(block.data.copy()) for block in results)

    class Tick(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, *variables: torch.Tensor) -> Tensors:
            context.save_for_backward(*variables)
            return call(forward, reads[1:], variables, writes)

        @staticmethod
        def backward(context: Any, *given: torch.Tensor) -> Tensors:
            return call(backward, [*reads[1:], *incoming], (*context.saved_tensors, *given), outgoing)

    return lambda constants, *variables: Tick.apply(*variables)


def _on_words(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def apply(*operands: Any) -> torch.Tensor:
        words = (int(x) if isinstance(x, str) else x.detach().view(torch.int32) for x in operands)
        return function(*words).view(torch.float32)

    return apply


def _shift_right(word: torch.Tensor, bits: int) -> torch.Tensor:
    return (word >> bits) & (2 ** (32 - bits) - 1)


_OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    "div": operator.truediv,
    "less": operator.lt,
    "both": operator.and_,
    "where": torch.where,
    "sqrt": lambda x: x.clamp(min=1e-24).sqrt(),
    "floor": lambda x: x.detach().floor(),
    "coarsen": lambda x: x.detach().floor() + (x - x.detach()),
    "to_bits": lambda x: x.detach().to(torch.int32).view(torch.float32),
    "from_bits": lambda x: x.detach().view(torch.int32).float(),
    **dict.fromkeys(("add_words", "add_constant"), _on_words(operator.add)),
    **dict.fromkeys(("xor_words", "xor_constant"), _on_words(operator.xor)),
    "shift_right": _on_words(_shift_right),
    "rotate_left": _on_words(lambda word, bits: (word << bits) | _shift_right(word, 32 - bits)),
}


def interpreted(function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]) -> Step:
    program = trace(function, reads, writes, EXPANSIONS)

    def step(*tensors: torch.Tensor) -> Tensors:
        rows = [tensor.unbind(1) for tensor in tensors]
        values: dict[int, torch.Tensor] = {}
        for number, (name, *operands) in program.operations.items():
            if name == "load":
                values[number] = rows[int(operands[0])][int(operands[1])]
            else:
                values[number] = _OPERATIONS[name](*(values[x] if type(x) is int else x for x in operands))
        results: list[list[torch.Tensor]] = [[] for _ in writes]
        for block, _, x in program.stores:
            results[block - len(reads)].append(values[x] if type(x) is int else torch.full_like(rows[0][0], x))
        return tuple(torch.stack(result, 1) for result in results)

    return step
