import csv
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import typer

from helpers import HOVER, ROOT, command, latest_record, make_case, run, user_environment, write
from hil.cli import app
from hil.spec.errors import InputError
from policies.linear import onnx_policy


def commands_in(group):
    for name, member in group.commands.items():
        yield from commands_in(member) if hasattr(member, "commands") else [(name, member)]


def test_every_commands_help_has_an_example():
    commands = dict(commands_in(typer.main.get_group(app)))
    assert len(commands) > 20
    assert [name for name, member in commands.items() if not re.search(f"Example: .*hil .*{name}", member.help)] == []


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "hil", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0
    return set(re.findall(r"\| +([\w.]+)", done.stderr.decode()))


def test_the_quick_commands_import_nothing_slow():
    assert {"typer", "numpy", "pydantic"} & imported_by("--help") == {"typer"}
    slow = {"hil.sim", "llvmlite", "scipy", "pandas", "matplotlib", "pymavlink"}
    assert {"numpy", *slow} & imported_by("check", "scenarios/omav/hover.yaml") == {"numpy"}


def test_check_holds_a_scenario_to_a_rig_that_is_named(tmp_path):
    write(tmp_path, "rigs/slow.yaml", {"extends": str(ROOT / "rigs/realtime.yaml"), "computer": {"baud": 9600}})
    result = run(tmp_path, "hil", "check", write(tmp_path, "a.yaml", HOVER), "--rig=slow")
    assert (result.returncode, "the line is too slow" in result.stdout) == (2, True)


def test_only_the_first_run_says_that_it_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write(tmp_path, "scenarios/a.yaml", HOVER)
    said = [run(tmp_path, "pytest").stdout.count("this first run compiles") for _ in range(2)]
    shutil.rmtree(tmp_path / "cache")
    assert [*said, run(tmp_path, "hil", "fly", "scenarios/a.yaml").stdout.count("this first run compiles")] == [1, 0, 1]


def test_everything_shipped_checks():
    result = run(ROOT, "hil", "check", "scenarios", "fixtures", "rigs", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["errors"]) == (0, [])
    assert "thrust 2.25 times its weight" in report["files"]["fixtures/vehicles/omav.yaml"]


def test_check_names_every_bad_file(tmp_path):
    write(tmp_path, "scenarios/typo.yaml", {**HOVER, "setle": 1})
    write(tmp_path, "scenarios/leaning.yaml", {**HOVER, "setpoint": [{"position": [0, 0, 1], "roll": "60 deg"}]})
    varied = {"setpoint": [{"position": [0, 0, 1], "roll": 0}], "vary": {"setpoint.0.roll": {"choice": ["30 deg"]}}}
    write(tmp_path, "scenarios/varied.yaml", {**HOVER, **varied})
    quad = (ROOT / "fixtures/vehicles/x500.yaml").read_text()
    write(tmp_path, "one_way.yaml", quad.replace("spin: cw", "spin: ccw"))
    result = run(tmp_path, "hil", "check", ".")
    assert result.returncode == 2
    assert len(result.stdout.splitlines()) == 4
    for message in ("Did you mean 'settle'", "cannot hold a position while tilted", "cannot hold thrust, roll"):
        assert message in result.stdout


def test_fly_writes_a_plot_and_a_table(tmp_path):
    file = ROOT / "scenarios/sprayer/roll_step.yaml"
    assert "roll_step.yaml[50%]" in run(tmp_path, "hil", "fly", file).stdout
    result = json.loads(run(tmp_path, "hil", "fly", f"{file}[50%]", "--trial=5", "--json").stdout)
    assert (tmp_path / result["plot"]).read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((tmp_path / result["csv"]).read_text().splitlines()))
    assert [row["side"] for row in rows] == ["policy"] * 301 + ["baseline"] * 301
    assert float(rows[300]["attitude_x"]) == pytest.approx(0.0872, abs=0.005)
    assert float(rows[300]["tank_liquid [kg]"]) == 5


def test_fly_shows_a_crash(tmp_path):
    file = write(tmp_path, "heavy.yaml", {**HOVER, "payload": {"mass": "5 kg"}})
    result = run(tmp_path, "hil", "fly", file)
    assert result.returncode == 1
    assert "hit the ground" in result.stdout


def test_init_overwrites_nothing(tmp_path):
    mine = write(tmp_path, "README.md", "mine")
    assert run(tmp_path, "hil", "init", ".").returncode == 2
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")


def test_a_wheel_starts_a_project_that_passes_without_torch(tmp_path):
    pytest.importorskip("hatchling", reason="builds the wheel")
    site = tmp_path / "site"
    subprocess.run(command("build", "--no-isolation", "--outdir", tmp_path, ROOT), check=True, capture_output=True)
    install = ["install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl")]
    subprocess.run(command("pip", *install), check=True, capture_output=True)
    write(site, "torch.py", "raise SystemExit('torch was imported')")
    installed = {"env": {**user_environment(), "PYTHONPATH": os.fspath(site)}, "capture_output": True, "text": True}

    where = subprocess.run([sys.executable, "-c", "import hil; print(hil.__file__)"], cwd=tmp_path, **installed)
    assert where.stdout.startswith(str(site))
    subprocess.run(command("hil", "init", "d"), cwd=tmp_path, check=True, **installed)
    result = subprocess.run(command("pytest", "scenarios/", "--rig=sim"), cwd=tmp_path / "d", **installed)
    assert result.returncode == 0, result.stdout
    assert len(latest_record(tmp_path / "d")["scenarios"]) == 11
    assert (tmp_path / "d/.gitignore").exists()


@pytest.mark.parametrize(
    ("air", "key"),
    [
        ({"wind": {"speed": 5}}, "wind"),
        ({"wind": {"speed": 0}, "vary": {"wind.speed": {"uniform": [0, 9]}}}, "wind"),
        ({"fan": {"position": [0, 2, 1.5], "direction": [0, -1, 0], "speed": 6}}, "fan"),
        ({"events": [{"at": 1, "gust": {"speed": 6, "direction": [1, 0, 0], "duration": 0.5}}]}, "events"),
    ],
)
def test_moving_air_is_refused_for_a_vehicle_that_could_not_feel_it(tmp_path, air, key):
    quad = (ROOT / "fixtures/vehicles/x500.yaml").read_text()
    bare = str(write(tmp_path, "bare.yaml", re.sub(r"  drag: .*\n", "", quad)))
    make_case(vehicle=bare), make_case(vehicle=bare, actual={"drag_area": 0}, **air)
    with pytest.raises(InputError, match=f"{key}: x500 has no drag"):
        make_case(vehicle=bare, **air)


def test_check_finds_a_manifests_vehicle_by_its_name_and_takes_datasheet_units(tmp_path):
    typed = {"name": "Kestrel H6", "propeller": {"thrust_coefficient": "9.3745e-8 N/rpm²"}}
    write(tmp_path, "fixtures/vehicles/kestrel.yaml", {"extends": str(ROOT / "fixtures/vehicles/x500.yaml"), **typed})
    result = run(tmp_path, "hil", "check", onnx_policy(tmp_path, "p", vehicles="Kestrel H6"), "fixtures")
    assert result.returncode == 0
    assert "outputs on Kestrel H6" in result.stdout and "thrust 1.69 times" in result.stdout
