"""Compiles a traced function to machine code that handles sixteen vehicles per instruction.

Every lane runs the same instructions, so a vehicle's result does not depend on its batch.
"""

import ctypes
import functools
import inspect
import marshal
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from hil.kernel.block import LANES, Block
from hil.kernel.cache import cached
from hil.kernel.elementary import EXPANSIONS
from hil.kernel.trace import Operand, Operation, Stores, trace

_FLOATS, _WORDS, _FLAGS = (f"<{LANES} x {kind}>" for kind in ("float", "i32", "i1"))
_BY_VALUE = 2  # the last version of marshal whose bytes do not depend on which objects are shared
_INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "floor": "floor", "coarsen": "floor"}


def _on_words(instruction: str, operands: int) -> str:
    """An integer instruction on the bits of float lanes. The casts cost nothing."""
    casts = "".join(f"{{r}}.{n} = bitcast {_FLOATS} {{{n}}} to {_WORDS}\n" for n in range(operands))
    return f"{casts}{{r}}.w = {instruction}\n{{r}} = bitcast {_WORDS} {{r}}.w to {_FLOATS}"


# Only fused multiply-add is allowed: other fast-math would drop NaN tests and compensated sums.
_INSTRUCTIONS = {
    "load": f"{{r}}.p = getelementptr {_FLOATS}, ptr %block{{0}}, i64 {{1}}\n{{r}} = load {_FLOATS}, ptr {{r}}.p",
    **{name: f"{{r}} = f{name} contract {_FLOATS} {{0}}, {{1}}" for name in ("add", "sub", "mul", "div")},
    **{name: f"{{r}} = call {_FLOATS} @llvm.{call}.v{LANES}f32({_FLOATS} {{0}})" for name, call in _INTRINSICS.items()},
    "neg": f"{{r}} = fneg {_FLOATS} {{0}}",
    "less": f"{{r}} = fcmp olt {_FLOATS} {{0}}, {{1}}",
    "both": f"{{r}} = and {_FLAGS} {{0}}, {{1}}",
    "where": f"{{r}} = select {_FLAGS} {{0}}, {_FLOATS} {{1}}, {_FLOATS} {{2}}",
    "to_bits": _on_words(f"fptosi {_FLOATS} {{0}} to {_WORDS}", 0),
    "from_bits": f"{{r}}.w = bitcast {_FLOATS} {{0}} to {_WORDS}\n{{r}} = sitofp {_WORDS} {{r}}.w to {_FLOATS}",
    "add_words": _on_words(f"add {_WORDS} {{r}}.0, {{r}}.1", 2),
    "xor_words": _on_words(f"xor {_WORDS} {{r}}.0, {{r}}.1", 2),
    "add_constant": _on_words(f"add {_WORDS} {{r}}.0, splat (i32 {{1}})", 1),
    "xor_constant": _on_words(f"xor {_WORDS} {{r}}.0, splat (i32 {{1}})", 1),
    "shift_right": _on_words(f"lshr {_WORDS} {{r}}.0, splat (i32 {{1}})", 1),
    "rotate_left": _on_words(
        f"call {_WORDS} @llvm.fshl.v{LANES}i32({_WORDS} {{r}}.0, {_WORDS} {{r}}.0, {_WORDS} splat (i32 {{1}}))", 1
    ),
}

_FUNCTION = """
define void @kernel(ptr %bases, i64 %groups, i64 %repeats) {{
entry:
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group.end]
  {pointers}
  br label %body
body:
  %n = phi i64 [0, %group], [%n.next, %body]
  {body}
  %n.next = add i64 %n, 1
  %again = icmp slt i64 %n.next, %repeats
  br i1 %again, label %body, label %group.end
group.end:
  %g.next = add i64 %g, 1
  %more = icmp slt i64 %g.next, %groups
  br i1 %more, label %group, label %exit
exit:
  ret void
}}
"""
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_MOST_TRACED = 512
_traced: dict[Any, bytes] = {}


def _text(operand: Operand | str) -> str:
    if isinstance(operand, float):
        return f"splat (float 0x{np.float64(np.float32(operand)).view(np.uint64):016X})"
    return f"%v{operand}" if isinstance(operand, int) else operand


def _body(operations: dict[int, Operation], stores: Stores) -> Iterator[str]:
    """The instructions, each load just before its first use so that it holds no register early."""
    loads = {number: operation for number, operation in operations.items() if operation[0] == "load"}

    def load_now(operands: Sequence[Any]) -> Iterator[str]:
        for operand in operands:
            if isinstance(operand, int) and operand in loads:
                yield _INSTRUCTIONS["load"].format(*loads.pop(operand)[1:], r=_text(operand))

    for number, (name, *operands) in operations.items():
        if name != "load":
            yield from load_now(operands)
            yield _INSTRUCTIONS[name].format(*map(_text, operands), r=_text(number))
    yield from load_now(list(loads))
    for block, row, operand in stores:
        yield f"%out{block}.{row} = getelementptr {_FLOATS}, ptr %block{block}, i64 {row}"
        yield f"store {_FLOATS} {_text(operand)}, ptr %out{block}.{row}"


def _source(operations: dict[int, Operation], stores: Stores, rows: list[int]) -> str:
    pointers = (
        f"%slot{n} = getelementptr ptr, ptr %bases, i64 {n}\n"
        f"%base{n} = load ptr, ptr %slot{n}\n"
        f"%block{n} = getelementptr [{count} x {_FLOATS}], ptr %base{n}, i64 %g"
        for n, count in enumerate(rows)
    )
    return _FUNCTION.format(pointers="\n".join(pointers), body="\n".join(_body(operations, stores)))


@functools.lru_cache(maxsize=128)
def _compile(program: bytes) -> llvm.ExecutionEngine:
    """Takes the program marshalled, which is quick to hash and tells operation 1 from the constant 1.0."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target, source = llvm.Target.from_default_triple(), _source(*marshal.loads(program))
    options = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten(), "opt": 1}
    machine = target.create_target_machine(**options, jit=True)
    code = cached(
        f"{llvm.llvm_version_info} {target.triple} {options} {source}",
        lambda: machine.emit_object(llvm.parse_assembly(source)),
    )
    engine = llvm.create_mcjit_compiler(nothing := llvm.parse_assembly(""), machine)
    engine.remove_module(nothing)  # compiling even this would page in the whole code generator
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _skeleton(tree: Any) -> Any:
    return (type(tree), *map(_skeleton, tree)) if isinstance(tree, tuple) else tree is None


def _identity(function: Callable[..., Any]) -> Any:
    """What tells one equation from another. None for a closure or a method, which may hold anything."""
    if not isinstance(function, functools.partial):
        return function if inspect.isfunction(function) and not function.__closure__ else None
    plain = not function.args and all(isinstance(value, int | float) for value in function.keywords.values())
    return (function.func, *function.keywords.items()) if plain and _identity(function.func) else None


def _engine_for(function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]]) -> Any:
    """Tracing takes longer than a short flight, so an equation is traced once for each layout of its blocks."""
    blocks = list(dict.fromkeys([*reads, *writes]))
    layout = tuple(_skeleton(block.shape) for block in blocks), tuple(map(blocks.index, [*reads, *writes])), len(reads)
    identity = _identity(function)
    if not (traced := _traced.get((identity, layout))):
        program = trace(function, reads, writes, EXPANSIONS)
        traced = marshal.dumps((program.operations, program.stores, [block.rows for block in blocks]), _BY_VALUE)
        if identity:
            if len(_traced) >= _MOST_TRACED:
                _traced.clear()
            _traced[identity, layout] = traced
    return _compile(traced), blocks


class Native:
    """A compiled function bound to its blocks. Each call applies it `repeats` times."""

    def __init__(
        self, function: Callable[..., Any], reads: Sequence[Block[Any]], writes: Sequence[Block[Any]], repeats: int = 1
    ) -> None:
        # The machine code holds raw addresses, so the blocks and the engine must outlive it.
        self._engine, self._blocks = _engine_for(function, reads, writes)
        bases = (ctypes.c_void_p * len(self._blocks))(*(block.data.ctypes.data for block in self._blocks))
        code = _SIGNATURE(self._engine.get_function_address("kernel"))
        self._run = functools.partial(code, bases, len(writes[0].data), repeats)

    def __call__(self) -> None:
        self._run()
