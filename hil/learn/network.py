"""The policies' network, and its export to one ONNX file with its manifest."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from hil.control.policy import MANIFEST_KEY, TRAINING_KEY
from hil.records.run import write_atomically

_OPSET, _IR_VERSION = 17, 8
_ONNX_NAMES = {torch.nn.ELU: "Elu", torch.nn.ReLU: "Relu", torch.nn.Tanh: "Tanh"}


class Mlp(torch.nn.Module):  # type: ignore[misc]
    """Inputs are mixed by a fixed matrix and squashed by asinh, which keeps both millimetres and metres in range."""

    def __init__(
        self,
        sizes: Sequence[int],
        mixing: torch.Tensor | None = None,
        activation: type[torch.nn.Module] = torch.nn.ELU,
        bounded: bool = False,
    ) -> None:
        super().__init__()
        self.register_buffer("mixing", torch.eye(sizes[0]) if mixing is None else mixing)
        layers = [part for pair in itertools.pairwise(sizes) for part in (torch.nn.Linear(*pair), activation())][:-1]
        for parameter in layers[-1].parameters():
            torch.nn.init.uniform_(parameter, -0.003, 0.003)
        self.layers = torch.nn.Sequential(*layers, *[torch.nn.Tanh()] * bounded)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.asinh(observation @ self.mixing))


def _graph(network: Mlp) -> onnx.GraphProto:
    steps: list[tuple[str, list[torch.Tensor]]] = [("MatMul", [network.mixing]), ("Asinh", [])]
    for layer in network.layers:
        linear = isinstance(layer, torch.nn.Linear)
        steps.append(("Gemm", [layer.weight.T, layer.bias]) if linear else (_ONNX_NAMES[type(layer)], []))
    names = ["observation", *(f"layer{i}" for i in range(1, len(steps))), "action"]
    nodes, weights = [], []
    for (kind, tensors), (source, target) in zip(steps, itertools.pairwise(names), strict=True):
        own = [numpy_helper.from_array(t.detach().cpu().numpy(), f"{target}.{i}") for i, t in enumerate(tensors)]
        nodes.append(helper.make_node(kind, [source, *(tensor.name for tensor in own)], [target]))
        weights += own
    ends = ((names[0], len(network.mixing)), (names[-1], weights[-1].dims[0]))
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["vehicles", size]) for name, size in ends)
    return helper.make_graph(nodes, "policy", [first], [last], weights)


def with_manifest(model: onnx.ModelProto, manifest: Mapping[str, Any], training: Mapping[str, Any]) -> bytes:
    """Any ONNX model as a policy file that needs nothing beside it."""
    helper.set_model_props(model, {MANIFEST_KEY: json.dumps(manifest, indent=1), TRAINING_KEY: json.dumps(training)})
    return model.SerializeToString()


def export(network: Mlp, manifest: Mapping[str, Any], training: Mapping[str, Any], file: Path) -> None:
    """The manifest gets two of torch's own answers, which are replayed before every run."""
    inputs = (torch.randn(2, len(network.mixing), generator=torch.Generator().manual_seed(0)) * 0.01).round(decimals=3)
    with torch.no_grad():
        outputs = network(inputs.to(network.mixing.device)).cpu()
    examples = [
        {"input": [round(x, 3) for x in given], "output": [round(x, 6) for x in answer]}
        for given, answer in zip(inputs.tolist(), outputs.tolist(), strict=True)
    ]
    model = helper.make_model(_graph(network), opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    write_atomically(file, with_manifest(model, {**manifest, "examples": examples}, training))
