"""A policy that cannot work is refused before flight, in one line that says where and what to do."""

import re

import pytest

from helpers import HOVER, latest_record, run, write
from hil.control.fit import check_fit
from hil.control.policy import find_controller
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle
from policies.linear import HOVER_THROTTLE, STATEMENT_LINE, WEIGHTS, onnx_model, onnx_policy, python_policy

MANIFEST = f"""\
vehicles: x500
rate: 100 Hz
inputs:
  - {{signal: position_error}}
  - {{signal: velocity_error}}
  - {{signal: attitude_error, as: rotation_vector}}
  - {{signal: rates}}
outputs:
  - {{command: throttle, offset: {HOVER_THROTTLE}}}
"""
LAST = "  - {signal: rates}\n"
STALE = f"examples:\n  - {{input: {[0] * 12}, output: [0, 0, 0, 0]}}\n  - {{input: {[0] * 12}, output: [0, 0, 0, 1]}}\n"


def described(folder, old="", new=""):
    assert old in MANIFEST
    write(folder, "p.yaml", MANIFEST.replace(old, new) if old else MANIFEST + new)


def onnx(old="", new="", **model):
    def make(folder):
        onnx_policy(folder, "p", onnx_model(**model))
        described(folder, old, new)
        return "p.onnx"

    return make


def python(statement="pass", old="", new=""):
    def make(folder):
        python_policy(folder, "p", statement)
        described(folder, old, new)
        return "p.py:Linear"

    return make


def file(name, content, argument=None):
    def make(folder):
        write(folder, name, content)
        described(folder)
        return argument or name

    return make


def without_manifest(folder):
    onnx_policy(folder, "p").with_suffix(".yaml").unlink()
    return "p.onnx"


def without_weights(folder):
    model, path = onnx_model(), onnx_policy(folder, "p")
    pytest.importorskip("onnx").save(model, path, save_as_external_data=True, location="lost.bin", size_threshold=0)
    (folder / "lost.bin").unlink()
    return "p.onnx"


# How to make the policy, and what the message must match.
BAD = {
    "absent": (lambda folder: "p.onnx", r"no file .*p.onnx. Check the path"),
    "corrupt_onnx": (file("p.onnx", "not a model"), r"p.onnx is not a readable ONNX model .* Export it again"),
    "lost_weights": (without_weights, r"p.onnx is not a readable ONNX model .*lost.bin"),
    "no_manifest": (without_manifest, r"p.onnx has no manifest. Describe .*p.yaml"),
    "syntax": (file("p.py", "x = 1\ndef (", "p.py:f"), r"p.py:2: importing p.py failed with SyntaxError"),
    "no_factory": (file("p.py", "def build(): pass", "p.py:biuld"), r"Did you mean 'build'"),
    "factory_fails": (file("p.py", "def f():\n    open('no.npy')", "p.py:f"), r"p.py:2: f\(\) failed \(FileNotFound"),
    "not_a_factory": (file("p.py", "\ndef f(x): pass", "p.py:f"), r"p.py:1: .* with no arguments"),
    "an_instance": (file("p.py", "class P:\n    def __call__(s, x): pass\np = P()", "p.py:p"), r"with no arguments"),
    "not_callable": (file("p.py", "def f(): pass", "p.py:f"), r"p.yaml:1: .* NoneType.* returns a callable"),
    "missing_key": (onnx("rate: 100 Hz\n"), r"p.yaml:1: 'rate' is missing. Add it"),
    "misspelt_key": (onnx("offset", "ofset"), r"p.yaml:9: .* Did you mean 'offset'"),
    "misspelt_signal": (onnx("rates}", "rate}"), r"p.yaml:7: .* Did you mean 'rates'"),
    "wrong_unit": (onnx("rates}", "rates, clip: 5 m}"), r"p.yaml:7: .*cannot be in m. Give .* rad/s"),
    "few_inputs": (onnx(LAST), r"p.yaml:3: inputs: these come to 9 values .* takes any × 12. Make them agree"),
    "fixed_batch": (onnx(batch=(64,)), r"p.yaml:3: .* takes 64 × 12. .* a batch of 1 or any size"),
    "few_outputs": (onnx(weights=WEIGHTS[:, :3]), r"p.yaml:8: outputs: .* \(5, 4\).* returns \(5, 3\)"),
    "no_memory": (onnx(recurrent=True), r"p.yaml:1: memory: p.onnx takes sum, x. .* list each"),
    "misspelt_memory": (
        onnx(new="memory:\n  - {input: sum, output: newsum}", recurrent=True),
        r"p.yaml:11: memory.0.output: .* Did you mean 'new_sum'",
    ),
    "matrix_product": (
        python(old=LAST),
        rf"p.yaml:3: inputs: these come to 9 values .* matmul.* at .*p.py:{STATEMENT_LINE + 1}. Make the shapes agree",
    ),
    "squeezed": (python("return (x @ WEIGHTS).squeeze()"), r"p.yaml:8: .* needs shape \(1, 4\).* returns \(4,\)"),
    "stale": (onnx(new=STALE), r"p.yaml:12: examples.1: the policy answers \[0.0, 0.0, 0.0, 0.0\]. Check the weights"),
    "stale_and_raising": (python("assert len(x) != 5", new=STALE), r"p.yaml:12: examples.1: the policy answers"),
    "examples_unproven": (python("os.abort()", new=STALE), rf"p.yaml:1: Linear died .*p.py:{STATEMENT_LINE} .* Fix it"),
    "stochastic_onnx": (onnx(noisy=True), r"p.yaml:1: .* differently .* Use the mean action"),
    "faint_noise": (python("x = x + 1e-4 * np.random.randn(*x.shape)"), r"p.yaml:1: .* Use the mean action"),
    "seeded_noise": (python("x = x + np.random.default_rng(0).random(x.shape)"), r"in a batch and alone"),
    "shared_memory": (python("x = x + x.sum(axis=0)"), r"p.yaml:1: .* keep each vehicle's memory apart"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a scenario for each bad policy, and those policies by name."""
    root, policies = tmp_path_factory.mktemp("bad"), {}
    for name, (make, _) in BAD.items():
        (root / name).mkdir()
        try:
            policies[name] = f"{name}/{make(root / name)}"
        except pytest.skip.Exception:
            continue
        write(root, f"scenarios/{name}.yaml", {**HOVER, "policy": f"../{policies[name]}"})
    write(root, "scenarios/good.yaml", HOVER)
    return root, policies


@pytest.fixture(scope="module")
def checked(project):
    root, policies = project
    result = run(root, "hil", "check", *policies.values())
    assert result.returncode == 2
    assert len(result.stdout.splitlines()) == len(policies), result.stdout
    return dict(zip(policies, result.stdout.splitlines(), strict=True))


@pytest.fixture(scope="module")
def tested(project):
    return run(project[0], "pytest", "scenarios"), latest_record(project[0])


@pytest.mark.parametrize("name", BAD)
def test_one_message_from_hil_check_and_from_pytest(name, checked, tested):
    if name not in checked:
        pytest.skip("making this policy needs onnx")
    assert re.search(BAD[name][1], checked[name])
    result, record = tested
    messages = [error["message"] for error in record["errors"]]
    (message,) = (text for text in messages if re.match(rf"(scenarios/)?{name}(/p\.\w+|\.yaml):\d+: ", text))
    assert re.search(BAD[name][1], message)
    assert message in result.stdout


def test_nothing_flies_and_there_is_no_traceback(tested):
    result, record = tested
    assert result.returncode != 0
    assert "Traceback" not in result.stdout
    assert (record["scenarios"], record["verdict"] == "pass") == ([], False)


def test_many_scenarios_share_one_message(tmp_path):
    for name in ("first", "second"):
        write(tmp_path, f"scenarios/{name}.yaml", HOVER)
    result = run(tmp_path, "pytest", "scenarios", f"--policy={python(old=LAST)(tmp_path)}")
    assert result.returncode != 0
    assert len(latest_record(tmp_path)["errors"]) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", as: rotation_vector", "", r":6: inputs.2.as: say how the attitude is written"),
        ("attitude_error,", "attitude, frame: body,", r":6: inputs.2.frame: an attitude is against world"),
        ("rates}", "rates, as: euler}", r":7: inputs.3.as: only an attitude"),
        ("rates}", "mass, frame: body}", r":7: inputs.3.frame: this has no frame"),
        ("rates}", "rates, ahead: 1 s}", r":7: inputs.3.ahead: only position_setpoint"),
        ("rates}", "rates, std: 0}", r":7: inputs.3.std: a standard deviation must be above zero"),
        ("rates}", "rates, sign: 2}", r":7: inputs.3.sign: give 1 or -1"),
        ("rates}", "rates, clip: [1, -1]}", r":7: inputs.3.clip: give one limit above zero"),
        ("rates}", "rates, scale: [1, 2]}", r":7: inputs.3.scale: give one value, or 3"),
        ("rates}", "rates, scale: 6 rad/s}", r":7: inputs.3.scale: this cannot be in rad/s. Give a bare number\."),
        ("rates}", "rates, order: [1, 2, 3]}", r":7: inputs.3.order: .* from 0 to 2"),
        ("rates}", "tilt}", r":7: inputs.3: x500 has no tilting rotors"),
        ("rates}", "thrust_setpoint}", r":7: inputs.3.signal: no stage before the policy sets a thrust"),
        ("throttle,", "throttle, order: [0, 1, 1, 3],", r":9: outputs.0.order: .* once each"),
        ("throttle,", "throttle, per: weight,", r":9: outputs.0.per: throttle cannot be given per weight"),
        ("throttle,", "rotor_speed, scale: 100 Hz,", r":9: outputs.0.scale: this cannot be in Hz.* rad/s"),
        ("throttle,", "position, frame: body,", r":9: outputs.0.frame: .* Give world or ned"),
        ("throttle,", "attitude, as: matrix_rows,", r":9: outputs.0.as: .* wxyz, xyzw, euler, rotation_vector\."),
        ("throttle,", "torque,", r":8: outputs: nothing sets the thrust"),
        ("throttle,", "thrust,", r":8: outputs: these commands do not make one level"),
        ("", "examples: [{input: [0], output: [0]}]", r":10: examples.0: give 12 inputs and 4 outputs"),
    ],
)
def test_a_manifest_that_makes_no_sense(old, new, message, tmp_path):
    vehicle = read_vehicle("x500", tmp_path)[0]
    with pytest.raises(InputError, match=message):
        check_fit(find_controller(str(tmp_path / python(old=old, new=new)(tmp_path)), vehicle), vehicle)


def test_a_policy_may_insist_on_a_real_rotation_matrix(tmp_path):
    statement = "assert np.allclose(np.linalg.det(x.reshape(-1, 3, 3)), 1); return x[:, :4]"
    policy = python_policy(tmp_path, "p", statement, inputs=[{"signal": "attitude", "as": "matrix_rows"}])
    vehicle = read_vehicle("x500", tmp_path)[0]
    check_fit(find_controller(policy, vehicle), vehicle)
