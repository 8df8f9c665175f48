"""The gate finds a policy's failures by the hash of its behaviour."""

import json

import pytest

from helpers import make_case
from hil.control.policy import find_controller
from policies.linear import onnx_policy


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"name": "renamed"}, True),
        ({"vehicles": ["x500", "crazyflie"]}, True),
        ({"examples": [{"input": [0] * 12, "output": [0] * 4}]}, True),
        ({"history": 1, "takes": "pose"}, True),
        ({"rate": "50 Hz"}, False),
        ({"outputs": [{"command": "throttle"}]}, False),
    ],
)
def test_only_an_edit_that_changes_the_flights_makes_another_policy(tmp_path, changes, same):
    model, vehicle = onnx_policy(tmp_path, "mine"), make_case().vehicle
    before = find_controller(str(model), vehicle).behaviour
    manifest = tmp_path / "mine.yaml"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), **changes}))
    assert (find_controller(str(model), vehicle).behaviour == before) == same
