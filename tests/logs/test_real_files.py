"""Other people's recordings, against values that were worked out without hil."""

import csv

import numpy as np
import pandas as pd
import pytest
from pymavlink import DFReader
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation, Slerp

from benchmarks.log_files import write_vicon
from helpers import ROOT, write
from hil.logs.alignment import with_truth
from hil.logs.log import within
from hil.logs.reading import read_log
from hil.logs.tlog_frames import read_frames
from hil.review.evidence import evidence_for
from hil.review.inspection import inspect

DATA = ROOT.parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real recordings are not beside this checkout")
FLIGHTS = ["circle_slow", "figure8_fast", "trefoil_slow", "ramp_never_climbs"]
ESTIMATE = """
    world: z_up
    body: flu
    time: {columns: t, unit: s}
    attitude:
      columns: [att_stateEstimate_qx, att_stateEstimate_qy, att_stateEstimate_qz, att_stateEstimate_qw]
      form: xyzw
    position: {columns: [est_stateEstimate_x, est_stateEstimate_y, est_stateEstimate_z], unit: m}
    """


def assert_reference(name, **found):
    with (DATA / "MANIFEST.tsv").open() as stream:
        (row,) = (row for row in csv.DictReader(stream, delimiter="\t") if row["file"] == name)
    reference = dict(pair.split("=") for pair in row["reference_values"].split(";"))
    for key, value in found.items():
        assert np.ravel(value) == pytest.approx([float(part) for part in reference[key].split("/")], rel=0.02), key


def values(log, name):
    return log.flight.channels[name].values[:, :, 0]


def path(position):
    return np.nansum(np.linalg.norm(np.diff(position), axis=0))


@pytest.mark.parametrize("name", ["px4_1_11_vtol_hop", "px4_1_15_simulated_flight", "px4_1_16_quad_flight"])
def test_ulogs(name, grade):
    log = read_log(DATA / (name := f"logs/{name}.ulg"))
    metrics = grade(log.file)["values"]
    used = {error: evidence_for(log, f"{error}_rms", log.airborne)[0].flight for error in ("position", "attitude")}
    counts = {error: len(flight.channels[error].time) if flight else 0 for error, flight in used.items()}
    height = values(log, "position")[2]
    assert not log.damage and (metrics["position_rms"] is None) == (not counts["position"])
    assert_reference(
        name,
        duration_s=inspect(log.file)["duration"],
        dropouts=int(log.facts["dropouts"]),
        simulated=int(log.simulated),
        airborne_s=np.diff(log.airborne).sum(),
        pos_rows=len(height),
        att_rows=values(log, "attitude").shape[1],
        z_range_m=np.nanmax(height) - np.nanmin(height),
        pos_n=counts["position"],
        att_n=counts["attitude"],
        att_rms_deg=np.degrees(metrics["attitude_rms"]),
        **({"pos_rms_m": metrics["position_rms"]} if counts["position"] else {}),
    )


def test_dataflash(grade):
    log = read_log(DATA / (name := "logs/arducopter_flight.bin"))
    metrics = grade(log.file, limits="expect: {roll_rms: {max: 1 deg}, pitch_rms: {max: 2 deg}}")["values"]
    assert_reference(
        name,
        duration_s=log.duration,
        simulated=int(log.simulated),
        att_rows=values(log, "attitude").shape[1],
        rcou_rows=values(log, "motor_command").shape[1],
        ctun_alt_range_m=np.ptp(values(log, "position")[2]),
        roll_rms_deg=np.degrees(metrics["roll_rms"]),
        pitch_rms_deg=np.degrees(metrics["pitch_rms"]),
    )


@pytest.mark.parametrize("name", FLIGHTS)
def test_nanobench(name, tmp_path, grade):
    log, climbs = read_log(DATA / (name := f"flights/nanobench_{name}.csv")), "never" not in name
    entry = grade(log.file, limits="expect: {position_rms: {max: 1 m}, position_max: {max: 2 m}}")
    assert entry["verdict"] == ("pass" if climbs else "fail")
    position, powered = values(log, "position"), within(log.flight.channels["position"].time, log.airborne)
    aloft, estimate = powered & (position[2] > 0.3), read_log(log.file, write(tmp_path, "m.yaml", ESTIMATE))
    means = {"airborne_mean_cmd": ("motor_command", aloft), "airborne_mean_vbat": ("voltage", aloft)}
    means = means if climbs else {"powered_mean_vbat": ("voltage", powered)}
    assert_reference(
        name,
        rows=position.shape[1],
        duration_s=log.duration,
        rate_hz=inspect(log.file)["rate"],
        powered_rows=powered.sum(),
        pos_rms_m=entry["values"]["position_rms"],
        pos_max_m=entry["values"]["position_max"],
        max_z_m=position[2].max(),
        estimator_rms_m=np.sqrt(((values(estimate, "position") - position)[:, powered] ** 2).sum(axis=0).mean()),
        **{key: values(log, signal)[:, rows].mean() for key, (signal, rows) in means.items()},
    )


def test_a_real_estimate_finds_an_added_offset(tmp_path):
    """The estimate has a lag of its own, so the offset is taken against that of the unshifted capture."""
    file = DATA / "flights/nanobench_circle_slow.csv"
    log, frame = read_log(file, write(tmp_path, "m.yaml", ESTIMATE)), pd.read_csv(file)
    time, found = frame.t - frame.t[0], []
    attitude = Slerp(time, Rotation.from_quat(frame[["qx", "qy", "qz", "qw"]].to_numpy(copy=True)))
    for start in (0, 1.2345):
        moments = np.arange(start, time.max(), 1 / 120)
        position = np.column_stack([np.interp(moments, time, frame[axis]) for axis in ("px", "py", "pz")])
        capture = read_log(write_vicon(tmp_path / "a.csv", 120, position, attitude(moments)))
        found.append(with_truth(log, capture)[1].offset)
    assert found[1] - found[0] == pytest.approx(1.2345, abs=0.001)


def test_nexus_markers():
    log = read_log(DATA / (name := "mocap/vicon_nexus_markers.csv"))
    position = values(log, "position")
    assert_reference(
        name,
        rate_hz=inspect(log.file)["rate"],
        rows=position.shape[1],
        duration_s=log.duration,
        bodies=len(log.bodies),
        occluded_total=sum(log.bodies.values()),
        first_path_m=path(position),
        first_mean_xyz_m=np.nanmean(position, axis=1),
    )


def test_motive():
    log = read_log(DATA / (name := "mocap/optitrack_motive_1_21.csv"))
    x, y, z = values(log, "position")
    assert_reference(
        name,
        rate_hz=inspect(log.file)["rate"],
        rows=len(x),
        duration_s=log.duration,
        bodies=len(log.bodies),
        occluded_per_body=list(log.bodies.values()),
        first_mean_xyz_m=[x.mean(), z.mean(), -y.mean()],  # the reference is in the file's axes, with y up
    )


def test_pose_table(tmp_path):
    file = DATA / (name := "mocap/vicon_quadrotor_pose_table.csv")
    text = """
        world: z_up
        body: flu
        reference: motion capture
        time: {columns: time, unit: ns}
        position: {columns: [vicon_x, vicon_y, vicon_z], unit: m}
        attitude: {columns: [vicon_rx, vicon_ry, vicon_rz, vicon_rw], form: xyzw}
        """
    mapping = write(tmp_path, "m.yaml", text)
    found, position = inspect(file, mapping), values(read_log(file, mapping), "position")
    assert_reference(name, duration_s=inspect(file)["duration"])
    assert_reference(
        name,
        rows=position.shape[1],
        duration_s=found["duration"],
        rate_hz=found["rate"],
        max_gap_s=found["signals"]["position"]["longest_interval"],
        repeated_poses=len(found["occlusions"]),
        path_m=path(position),
        max_z_m=position[2].max(),
    )


@pytest.mark.parametrize("name", ["arducopter-4.5.3b1-guided", "px4-v1.16.1-hitl-serial", "px4-v1.16.1-sitl-offboard"])
def test_telemetry_that_stops_after_lift_off_does_not_pass(name, grade):
    entry = grade(DATA / f"autopilot/{name}.tlog", limits="expect: {attitude_rms: {max: 90 deg}}")
    assert entry["verdict"] == "inconclusive" and "ends in the air" in entry["said"]
    assert not entry["logs"]["policy"][0]["damage"]


def test_dataflash_records_are_what_pymavlink_decodes_one_by_one():
    file = DATA / "logs/arducopter_flight.bin"
    with DFReader.DFReader_binary(str(file)) as reader:
        records = list(iter(lambda: reader.recv_match(type="ATT"), None))
    roll, pitch, yaw = np.array([[record.Roll, record.Pitch, record.Yaw] for record in records]).T
    expected = Rotation.from_euler("xyz", np.column_stack([roll, -pitch, 90 - yaw]), degrees=True)
    read = Rotation.from_quat(values(read_log(file), "attitude").T, scalar_first=True)
    assert (read.inv() * expected).magnitude().max() < 1e-9


def test_telemetry_frames_are_what_pymavlink_decodes_one_by_one():
    file, kind = DATA / "autopilot/px4-v1.16.1-sitl-offboard.tlog", "ATTITUDE"
    content, link, expected, at = file.read_bytes(), mavlink.MAVLink(None), [], 0
    while at < len(content):
        link.buf, link.buf_index = bytearray(), 0
        message = link.parse_char(content[at + 8 : at + 300])
        at += 8 + len(message.get_msgbuf())
        expected += [[message.time_boot_ms, message.roll, message.yaw]] if message.get_type() == kind else []
    read = read_frames(content, [kind])[0][1, 1][kind]
    assert [list(row) for row in read[["time_boot_ms", "roll", "yaw"]].tolist()] == expected != []
