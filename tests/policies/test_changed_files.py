"""A policy's hash is that of the code and the weights that fly."""

import numpy as np
import pytest

from helpers import HOVER, ROOT, make_case, make_match, write
from hil.api import Lab
from hil.control.policy import find_controller
from hil.run.batch import simulate
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle
from policies.linear import MANIFEST, WEIGHTS, onnx_model, onnx_policy

X500 = read_vehicle("x500", ROOT)[0]
SOURCE = """
    from pathlib import Path
    import numpy as np
    from changing_neighbour import GAIN

    def build():
        weights = np.load(Path(__file__).with_name("weights.npy"))
        return lambda x: 1 * GAIN * weights
    """
CHANGES = {
    "code": lambda folder: write(folder, "p.py", SOURCE.replace("1 *", "2 *")),
    "neighbour": lambda folder: write(folder, "changing_neighbour.py", "GAIN = 2.0"),
    "weights": lambda folder: np.save(folder / "weights.npy", 2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_python_policy_is_refused_under_its_old_hash_and_flies_under_its_new_one(tmp_path, change):
    write(tmp_path, "p.yaml", MANIFEST)
    write(tmp_path, "changing_neighbour.py", "GAIN = 1")
    np.save(tmp_path / "weights.npy", 1)
    name = f"{write(tmp_path, 'p.py', SOURCE)}:build"
    before = find_controller(name, X500)
    assert before.network(1)(None) == 1
    CHANGES[change](tmp_path)
    with pytest.raises(InputError, match=r"p\.py, or a file that it loads, changed during the run"):
        before.network(1)
    after = find_controller(name, X500)
    assert after.sha256 != before.sha256
    assert after.network(1)(None) == 2


def test_a_changed_onnx_file_likewise(tmp_path):
    file, seen = onnx_policy(tmp_path, "p"), np.eye(12, dtype=np.float32)
    before = find_controller(str(file), X500)
    onnx_policy(tmp_path, "p", onnx_model(weights=2 * WEIGHTS))
    with pytest.raises(InputError, match=r"p\.onnx changed during the run"):
        before.network(12)
    np.testing.assert_array_equal(find_controller(str(file), X500).network(12)(seen), 2 * WEIGHTS)


def test_a_file_that_changes_between_flights_is_no_crash_of_the_policy(tmp_path):
    match = make_match(case := make_case(), onnx_policy(tmp_path, "p"))
    onnx_policy(tmp_path, "p", onnx_model(weights=2 * WEIGHTS))
    with pytest.raises(InputError, match="changed during the run"):
        simulate(match, "policy", case.trials(1, range(1)))


def test_nor_is_it_a_failure_over_the_wire(tmp_path):
    with Lab(policy=onnx_policy(tmp_path, "p")) as lab:
        assert lab.grade(HOVER)["verdict"] == "pass"
        onnx_policy(tmp_path, "p", onnx_model(weights=1.01 * WEIGHTS))
        assert [lab.grade(HOVER)["verdict"] for _ in range(2)] == ["rig_error"] * 2


def test_a_link_to_a_python_policy_has_not_changed(tmp_path):
    write(tmp_path, "run/p.yaml", MANIFEST)
    write(tmp_path, "run/changing_neighbour.py", "GAIN = 1")
    np.save(tmp_path / "run/weights.npy", 1)
    (tmp_path / "best.py").symlink_to(write(tmp_path, "run/p.py", SOURCE))
    find_controller(f"{tmp_path / 'best.py'}:build", X500).check_unchanged()
