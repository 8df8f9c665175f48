"""Runs the three kinds of policy: ONNX, a torch export, and a Python factory."""

import functools
import importlib.util
import logging
import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from hil.spec.document import FieldPath, Section
from hil.spec.errors import InputError, Place, shown, suggestion
from hil.spec.manifest import Manifest
from hil.spec.model import field_error
from hil.spec.sources import files_hash
from hil.spec.usercode import UserCode


class Network(Protocol):
    def __call__(self, observations: np.ndarray) -> Any:
        """(vehicles, inputs) to (vehicles, outputs), once per tick."""


class Tensor(NamedTuple):
    shape: tuple[int | None, ...]  # None where any size will do
    dtype: Any

    def sized(self, free: int) -> tuple[int, ...]:
        return tuple(size or free for size in self.shape)


class Exported(NamedTuple):
    """Takes the observation and then its memories; returns the action and then the new memories."""

    inputs: list[Tensor]
    run: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]

    @property
    def observation_size(self) -> int | None:
        shape = self.inputs[0].shape
        return None if shape[-1] is None else math.prod(size or 1 for size in shape)


class ExportedNetwork:
    """Flies a batch at once where the model has a free batch axis, and otherwise one vehicle at a time."""

    def __init__(self, model: Exported, count: int) -> None:
        self._run = model.run
        observation, *memories = model.inputs
        # Of two free axes, as in (time, batch, inputs), either may be the batch.
        batched = observation.shape[0] is None and observation.shape[:-1].count(None) == 1
        self._size = count if batched and all(memory.shape.count(None) == 1 for memory in memories) else 1
        self._shape = (*(size or 1 for size in observation.shape[:-1]), -1)
        self._shape = (self._size, *self._shape[1:]) if batched else self._shape
        self._dtype = observation.dtype
        self._memories: list[Sequence[np.ndarray]] = [
            [np.zeros(memory.sized(self._size), memory.dtype) for memory in memories]
            for _ in range(count // self._size)
        ]

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        actions = []
        for i, part in enumerate(
            observations.astype(self._dtype, copy=False).reshape(len(self._memories), *self._shape)
        ):
            action, *self._memories[i] = self._run([part, *self._memories[i]])
            actions.append(action.reshape(self._size, -1))
        return actions[0] if len(actions) == 1 else np.concatenate(actions)


# In an ONNX file, a tensor kept elsewhere has the protobuf entry {key: "location", value: the other file}.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


def weight_files(file: Path) -> list[Path]:
    """The file and its external weights, whatever they are called."""
    content, names = file.read_bytes(), set()
    for entry in _LOCATION.finditer(content):
        length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(entry[1]))
        names.add(content[entry.end() : entry.end() + length].decode(errors="replace"))
    return [file, *filter(os.path.isfile, (file.parent / name for name in sorted(names)))]


def weights_hash(file: Path) -> str:
    return files_hash(weight_files(file))


@functools.lru_cache(maxsize=8)
def onnx_session(file: Path, sha256: str) -> Any:
    """`sha256` keeps a rewritten file from being served out of the cache."""
    # Its official builds otherwise upload usage events, from a thread of their own, on a flight computer too.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out by chunk
    options.log_severity_level = 4
    # There is no other provider to fall back on, and trying would print a banner amid `--json`.
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"], enable_fallback=False)


_TOO_NEW = re.compile(r"Unsupported model IR version: .*\d|Current official support for domain .*\d")
_PREAMBLE = re.compile(r"\[ONNXRuntimeError\].*?failed:(\S+:\d+ .*?\) )?")  # a code, the path, a C++ signature


def onnx_metadata(file: Path, named_at: Place | None) -> dict[str, str]:
    """Raises InputError for a file that onnxruntime cannot load."""
    try:
        return onnx_session(file, weights_hash(file)).get_modelmeta().custom_metadata_map
    except ImportError:
        raise
    except Exception as error:  # its errors have no base class of their own
        if newer := _TOO_NEW.search(str(error)):
            problem = f"is too new for this onnxruntime ({newer[0]}). Upgrade it, or export for an older ONNX."
        else:
            reason = " ".join(_PREAMBLE.sub("", str(error)).split())[:400]
            problem = f"is not a readable ONNX model ({reason}). Export it again."
        raise InputError(f"{shown(file)} {problem}", named_at) from None


_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def load_onnx(file: Path, sha256: str, manifest: Manifest, written: Section) -> Exported:
    session = onnx_session(file, sha256)
    inputs = {tensor.name: tensor for tensor in session.get_inputs()}
    output_types = {tensor.name: tensor.type for tensor in session.get_outputs()}
    outputs = list(output_types)
    fed, taken = [m.input for m in manifest.memory], [m.output for m in manifest.memory]
    free_inputs, free_outputs = [n for n in inputs if n not in fed], [n for n in outputs if n not in taken]
    named: list[tuple[FieldPath, str | None, list[str]]]
    named = [(["input_name"], manifest.input_name, free_inputs), (["output_name"], manifest.output_name, outputs)]
    for i, memory in enumerate(manifest.memory):
        named.append((["memory", i, "input"], memory.input, list(inputs)))
        named.append((["memory", i, "output"], memory.output, outputs))
    for path, name, known in named:
        if name and name not in known:
            raise field_error(written, path, f"{file.name} has no tensor '{name}'. {suggestion(name, known)}")
    if len(free_inputs) != 1:
        message = "One is the observation; list each of the others here as {input: ..., output: ...}."
        raise field_error(written, ["memory"], f"{file.name} takes {', '.join(inputs)}. {message}")
    if not manifest.output_name and len(free_outputs) != 1:
        raise field_error(written, ["output_name"], f"{file.name} returns {', '.join(outputs)}. Name the action here.")
    fed, taken = [*free_inputs, *fed], [manifest.output_name or free_outputs[0], *taken]
    for name in fed:
        if inputs[name].type not in _ONNX_TYPES:
            message = f"'{name}' of {file.name} is a {inputs[name].type}. Export it with float inputs."
            raise InputError(message, written.place)
        if not inputs[name].shape:
            raise InputError(f"'{name}' of {file.name} has no shape. Export it with one.", written.place)
    if not (kind := output_types[taken[0]]).startswith("tensor"):
        raise InputError(f"'{taken[0]}' of {file.name} is a {kind}. Export the action as one tensor.", written.place)
    for i, memory in enumerate(manifest.memory):
        if (kind := output_types[memory.output]) != inputs[memory.input].type:
            message = f"a {kind} cannot be fed back to a {inputs[memory.input].type}. Check both names."
            raise field_error(written, ["memory", i], message)
    tensors = [
        Tensor(
            tuple(n if isinstance(n, int) and n > 0 else None for n in inputs[name].shape),
            _ONNX_TYPES[inputs[name].type],
        )
        for name in fed
    ]
    return Exported(tensors, lambda values: session.run(taken, dict(zip(fed, values, strict=True))))


@functools.lru_cache(maxsize=8)
def load_torch(file: Path, sha256: str) -> Exported:
    """The module's first argument and result are the observation and the action. Any others are memory."""
    if not importlib.util.find_spec("torch"):
        raise InputError(f"{file.name} is a torch export, and torch is not installed. Install it, or export to ONNX.")
    import torch
    from torch.utils._pytree import tree_leaves

    logging.getLogger("torch.export").setLevel(logging.ERROR)  # it logs a traceback before raising on a bad file
    torch.set_num_threads(1)
    program = torch.export.load(file)
    module = program.module()
    examples = [node.meta["val"] for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    tensors = [
        Tensor(tuple(n if isinstance(n, int) else None for n in example.shape), str(example.dtype).split(".")[1])
        for example in examples
    ]

    def run(values: Sequence[np.ndarray]) -> list[np.ndarray]:
        arguments, keywords = program.call_spec.in_spec.unflatten(list(map(torch.from_numpy, values)))
        with torch.no_grad():
            results = tree_leaves(module(*arguments, **keywords))
        return [result.numpy() for result in results[: len(values)]]

    return Exported(tensors, run)


def python_network(factory: UserCode, count: int) -> Network:
    """A new instance for every flight, so that nothing carries over."""
    policy = factory.load()()
    if not callable(policy):
        raise TypeError(f"it returned a {type(policy).__name__}, which cannot be called")
    if hasattr(policy, "reset"):
        policy.reset(count)
    torch = sys.modules.get("torch")
    if torch and isinstance(policy, torch.nn.Module):
        policy.eval()
        return torch.no_grad()(lambda observations: policy(torch.from_numpy(observations)).numpy())
    return policy
