import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from helpers import HOVER, run, write
from hil.cli.deciding import ask_gate
from hil.records.run import verdict_of
from hil.run.harness import Harness
from hil.spec.cases import read_cases
from hil.spec.errors import InputError
from policies.linear import onnx_policy
from records.step_project import POLICY, STEP


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def judged(record, verdict, trials=64, kind="max"):
    scenario = record["scenarios"][0]
    scenario["verdict"], scenario["trials"] = verdict, trials
    scenario["checks"].append({"name": "position_rms", "kind": kind, "verdict": verdict})
    for side in scenario["per_trial"].values():
        side["ending"] = ["completed"] * trials
        side["metrics"] = {name: [0.1] * trials for name in side["metrics"]}
    return record


def on_board(record, emulated=False, clock="wall"):
    record["rig"] |= {"name": "serial", "clock": clock, "emulated": emulated, "computer": {"port": "/dev/ttyUSB0"}}
    return record


def on_bench(record, emulated=False, verdict="pass"):
    checks = [{"name": "C_T", "kind": "max", "verdict": verdict}]
    fit = {"id": "bench/x500_rotor", "verdict": verdict, "checks": checks, "vehicle": record["scenarios"][0]["vehicle"]}
    return {**record, "rig": {**record["rig"], "name": "bench", "emulated": emulated}, "fits": [fit], "scenarios": []}


@pytest.fixture
def ask(flown, tmp_path, monkeypatch, capsys):
    """The gate's answer and all that it said, on these runs from oldest to newest."""
    monkeypatch.chdir(flown[0])

    def answer(*records, policy="indi", excuse=(), waive=(), folders=(), **given):
        reports = Path(given.pop("reports", tmp_path / str(len(list(tmp_path.iterdir())))))
        for number, record in enumerate(records):
            text = record if isinstance(record, str) else json.dumps({**record, "verdict": verdict_of(record)})
            write(reports, f"{folders[number] if folders else f'r{number}'}/run.json", text)
        status = ask_gate(policy, {"reports": str(reports), **given}, "7 d", list(excuse), list(waive), as_json=True)
        said = json.loads(capsys.readouterr().out)
        assert (status == 0) == (said["answer"] == "GO")
        return said["answer"], str(said)

    return answer


def test_go_takes_simulation_a_real_computer_and_a_real_bench(ask, record):
    assert ask(record(), on_board(record()), on_bench(record()))[0] == "GO"
    for computer in (
        on_board(record(), emulated=True),
        on_board(record(), clock="lockstep"),
        {**on_board(record()), "started": ago(8)},
    ):
        answer, said = ask(record(), computer, on_bench(record()))
        assert (answer, "on the real flight computer: pytest" in said) == ("SIMULATION ONLY", True)
    answer, said = ask(record(), on_board(record()), on_bench(record(), emulated=True))
    assert (answer, "against real data" in said) == ("SIMULATION ONLY", True)
    assert ask(record(), on_board(record()), on_bench(record(), verdict="fail"), on_bench(record()))[0] == "NO-GO"
    thrustless = on_bench(record())
    thrustless["fits"][0]["values"] = {"C_T": {"tolerance": None}}
    assert ask(record(), on_board(record()), thrustless)[0] == "SIMULATION ONLY"
    answer, said = ask(record(), waive=["computer", "vehicle"])
    assert (answer, said.count("Waived")) == ("GO", 2)


def changed(record, *path):
    entry = record["scenarios"][0]
    for key in path[:-1]:
        entry = entry[key]
    entry[path[-1]] = "0" * 64
    return record


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        (lambda r: [], "never flown on sim"),
        (lambda r: [{**r(), "scenarios": r()["scenarios"][:1]}], "b: never flown"),
        (lambda r: [{**r(), "started": ago(8)}], "too old"),
        (lambda r: [{**r(), "started": ago(-3)}], "dated in the future"),
        (lambda r: [changed(r(), "policy", "sha256")], "another policy"),
        (lambda r: [changed(r(), "baseline", "sha256")], "another baseline"),
        (lambda r: [changed(r(), "vehicle", "sha256")], "another vehicle file"),
        (lambda r: [changed(r(), "sha256")], "another scenario file"),
        (lambda r: [{**r(), "rig": {**r()["rig"], "wire_trials": 0}}], "another rig file"),
        (lambda r: [{**r(), "versions": {"hil": "0.0.1"}}], "another version of hil"),
        (lambda r: [judged(r(), "pass", trials=3)], "only 3 of its 64 trials"),
        (lambda r: [judged(r(), "inconclusive")], "inconclusive on sim"),
        (lambda r: [judged(r(), "rig_error")], "rig error on sim"),
        (lambda r: [r(), judged(r(), "fail")], "failed on sim (position_rms) in run r1"),
        (lambda r: [{**judged(r(), "fail"), "started": ago(90)}, r(), r()], "failed on sim (position_rms) in run r0"),
        (lambda r: [changed(changed(judged(r(), "fail"), "sha256"), "inputs", "name"), r()], "failed on sim"),
        (lambda r: [changed(judged(r(), "fail"), "baseline", "sha256"), r()], "failed on sim"),
        (lambda r: [on_board(judged(r(), "fail")), r()], "failed on serial"),
        (lambda r: [judged(r(), "inconclusive"), r()], "it now takes over 64 trials"),
        (lambda r: [changed(changed(judged(r(), "fail"), "inputs", "settle"), "inputs", "name")], "fail on sim"),
        (lambda r: [r(), json.dumps(r())[:-9]], "r1 could hide a failure"),
        (lambda r: [{**r(), "errors": [{"verdict": "fail", "message": "test_mine\nassert"}]}], "r0: test_mine"),
    ],
)
def test_no_go_and_why(ask, record, runs, reason):
    answer, said = ask(*runs(record), waive=["computer", "vehicle"])
    assert (answer, reason in said) == ("NO-GO", True), said


def test_what_does_not_stand_in_the_way(ask, record):
    other_policy, other_baseline = (
        changed(judged(record(), "fail", kind="vs_baseline"), side, "sha256") for side in ("policy", "baseline")
    )
    earlier = other_policy, other_baseline, judged(record(), "inconclusive", trials=20), judged(record(), "rig_error")
    assert ask(*earlier, record())[0] == "SIMULATION ONLY"
    answer, said = ask(judged(record(), "fail"), record(), excuse=["r0"])
    assert (answer, "Excused: run r0" in said) == ("SIMULATION ONLY", True)
    assert "never flown on realtime" in ask(record(), rigs=("sim", "realtime"))[1]


@pytest.mark.parametrize("folder", ["latest", "serial/r0", "from_ci/reports/latest", "references/0001-r0"])
def test_a_failure_binds_wherever_in_the_folder_it_lies(ask, record, folder):
    answer, said = ask(judged(record(), "fail"), record(), folders=[folder, "r1"])
    assert (answer, f"in run {folder}" in said) == ("NO-GO", True)
    copied = judged(record(), "fail"), judged(record(), "fail"), record()
    assert ask(*copied, folders=[folder, "r0", "r1"], excuse=["r0"])[0] == "SIMULATION ONLY"


def test_new_weights_behind_the_same_python_need_new_runs_and_python_earns_no_go(ask, project, monkeypatch):
    monkeypatch.chdir(project)
    np.save(project / "gain.npy", 2.0)
    run(project, "pytest", "--policy=policy.py:Policy")
    done = run(project, "hil", "gate", "policy.py:Policy", "--waive=computer", "--waive=vehicle")
    assert (done.returncode, "an export to ONNX" in done.stdout) == (3, True), done.stdout
    np.save(project / "gain.npy", 2.5)
    answer, said = ask(policy="policy.py:Policy", reports="reports")
    assert (answer, "only with another policy" in said) == ("NO-GO", True)


@pytest.fixture(scope="module")
def harness():
    with Harness(workers=1) as running:
        yield running


@pytest.mark.parametrize(
    ("expect", "answer"),
    [
        ({"position_rms": {"max": "30 cm"}, "z_rms": {"max": 1}}, "NO-GO"),
        ({"position_rms": {"max": "29 cm"}}, "NO-GO"),
        ({"position_rms": {"max": "31 cm"}}, "SIMULATION ONLY"),
    ],
)
def test_only_loosening_the_missed_limit_clears_a_failure(ask, record, harness, tmp_path, monkeypatch, expect, answer):
    monkeypatch.chdir(tmp_path)
    (case,) = read_cases(write(tmp_path, "scenarios/a.yaml", {**STEP, "trials": 64, "expect": expect}))
    given, said = ask(judged(record(), "fail"), {**record(), "scenarios": [harness.grade(harness.match(case))]})
    stands = answer == "NO-GO"
    assert (given, "failed on sim" in said, "limits changed: a (position_rms)" in said) == (answer, stands, not stands)


def in_python(record, file=__file__):
    record["scenarios"][0] |= {"id": "test_mine::test_gust", "file": file}
    record["scenarios"][0]["inputs"]["latency"] = 0.02
    return record


@pytest.mark.parametrize(
    ("verdicts", "reason"),
    [
        (["fail", "pass"], "test_gust: failed"),
        (["inconclusive"], "test_gust: inconclusive"),
        (["inconclusive", "pass"], "it now takes over 64 trials"),
        (["rig_error"], "test_gust: rig error"),
        (["rig_error", "pass"], ""),
    ],
)
def test_a_scenario_in_a_python_test_binds(ask, record, verdicts, reason):
    answer, said = ask(*(in_python(judged(record(), verdict)) for verdict in verdicts), record())
    assert (answer, reason in said) == ("NO-GO" if reason else "SIMULATION ONLY", True), said


def test_leaving_a_failed_test_out_of_a_later_run_does_not_bury_it(ask, record, flown, tmp_path, monkeypatch):
    shutil.copytree(flown[0] / "scenarios", tmp_path / "scenarios")
    monkeypatch.chdir(tmp_path)
    test = write(tmp_path, "scenarios/test_mine.py", "def test_low(hil):\n    assert hil.fly('a.yaml').crashed[0]")
    assert run(tmp_path, "pytest", "-k", "not b.yaml", "--trials=1").returncode == 1
    answer, said = ask(record(), reports="reports")
    assert (answer, "test_mine.py::test_low" in said) == ("NO-GO", True), said
    test.write_text("def test_low(hil):\n    assert not hil.fly('a.yaml').crashed[0]")
    answer, said = ask(reports="reports")
    assert (answer, "since changed" in said, "test_mine: Python tests" in said) == ("SIMULATION ONLY", True, True)
    from_another_folder = in_python(judged(record(), "fail"), file="test_mine.py")
    assert "test_gust: failed" in ask(from_another_folder, record())[1]


def test_what_the_gate_requires_is_all_that_a_run_would_find(ask, record, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(project := tmp_path_factory.mktemp("linked"))
    write(project, "scenarios/a.yaml", {**STEP, "trials": 64})
    write(project, "scenarios/tilt.yaml", {**STEP, "vehicle": "omav"})
    write(project, "elsewhere/c.yaml", STEP)
    (project / "scenarios/more").symlink_to(project / "elsewhere")
    write(project, "policy.py", POLICY)
    np.save(project / "gain.npy", 2.0)
    write(project, "nightly.yml", {"rigs": ["sim", "realtime"]})
    said = ask(record(), policy="policy.py:Policy")[1]
    assert re.search(r"c\b[^']*never flown on realtime", said), said
    assert re.search("Not required of it: [^']*tilt", said), said
    with pytest.raises(InputError, match="both named 'sim'"):
        ask(record(), rigs=("sim", str(write(project, "other/sim.yaml", {"wire_trials": 3}))))


def gate_on(folder, policy):
    return json.loads(run(folder, "hil", "gate", policy, "--waive=computer", "--waive=vehicle", "--json").stdout)


def test_a_new_name_in_the_manifest_buries_no_failure(tmp_path):
    write(tmp_path, "scenarios/a.yaml", {**HOVER, "expect": {"position_rms": {"max": "0.1 mm"}}})
    assert run(tmp_path, "pytest", f"--policy={onnx_policy(tmp_path, 'p')}").returncode == 1
    onnx_policy(tmp_path, "p", vehicles=["x500", "crazyflie"])
    assert any(reason.startswith("a: failed on sim") for reason in gate_on(tmp_path, "p.onnx")["reasons"])


def test_a_failed_test_stands_where_pytests_root_is_a_folder_above(tmp_path):
    write(tmp_path, "pytest.ini", "[pytest]")
    write(project := tmp_path / "flight", "scenarios/a.yaml", HOVER)
    write(project, "scenarios/test_x.py", "def test_x(hil):\n    assert hil.fly('a.yaml').crashed[0]")
    runs = [run(project, "pytest", "scenarios", "--hil-reports=reports", *more) for more in ((), ("-k", "not test_x"))]
    assert [done.returncode for done in runs] == [1, 0]
    assert gate_on(project, "indi")["answer"] == "NO-GO"
