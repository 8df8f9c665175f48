"""`pytest scenarios/` as a user runs it."""

import json
import signal
import subprocess
import time
from xml.etree import ElementTree

import psutil
import pytest

from helpers import HOVER, command, latest_record, run, user_environment, write

STRICT = {**HOVER, "expect": {"position_rms": {"max": "0.1 mm"}}}


@pytest.fixture
def project(tmp_path):
    write(tmp_path, "scenarios/a_strict.yaml", STRICT)
    write(tmp_path, "scenarios/deep/b_easy.yml", HOVER)
    write(tmp_path, "scenarios/_shared.yaml", "not: a scenario")
    return tmp_path


def verdicts(project):
    return {scenario["id"]: scenario["verdict"] for scenario in latest_record(project)["scenarios"]}


def test_a_failure_says_where_what_and_how_to_fly_it_again(project):
    result = run(project, "pytest", "scenarios/", "--rig=sim", "--hil-seed=7", "--junitxml=junit.xml")
    record = latest_record(project)
    assert (result.returncode, record["verdict"], record["complete"]) == (1, "fail", True)
    assert (record["format"], record["rig"]["name"], record["rig"]["emulated"]) == (1, "sim", False)
    assert verdicts(project) == {"a_strict": "fail", "deep/b_easy": "pass"}
    assert "scenarios/a_strict.yaml:17: FAIL: position_rms" in result.stdout
    assert "at most 0.1 mm in every trial" in result.stdout
    assert "classical controller" in result.stdout
    assert "Traceback" not in result.stdout

    junit = ElementTree.parse(project / "junit.xml")
    assert len(junit.findall(".//failure")) == 1
    assert len(junit.findall(".//property[@name='position_rms.ratio']")) == 2

    words = next(line for line in result.stdout.splitlines() if "fly again" in line).split()[2:]
    again = run(project, *words, "--json")
    worst = max(record["scenarios"][0]["per_trial"]["policy"]["metrics"]["position_rms"])
    assert again.returncode == 1
    assert json.loads(again.stdout)["metrics"]["position_rms"]["policy"] == pytest.approx(worst, rel=1e-6)

    assert run(project, "pytest", "--lf").returncode == 1
    assert verdicts(project) == {"a_strict": "fail"}
    assert len(list((project / "reports").glob("2*/report.html"))) == 2


def test_selection_and_stopping_early(project):
    assert run(project, "pytest", "-k", "easy", "--trials=3", "--hil-reports=elsewhere/reports").returncode == 0
    record = latest_record(project / "elsewhere")
    assert (record["verdict"], [scenario["trials"] for scenario in record["scenarios"]]) == ("pass", [3])

    assert run(project, "pytest", "-x").returncode == 1
    record = latest_record(project)
    assert (record["complete"], record["not_flown"]) == (False, ["scenarios/deep/b_easy.yml::deep/b_easy"])


def test_xdist_gives_the_same_record(project):
    run(project, "pytest")
    alone = latest_record(project)
    assert run(project, "pytest", "-n", "2").returncode == 1
    shared_out = latest_record(project)
    assert (shared_out["scenarios"], shared_out["complete"]) == (alone["scenarios"], True)
    assert len(list((project / "reports").glob("2*"))) == 2


@pytest.mark.parametrize("arguments", [[], ["-n", "2"]])
def test_bad_input_is_said_once_and_nothing_flies(project, arguments):
    write(project, "fixtures/vehicles/broken.yaml", "name: broken\nmas: 1 kg")
    for name in "cd":
        write(project, f"scenarios/{name}.yaml", {**HOVER, "vehicle": "broken"})
    result = run(project, "pytest", "-rN", *arguments)
    assert result.returncode != 0
    assert result.stdout.count("fixtures/vehicles/broken.yaml:2: mas: unknown key 'mas'. Did you mean 'mass'?") == 1
    assert "Traceback" not in result.stdout
    record = latest_record(project)
    assert (record["verdict"], record["scenarios"]) == ("rig_error", [])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--rig=bnech", "there is no rig 'bnech'"),
        ("--baseline=pdi", "Did you mean"),
        ("--policy=", "--policy is empty"),
        ("--vehicle=gone.yaml", "cannot read gone.yaml"),
        ("--trials=0", "out of range"),
        ("--hil-reports=scenarios/a_strict.yaml", "cannot write"),
    ],
)
def test_a_bad_option_is_a_clear_error(project, option, message):
    result = run(project, "pytest", option)
    assert result.returncode in (2, 4)
    assert message in result.stdout
    assert "Traceback" not in result.stdout


def test_a_run_in_which_nothing_flew_does_not_pass(project):
    result = run(project, "pytest", "--vehicle=omav")
    assert result.returncode != 0
    assert "2 scenarios deselected" in result.stdout
    assert latest_record(project)["verdict"] == "inconclusive"

    write(project, "conftest.py", "def pytest_itemcollected(item):\n    item.add_marker('skip')")
    assert run(project, "pytest").returncode == 1
    assert latest_record(project)["verdict"] == "inconclusive"


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_interrupted_run_keeps_what_it_finished(tmp_path, stop):
    write(tmp_path, "scenarios/a_short.yaml", HOVER)
    write(tmp_path, "scenarios/b_endless.yaml", {**HOVER, "duration": "20 s", "trials": 1_000_000})
    with subprocess.Popen(
        command("pytest"), cwd=tmp_path, env=user_environment(), stdout=subprocess.DEVNULL
    ) as running:
        try:
            while not ((tmp_path / "reports/latest/run.json").exists() and verdicts(tmp_path)):
                assert running.poll() is None
                time.sleep(0.05)
            children = psutil.Process(running.pid).children(recursive=True)
            running.send_signal(getattr(signal, stop))
            assert running.wait(120) != 0
        finally:
            running.kill()
    record = latest_record(tmp_path)
    assert (record["complete"], record["verdict"], verdicts(tmp_path)) == (False, "inconclusive", {"a_short": "pass"})
    if stop != "SIGKILL":
        assert "INCOMPLETE" in (tmp_path / "reports/latest/report.html").read_text()
        assert children
        assert not any(child.is_running() for child in children)


def test_the_fixture_grades_and_flies_from_python(project):
    write(
        project,
        "test_mine.py",
        f"""
        import pytest

        @pytest.mark.parametrize("mass", ["100 g", "5 kg"])
        def test_payload(hil, mass):
            hil.check("scenarios/deep/b_easy.yml", payload={{"mass": mass}})

        def test_looking(hil):
            assert hil.grade({STRICT!r})["verdict"] == "fail"
            time, position = hil.fly({HOVER!r}, trial=3).series("position")
            assert position[-1, 2] == pytest.approx(1.5, abs=0.05)
        """,
    )
    result = run(project, "pytest", "test_mine.py")
    assert "1 failed, 2 passed" in result.stdout
    assert verdicts(project) == {"test_mine::test_payload[100 g]": "pass", "test_mine::test_payload[5 kg]": "fail"}
    assert run(project, "pytest", "test_mine.py", "-k", "looking").returncode == 0


def test_a_python_test_that_fails_after_its_scenario_passed_fails_the_record(project):
    write(project, "test_mine.py", f"def test_it(hil):\n    assert hil.check({HOVER!r})['crashes'] == 1")
    assert run(project, "pytest", "test_mine.py").returncode == 1
    assert latest_record(project)["verdict"] == "fail"


def test_a_typo_in_a_python_test_is_not_the_policys_failure(project):
    write(project, "test_mine.py", f"def test_it(hil):\n    hil.check({HOVER!r}, paylod={{}})")
    assert "Did you mean 'payload'" in run(project, "pytest", "test_mine.py").stdout
    assert latest_record(project)["verdict"] == "rig_error"


def test_other_projects_are_left_alone(tmp_path):
    write(tmp_path, "scenarios/checkout.yaml", "vehicle: lorry\nsteps: [load, drive]")
    write(tmp_path, "conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--baseline')")
    write(
        tmp_path,
        "test_theirs.py",
        """
        import sys

        def test_it(request):
            assert request.config.getoption("--baseline") == "theirs"
            assert {name for name in sys.modules if name.split(".")[0] == "hil"} == {"hil", "hil.plugin"}
        """,
    )
    result = run(tmp_path, "pytest", "--baseline=theirs", "-q")
    assert result.returncode == 0
    assert "1 passed" in result.stdout
    assert not (tmp_path / "reports").exists()


def test_names_stay_text_in_the_page(tmp_path):
    write(
        tmp_path,
        "scenarios/a.yaml",
        {**STRICT, "name": "<img src=x>", "expect": {"</script><b>": {"metric": "x_rms", "vs_baseline": 9}}},
    )
    run(tmp_path, "pytest")
    page = (tmp_path / "reports/latest/report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
    assert "</script><b>" not in page


def test_a_scenario_file_that_is_named_flies_wherever_it_is(tmp_path):
    write(tmp_path, "found/gust.yaml", {**HOVER, "expect": {"position_rms": {"max": 1e-6}}})
    assert run(tmp_path, "pytest", "found/gust.yaml").returncode == 1
    assert latest_record(tmp_path)["verdict"] == "fail"


def test_an_error_in_the_harness_is_not_the_policys_failure(project):
    write(project, "conftest.py", "from hil.run.harness import Harness\n\nHarness.grade = lambda *arguments: 1 / 0")
    assert run(project, "pytest").returncode == 1
    assert latest_record(project)["verdict"] == "rig_error"


def test_pytest_does_not_compile_hil_again(project):
    test = "import sys\ndef test_it(hil):\n    assert '@pytest_ar' not in vars(sys.modules['hil.run.casting'])"
    assert run(project, "pytest", write(project, "test_mine.py", test)).returncode == 0
