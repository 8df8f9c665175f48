"""One made-up flight with a known error, written in each format that hil reads."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyulog import ULog
from scipy.spatial.transform import Rotation

ERROR = np.array([0.03, -0.04, 0.12])  # m east, north and up: 13 cm
ROLL_ERROR = np.radians(2)
ON_GROUND = 2.0  # s at either end
_BOOT = 100.0  # s
_TO_NED, _TO_FRD = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]]), Rotation.from_rotvec([np.pi, 0, 0])

MAPPING = """
world: enu
body: flu
time: {columns: t, unit: ms}
airborne: {columns: flying}
position: {columns: [x, y, z], unit: m}
position_setpoint: {columns: [xd, yd, zd], unit: m}
attitude: {columns: [qx, qy, qz, qw], form: xyzw}
attitude_setpoint: {columns: [roll, pitch, yaw], form: euler, unit: deg}
"""


@dataclass
class Flown:
    """In ENU and FLU, with a row for each sample."""

    time: np.ndarray
    position: np.ndarray
    wanted: np.ndarray
    attitude: Rotation
    wanted_attitude: Rotation
    flying: np.ndarray


def flown(duration: float = 20.0, rate: float = 50.0, start: float = 0.0) -> Flown:
    time = start + np.arange(round((duration - start) * rate) + 1) / rate
    aloft = np.clip(np.minimum(time, duration - time) / ON_GROUND - 1, 0, 1)
    aloft = aloft * aloft * (3 - 2 * aloft)
    position = (aloft * [np.sin(1.3 * time), 0.7 * np.sin(2.1 * time + 1), 1.5 + 0.2 * np.sin(0.8 * time)]).T
    angles = np.array([0.2 * aloft * np.sin(time), 0.1 * aloft * np.cos(2 * time), 0.5 + 0.3 * np.sin(0.4 * time)])
    wanted = Rotation.from_euler("xyz", angles.T)
    flying = (time >= ON_GROUND) & (time < duration - ON_GROUND)
    return Flown(time, position, position - ERROR, wanted * Rotation.from_rotvec([ROLL_ERROR, 0, 0]), wanted, flying)


def _autopilots(flight: Flown) -> tuple[np.ndarray, np.ndarray, Rotation, Rotation]:
    positions = (points[:, [1, 0, 2]] * [1, 1, -1] for points in (flight.position, flight.wanted))
    return *positions, *(_TO_NED * attitude * _TO_FRD for attitude in (flight.attitude, flight.wanted_attitude))


def _wxyz(attitude: Rotation) -> np.ndarray:
    return np.roll(attitude.as_quat(), 1, axis=1)


def _interleaved(flight: Flown, kinds: list[tuple[bytes, np.ndarray]], mark: bytes = b"") -> bytes:
    """For each sample, a record of each kind: its header, the time in µs, and floats. `mark` is put in now and then."""
    stamps = np.rint((flight.time + _BOOT) * 1e6).astype("<u8")[:, None].view(np.uint8)
    columns = []
    for header, values in kinds:
        floats = np.ascontiguousarray(values, "<f4").reshape(len(stamps), -1).view(np.uint8)
        columns += [np.tile(np.frombuffer(header, np.uint8), (len(stamps), 1)), stamps, floats]
    return mark.join(rows.tobytes() for rows in np.array_split(np.hstack(columns), len(stamps) // 100 + 1))


def write_ulog(
    file: Path, flight: Flown, old: bool = False, resets: np.ndarray | None = None, **more: tuple[str, np.ndarray]
) -> Path:
    position, wanted, attitude, wanted_attitude = _autopilots(flight)
    counter = np.zeros(len(position)) if resets is None else resets
    topics = {
        "vehicle_local_position": ("x y z xy_reset_counter", np.column_stack([position, counter])),
        "trajectory_setpoint": ("x y z" if old else "[3]position", wanted),
        "vehicle_attitude": ("[4]q", _wxyz(attitude)),
        "vehicle_attitude_setpoint": ("roll_body pitch_body yaw_body", wanted_attitude.as_euler("xyz"))
        if old
        else ("[4]q_d", _wxyz(wanted_attitude)),
        "vehicle_land_detected": ("landed", ~flight.flying),
        **more,
    }

    def message(kind: bytes, body: bytes) -> bytes:
        return struct.pack("<H", len(body)) + kind + body

    formats, subscriptions, kinds = b"", b"", []
    for number, (name, (fields, values)) in enumerate(topics.items()):
        typed = "".join(f"float{f[:3]} {f[3:]};" if f[0] == "[" else f"float {f};" for f in fields.split())
        formats += message(b"F", f"{name}:uint64_t timestamp;{typed}".encode())
        subscriptions += message(b"A", struct.pack("<BH", 0, number) + name.encode())
        kinds.append((struct.pack("<HcH", 10 + 4 * values[0].size, b"D", number), values))
    records = _interleaved(flight, kinds, mark=message(b"S", ULog.SYNC_BYTES))
    file.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + formats + subscriptions + records)
    return file


def write_dataflash(file: Path, flight: Flown, old: bool = False, **more: tuple[str, np.ndarray]) -> Path:
    position, wanted, attitude, wanted_attitude = _autopilots(flight)
    degrees = np.hstack([each.as_euler("xyz", degrees=True) for each in (wanted_attitude, attitude)])
    pairs = np.stack([wanted, position], axis=2)
    messages = {
        "ATT": ("DesRoll,DesPitch,DesYaw,Roll,Pitch,Yaw", degrees),
        "NKF1" if old else "XKF1": ("PN,PE,PD", position),
        "CTUN": ("ThO,DAlt,Alt", np.column_stack([0.5 * flight.flying, -pairs[:, 2]])),
        **more,
    }
    if old:
        messages["NTUN"] = "DPosX,PosX,DPosY,PosY", 100 * pairs[:, :2]
    else:
        messages |= {f"PSC{axis}": (f"TP{axis},P{axis}", pairs[:, i]) for i, axis in enumerate("NED")}

    def described(number: int, length: int, *texts: str) -> bytes:
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, length, *map(str.encode, texts))

    formats, kinds = described(0x80, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns"), []
    for number, (name, (columns, values)) in enumerate(messages.items(), start=1):
        formats += described(number, 11 + 4 * values[0].size, name, "Q" + "f" * values[0].size, f"TimeUS,{columns}")
        kinds.append((bytes([0xA3, 0x95, number]), values))
    file.write_bytes(formats + _interleaved(flight, kinds))
    return file


def write_tlog(file: Path, flight: Flown, old: bool = False, type_mask: int = 0) -> Path:
    """With a ground station that claims to be an armed autopilot."""
    position, wanted, attitude, wanted_attitude = _autopilots(flight)
    vehicle, station, records = mavlink.MAVLink(None, 1, 1), mavlink.MAVLink(None, 255, 190), []
    angles, quaternions = attitude.as_euler("xyz"), _wxyz(wanted_attitude)
    for i, time in enumerate(flight.time):
        boot, stamp = round(1000 * (time + _BOOT)), struct.pack(">Q", round(1e6 * (1.8e9 + time)))
        messages = [
            vehicle.local_position_ned_encode(boot, *position[i], 0, 0, 0),
            vehicle.position_target_local_ned_encode(boot, 1, type_mask, *wanted[i], *[0] * 8),
            vehicle.attitude_encode(boot, *angles[i], 0, 0, 0),
            vehicle.attitude_target_encode(boot, 0, quaternions[i], 0, 0, 0, 0),
            vehicle.extended_sys_state_encode(0, 1 + int(flight.flying[i])),
        ]
        records += [stamp + message.pack(vehicle, force_mavlink1=old) for message in messages]
        records.append(stamp + station.heartbeat_encode(2, 3, 128, 0, 4).pack(station))
    file.write_bytes(b"".join(records))
    return file


def write_table(file: Path, flight: Flown) -> Path:
    """CSV or Parquet, for MAPPING."""
    degrees = flight.wanted_attitude.as_euler("xyz", degrees=True)
    parts = [1000 * flight.time, flight.flying, flight.position, flight.wanted, flight.attitude.as_quat(), degrees]
    names = ["t", "flying", "x", "y", "z", "xd", "yd", "zd", "qx", "qy", "qz", "qw", "roll", "pitch", "yaw"]
    frame = pd.DataFrame(np.column_stack(parts).round(6), columns=names)
    frame.to_parquet(file) if file.suffix == ".parquet" else frame.to_csv(file, index=False)
    return file


def _rows(*columns: np.ndarray) -> str:
    return pd.DataFrame(np.column_stack(columns)).to_csv(header=False, index=False, float_format="%.9g")


def write_vicon(file: Path, rate: float, position: np.ndarray, attitude: Rotation, quaternion: bool = False) -> Path:
    """Where the position is NaN, the body is occluded."""
    turn = np.where(np.isnan(position[:, :1]), np.nan, attitude.as_quat() if quaternion else attitude.as_rotvec())
    kind, axes, units = ("(Quaternion) ", "RX,RY,RZ,RW", ",,,") if quaternion else ("", "RX,RY,RZ", "rad,rad,rad")
    header = f"Objects\n{rate:g}\n,,Global Angle {kind}my quad:my quad,,,,,\nFrame,Sub Frame,{axes},TX,TY,TZ\n"
    frames = 1 + np.arange(len(position))
    text = f"{header},,{units},mm,mm,mm\n{_rows(frames, 0 * frames, turn, 1000 * position)}\n"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return file


def write_motive(file: Path, rate: float, position: np.ndarray, attitude: Rotation) -> Path:
    to_y_up, frames = Rotation.from_rotvec([-np.pi / 2, 0, 0]), np.arange(len(position))
    lines = [
        f"Format Version,1.23,Export Frame Rate,{rate:f},Rotation Type,Quaternion,Length Units,Millimeters\n",
        *("," + f",{cell}" * 7 for cell in ("Rigid Body", "quad", "1")),
        "," + ",Rotation" * 4 + ",Position" * 3,
        "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z",
        _rows(frames, frames / rate, (to_y_up * attitude * to_y_up.inv()).as_quat(), 1000 * to_y_up.apply(position)),
    ]
    file.write_text("\n".join(lines))
    return file
