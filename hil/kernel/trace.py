"""Records what a function does to its arguments, as a list of single operations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from hil.kernel.block import Block
from hil.maths.tree import leaves, rebuild

# An operand is the number of an earlier operation (int) or a constant (float). Text is passed through.
Operand = int | float
Operation = tuple[Any, ...]
Stores = list[tuple[int, int, Operand]]
Expansions = Mapping[str, Callable[..., Any]]


class Graph:
    def __init__(self, expansions: Expansions) -> None:
        self.expansions = expansions
        self.symbols: dict[Operation, Symbol] = {}

    def record(self, *operation: Any) -> "Symbol":
        # 1 == 1.0, so the key needs the types to tell operation 1 from the constant 1.
        key = (operation, *map(type, operation))
        return self.symbols.setdefault(key, Symbol(self, len(self.symbols)))


def _operand(value: Any) -> Any:
    if isinstance(value, str):
        return value
    return value.number if isinstance(value, Symbol) else float(value)


def _is(value: Any, constant: float) -> bool:
    return not isinstance(value, Symbol) and value == constant


class Symbol:
    """A value that will be known only when the program runs."""

    __slots__ = ("graph", "number")
    __array_ufunc__ = None

    def __init__(self, graph: Graph, number: int) -> None:
        self.graph = graph
        self.number = number

    def elementwise(self, name: str, *arguments: Any) -> Any:
        if name == "where" and not isinstance(arguments[0], Symbol):
            return arguments[1] if arguments[0] else arguments[2]
        if name in self.graph.expansions:
            return self.graph.expansions[name](*arguments)
        return self.graph.record(name, *map(_operand, arguments))

    def __bool__(self) -> bool:
        raise TypeError("an equation cannot branch on a value: use where()")

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0.0) else self.elementwise("add", self, other)

    def __sub__(self, other: Any) -> Any:
        return self if _is(other, 0.0) else self.elementwise("sub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return -self if _is(other, 0.0) else self.elementwise("sub", other, self)

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0.0):
            return 0.0
        return self if _is(other, 1.0) else self.elementwise("mul", self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self.elementwise("div", self, other) if isinstance(other, Symbol) else self * (1.0 / other)

    def __rtruediv__(self, other: Any) -> Any:
        return self.elementwise("div", other, self)

    def __neg__(self) -> Any:
        return self.elementwise("neg", self)

    def __abs__(self) -> Any:
        return self.elementwise("abs", self)

    def __lt__(self, other: Any) -> Any:
        return self.elementwise("less", self, other)

    def __gt__(self, other: Any) -> Any:
        return self.elementwise("less", other, self)

    def __and__(self, other: "Symbol") -> Any:
        return self.elementwise("both", self, other)


class Program(NamedTuple):
    """Operations by number, in order, then what to store as (block, row, operand)."""

    operations: dict[int, Operation]
    stores: Stores
    blocks: list[Block[Any]]


class Backend(Protocol):
    def __call__(
        self, function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]
    ) -> Callable[[], None]:
        """Bind `function(*reads) -> writes` to its blocks. A block may be in both."""


def trace(
    function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]], expansions: Expansions
) -> Program:
    graph = Graph(expansions)
    blocks = list(dict.fromkeys([*reads, *writes]))
    loaded = {
        block: [graph.record("load", str(blocks.index(block)), str(row)) for row in range(block.rows)]
        for block in reads
    }
    results = function(*(rebuild(block.shape, loaded[block]) for block in reads))
    stores = [
        (blocks.index(block), row, _operand(value))
        for block, result in zip(writes, results, strict=True)
        for row, value in zip(range(block.rows), leaves(result), strict=True)
        if block not in loaded or value is not loaded[block][row]
    ]
    operations = [key[0] for key in graph.symbols]
    graph.symbols.clear()
    return Program(_needed(operations, [operand for _, _, operand in stores]), stores, blocks)


def _needed(operations: list[Operation], results: list[Operand]) -> dict[int, Operation]:
    live = {operand for operand in results if type(operand) is int}
    for number in reversed(range(len(operations))):
        if number in live:
            live.update(operand for operand in operations[number] if type(operand) is int)
    return {number: operations[number] for number in sorted(live)}


def shape_of(function: Callable[..., Any], *reads: Block[Any]) -> Any:
    """The tree that `function` returns, filled with zeros: what a block for its result starts as."""
    graph = Graph({})
    symbol = graph.record("load")
    result = function(*(rebuild(block.shape, [symbol] * block.rows) for block in reads))
    return rebuild(result, [0.0] * len(leaves(result)))
