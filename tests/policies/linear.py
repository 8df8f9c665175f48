"""A linear controller for the x500, as weights that every kind of policy can carry."""

import numpy as np
import pytest

from helpers import write

_MASS, _INERTIA, _FULL_THRUST, _ARM, _TORQUE_RATIO = 2.064, np.array([0.0239, 0.0239, 0.044]), 8.54858, 0.174, 0.016
HOVER_THROTTLE = float(np.sqrt(_MASS * 9.81 / 4 / _FULL_THRUST))


def _weights():
    position, velocity, angle, rate = np.eye(12).reshape(4, 3, 12)
    wanted = -4 * position - 3 * velocity
    lean = np.array([-wanted[1], wanted[0], 0 * wanted[2]]) / 9.81
    torque = _INERTIA[:, None] * (np.c_[[100, 100, 10]] * (lean - angle) - np.c_[[16, 16, 5]] * rate)
    signs = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]])
    thrusts = np.linalg.solve(signs * np.c_[[1, _ARM, _ARM, _TORQUE_RATIO]], [_MASS * wanted[2], *torque])
    return (thrusts.T / (2 * _FULL_THRUST * HOVER_THROTTLE)).astype(np.float32)


WEIGHTS = _weights()  # (12, 4)
INTEGRAL = 0.01 * WEIGHTS * (np.arange(12) < 3)[:, None].astype(np.float32)  # what a memory gains each tick

MANIFEST = {
    "vehicles": "x500",
    "rate": "100 Hz",
    "inputs": [
        {"signal": "position_error"},
        {"signal": "velocity_error"},
        {"signal": "attitude_error", "as": "rotation_vector"},
        {"signal": "rates"},
    ],
    "outputs": [{"command": "throttle", "offset": HOVER_THROTTLE}],
}
MEMORY = {"memory": [{"input": "sum", "output": "new_sum"}]}

_SOURCE = """\
import ctypes, os, sys, time
import numpy as np

WEIGHTS, INTEGRAL = np.float32({weights}), np.float32({integral})

class Linear:
    def reset(self, count):
        self.ticks, self.sum = 0, np.zeros((count, 4), np.float32)

    def __call__(self, x):
        self.ticks += 1
        {statement}
        return x @ WEIGHTS + self.sum
"""
STATEMENT_LINE = 12
INTEGRATE = "self.sum = self.sum + x @ INTEGRAL"


def python_policy(folder, name, statement="pass", **changes):
    """NAME.py, which runs `statement` at each tick, and NAME.yaml. Returns the argument for --policy."""
    text = _SOURCE.format(weights=WEIGHTS.tolist(), integral=INTEGRAL.tolist(), statement=statement)
    write(folder, f"{name}.yaml", {**MANIFEST, "name": name, **changes})
    return f"{write(folder, f'{name}.py', text)}:Linear"


def onnx_model(batch=("batch",), recurrent=False, weights=WEIGHTS, noisy=False):
    onnx = pytest.importorskip("onnx", reason="building a model needs onnx")
    node = onnx.helper.make_node

    def tensor(name, width):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [*batch, width])

    inputs, outputs = [tensor("x", len(weights))], [tensor("action", weights.shape[1])]
    nodes, constants = [node("MatMul", ["x", "weights"], ["direct"])], {"weights": weights}
    if recurrent:
        inputs, outputs = [tensor("sum", 4), *inputs], [tensor("new_sum", 4), *outputs]
        constants["integral"] = INTEGRAL
        nodes += [node("MatMul", ["x", "integral"], ["gain"]), node("Add", ["sum", "gain"], ["new_sum"])]
    if noisy:
        nodes.append(node("RandomNormalLike", ["direct"], ["noise"], scale=0.01))
    nodes.append(node("Sum", ["direct", *["new_sum"] * recurrent, *["noise"] * noisy], ["action"]))
    stored = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "linear", inputs, outputs, stored)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=9)


def onnx_policy(folder, name, model=None, **changes):
    write(folder, f"{name}.yaml", {**MANIFEST, **changes})
    (folder / f"{name}.onnx").write_bytes((model or onnx_model()).SerializeToString())
    return folder / f"{name}.onnx"
