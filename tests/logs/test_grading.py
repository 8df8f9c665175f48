"""What may pass, and what may not."""

import struct
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from benchmarks.log_files import ERROR, Flown, flown, write_dataflash, write_table, write_tlog, write_ulog
from hil.cli import app
from hil.grade.statistics import compare_unpaired
from hil.records.gate import Required, Terms, decide
from hil.records.history import history
from hil.spec.errors import InputError


@pytest.fixture
def log(tmp_path):
    return lambda flight, name="a.ulg", **options: write_ulog(tmp_path / name, flight, **options)


def test_limits_decide_and_without_them_nothing_passes(log, grade):
    file = log(flown())
    entry = grade(file)
    assert (entry["verdict"], entry["crash_rate_below"]) == ("pass", None)
    assert grade(file, limits="expect: {position_rms: {max: 12 cm}}")["verdict"] == "fail"
    assert grade(file, limits=None)["verdict"] == "inconclusive"
    assert grade(file, limits="expect: {position_rms: {max: 1 m, pass_rate: 90 %}}")["verdict"] == "inconclusive"


@pytest.mark.parametrize("metric", ["energy: {max: 1 kJ}", "rise_time: {max: 9 s}", "delay_margin: {min: 0 s}"])
def test_a_metric_that_the_log_lacks_is_not_gradable(metric, log, grade):
    entry = grade(log(flown()), limits=f"expect: {{{metric}}}")
    assert entry["verdict"] == "inconclusive" and "not gradable" in entry["said"]


def test_no_flight_and_no_setpoint_are_not_an_error_of_zero(log, grade):
    grounded, unasked = flown(), flown()
    grounded.flying[:], unasked.wanted[:] = False, np.nan
    for flight, missing in ((grounded, "no flight"), (unasked, "no position setpoint")):
        entry = grade(log(flight))
        assert (entry["verdict"], entry["values"]["position_rms"]) == ("inconclusive", None)
        assert "not gradable" in entry["said"] and missing in entry["said"]


def without(flight, lost):
    return Flown(*(part[~lost] for part in vars(flight).values()))


@pytest.mark.parametrize("hole", ["gap", "blank", "no setpoint", "many short gaps"])
def test_holes_neither_lower_the_error_nor_pass(hole, log, grade):
    flight = flown()
    lost = (flight.time % 1 > 0.84) if hole == "many short gaps" else (flight.time > 8) & (flight.time < 10)
    if "gap" in hole:
        flight = without(flight, lost)
    else:
        (flight.position if hole == "blank" else flight.wanted)[lost] = np.nan
    entry = grade(log(flight))
    assert (entry["verdict"], entry["values"]["position_rms"]) == ("inconclusive", pytest.approx(0.13, rel=1e-3))
    assert grade(log(flight), limits="expect: {position_rms: {max: 10 cm}}")["verdict"] == "fail"


def test_a_reset_is_charged_to_the_time_before_it(log, grade):
    flight = flown()
    after = flight.time >= 10
    flight.position[after, 0] += 0.5
    flight.wanted[after, 0] += 0.5
    entry = grade(file := log(flight, resets=after))
    assert entry["verdict"] == "inconclusive" and "reset its position" in entry["said"]
    assert grade(file, limits="expect: {position_rms: {max: 55 cm}}")["verdict"] == "pass"


def test_windows_count_from_take_off_or_are_chosen(log, grade):
    flight = flown()
    flight.wanted[flight.time < 6, 0] += 1
    file, limits = log(flight), "expect: {position_max: {max: 15 cm}}\n"
    assert grade(file, limits=limits + "settle: 3.9 s")["verdict"] == "fail"
    assert grade(file, limits=limits + "settle: 4.1 s")["verdict"] == "pass"
    assert grade(file, "--from=6.1", limits=limits)["verdict"] == "pass"
    assert grade(file, limits=limits + "settle: 30 s")["verdict"] == "inconclusive"
    for window in (("--from=7", "--until=40"), ("--from=18.2", "--until=19.5"), ("--from=50",)):
        assert grade(file, *window, limits=limits)["verdict"] == "inconclusive"


def test_a_whole_scenario_gives_its_limits_and_bounds(log, grade):
    scenario = {"vehicle": "x500", "duration": "10 s", "setpoint": [{"at": "0 s", "position": [0, 0, 1]}]}
    scenario["expect"], flight = {"attitude_rms": {"max": "3 deg"}}, flown()
    assert grade(log(flight), limits=scenario)["verdict"] == "pass"
    flight.wanted[500:520, 0] += 6
    assert grade(log(flight), limits=scenario)["crashes"] == 1


def test_an_excerpt_must_last_as_long_as_the_scenario(tmp_path, grade):
    flight = flown()
    file, limits = (
        write_table(tmp_path / "a.csv", without(flight, abs(flight.time - 10) > 3)),
        "expect: {z_rms: {max: 1}}",
    )
    assert grade(file, limits=f"duration: 5 s\n{limits}")["verdict"] == "pass"
    assert grade(file, limits=f"duration: 9 s\n{limits}")["verdict"] == "inconclusive"


@pytest.mark.parametrize("mishap", ["over 2 m/s", "rotor hit", "told to climb"])
def test_mishaps_fail_whatever_the_limits(mishap, log, grade):
    flight = flown()
    if mishap == "over 2 m/s":  # the motors stop at 1.5 m
        flight.position[:, 2] = np.where(flight.time > 9, np.clip(1.5 - 4.9 * (flight.time - 18).clip(0) ** 2, 0, 9), 0)
    elif mishap == "rotor hit":
        flight.attitude = flight.attitude * Rotation.from_rotvec(np.outer(flight.time > 18.2, [3, 0, 0]))
    else:
        flight.position[:, 2] *= 0.1
    entry = grade(log(flight), limits="expect: {x_rms: {max: 1 m}}")
    assert entry["verdict"] == "fail" and mishap in entry["said"]


def test_flights_against_others_need_ten_a_side(tmp_path, log, grade):
    draw, files = np.random.default_rng(0), {}
    for side, count, size in (("new", 10, 0.5), ("old", 12, 1.0)):
        (tmp_path / side).mkdir()
        for i in range(count):
            flight = flown(10, 10)
            flight.wanted = flight.position - ERROR * size * draw.lognormal(sigma=0.1)
            files.setdefault(side, []).append(log(flight, f"{side}/{i}.ulg"))
    limits = "expect: {position_rms: {vs_baseline: 0.8}}"
    entry = grade(*files["new"], "--baseline=old", limits=limits)
    low, high = entry["metrics"]["position_rms"]["interval"]
    assert entry["verdict"] == "pass" and low < 0.5 < high
    assert grade(*files["old"], "--baseline=new/*.ulg", limits=limits)["verdict"] == "fail"
    one = grade(files["new"][0], "--baseline=old", limits=limits)
    assert (one["verdict"], one["metrics"]["position_rms"]["interval"]) == ("inconclusive", None)
    assert grade(*files["new"], limits=limits)["verdict"] == "inconclusive"
    with pytest.raises(InputError, match="same flight"):
        grade(*files["new"][:1] * 10, "--baseline=old", limits=limits)


@pytest.mark.parametrize(("ours", "theirs"), [(10, 10), (10, 40), (40, 10)])
def test_skewed_flights_at_the_limit_rarely_pass(ours, theirs):
    draw = np.random.default_rng(1)
    found = [compare_unpaired(draw.lognormal(size=ours), 2 * draw.lognormal(size=theirs), 0.5) for _ in range(300)]
    assert np.mean([each.at_most_limit is True for each in found]) < 0.05
    assert np.mean([each.at_most_limit is False for each in found]) < 0.05


def test_the_record_is_drawn_again_and_is_no_evidence_for_a_gate(tmp_path, log, grade):
    entry = grade(log(flown()))
    assert CliRunner().invoke(app, ["report", "--format=html,markdown,junit,csv"]).exit_code == 0
    assert "own estimate" in (tmp_path / "reports/latest/report.html").read_text()
    # Even for a rig of the same name, and the log's own file as the policy.
    policy = entry["logs"]["policy"][0]["sha256"]
    wanted = Required(entry["id"], 1, entry["sha256"], "", policy, "", "", "as logged", {})
    terms = Terms({"logs": [wanted]}, {"logs": {}}, timedelta(1), needs_computer=False, needs_vehicle_check=False)
    decision = decide(history(tmp_path / "reports"), terms)
    assert decision.answer == "NO-GO" and decision.reasons == ["limits: flown on logs only with another policy"]


@pytest.mark.parametrize(
    ("write", "message", "fields", "values", "cause"),
    [
        (write_ulog, "vehicle_status", "failure_detector_status", [2], "loss of attitude"),
        (write_ulog, "actuator_armed", "manual_lockdown", [1], "kill switch"),
        (write_ulog, "actuator_armed", "force_failsafe", [1], "terminated"),
        (write_dataflash, "ERR", "Subsys,ECode", [12, 1], "detected a crash"),
        (write_dataflash, "EV", "Id", [54], "kill switch"),
        (write_dataflash, "EV", "Id", [51], "parachute"),
        (write_ulog, "failure_detector_status", "fd_pitch", [1], "loss of attitude"),
    ],
)
def test_the_autopilots_alarm_fails_a_flight_but_not_before_take_off(write, message, fields, values, cause, grade):
    flight = flown()
    for at, verdict in ((0.5, "pass"), (10, "fail")):
        raised = np.outer(abs(flight.time - at) < 0.1, values)
        entry = grade(write(Path("a.log"), flight, **{message: (fields, raised)}))
        assert (entry["verdict"], cause in str(entry)) == (verdict, verdict == "fail")


def test_missing_terrain_data_is_no_crash(grade):
    flight = flown()
    error = "Subsys,ECode", np.outer(abs(flight.time - 10) < 0.1, [21, 2])
    assert grade(write_dataflash(Path("a.bin"), flight, ERR=error))["verdict"] == "pass"


@pytest.mark.parametrize("cause", ["terminated", "parachute"])
def test_an_alarm_in_telemetry_fails_a_flight(cause, grade):
    file, link = write_tlog(Path("a.tlog"), flown(rate=10)), mavlink.MAVLink(None, 1, 1)
    if cause == "terminated":
        said = [link.heartbeat_encode(2, mavlink.MAV_AUTOPILOT_PX4, 128, 0, mavlink.MAV_STATE_FLIGHT_TERMINATION)]
    else:
        said = [link.heartbeat_encode(2, 3, 128, 0, 4), link.statustext_encode(6, b"Parachute: Released")]
    stamp = struct.pack(">Q", round(1e6 * (1.8e9 + 10)))
    file.write_bytes(file.read_bytes().replace(stamp, b"".join(stamp + one.pack(link) for one in said) + stamp, 1))
    entry = grade(file)
    assert entry["verdict"] == "fail" and cause in str(entry)
