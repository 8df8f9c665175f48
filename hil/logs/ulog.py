"""PX4's ULog, with the topic and field names of old and new releases."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from hil.logs.airborne import inferred
from hil.logs.axes import AUTOPILOT, quaternions
from hil.logs.log import CUT_OFF, Log, Recording
from hil.logs.parsers import contained
from hil.spec.units import UNITS

FORMAT = "PX4 ULog"
Topic = dict[str, np.ndarray]


def _array(name: str, count: int = 3) -> str:
    return " ".join(f"{name}[{i}]" for i in range(count))


_POSITION, _WANTED, _PATH = "vehicle_local_position", "vehicle_local_position_setpoint", "trajectory_setpoint"
# For each signal, the first of these that has values stands.
_SOURCES = (
    ("position", _POSITION, "x y z"),
    ("velocity", _POSITION, "vx vy vz"),
    ("attitude", "vehicle_attitude", _array("q", 4)),
    ("rates", "vehicle_angular_velocity", _array("xyz")),
    ("rates", "vehicle_attitude", "rollspeed pitchspeed yawspeed"),
    ("rates", "sensor_combined", _array("gyro_rad")),
    ("specific_force", "sensor_combined", _array("accelerometer_m_s2")),
    ("specific_force", "vehicle_acceleration", _array("xyz")),
    ("position_setpoint", _WANTED, "x y z"),
    ("position_setpoint", _PATH, _array("position")),
    ("position_setpoint", _PATH, "x y z"),
    ("velocity_setpoint", _PATH, _array("velocity")),
    ("velocity_setpoint", _PATH, "vx vy vz"),
    ("velocity_setpoint", _WANTED, "vx vy vz"),
    ("acceleration_setpoint", _PATH, _array("acceleration")),
    ("attitude_setpoint", "vehicle_attitude_setpoint", _array("q_d", 4)),
    ("attitude_setpoint", "vehicle_attitude_setpoint", "roll_body pitch_body yaw_body"),
    ("rates_setpoint", "vehicle_rates_setpoint", "roll pitch yaw"),
    ("voltage", "battery_status", "voltage_v"),
)
_VALID = {"position": "xy_valid xy_valid z_valid", "velocity": "v_xy_valid v_xy_valid v_z_valid"}
_RESETS = {_POSITION: ("xy_reset_counter", "z_reset_counter"), "vehicle_attitude": ("quat_reset_counter",)}
_SYNC = b"\x08\x00S" + ULog.SYNC_BYTES
_UPSET = "PX4 detected a loss of attitude"
# The topic, the field and its bits.
_ALARMS = (
    ("vehicle_status", "failure_detector_status", 0b11, _UPSET),
    *(("failure_detector_status", field, 1, _UPSET) for field in ("fd_roll", "fd_pitch")),
    *(("actuator_armed", field, 1, "the flight was terminated") for field in ("force_failsafe", "termination")),
    *(("actuator_armed", field, 1, "the kill switch was used") for field in ("manual_lockdown", "kill")),
)
_OTHERS = ("actuator_motors", "esc_status", "vehicle_land_detected")
_TOPICS = sorted({*(source[1] for source in _SOURCES), *(alarm[0] for alarm in _ALARMS), *_OTHERS})


class _Watched(io.BytesIO):
    """pyulog stops in silence at half a message, or at one that it cannot unpack."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.size, self.whole = len(content), True

    def close(self) -> None:
        if not self.closed:
            self.whole = not self.read(1)
        super().close()


class _Strict(ULog):  # type: ignore[misc]
    def _check_packet_corruption(self, header: Any) -> bool:
        """pyulog skips an unknown type of message as a newer one. Every type is a capital letter, though."""
        self._file_corrupt: bool = self._file_corrupt or not ord("A") <= header.msg_type <= ord("Z")
        corrupt, stream = super()._check_packet_corruption(header), self._file_handle
        # It would go back by a false length that ran past the end, and come to the same bytes again for ever.
        return bool(corrupt and stream.tell() < stream.size)


def _ends_between_messages(content: bytes, log: Any) -> bool:
    """Follows the lengths from the last sync mark, or from where data were appended after a hard fault."""
    mark = content.rfind(_SYNC)
    at, end = max(mark, 16, *log._appended_offsets), len(content)
    while at + 3 <= end:
        at += 3 + content[at] + (content[at + 1] << 8)
    return at == end


def _time(topic: Topic) -> np.ndarray:
    return topic["timestamp"] * 1e-6


def _add_signals(recording: Recording, topics: dict[str, Topic]) -> None:
    for signal, name, fields in _SOURCES:
        topic = topics.get(name, {})
        if signal in recording.series or not topic.keys() >= set(fields.split()):
            continue
        values = np.array([topic[field] for field in fields.split()], float)
        for part, flag in zip(values, _VALID.get(signal, "").split(), strict=False):
            part[topic.get(flag, np.ones(len(part))) == 0] = np.nan
        values = quaternions("euler", values) if "roll_body" in fields else values
        recording.add(signal, _time(topic), AUTOPILOT.converted(signal, values))


def _add_motors(recording: Recording, topics: dict[str, Topic]) -> None:
    if motors := topics.get("actuator_motors"):
        commands = np.array([values for field, values in motors.items() if field.startswith("control[")], float)
        if (used := np.flatnonzero(np.isfinite(commands).any(axis=1))).size:
            recording.add("motor_command", _time(motors), np.nan_to_num(commands[: used[-1] + 1]))  # NaN is stopped
    if escs := topics.get("esc_status"):
        fields = [f"esc[{i}].esc_rpm" for i in range(int(np.median(escs.get("esc_count", 0))))]
        if np.any(speeds := np.array([escs[field] for field in fields if field in escs], float)):
            turning = np.flatnonzero(speeds.any(axis=1))
            recording.add("rotor_speed", _time(escs), abs(speeds[: turning[-1] + 1]) * UNITS["rotor speed"]["rpm"])


def _add_events(recording: Recording, topics: dict[str, Topic]) -> None:
    for name, counters in _RESETS.items():
        for counter in topics.get(name, {}).keys() & set(counters):
            recording.resets += _time(topics[name])[1:][np.diff(topics[name][counter]) != 0].tolist()
    for name, field, bits, what in _ALARMS:
        if field in topics.get(name, {}):
            raised = np.diff((topics[name][field].astype(int) & bits).clip(0, 1), prepend=0) > 0
            recording.crashes += [(time, what) for time in _time(topics[name])[raised]]


def read_ulog(file: Path) -> Log:
    content = file.read_bytes()
    with contained(file, FORMAT), _Watched(content) as stream:
        log = _Strict(stream, _TOPICS)
    recording = Recording(file, FORMAT)
    # A false length can take pyulog to the end in one step, past all the sync marks.
    if log.file_corruption or not stream.whole or log._sync_seq_cnt < content.count(_SYNC):
        recording.damage.append("some of its messages are corrupt")
    elif not _ends_between_messages(content, log):
        recording.damage.append(CUT_OFF)
    ordered = sorted(log.data_list, key=lambda data: -data.multi_id)  # so that the first instance stands
    topics = {data.name: data.data for data in ordered if "timestamp" in data.data}
    with np.errstate(all="ignore"):
        _add_signals(recording, topics)
        _add_motors(recording, topics)
        _add_events(recording, topics)
    hardware, version = str(log.msg_info_dict.get("ver_hw", "")), log.get_version_info()
    recording.simulated = "SITL" in hardware or bool(log.initial_parameters.get("SYS_HITL", 0) > 0)
    recording.facts = {"hardware": hardware, "firmware": "PX4 " + ".".join(map(str, version[:3])) if version else ""}
    recording.facts["dropouts"] = str(len(log.dropouts))
    if "landed" in (detector := topics.get("vehicle_land_detected", {})):
        return recording.log((_time(detector), detector["landed"] == 0), "PX4's land detector", says_when_landed=True)
    return recording.log(*inferred(recording.series))
