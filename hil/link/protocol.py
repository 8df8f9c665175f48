"""The signals of one tick as standard MAVLink messages, in NED and FRD, and back.

Each message is written and read here, side by side, so that the two cannot drift apart.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from hil.link.framing import COMPUTER, Message
from hil.maths.frames import swap_attitude, swap_enu_ned, swap_flu_frd
from hil.maths.rotation import Quat
from hil.maths.tree import rebuild
from hil.maths.vector import Vec3
from hil.spec.conditions import Role
from hil.spec.signals import Measurements, Orders, Preview, Setpoint

EPOCH_US = 10_000_000  # scenario time zero on the wire; delayed samples are older, and stamps are unsigned
MODES: tuple[Role, ...] = ("policy", "baseline")

_ACCELEROMETER_AND_GYRO = 0x3F
_IGNORE_YAW = 0xC00  # the attitude target carries it
_IGNORE_HORIZONTAL = 0x0DB
_IGNORE_THRUST = 0x40
_ARRAY_LENGTH = 58
_PREVIEWS_PER_ARRAY = 9
_OUTPUTS = 32
_TEXT_LENGTH = 50
LONGEST_FACT = 128  # bytes
LONGEST_REPORT = 2000  # bytes
_LARGEST = 1e6  # of any reading or setpoint, in SI
_LOSS = "link: message lost"
TIMING = "timing"


def microseconds(time: float) -> int:
    return EPOCH_US + round(time * 1e6)


def _padded(values: Sequence[float], length: int) -> list[float]:
    return [*values, *[0.0] * (length - len(values))]


def _in_ned(vectors: Iterable[Vec3]) -> list[float]:
    return [part for vector in vectors for part in swap_enu_ned(vector)]


def _array(stamp: int, name: bytes, number: int, values: Sequence[float]) -> Message:
    return mavlink.MAVLink_debug_float_array_message(stamp, name, number, _padded(values, _ARRAY_LENGTH))


def _command(command: int, *parameters: float) -> Message:
    return mavlink.MAVLink_command_long_message(*COMPUTER, command, 0, *_padded(parameters, 7))


def arming(armed: bool, real_time: bool = False, real_motors: bool = False) -> Message:
    return _command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, float(armed), 0.0, float(real_time), float(real_motors))


def mode(role: Role) -> Message:
    return _command(mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, MODES.index(role))


def landing() -> Message:
    return _command(mavlink.MAV_CMD_NAV_LAND)


def pose(stamp: int, position_world: Vec3, attitude: Quat) -> Message:
    values = (swap_attitude(attitude), *swap_enu_ned(position_world))
    return mavlink.MAVLink_att_pos_mocap_message(stamp, *values, _padded([math.nan], 21))


def answers(message: Message, command: int) -> bool:
    return bool(message.get_type() == "COMMAND_ACK" and message.command == command)


def identity_request() -> Message:
    return mavlink.MAVLink_param_ext_request_list_message(*COMPUTER)


def as_fact(text: str) -> str:
    """What is left of it after the wire."""
    return text.encode("ascii", "replace")[:LONGEST_FACT].decode()


def identity(facts: Mapping[str, str]) -> list[Message]:
    """What a computer runs, as parameters whose values are text."""
    return [
        mavlink.MAVLink_param_ext_value_message(
            name.encode(), as_fact(text).encode(), mavlink.MAV_PARAM_EXT_TYPE_CUSTOM, len(facts), number
        )
        for number, (name, text) in enumerate(facts.items())
    ]


def timing_report(stamp: int, inference: float, withheld: float) -> Message:
    return mavlink.MAVLink_debug_vect_message(TIMING.encode(), stamp, inference, withheld, 0.0)


def reported_timing(report: Message) -> tuple[float, float]:
    """As given to `timing_report`. A NaN is MAVLink's "unknown", and a time that cannot be says as little."""
    if not 0 <= report.x < math.inf:
        return math.nan, math.nan
    return report.x, report.y if 0 <= report.y <= report.x else 0.0


def harness_heartbeat() -> Message:
    """As a ground station's, or PX4 keeps its reasons for a refusal to itself."""
    return mavlink.MAVLink_heartbeat_message(mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, 0, 3)


def heartbeat(armed: bool, in_hil: bool = True, pilot: int = 0) -> Message:
    flags = mavlink.MAV_MODE_FLAG_HIL_ENABLED * in_hil | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * armed
    state = mavlink.MAV_STATE_ACTIVE if armed else mavlink.MAV_STATE_STANDBY
    kinds = mavlink.MAV_TYPE_GENERIC, mavlink.MAV_AUTOPILOT_GENERIC
    return mavlink.MAVLink_heartbeat_message(*kinds, flags, pilot, state, 3)


def outputs(stamp: int, values: Sequence[float]) -> Message:
    return mavlink.MAVLink_actuator_output_status_message(stamp, 2 ** len(values) - 1, _padded(values, _OUTPUTS))


def fault_report(text: str) -> list[Message]:
    """In chunks. One shorter than the field is the last."""
    data = text.encode("ascii", "replace").replace(b"\0", b"?")[:LONGEST_REPORT]
    return [
        mavlink.MAVLink_statustext_message(mavlink.MAV_SEVERITY_CRITICAL, data[at : at + _TEXT_LENGTH], 1, number)
        for number, at in enumerate(range(0, len(data) + 1, _TEXT_LENGTH))
    ]


def ends_report(message: Message) -> bool:
    return bool(message.id == 0 or len(message.text) < _TEXT_LENGTH)


def warning(text: str) -> Message:
    return mavlink.MAVLink_statustext_message(mavlink.MAV_SEVERITY_WARNING, text.encode())


def loss_report() -> Message:
    return mavlink.MAVLink_statustext_message(mavlink.MAV_SEVERITY_ERROR, _LOSS.encode())


def reports_loss(message: Message) -> bool:
    return bool(message.get_type() == "STATUSTEXT" and message.text == _LOSS)


def _are_numbers(*values: float) -> bool:
    return math.hypot(*values) < _LARGEST


def _is_rotation(*parts: float) -> bool:
    return 0.5 < math.hypot(*parts) < 2.0


_SOUND: dict[str, Callable[[Message], bool]] = {
    "SET_POSITION_TARGET_LOCAL_NED": lambda m: _are_numbers(m.x, m.y, m.z, m.vx, m.vy, m.vz, m.afx, m.afy, m.afz),
    "SET_ATTITUDE_TARGET": lambda m: (
        _is_rotation(*m.q) and _are_numbers(m.body_roll_rate, m.body_pitch_rate, m.body_yaw_rate)
    ),
    "ATT_POS_MOCAP": lambda m: _is_rotation(*m.q) and _are_numbers(m.x, m.y, m.z),
    "ATTITUDE_QUATERNION": lambda m: _is_rotation(m.q1, m.q2, m.q3, m.q4),
    "NAMED_VALUE_FLOAT": lambda m: _are_numbers(m.value),
    "DEBUG_FLOAT_ARRAY": lambda m: _are_numbers(*m.data),
    "HIL_SENSOR": lambda m: _are_numbers(m.xacc, m.yacc, m.zacc, m.xgyro, m.ygyro, m.zgyro),
}


def is_sound(message: Message) -> bool:
    """Senders mark a missing value with NaN or a quaternion of zeros, and one of those would stay in an estimate."""
    check = _SOUND.get(message.get_type())
    return not check or check(message)


class TickWriter:
    """For one flight. Whatever has not changed since the last tick is left out."""

    def __init__(self) -> None:
        self._sent: dict[str, Any] = {}

    def refresh(self) -> None:
        """Have the next tick carry every signal again, in case one was lost."""
        self._sent = {"role": self._sent.get("role")}

    def _changed(self, name: str, value: Any) -> bool:
        changed = self._sent.get(name) != value
        self._sent[name] = value
        return changed

    def messages(self, time: float, sensed: Measurements, orders: Orders, role: Role) -> list[Message]:
        out = self.guidance(time, orders, role)
        taken = microseconds(time - sensed.mocap_age)
        if self._changed("mocap", (round(taken, -2), sensed.mocap_position_world)):
            out.append(pose(taken, sensed.mocap_position_world, sensed.mocap_attitude))
        return out + self.onboard(time, sensed)

    def guidance(self, time: float, orders: Orders, role: Role) -> list[Message]:
        out = [mode(role)] if self._changed("role", role) else []
        return out + self._orders(microseconds(time), orders) if self._changed("orders", orders) else out

    def onboard(self, time: float, sensed: Measurements) -> list[Message]:
        """What the vehicle's own sensors say, ending with the sample that makes the computer step."""
        now, out = microseconds(time), []
        if sensed.ahrs_attitude and sensed.ahrs_age is not None:
            taken_ms = round(microseconds(time - sensed.ahrs_age) / 1000)
            if self._changed("ahrs", taken_ms):
                out.append(
                    mavlink.MAVLink_attitude_quaternion_message(taken_ms, *swap_attitude(sensed.ahrs_attitude), 0, 0, 0)
                )
        if sensed.tank_liquid is not None and self._changed("tank", sensed.tank_liquid):
            out.append(mavlink.MAVLink_named_value_float_message(now // 1000, b"tank", sensed.tank_liquid))
        if self._changed("actuators", sensed.actuators):
            speeds, tilts = sensed.actuators
            out.append(_array(now, b"actuators", 0, [*speeds, *(tilt for tilt in tilts if tilt is not None)]))
        inertial = (*swap_flu_frd(sensed.accelerometer_body), *swap_flu_frd(sensed.gyro_body))
        return [*out, mavlink.MAVLink_hil_sensor_message(now, *inertial, *[0.0] * 7, _ACCELEROMETER_AND_GYRO)]

    def _orders(self, now: int, orders: Orders) -> list[Message]:
        target = orders.setpoint
        motion = _in_ned((target.position_world, target.velocity_world, target.acceleration_world))
        mask = _IGNORE_YAW | (_IGNORE_HORIZONTAL if orders.attitude_only else 0)
        ahead = _in_ned(vector for preview in orders.previews for vector in preview)
        size = 6 * _PREVIEWS_PER_ARRAY
        return [
            mavlink.MAVLink_set_position_target_local_ned_message(
                now // 1000, *COMPUTER, mavlink.MAV_FRAME_LOCAL_NED, mask, *motion, 0.0, 0.0
            ),
            mavlink.MAVLink_set_attitude_target_message(
                now // 1000,
                *COMPUTER,
                _IGNORE_THRUST,
                swap_attitude(target.attitude),
                *swap_flu_frd(target.rates_body),
                0.0,
            ),
            *(_array(now, b"preview", at // size, ahead[at : at + size]) for at in range(0, len(ahead), size)),
        ]


class TickReader:
    """Holds the latest of everything that the harness has sent."""

    def __init__(self, blank: Measurements, previews: int) -> None:
        self._sensed: dict[str, Any] = blank._asdict()
        self._target: dict[str, Any] = Setpoint()._asdict()
        self._previews = [Preview()] * previews
        self._attitude_only = 0.0
        self._taken: dict[str, int] = {}
        self._readers: dict[str, Callable[[Message], None]] = {
            "SET_POSITION_TARGET_LOCAL_NED": self._position_target,
            "SET_ATTITUDE_TARGET": self._attitude_target,
            "ATT_POS_MOCAP": self._mocap,
            "ATTITUDE_QUATERNION": self._ahrs,
            "NAMED_VALUE_FLOAT": self._value,
            "DEBUG_FLOAT_ARRAY": self._array,
        }

    def take(self, message: Message) -> None:
        if reader := self._readers.get(message.get_type()):
            reader(message)

    def tick(self, imu: Message) -> tuple[Measurements, Orders]:
        """Everything as of a HIL_SENSOR message."""
        self._taken.setdefault("mocap_age", imu.time_usec)  # so that a pose that never came goes stale too
        self._sensed.update(
            {name: (imu.time_usec - taken) * 1e-6 for name, taken in self._taken.items()},
            gyro_body=swap_flu_frd(Vec3(imu.xgyro, imu.ygyro, imu.zgyro)),
            accelerometer_body=swap_flu_frd(Vec3(imu.xacc, imu.yacc, imu.zacc)),
        )
        return Measurements(**self._sensed), Orders(
            Setpoint(**self._target), tuple(self._previews), self._attitude_only
        )

    def _position_target(self, m: Message) -> None:
        self._attitude_only = float(m.type_mask & _IGNORE_HORIZONTAL == _IGNORE_HORIZONTAL)
        self._target.update(
            position_world=swap_enu_ned(Vec3(m.x, m.y, m.z)),
            velocity_world=swap_enu_ned(Vec3(m.vx, m.vy, m.vz)),
            acceleration_world=swap_enu_ned(Vec3(m.afx, m.afy, m.afz)),
        )

    def _attitude_target(self, m: Message) -> None:
        rates = swap_flu_frd(Vec3(m.body_roll_rate, m.body_pitch_rate, m.body_yaw_rate))
        self._target.update(attitude=swap_attitude(Quat(*m.q)), rates_body=rates)

    def _mocap(self, m: Message) -> None:
        self._taken["mocap_age"] = m.time_usec
        self._sensed.update(
            mocap_position_world=swap_enu_ned(Vec3(m.x, m.y, m.z)), mocap_attitude=swap_attitude(Quat(*m.q))
        )

    def _ahrs(self, m: Message) -> None:
        if self._sensed["ahrs_attitude"]:
            self._taken["ahrs_age"] = m.time_boot_ms * 1000
            self._sensed["ahrs_attitude"] = swap_attitude(Quat(m.q1, m.q2, m.q3, m.q4))

    def _value(self, m: Message) -> None:
        if m.name == "tank" and self._sensed["tank_liquid"] is not None:
            self._sensed["tank_liquid"] = m.value

    def _array(self, m: Message) -> None:
        if m.name == "actuators":
            self._sensed["actuators"] = rebuild(self._sensed["actuators"], m.data)
        elif m.name == "preview":
            first = m.array_id * _PREVIEWS_PER_ARRAY
            for i in range(first, min(first + _PREVIEWS_PER_ARRAY, len(self._previews))):
                self._previews[i] = Preview(*map(swap_enu_ned, rebuild(Preview(), m.data[6 * (i - first) :])))
