"""Flight computers that share no environment with the harness: the light install, and the example in C."""

import shutil
import subprocess
import sys
import venv
from contextlib import suppress
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from helpers import ROOT, make_case
from hil.spec.cases import read_cases


def with_all_that_they_need(requirements):
    found = {}
    while requirements:
        wanted = Requirement(requirements.pop())
        if wanted.name not in found and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            found[wanted.name] = distribution = metadata.distribution(wanted.name)
            assert wanted.specifier.contains(distribution.version, prereleases=True)
            requirements += distribution.requires or []
    return found.values()


def test_the_light_install_alone_flies_an_onnx_policy(harness, tmp_path):
    python = tmp_path / "board" / "bin" / "python"
    venv.create(python.parents[1], symlinks=True)
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    lines = (line.partition("#")[0].strip() for line in (ROOT / "requirements-computer.txt").read_text().splitlines())
    for distribution in with_all_that_they_need([line for line in lines if line]):  # linked, to spare the download
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):
                (packages / top).symlink_to(distribution.locate_file(top))
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", ROOT], check=True)
    heavy = (
        "import importlib.util as u; print([m for m in ('llvmlite', 'scipy', 'pandas', 'pytest') if u.find_spec(m)])"
    )
    assert subprocess.check_output([python, "-I", "-c", heavy], text=True) == "[]\n"

    words = [str(python), "-I", "-m", "hil", "computer", "--port={port}", "--vehicle=omav"]
    rig = harness(None, computer={"command": words})
    result = rig.grade(rig.match(make_case(vehicle="omav", duration=0.5)))
    assert (result["verdict"], result["wire"][0]["reported"]["policy"]) == ("pass", "omav.onnx")


@pytest.fixture(scope="module")
def c_computer(tmp_path_factory):
    if not (shutil.which("make") and shutil.which("cc")):
        pytest.skip("it needs make and a C compiler")
    build = tmp_path_factory.mktemp("c")
    options = [f"BUILD={build}", f"PYTHON={sys.executable}", "CFLAGS=-O2 -Wall -Wextra -Werror"]
    subprocess.run(["make", "-C", ROOT / "examples" / "c_computer", *options], check=True)
    return {"command": [str(build / "flight_computer"), "{port}"], "policy": "onboard"}


def test_the_c_example_flies_within_the_limits_of_a_shipped_scenario(harness, c_computer):
    rig = harness(None, count=3, computer=c_computer)
    result = rig.grade(rig.match(*read_cases(ROOT / "scenarios" / "any" / "figure_eight.yaml")))
    assert (result["policy"]["name"], len(result["wire"]), result["crashes"]) == ("c_example", 3, 0)
    assert {check["verdict"] for check in result["checks"] if check["kind"] == "max"} == {"pass"}


def test_the_c_example_rides_out_a_bad_line_and_reports_its_timing(harness, c_computer):
    case = make_case(duration=1, link={"corrupt": "0.1 %", "loss": "2 %"})
    with harness(None, computer=c_computer) as rig:
        assert rig.grade(rig.match(case))["verdict"] == "pass"
    rig = harness(None, computer=c_computer, clock="wall", longest_stall=10, retries=0)
    timing = rig.grade(rig.match(case))["wire"][0]["timing"]
    assert 0 < timing["inference_time"] < timing["round_trip"]


def test_the_c_example_is_not_taken_for_the_policy_that_was_asked_for(harness, c_computer):
    rig = harness("indi", computer=c_computer)
    result = rig.grade(rig.match(make_case(duration=0.2)))
    assert result["verdict"] == "rig_error"
    assert "policy is c_example" in result["checks"][0]["measured"]
