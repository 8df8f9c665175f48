"""A policy that goes wrong in flight fails its own scenario, and no other."""

import pytest

from helpers import HOVER, fly, latest_record, make_case, run, write
from hil.spec.signals import Ending
from policies.linear import MANIFEST, STATEMENT_LINE, python_policy

INPUTS, THROTTLE = MANIFEST["inputs"], MANIFEST["outputs"][0]
HERE = f".py:{STATEMENT_LINE}"

# What the policy does, from which tick, and what the failure says.
FAULTS = {
    "raises": ("1 / 0", 20, f"raised ZeroDivisionError: division by zero at raises{HERE}"),
    "raises_at_once": ("1 / 0", 0, f"raised ZeroDivisionError: division by zero at raises_at_once{HERE}"),
    "vanishes": ("__import__('os')._exit(3)", 20, "died with exit status 3"),
    "exits": ("sys.exit(0)", 20, f"raised SystemExit: 0 at exits{HERE}"),
    "hangs": ("time.sleep(600)", 20, f"gave no answer within 2 s at hangs{HERE}"),
    "segfaults": ("ctypes.string_at(0)", 20, f"at segfaults{HERE}"),
    "segfaults_at_once": ("ctypes.string_at(0)", 0, f"at segfaults_at_once{HERE}"),
    "nan": ("x = x * np.nan", 0, "NaN or infinite"),
    "infinity": ("return x @ WEIGHTS + np.inf", 20, "NaN or infinite"),
    "changes_shape": ("return x", 20, "returned shape"),
}
PLANTED = {
    "flipped_sign": {"inputs": [*INPUTS[:2], {**INPUTS[2], "sign": -1}, INPUTS[3]]},
    "swapped_rotors": {"outputs": [{**THROTTLE, "order": [0, 3, 2, 1]}]},
    "wrong_frame": {"inputs": [*INPUTS[:3], {**INPUTS[3], "frame": "frd"}]},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("faults")
    clipped = {"outputs": [{**THROTTLE, "clip": 0.2}]}  # a clip must not make an infinity harmless
    policies = {
        name: python_policy(root, name, f"if self.ticks > {tick}: {statement}", **clipped)
        for name, (statement, tick, _) in FAULTS.items()
    }
    policies |= {name: python_policy(root, name, **changes) for name, changes in PLANTED.items()}
    policies["zz_sound"] = python_policy(root, "sound", "print('noise', end='')", **clipped)
    for name, policy in policies.items():
        write(root, f"scenarios/{name}.yaml", {**HOVER, "trials": 4, "policy": policy})
    write(root, "rigs/hasty.yaml", {"timeout": "2 s"})
    return root, policies


@pytest.fixture(scope="module")
def graded(project):
    result = run(project[0], "pytest", "scenarios", "--rig=hasty")
    assert result.returncode == 1, result.stdout
    return {scenario["id"]: scenario for scenario in latest_record(project[0])["scenarios"]}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_every_trial_and_is_named(name, graded):
    assert (graded[name]["verdict"], graded[name]["crashes"]) == ("fail", 4)
    (crash,) = (check for check in graded[name]["checks"] if (check["kind"], check["source"]) == ("crash", "batch"))
    assert FAULTS[name][2] in crash["measured"]


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_fails_in_the_batch_and_over_the_wire(name, graded):
    assert graded[name]["verdict"] == "fail"
    assert {check["source"] for check in graded[name]["checks"] if check["verdict"] == "fail"} == {"batch", "wire"}


def test_the_run_goes_on_to_a_sound_policy(graded):
    assert list(graded)[-1] == "zz_sound"
    assert graded["zz_sound"]["verdict"] == "pass"


def test_hil_check_does_not_call_a_policy_fine_that_fails_at_once(project):
    root, policies = project
    result = run(root, "hil", "check", *(policies[name] for name in ("raises_at_once", "segfaults_at_once", "nan")))
    raised, died, not_a_number = result.stdout.splitlines()
    assert result.returncode == 2
    assert raised.startswith(f"raises_at_once{HERE}: raises_at_once raised ZeroDivisionError")
    assert "died with exit status" in died
    assert "returns NaN or infinity" in not_a_number


def test_a_nan_ends_only_the_trial_that_got_it(tmp_path):
    flight = fly(make_case(), python_policy(tmp_path, "p", "if self.ticks == 20: x[1] = np.nan"), trials=3)
    assert flight.ending.tolist() == [Ending.COMPLETED, Ending.NOT_A_NUMBER, Ending.COMPLETED]
