"""Runs the three kinds of policy: ONNX, a torch export, and a Python factory."""

import functools
import importlib.util
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from hil.spec.errors import InputError, Place, suggestion
from hil.spec.manifest import Manifest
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
        batched = len(observation.shape) > 1 and observation.shape[0] is None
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


@functools.lru_cache(maxsize=8)
def onnx_session(file: Path, sha256: str) -> Any:
    """`sha256` keeps a rewritten file from being served out of the cache."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out by chunk
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def load_onnx(file: Path, sha256: str, manifest: Manifest, place: Place) -> Exported:
    session = onnx_session(file, sha256)
    inputs = {tensor.name: tensor for tensor in session.get_inputs()}
    outputs = [tensor.name for tensor in session.get_outputs()]
    fed, taken = [m.input for m in manifest.memory], [m.output for m in manifest.memory]
    free_inputs, free_outputs = [n for n in inputs if n not in fed], [n for n in outputs if n not in taken]
    for names, known in (([manifest.input_name, *fed], list(inputs)), ([manifest.output_name, *taken], outputs)):
        for name in filter(None, names):
            if name not in known:
                raise InputError(f"{file.name} has no tensor '{name}'. {suggestion(name, known)}", place)
    if len(free_inputs) != 1:
        raise InputError(
            f"{file.name} takes {', '.join(inputs)}. One is the observation; list each of the others under "
            "'memory' as {input: ..., output: ...}.",
            place,
        )
    if not manifest.output_name and len(free_outputs) != 1:
        raise InputError(f"{file.name} returns {', '.join(outputs)}. Name the action with 'output_name'.", place)
    fed, taken = [*free_inputs, *fed], [manifest.output_name or free_outputs[0], *taken]
    for name in fed:
        if inputs[name].type not in _ONNX_TYPES or not inputs[name].shape:
            raise InputError(f"{file.name}: '{name}' is not a tensor of floats. Export it with float inputs.", place)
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

    torch.set_num_threads(1)
    program = torch.export.load(file)
    module = program.module()
    examples = [node.meta["val"] for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    tensors = [
        Tensor(tuple(n if isinstance(n, int) else None for n in example.shape), str(example.dtype).split(".")[1])
        for example in examples
    ]

    def run(values: Sequence[np.ndarray]) -> list[np.ndarray]:
        with torch.no_grad():
            results = module(*map(torch.from_numpy, values))
        results = results if isinstance(results, tuple | list) else [results]
        return [result.numpy() for result in results[: len(values)]]

    return Exported(tensors, run)


def python_network(factory: UserCode, count: int) -> Network:
    """A new instance for every flight, so that nothing carries over."""
    policy: Network = factory.load()()
    if hasattr(policy, "reset"):
        policy.reset(count)
    return policy
