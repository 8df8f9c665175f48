import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import ROOT
from hil.cli.identify import app
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle
from identify.synthetic import ROTOR, SERVO, rotor_log, save, servo_log, swing_log

PENDULUM = ["inertia", "--mass=2kg", "--radius=20cm", "--length=1.5m"]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("x500", "omav"):
        shutil.copy(ROOT / f"fixtures/vehicles/{name}.yaml", tmp_path)


def identify(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_rotor_from_file_to_json_plot_and_vehicle(tmp_path):
    log = rotor_log()
    columns = {"t (ms)": 1000 * log.time, "throttle (%)": 100 * log.throttle, "rpm": log.speed * 30 / np.pi}
    save("sweep.csv", {**columns, "load": log.thrust})
    result = json.loads(identify("rotor", "sweep.csv", "--column=thrust=load:N", "--json", "--write=x500.yaml"))
    assert result["intervals"]["C_T"][0] < ROTOR["C_T"] < result["intervals"]["C_T"][1]
    assert result["C_M"] is None
    assert (tmp_path / result["plot"]).read_bytes().startswith(b"\x89PNG")
    vehicle = read_vehicle("x500.yaml", tmp_path)[0]
    assert vehicle.propeller.thrust_coefficient == pytest.approx(result["C_T"], rel=1e-4)
    assert vehicle.motor.lag == pytest.approx(ROTOR["lag"], rel=0.1)
    assert vehicle.propeller.torque_ratio == 0.016


def test_a_table_without_time_gives_no_response():
    log = rotor_log(rate=50)
    save("sweep.csv", {"throttle (%)": 100 * log.throttle, "speed (rad/s)": log.speed, "thrust (N)": log.thrust})
    result = json.loads(identify("rotor", "sweep.csv", "--json", "--no-plot"))
    assert result["C_T"] == pytest.approx(ROTOR["C_T"], rel=0.02)
    assert "no time" in result["undetermined"]["lag"]


def test_too_little_data_names_the_file():
    save("short.csv", {"rpm": [3000, 6000], "thrust (N)": [1, 4]})
    with pytest.raises(InputError, match=r"(?s)short.csv:1: .*good readings at 2 steady speeds"):
        identify("rotor", "short.csv")


def test_a_servo_from_file_to_text_plot_and_vehicle(tmp_path):
    log = servo_log()
    save("steps.csv", {"time (s)": log.time, "pwm": log.command, "angle (deg)": np.degrees(log.angle)})
    assert "Plot: reports/identify/steps.png" in identify("servo", "steps.csv", "--write=omav.yaml")
    assert (tmp_path / "reports/identify/steps.png").is_file()
    assert read_vehicle("omav.yaml", tmp_path)[0].servo.damping == pytest.approx(SERVO["damping"], rel=0.02)


def test_inertia_by_stopwatch_and_by_log_agree(tmp_path):
    for name, period in (("loaded", 1.5), ("empty", 1.2)):
        save(f"{name}.csv", dict(zip(("time (s)", "yaw"), swing_log(period=period), strict=True)))
    common = [*PENDULUM, "--platform-mass=500g+-1%", "--json"]
    timed = json.loads(identify(*common, "--period=30s±0.1s", "--platform-period=24s", "--swings=20"))
    logged = json.loads(identify(*common, "loaded.csv", "--platform-log=empty.csv", "--axis=z", "--write=x500.yaml"))
    assert timed["intervals"]["period"] == pytest.approx([1.495, 1.505])
    assert logged["inertia"] == pytest.approx(timed["inertia"], rel=1e-3)
    assert read_vehicle("x500.yaml", tmp_path)[0].inertia[2] == pytest.approx(timed["inertia"], rel=1e-3)
    assert (tmp_path / logged["plot"]).is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --period or a log"),
        (["--period=1.5kg"], "--period: .*is a mass"),
        (["--period=1500ms+-5"], "needs a unit"),
        (["--period=1.5s", "--platform-period=1s"], "give --platform-mass"),
        (["--period=1.5s", "--write=x500.yaml"], "needs --axis"),
    ],
)
def test_an_incomplete_pendulum_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        identify(*PENDULUM, *arguments)
