"""One controller, packaged in every way that a user may, flies the same flight."""

import json
import warnings

import numpy as np
import pytest

from helpers import HOVER, fly, make_case, write
from hil.control.fit import check_fit
from hil.control.policy import find_controller
from hil.spec.errors import InputError
from policies.grading import graded
from policies.linear import (
    INTEGRAL,
    INTEGRATE,
    MANIFEST,
    MEMORY,
    WEIGHTS,
    onnx_model,
    onnx_policy,
    python_policy,
)

STEP = {
    "duration": "3 s",
    "setpoint": [{"at": "0 s", "position": [0, 0, 1.5]}, {"at": "0.1 s", "position": [0.3, -0.2, 1.7]}],
}


@pytest.fixture(scope="module")
def case():
    return make_case(**STEP)


def path_of(case, policy):
    check_fit(find_controller(str(policy), case.vehicle), case.vehicle)
    flight = fly(case, policy, trials=3)
    assert not flight.crashed.any(), flight.fault
    return flight.channels["position"].values


@pytest.fixture(scope="module")
def paths(case, tmp_path_factory):
    """As NumPy flies it, by whether it has a memory."""
    folder = tmp_path_factory.mktemp("numpy")
    return {
        False: path_of(case, python_policy(folder, "stateless")),
        True: path_of(case, python_policy(folder, "recurrent", INTEGRATE)),
    }


def test_the_controller_reaches_its_target_and_its_memory_matters(paths):
    for path in paths.values():
        assert abs(path[:, -1].T - [0.3, -0.2, 1.7]).max() < 0.15
    assert abs(paths[True] - paths[False]).max() > 0.02


@pytest.mark.parametrize("recurrent", [False, True], ids=["stateless", "recurrent"])
@pytest.mark.parametrize("batch", [("batch",), (1,), (), ("batch", 1), (1, "batch")], ids=str)
def test_onnx(case, paths, tmp_path, batch, recurrent):
    policy = onnx_policy(tmp_path, "p", onnx_model(batch, recurrent), **MEMORY if recurrent else {})
    np.testing.assert_allclose(path_of(case, policy), paths[recurrent], atol=1e-4)


def test_manifest_in_the_metadata(case, paths, tmp_path):
    model = onnx_model()
    model.metadata_props.add(key="hil_manifest", value=json.dumps(MANIFEST))
    (tmp_path / "p.onnx").write_bytes(model.SerializeToString())
    np.testing.assert_allclose(path_of(case, tmp_path / "p.onnx"), paths[False], atol=1e-4)


@pytest.mark.parametrize("model", ["../p.onnx", "../p.py:Linear"])
def test_manifest_that_names_its_model(case, paths, tmp_path, model):
    onnx_policy(tmp_path, "p")
    python_policy(tmp_path, "p")
    manifest = write(tmp_path, "elsewhere/mine.yaml", {**MANIFEST, "model": model})
    np.testing.assert_allclose(path_of(case, manifest), paths[False], atol=1e-4)


@pytest.mark.parametrize("location", ["p.onnx.data", "weights.bin", "w" * 200], ids=lambda name: name[:12])
def test_external_weights_fly_and_count_in_the_hash(case, paths, tmp_path, location):
    onnx, file = pytest.importorskip("onnx"), onnx_policy(tmp_path, "p")
    onnx.save(onnx_model(), file, save_as_external_data=True, location=location, size_threshold=0)
    np.testing.assert_allclose(path_of(case, file), paths[False], atol=1e-4)
    before = find_controller(str(file), case.vehicle).sha256
    (tmp_path / location).write_bytes((2 * WEIGHTS).tobytes())
    assert find_controller(str(file), case.vehicle).sha256 != before


def torch_policy(folder, memories, free_batch, suffix=".pt2"):
    torch = pytest.importorskip("torch", reason="a torch export needs torch")

    class Linear(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weights, self.integral = (torch.nn.Parameter(torch.tensor(w.tolist())) for w in (WEIGHTS, INTEGRAL))

        def forward(self, x, memory=None):
            if memory is None:
                return x @ self.weights
            if memories == 1:
                return x @ self.weights + memory + x @ self.integral, memory + x @ self.integral
            halves = tuple(half + 0.5 * x @ self.integral for half in memory)  # a pair, as an LSTM's is
            return x @ self.weights + halves[0] + halves[1], halves

    def arguments(make):
        return [(make(12),), (make(12), make(4)), (make(12), (make(4), make(4)))][memories]

    batch = torch.export.Dim("batch")
    program = torch.export.export(
        Linear().eval(),
        arguments(lambda width: torch.zeros(2 if free_batch else 1, width)),
        dynamic_shapes=arguments(lambda width: {0: batch}) if free_batch else None,
    )
    write(folder, "p.yaml", {**MANIFEST, **(MEMORY if memories else {})})
    if suffix == ".pt2":
        torch.export.save(program, folder / "p.pt2")
    else:
        pytest.importorskip("onnxscript", reason="torch's ONNX exporter needs onnxscript")
        names = {"input_names": ["x", "sum"], "output_names": ["action", "new_sum"]}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(program, f=folder / "p.onnx", verbose=False, **names)
    return folder / f"p{suffix}"


@pytest.mark.parametrize("free_batch", [True, False], ids=["free", "one"])
@pytest.mark.parametrize("memories", [0, 1, 2])
def test_torch_export(case, paths, tmp_path, memories, free_batch):
    policy = torch_policy(tmp_path, memories, free_batch)
    np.testing.assert_allclose(path_of(case, policy), paths[memories > 0], atol=1e-4)


def test_a_corrupt_torch_export_is_refused_with_no_traceback(case, tmp_path, capfd):
    pytest.importorskip("torch", reason="reading a torch export needs torch")
    write(tmp_path, "p.yaml", MANIFEST)
    with pytest.raises(InputError, match=r"p.yaml:1: p.pt2 could not be loaded .* Export it again"):
        path_of(case, write(tmp_path, "p.pt2", "not an archive"))
    assert "Traceback" not in capfd.readouterr().err


def test_onnx_from_the_torch_exporter(case, paths, tmp_path):
    np.testing.assert_allclose(path_of(case, torch_policy(tmp_path, 1, True, ".onnx")), paths[True], atol=1e-4)


def test_factory_that_returns_a_torch_module_and_carries_its_manifest(case, paths, tmp_path):
    pytest.importorskip("torch", reason="a torch module needs torch")
    source = f"""
        import torch

        def build():
            layer = torch.nn.Linear(12, 4, bias=False)
            layer.weight.data = torch.tensor({WEIGHTS.T.tolist()})
            return torch.nn.Sequential(layer, torch.nn.Dropout(0.5))

        build.manifest = {MANIFEST}
        """
    np.testing.assert_allclose(path_of(case, f"{write(tmp_path, 'p.py', source)}:build"), paths[False], atol=1e-4)


def test_two_factories_in_one_file_are_two_policies(case, tmp_path):
    first = python_policy(tmp_path, "p")
    with (tmp_path / "p.py").open("a") as file:
        file.write("class Other(Linear): pass\n")
    hashes = {find_controller(name, case.vehicle).sha256 for name in (first, first.replace(":Linear", ":Other"))}
    assert len(hashes) == 2


def test_two_policies_each_import_their_own_neighbour(case, tmp_path):
    policies = []
    for gain in (1, 2):
        write(tmp_path, f"v{gain}/my_layers.py", f"GAIN = {gain}")
        write(tmp_path, f"v{gain}/p.yaml", MANIFEST)
        source = "def build():\n    from my_layers import GAIN\n    return lambda x: GAIN * x[:, :4]"
        policies.append(find_controller(f"{write(tmp_path, f'v{gain}/p.py', source)}:build", case.vehicle))
    assert [policy.network(1)(np.ones((1, 12)))[0, 0] for policy in policies * 2] == [1, 2, 1, 2]


def test_each_kind_passes_in_a_worker_and_over_the_wire(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "scenarios"
    onnx_policy(tmp_path, "p", onnx_model((1,), recurrent=True), **MEMORY)
    python_policy(tmp_path, "mine", INTEGRATE)
    python_policy(folder / "_package", "_inner", INTEGRATE)
    write(folder, "_package/__init__.py", "")
    policies = {"onnx": "../p.onnx", "file": "../mine.py:Linear", "module": "mine:Linear"}
    policies["package"] = "_package._inner:Linear"
    policies["torch"] = str(torch_policy(tmp_path / "torch", 1, True))
    for name, policy in policies.items():
        write(folder, f"{name}.yaml", {**HOVER, "duration": "1 s", "policy": policy})
    scenarios = graded(folder.glob("*.yaml")).values()
    assert {scenario["verdict"] for scenario in scenarios} == {"pass"}
    assert [scenario["wire"][0]["ticks"] for scenario in scenarios] == [100] * len(policies)
    errors = [scenario["metrics"]["position_rms"]["policy"] for scenario in scenarios]
    assert max(errors) < 0.1
