"""A ground station's telemetry log: MAVLink frames, each behind the time at which it was heard."""

from collections import Counter
from pathlib import Path

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from hil.logs.airborne import inferred
from hil.logs.ardupilot import motor_commands
from hil.logs.axes import AUTOPILOT, quaternions
from hil.logs.log import Log, Recording, Series
from hil.logs.tlog_frames import Heard, Sender, read_frames
from hil.spec.errors import InputError, Place

FORMAT = "MAVLink telemetry log"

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
_ALARMS = {b"Crash: Disarming": "ArduPilot detected a crash", b"Parachute: Released": "the parachute was released"}
_POSES = ("LOCAL_POSITION_NED", "ATTITUDE", "ATTITUDE_QUATERNION")


def _vehicle(file: Path, senders: dict[Sender, Heard]) -> Heard:
    """Whoever reports a pose: a ground station's heartbeat may claim to be an autopilot's."""
    poses = Counter({who: sum(len(heard.get(kind, ())) for kind in _POSES) for who, heard in senders.items()})
    systems = sorted({system for system, _ in +poses})
    if len(systems) != 1:
        found = f"the poses of vehicles {systems}. Split it, as with mavlogdump.py --source-system"
        raise InputError(f"this {FORMAT} holds {found if systems else 'no position or attitude'}.", Place(file))
    autopilot = systems[0], mavlink.MAV_COMP_ID_AUTOPILOT1  # gimbals report an attitude too
    return senders[autopilot if poses[autopilot] else poses.most_common(1)[0][0]]


def _series(heard: Heard, kind: str, fields: str) -> Series:
    """On the vehicle's own clock, which a radio's delays do not disturb."""
    records = heard[kind]
    if "time_boot_ms" in (records.dtype.names or ()):
        time = records["time_boot_ms"] * 1e-3
    else:
        clocked = next(heard[kind] for kind in _POSES if kind in heard)
        time, stamps = records["stamp"] * 1e-6, clocked["stamp"] * 1e-6
        time = time + np.interp(time, stamps, clocked["time_boot_ms"] * 1e-3 - stamps)
    return time, np.column_stack([records[field] for field in fields.split()]).T.astype(float)


def _add_signals(recording: Recording, heard: Heard) -> None:
    for signal, kind, fields, scale in _SOURCES:
        if kind not in heard or signal in recording.series:
            continue
        time, values = _series(heard, kind, fields)
        if signal.endswith("_setpoint"):
            masks = _series(heard, kind, "type_mask")[1].astype(int)
            values[masks & np.array(_IGNORED.get(signal, _IGNORED_ATTITUDE))[:, None] != 0] = np.nan
        if kind == _TARGET:
            values[:, _series(heard, kind, "coordinate_frame")[1][0] != mavlink.MAV_FRAME_LOCAL_NED] = np.nan
        values = quaternions("euler", values) if fields == "roll pitch yaw" else values * scale
        recording.add(signal, time, AUTOPILOT.converted(signal, values))
    if "SYS_STATUS" in heard:
        time, millivolts = _series(heard, "SYS_STATUS", "voltage_battery")
        recording.add("voltage", time, np.where(np.isin(millivolts, (0, 0xFFFF)), np.nan, millivolts / 1000))


def _add_ardupilots(recording: Recording, heard: Heard) -> None:
    if "NAV_CONTROLLER_OUTPUT" in heard:  # a copter gives its yaw target as the bearing
        time, degrees = _series(heard, "NAV_CONTROLLER_OUTPUT", "nav_roll nav_pitch nav_bearing")
        wanted = quaternions("euler", np.radians(degrees))
        recording.add("attitude_setpoint", time, AUTOPILOT.converted("attitude_setpoint", wanted))
    if heard.keys() >= {"SERVO_OUTPUT_RAW", "PARAM_VALUE"}:
        time, (port, *pulses) = _series(
            heard, "SERVO_OUTPUT_RAW", "port " + " ".join(f"servo{n}_raw" for n in range(1, 17))
        )
        parameters = {row["param_id"].decode(errors="replace"): row["param_value"] for row in heard["PARAM_VALUE"]}
        if (commands := motor_commands(parameters, dict(enumerate(pulses, start=1)))) is not None:
            recording.add("motor_command", time[port == 0], commands[:, port == 0])
    if "STATUSTEXT" in heard:
        time, texts = _series(heard, "STATUSTEXT", "severity")[0], heard["STATUSTEXT"]["text"]
        for text, what in _ALARMS.items():
            recording.crashes += [(at, what) for at in time[np.char.startswith(texts, text)]]


def read_tlog(file: Path) -> Log:
    recording = Recording(file, FORMAT)
    senders, recording.damage = read_frames(
        file.read_bytes(), (*_OTHERS.split(), *(kind for _, kind, _, _ in _SOURCES))
    )
    heard = _vehicle(file, senders)
    _add_signals(recording, heard)
    if (beats := heard.get("HEARTBEAT")) is not None:
        recording.simulated = bool((beats["base_mode"] & mavlink.MAV_MODE_FLAG_HIL_ENABLED).any())
        time, (status,) = _series(heard, "HEARTBEAT", "system_status")
        stopped = np.diff(status == mavlink.MAV_STATE_FLIGHT_TERMINATION, prepend=False).nonzero()[0][::2]
        recording.crashes += [(at, "the flight was terminated, or the kill switch was used") for at in time[stopped]]
        if mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA in beats["autopilot"]:
            _add_ardupilots(recording, heard)
    if "EXTENDED_SYS_STATE" in heard and heard["EXTENDED_SYS_STATE"]["landed_state"].any():
        time, (state,) = _series(heard, "EXTENDED_SYS_STATE", "landed_state")
        flying = time[state > 0], state[state > 0] != mavlink.MAV_LANDED_STATE_ON_GROUND
        return recording.log(flying, "the autopilot's land detector", says_when_landed=True)
    if beats is not None:
        time, (status,) = _series(heard, "HEARTBEAT", "system_status")
        armed = beats["base_mode"] & mavlink.MAV_MODE_FLAG_SAFETY_ARMED != 0
        flying = time, armed & (status != mavlink.MAV_STATE_STANDBY)
        return recording.log(flying, "heartbeats that say armed and not standing by", says_when_landed=True)
    return recording.log(*inferred(recording.series))
