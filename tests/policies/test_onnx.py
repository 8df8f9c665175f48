"""Our use of onnxruntime, against what it accepts and what it raises."""

import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import ROOT, write
from hil.control import networks
from hil.control.fit import check_fit
from hil.control.policy import find_controller
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle
from policies.linear import INTEGRAL, MEMORY, WEIGHTS, onnx_model, onnx_policy

onnx = pytest.importorskip("onnx", reason="building a model needs onnx")

X500 = read_vehicle("x500", ROOT)[0]
SEEN = np.random.default_rng(0).normal(size=(3, 12)).astype(np.float32)


def checked(file):
    policy = find_controller(str(file), X500)
    check_fit(policy, X500)
    return policy


def model_in(dtype):
    model = onnx_model(weights=WEIGHTS.astype(dtype))
    model.graph.node[-1].op_type = "Identity"  # Sum takes no integers
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return model


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float16, 5e-3)])
def test_other_floats(tmp_path, dtype, tolerance):
    network = checked(onnx_policy(tmp_path, "p", model_in(dtype))).network(3)
    assert_allclose(network(SEEN), SEEN @ WEIGHTS, atol=tolerance)


@pytest.mark.parametrize("batch", [None, -1])
def test_a_batch_axis_without_a_name(tmp_path, batch):
    network = checked(onnx_policy(tmp_path, "p", onnx_model((batch,)))).network(3)
    assert_allclose(network(SEEN), SEEN @ WEIGHTS, atol=1e-6)


def test_time_before_the_batch_as_in_torchs_recurrent_layers(tmp_path):
    model = onnx_model(("time", "batch"), recurrent=True)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1  # the memory is (layers, batch, size)
    network = checked(onnx_policy(tmp_path, "p", model, **MEMORY)).network(3)
    for tick in (1, 2):
        assert_allclose(network(SEEN), SEEN @ (WEIGHTS + tick * INTEGRAL), atol=1e-6)


def test_weights_that_old_exporters_also_list_as_inputs(tmp_path):
    model = onnx_model()
    model.graph.input.append(onnx.helper.make_tensor_value_info("weights", onnx.TensorProto.FLOAT, WEIGHTS.shape))
    assert_allclose(checked(onnx_policy(tmp_path, "p", model)).network(3)(SEEN), SEEN @ WEIGHTS, atol=1e-6)


def with_a_value_output(model):
    model.graph.output.insert(0, onnx.helper.make_tensor_value_info("value", onnx.TensorProto.DOUBLE, None))
    model.graph.node.append(onnx.helper.make_node("Cast", ["x"], ["value"], to=onnx.TensorProto.DOUBLE))
    return model


def test_the_action_among_several_outputs(tmp_path):
    model = with_a_value_output(onnx_model())
    with pytest.raises(InputError, match=r"returns value, action\. Name the action"):
        checked(onnx_policy(tmp_path, "p", model))
    network = checked(onnx_policy(tmp_path, "p", model, output_name="action")).network(3)
    assert_allclose(network(SEEN), SEEN @ WEIGHTS, atol=1e-6)


def test_a_memory_fed_from_an_output_of_another_type(tmp_path):
    names = {"memory": [{"input": "sum", "output": "value"}], "output_name": "action"}
    with pytest.raises(InputError, match=r"memory.0: a tensor\(double\) cannot be fed back to a tensor\(float\)"):
        checked(onnx_policy(tmp_path, "p", with_a_value_output(onnx_model(recurrent=True)), **names))


def as_a_sequence(model):
    model.graph.node[-1].op_type = "SequenceConstruct"
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_sequence_value_info("action", onnx.TensorProto.FLOAT, None))


def with_its_own_operator(model):
    model.graph.node[-1].domain = model.opset_import.add(domain="mine", version=1).domain


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: setattr(model, "ir_version", 99), r"too new .*IR version: 99, max .*: \d+\). Upgrade it"),
        (lambda model: setattr(model.opset_import[0], "version", 99), r"too new .* till opset \d+\). Upgrade it"),
        (lambda model: model.CopyFrom(model_in(np.int64)), r"'x' of p.onnx is a tensor\(int64\). Export it with float"),
        (lambda model: model.graph.input[0].type.tensor_type.ClearField("shape"), "'x' of p.onnx has no shape"),
        (as_a_sequence, r"'action' of p.onnx is a seq\(tensor\(float\)\). Export the action as one tensor"),
        (with_its_own_operator, r"model \(Fatal error: mine:Sum.* is not a registered"),
    ],
    ids=["ir", "opset", "integers", "no shape", "sequence", "operator"],
)
def test_a_model_that_cannot_run_is_refused_with_the_cause(tmp_path, spoil, message):
    spoil(model := onnx_model())
    with pytest.raises(InputError, match=message):
        checked(onnx_policy(tmp_path, "p", model))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda content: b"", r"[\w ]* graph"),
        (lambda content: content[:150], "Protobuf parsing failed"),
        (lambda content: content.replace(b"text", b"\xff" * 4), "'utf-8' codec"),
    ],
    ids=["empty", "truncated", "metadata"],
)
def test_a_damaged_file(tmp_path, capfd, damage, reason):
    model = onnx_model()
    model.metadata_props.add(key="note", value="text")
    file = onnx_policy(tmp_path, "p", model)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=rf"p.onnx is not a readable ONNX model \({reason}.*\). Export it again"):
        checked(file)
    assert capfd.readouterr() == ("", "")


def test_telemetry_is_off_before_onnxruntime_is_imported(tmp_path, monkeypatch):
    write(tmp_path, "onnxruntime.py", "import os\nraise ImportError(os.environ.get('ORT_DISABLE_TELEMETRY'))")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(ImportError, match=r"^1$"):
        networks.onnx_session(tmp_path / "p.onnx", "")
