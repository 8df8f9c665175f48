"""A ground station's telemetry log: MAVLink frames, each behind the time at which it was heard."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hil.logs.airborne import inferred
from hil.logs.ardupilot import motor_commands
from hil.logs.axes import AUTOPILOT, quaternions
from hil.logs.log import CUT_OFF, Log, Recording, Series
from hil.spec.errors import InputError, Place

FORMAT = "MAVLink telemetry log"
Heard = dict[str, list[tuple[float, Any]]]  # by kind of message

_STAMP = 8  # bytes
_V1, _V2 = mavlink.PROTOCOL_MARKER_V1, mavlink.PROTOCOL_MARKER_V2
_LATEST_STAMP = 0x10  # the second byte of µs since 1970 stays below this until 2112
_STANDARD_GRAVITY = 9.80665
_TARGET = "POSITION_TARGET_LOCAL_NED"
# For each signal, the first of these that has values stands.
_SOURCES = (
    ("position", "LOCAL_POSITION_NED", "x y z", 1.0),
    ("velocity", "LOCAL_POSITION_NED", "vx vy vz", 1.0),
    ("attitude", "ATTITUDE", "roll pitch yaw", 1.0),
    ("attitude", "ATTITUDE_QUATERNION", "q1 q2 q3 q4", 1.0),
    ("rates", "ATTITUDE", "rollspeed pitchspeed yawspeed", 1.0),
    ("rates", "ATTITUDE_QUATERNION", "rollspeed pitchspeed yawspeed", 1.0),
    ("specific_force", "HIGHRES_IMU", "xacc yacc zacc", 1.0),
    ("specific_force", "SCALED_IMU", "xacc yacc zacc", _STANDARD_GRAVITY / 1000),
    ("position_setpoint", _TARGET, "x y z", 1.0),
    ("velocity_setpoint", _TARGET, "vx vy vz", 1.0),
    ("attitude_setpoint", "ATTITUDE_TARGET", "q", 1.0),
    ("rates_setpoint", "ATTITUDE_TARGET", "body_roll_rate body_pitch_rate body_yaw_rate", 1.0),
)
# The bits of type_mask that say to ignore each part.
_IGNORED = {"position_setpoint": (1, 2, 4), "velocity_setpoint": (8, 16, 32), "rates_setpoint": (1, 2, 4)}
_IGNORED_ATTITUDE = (128,) * 4
_OTHERS = "HEARTBEAT EXTENDED_SYS_STATE NAV_CONTROLLER_OUTPUT SERVO_OUTPUT_RAW SYS_STATUS PARAM_VALUE STATUSTEXT"
_WANTED = {getattr(mavlink, f"MAVLINK_MSG_ID_{kind}") for kind in (*_OTHERS.split(), *(s[1] for s in _SOURCES))}


def _starts_record(content: bytes, at: int) -> bool:
    """Needs a stamp and the first bytes of a frame."""
    head = content[at : at + _STAMP + 3]
    return len(head) == _STAMP + 3 and head[0] == 0 and head[1] < _LATEST_STAMP and head[_STAMP] in (_V1, _V2)


def _frames(content: bytes, damage: list[str]) -> dict[tuple[int, int], Heard]:
    """By sender. Decodes only what is used, and unlike mavutil finds the next stamp again after bad bytes."""
    senders: dict[tuple[int, int], Heard] = defaultdict(lambda: defaultdict(list))
    decoder, at = mavlink.MAVLink(None), 0
    while at < len(content):
        start = at + _STAMP
        if not _starts_record(content, at):
            damage += ["some of its bytes belong to no message" if start + 3 <= len(content) else CUT_OFF] * (
                not damage
            )
            at += 1
            continue
        new = content[start] == _V2
        end = start + content[start + 1] + (12 + 13 * (content[start + 2] & 1) if new else 8)
        if end > len(content):
            damage.append(CUT_OFF)
            break
        if (
            int.from_bytes(content[start + 7 : start + 10] if new else content[start + 5 : start + 6], "little")
            in _WANTED
        ):
            try:
                message = decoder.decode(bytearray(content[start:end]))
            except mavlink.MAVError:
                damage += ["some of its messages are corrupt"] * (not damage)
                at += 1
                continue
            sender = message.get_srcSystem(), message.get_srcComponent()
            senders[sender][message.get_type()].append((int.from_bytes(content[at:start], "big") * 1e-6, message))
        at = end
    return senders


def _vehicle(file: Path, senders: dict[tuple[int, int], Heard]) -> Heard:
    """Whoever reports a pose: a ground station's heartbeat may claim to be an autopilot's."""
    poses = Counter({who: sum(len(heard[kind]) for _, kind, _, _ in _SOURCES[:4]) for who, heard in senders.items()})
    systems = sorted({system for system, _ in +poses})
    if len(systems) != 1:
        found = f"the poses of vehicles {systems}. Split it, as with mavlogdump.py --source-system"
        raise InputError(f"this {FORMAT} holds {found if systems else 'no position or attitude'}.", Place(file))
    autopilot = systems[0], mavlink.MAV_COMP_ID_AUTOPILOT1  # gimbals report an attitude too
    return senders[autopilot if poses[autopilot] else poses.most_common(1)[0][0]]


def _series(heard: Heard, kind: str, fields: str) -> Series:
    """On the vehicle's own clock, which a radio's delays do not disturb."""
    messages = [message for _, message in heard[kind]]
    values = np.array([[getattr(message, field) for field in fields.split()] for message in messages], float)
    if hasattr(messages[0], "time_boot_ms"):
        time = np.array([message.time_boot_ms for message in messages]) * 1e-3
    else:
        clocked = next(heard[kind] for _, kind, _, _ in _SOURCES[:4] if heard[kind])
        stamps, boot = np.array([(stamp, message.time_boot_ms * 1e-3) for stamp, message in clocked]).T
        time = np.array([stamp for stamp, _ in heard[kind]])
        time = time + np.interp(time, stamps, boot - stamps)
    return time, values.reshape(len(messages), -1).T


def _add_signals(recording: Recording, heard: Heard) -> None:
    for signal, kind, fields, scale in _SOURCES:
        if not heard[kind] or signal in recording.series:
            continue
        time, values = _series(heard, kind, fields)
        if signal.endswith("_setpoint"):
            masks = _series(heard, kind, "type_mask")[1].astype(int)
            values[masks & np.array(_IGNORED.get(signal, _IGNORED_ATTITUDE))[:, None] != 0] = np.nan
        if kind == _TARGET:
            values[:, _series(heard, kind, "coordinate_frame")[1][0] != mavlink.MAV_FRAME_LOCAL_NED] = np.nan
        values = quaternions("euler", values) if fields == "roll pitch yaw" else values * scale
        recording.add(signal, time, AUTOPILOT.converted(signal, values))
    if heard["SYS_STATUS"]:
        time, millivolts = _series(heard, "SYS_STATUS", "voltage_battery")
        recording.add("voltage", time, np.where(np.isin(millivolts, (0, 0xFFFF)), np.nan, millivolts / 1000))


def _add_ardupilots(recording: Recording, heard: Heard) -> None:
    if heard["NAV_CONTROLLER_OUTPUT"]:  # a copter gives its yaw target as the bearing
        time, degrees = _series(heard, "NAV_CONTROLLER_OUTPUT", "nav_roll nav_pitch nav_bearing")
        wanted = quaternions("euler", np.radians(degrees))
        recording.add("attitude_setpoint", time, AUTOPILOT.converted("attitude_setpoint", wanted))
    heard["SERVO_OUTPUT_RAW"] = [entry for entry in heard["SERVO_OUTPUT_RAW"] if entry[1].port == 0]
    if heard["SERVO_OUTPUT_RAW"]:
        time, pulses = _series(heard, "SERVO_OUTPUT_RAW", " ".join(f"servo{n}_raw" for n in range(1, 17)))
        parameters = {message.param_id: message.param_value for _, message in heard["PARAM_VALUE"]}
        if (commands := motor_commands(parameters, dict(enumerate(pulses, start=1)))) is not None:
            recording.add("motor_command", time, commands)
    if heard["STATUSTEXT"]:
        for time, (_, message) in zip(_series(heard, "STATUSTEXT", "severity")[0], heard["STATUSTEXT"], strict=True):
            recording.crashes += [(time, "ArduPilot detected a crash")] * message.text.startswith("Crash: Disarming")


def read_tlog(file: Path) -> Log:
    recording = Recording(file, FORMAT)
    heard = _vehicle(file, _frames(file.read_bytes(), recording.damage))
    _add_signals(recording, heard)
    beats = [message for _, message in heard["HEARTBEAT"]]
    ardupilot = any(beat.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA for beat in beats)
    if ardupilot:
        _add_ardupilots(recording, heard)
    recording.simulated = any(beat.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED for beat in beats)
    if any(message.landed_state for _, message in heard["EXTENDED_SYS_STATE"]):
        time, (state,) = _series(heard, "EXTENDED_SYS_STATE", "landed_state")
        flying = time[state > 0], state[state > 0] != mavlink.MAV_LANDED_STATE_ON_GROUND
        return recording.log(flying, "the autopilot's land detector", says_when_landed=True)
    if beats:
        time, (mode, status) = _series(heard, "HEARTBEAT", "base_mode system_status")
        armed = mode.astype(int) & mavlink.MAV_MODE_FLAG_SAFETY_ARMED != 0
        flying = time, armed & (status != mavlink.MAV_STATE_STANDBY)
        return recording.log(flying, "heartbeats that say armed and not standing by", says_when_landed=True)
    return recording.log(*inferred(recording.series))
