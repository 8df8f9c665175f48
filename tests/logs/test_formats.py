"""Each format, as written by an independent writer, gives the same flight."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from benchmarks import log_files
from benchmarks.log_files import ERROR, MAPPING, ROLL_ERROR, flown
from helpers import fly, make_case, write
from hil.cli import app
from hil.flight.table import write_csv
from hil.grade.metrics import Request, measure
from hil.grade.tracking import Tracking
from hil.logs.reading import read_log
from hil.review.inspection import inspect
from hil.spec.errors import InputError

WRITERS = {
    "new.ulg": log_files.write_ulog,
    "old.ulg": partial(log_files.write_ulog, old=True),
    "new.bin": log_files.write_dataflash,
    "old.bin": partial(log_files.write_dataflash, old=True),
    "new.tlog": log_files.write_tlog,
    "old.tlog": partial(log_files.write_tlog, old=True),
    "table.csv": log_files.write_table,
    "table.parquet": log_files.write_table,
}
FLIGHT = flown(rate=20)


def assert_pose(log, flight):
    channels = log.flight.channels
    assert channels["position"].time == pytest.approx(flight.time, abs=1e-5)
    assert pytest.approx(flight.position, abs=1e-4) == channels["position"].values[:, :, 0].T
    read = Rotation.from_quat(np.roll(channels["attitude"].values[:, :, 0].T, -1, axis=1))
    assert (read.inv() * flight.attitude).magnitude().max() < 1e-4


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_flight_and_its_errors(name, tmp_path, mapping, grade):
    file = WRITERS[name](tmp_path / name, FLIGHT)
    log = read_log(file, mapping)
    assert_pose(log, FLIGHT)
    assert log.airborne == [pytest.approx((2, 18), abs=1e-3)]
    entry = grade(file, limits="expect: {x_rms: {max: 1}, y_rms: {max: 1}, z_max: {max: 1}, roll_rms: {max: 3 deg}}")
    assert entry["verdict"] == "pass"
    assert list(entry["values"].values()) == pytest.approx([*abs(ERROR), ROLL_ERROR, 0.13, ROLL_ERROR], rel=1e-3)
    assert "own estimate" in entry["said"]


@pytest.mark.parametrize("name", ["new.ulg", "new.bin", "new.tlog", "table.csv"])
def test_a_log_that_is_cut_anywhere_gives_its_start_and_does_not_pass(name, tmp_path, grade):
    file = WRITERS[name](tmp_path / name, FLIGHT)
    whole = file.read_bytes()
    for size in (len(whole) // 2, len(whole) - 30):
        file.write_bytes(whole[:size])
        entry = grade(file)
        assert entry["verdict"] == "inconclusive"
        assert entry["values"]["position_rms"] == pytest.approx(0.13, rel=1e-3)
    assert "cut off" in entry["logs"]["policy"][0]["damage"]
    assert grade(file, "--until=18.5s")["verdict"] == "pass"


@pytest.mark.parametrize("name", ["new.ulg", "new.bin", "new.tlog", "table.csv"])
def test_a_log_that_stops_cleanly_in_the_air_does_not_pass(name, tmp_path, grade):
    flight = flown(rate=20)
    flight.flying[100:] = True
    entry = grade(WRITERS[name](tmp_path / name, flight))
    assert entry["verdict"] == "inconclusive" and "ends in the air" in entry["said"]


@pytest.mark.parametrize("name", ["new.ulg", "new.bin", "new.tlog"])
def test_garbage_is_marked_and_nothing_is_printed(name, tmp_path, capfd):
    file, draw = WRITERS[name](tmp_path / name, FLIGHT), np.random.default_rng(1)
    whole = file.read_bytes()
    for at in draw.integers(2000, len(whole) - 2000, 15):
        file.write_bytes(whole[:at] + draw.bytes(300) + whole[at + 300 :])
        assert json.loads(json.dumps(inspect(file), allow_nan=False))["damage"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("content", [b"", b"ULog\x01\x12\x35", b"\xa3\x95\x80\x01", b"PAR1", b"\1\0\2" * 99, b"hello"])
def test_what_is_no_log_is_refused_by_name(content, tmp_path):
    (file := tmp_path / "flight.log").write_bytes(content)
    with pytest.raises(InputError, match=r"flight\.log"):
        read_log(file)


def test_a_target_that_is_masked_is_no_setpoint(tmp_path, grade):
    entry = grade(log_files.write_tlog(tmp_path / "a.tlog", FLIGHT, type_mask=0b11))
    assert entry["verdict"] == "inconclusive"
    assert entry["values"]["position_rms"] is None and entry["values"]["z_rms"] == pytest.approx(0.12, rel=1e-3)


@pytest.mark.parametrize(
    "write_capture", [log_files.write_vicon, partial(log_files.write_vicon, quaternion=True), log_files.write_motive]
)
def test_motion_capture_exports(write_capture, tmp_path):
    file = write_capture(tmp_path / "a.csv", 20, FLIGHT.position, FLIGHT.attitude)
    assert_pose(read_log(file), FLIGHT)
    file.write_text(file.read_text("utf-8-sig").replace(",", ";").replace(".", ","))
    assert_pose(read_log(file), FLIGHT)


@pytest.mark.parametrize("write_capture", [log_files.write_vicon, log_files.write_motive])
def test_a_capture_is_read_past_titles_blank_lines_and_remarks(write_capture, tmp_path):
    file = write_capture(tmp_path / "a.csv", 20, FLIGHT.position, FLIGHT.attitude)
    lines = file.read_text("utf-8-sig").splitlines()
    file.write_text("\n\n".join(["Tuesday", *lines[:99], "second lap", *lines[99:]]))
    assert_pose(read_log(file), FLIGHT)
    file.write_text("\n".join([*lines[:99], lines[99].replace(",", "?,", 2), *lines[100:]]))
    with pytest.raises(InputError, match=r"csv:100: .* is not a number"):
        read_log(file)


@pytest.mark.parametrize("order", ["XYZ", "YXZ", "ZYX"])
def test_motives_euler_angles_turn_about_the_bodys_own_axes(order, tmp_path):
    to_y_up = Rotation.from_rotvec([-np.pi / 2, 0, 0])
    angles = (to_y_up * FLIGHT.attitude * to_y_up.inv()).as_euler(order, degrees=True)  # capitals are intrinsic
    by_axis = angles[:, [order.index(axis) for axis in "XYZ"]]
    header = [
        f"Format Version,1.23,Rotation Type,{order},Length Units,Meters,Coordinate Space,Global\n",
        *(f",{label}" + f",{cell}" * 6 for label, cell in (("Type", "Rigid Body"), ("Name", "quad"), ("ID", "1"))),
        "," + ",Rotation" * 3 + ",Position" * 3,
        "Frame,Time (Seconds),X,Y,Z,X,Y,Z",
    ]
    rows = np.column_stack([np.arange(len(angles)), FLIGHT.time, by_axis, to_y_up.apply(FLIGHT.position)])
    np.savetxt(file := tmp_path / "a.csv", rows, "%.6f", ",", header="\n".join(header), comments="")
    assert_pose(read_log(file), FLIGHT)
    file.write_text(file.read_text().replace("X,Y,Z,X", "X,Y,,X"))
    with pytest.raises(InputError, match="rotation is missing"):
        read_log(file)


def test_ardupilots_ang_stands_before_att(tmp_path):
    """It is the attitude controller's own record."""
    desired_then_actual = np.tile([10.0, 13.0, -5.0, -5.0, 90.0, 90.0, 0.0025], (len(FLIGHT.time), 1))
    message = "DesRoll,Roll,DesPitch,Pitch,DesYaw,Yaw,Dt", desired_then_actual
    channels = read_log(log_files.write_dataflash(tmp_path / "a.bin", FLIGHT, ANG=message)).flight.channels
    for name, roll in (("attitude", 13), ("attitude_setpoint", 10)):
        read = Rotation.from_quat(channels[name].values[:, :, 0].T, scalar_first=True).as_euler("xyz", degrees=True)
        assert read == pytest.approx(np.tile([roll, 5, 0], (len(read), 1)), abs=1e-3)  # facing east, nose down


@pytest.mark.parametrize("old", [False, True])
def test_the_estimate_follows_a_switch_of_ekf_core(old, tmp_path, grade):
    """The second core is 50 cm further north, and takes over at 10 s."""
    switched, ones = FLIGHT.time >= 10, np.ones((len(FLIGHT.time), 1))
    first = FLIGHT.position[:, [1, 0, 2]] * [1, 1, -1]
    second, status = first + np.array([0.5, 0, 0]), np.column_stack([0 * ones, 0 * ones, switched])
    if old:
        cores = {"NKF6": ("PN,PE,PD", second), "NKF4": ("OFN,OFE,PI", status)}
    else:
        cores = {
            "XKF1": ("C,PN,PE,PD", np.hstack([0 * ones, first])),
            "CORE": ("C,PN,PE,PD", np.hstack([ones, second])),
            "XKF4": ("C,OFN,OFE,PI", np.hstack([0 * ones, status])),
        }
    file = log_files.write_dataflash(tmp_path / "a.bin", FLIGHT, old, **cores)
    # The writer gives each kind one record a sample, so the second core's are renumbered as XKF1.
    if not old:
        file.write_bytes(file.read_bytes().replace(b"\xa3\x95\x04", b"\xa3\x95\x02"))
    log = read_log(file)
    expected = FLIGHT.position + np.outer(switched, [0, 0.5, 0])
    assert pytest.approx(expected, abs=1e-4) == log.flight.channels["position"].values[:, :, 0].T
    assert (log.resets, log.damage) == ([pytest.approx(10)], "")
    entry = grade(file)
    assert entry["verdict"] == "inconclusive" and "reset its position" in entry["said"]


@pytest.mark.parametrize(("first", "message"), [(0, "csv:101: a second trial"), (3, "csv:101: .*five header lines")])
def test_a_second_header_does_not_end_a_capture_in_silence(first, message, tmp_path):
    file = log_files.write_vicon(tmp_path / "a.csv", 20, FLIGHT.position, FLIGHT.attitude)
    lines = file.read_text("utf-8-sig").splitlines()
    file.write_text("\n".join([*lines[:100], *lines[first:5], *lines[100:]]))
    with pytest.raises(InputError, match=message):
        read_log(file)


def test_nexus_sections_and_their_units(tmp_path):
    text = """
        Devices
        1000
        ,,Plate
        Frame,Sub Frame,Fx
        ,,N
        1,0,5.5
        ,,,
        Segments
        200
        ,,a:one,,,,,,b:two,,,,,
        Frame,Sub Frame,RX,RY,RZ,TX,TY,TZ,RX,RY,RZ,TX,TY,TZ
        ,,deg,deg,deg,mm,mm,mm,deg,deg,deg,cm,cm,cm
        7,0,,,,,,,0,0,180,10,20,30
        9,0,0,0,0,1,2,3,0,0,180,11,20,30

        Trajectories
        200
        ,,m,,
        Frame,Sub Frame,X,Y,Z
        ,,mm,mm,mm
        7,0,1,1,1
        """
    log = read_log(write(tmp_path, "a.csv", text), body="b:two")
    assert (log.bodies, log.duration) == ({"a:one": 1, "b:two": 0}, pytest.approx(0.01))
    assert log.flight.channels["position"].values[:, 0, 0] == pytest.approx([0.1, 0.2, 0.3])
    assert log.flight.channels["attitude"].values[:, 0, 0] == pytest.approx([0, 0, 0, 1])


def test_inspect_finds_occlusions_frozen_poses_and_flips(tmp_path):
    flight = flown(rate=100)
    flight.position[500:530] = np.nan
    flight.position[800:820] = flight.position[799]
    flips = np.zeros((len(flight.time), 3))
    flips[1200:1250, 2] = np.pi
    file = log_files.write_vicon(
        tmp_path / "a.csv", 100, flight.position, flight.attitude * Rotation.from_rotvec(flips)
    )
    found = json.loads(CliRunner().invoke(app, ["inspect", str(file), "--json"]).stdout)
    assert (found["duration"], found["rate"]) == pytest.approx((20, 100))
    assert np.array(found["occlusions"]) == pytest.approx(np.array([[5, 5.3], [8, 8.2]]))
    assert found["flips"] == [pytest.approx([12, 12.5])]
    assert not found["gradable"] and "no position setpoint" in found["not_gradable"]["position_rms"]


@pytest.mark.parametrize(
    ("old", "new", "asked"),
    [
        ("world: enu", "", "'world' is missing"),
        ("body: flu", "", "body's axes"),
        ("z], unit: m", "z]", "which unit"),
        (", form: xyzw", "", "'form'"),
        ("euler, unit: deg", "euler", "which unit"),
        ("[x, y, z]", "[x, y, zz]", "no column is 'zz'"),
        ("[x, y, z]", "[x, y]", "expected 3"),
        ("z], unit: m", "z], unit: m, range: [0, 9]", "only a motor command"),
        ("columns: flying", "columns: []", "expected 1"),
    ],
)
def test_a_mapping_leaves_nothing_to_guess(old, new, asked, tmp_path):
    with pytest.raises(InputError, match=asked):
        read_log(
            log_files.write_table(tmp_path / "a.csv", FLIGHT), write(tmp_path, "m.yaml", MAPPING.replace(old, new))
        )


def test_a_header_is_matched_by_its_words_and_must_agree_on_the_unit(tmp_path, mapping):
    frame = pd.read_csv(file := log_files.write_table(tmp_path / "a.csv", FLIGHT)).astype({"flying": bool})
    frame.rename(columns={"x": "X [m]", "t": "t_ms", "roll": "Roll (°)"}).to_csv(file, index=False)
    assert_pose(log := read_log(file, mapping), FLIGHT)
    assert log.airborne == [pytest.approx((2, 18))]
    frame.rename(columns={"x": "x (mm)"}).to_csv(file, index=False)
    with pytest.raises(InputError, match=r"'x \(mm\)' is in mm, and the mapping says m"):
        read_log(file, mapping)


def test_times_that_a_spreadsheet_rounded_hide_no_error(tmp_path, grade):
    flight = flown()
    flight.position[502] += 1
    frame = pd.read_csv(file := log_files.write_table(tmp_path / "a.csv", flight))
    frame.assign(t=frame.t // 100 * 100).to_csv(file, index=False)
    entry = grade(file, limits="expect: {position_max: {max: 15 cm}}")
    assert entry["verdict"] == "inconclusive" and "times are blank, repeat or go backwards" in entry["said"]


def test_a_log_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.logs.reading.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="larger than"):
        read_log(log_files.write_ulog(tmp_path / "a.ulg", FLIGHT))


def test_a_table_without_a_mapping_is_asked_about(tmp_path):
    file = log_files.write_table(tmp_path / "a.csv", FLIGHT)
    with pytest.raises(InputError, match="--mapping"):
        read_log(file)
    assert inspect(file)["duration"] is None


def test_a_setpoint_that_is_slower_than_its_table_is_held(tmp_path, grade):
    frame = pd.read_csv(file := log_files.write_table(tmp_path / "a.csv", flown(rate=100)))
    frame.loc[frame.index % 2 == 1, ["xd", "yd", "zd"]] = np.nan
    frame.to_csv(file, index=False)
    assert grade(file)["verdict"] == "pass"


def test_a_simulated_flight_gives_the_same_metrics_from_its_table(tmp_path, grade):
    case = make_case(
        duration="5 s", setpoint=[{"at": "0 s", "position": [0, 0, 1.5]}, {"at": "1 s", "position": [0.5, 0, 1.5]}]
    )
    flight = fly(case)
    write_csv({"policy": flight, "baseline": fly(case, "pid")}, tmp_path / "a.csv")
    metrics = ("position_rms", "attitude_rms", "rise_time", "overshoot", "oscillation", "energy")
    entry = grade(tmp_path / "a.csv", limits={"expect": {metric: {} for metric in metrics}})
    simulated = {metric: measure(Tracking(flight), Request(metric, 0, 5))[0] for metric in metrics}
    assert entry["values"] == pytest.approx(simulated, rel=0.01)
    write_csv({"policy": flight.until(3), "baseline": flight}, tmp_path / "a.csv")
    assert "as after a crash" in grade(tmp_path / "a.csv")["logs"]["policy"][0]["damage"]
    file = tmp_path / "a.csv"
    file.write_text(file.read_text().replace("policy", "Total", 1))
    with pytest.raises(InputError, match="csv:2: this row's side is neither"):
        read_log(file)
