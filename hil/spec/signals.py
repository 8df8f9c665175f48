"""What passes between plant, pilot and grader: the one table of names, units and frames."""

from enum import IntEnum
from typing import Literal, NamedTuple

from hil.maths.rotation import LEVEL, Quat
from hil.maths.scalar import Scalar
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Command


class Setpoint(NamedTuple):
    position_world: Vec3 = ZERO
    velocity_world: Vec3 = ZERO
    acceleration_world: Vec3 = ZERO
    attitude: Quat = LEVEL
    rates_body: Vec3 = ZERO  # in the setpoint's own body axes


class Preview(NamedTuple):
    """The setpoint some time ahead."""

    position_world: Vec3 = ZERO
    velocity_world: Vec3 = ZERO


class Orders(NamedTuple):
    setpoint: Setpoint
    previews: tuple[Preview, ...]
    attitude_only: Scalar  # 1: hold the setpoint's attitude and height, and let the vehicle drift


class Measurements(NamedTuple):
    """What the sensors say at one tick. A sample stays until a newer one arrives."""

    gyro_body: Vec3
    accelerometer_body: Vec3
    mocap_position_world: Vec3
    mocap_attitude: Quat
    mocap_age: Scalar
    ahrs_attitude: Quat | None
    ahrs_age: Scalar | None
    actuators: Command
    tank_liquid: Scalar | None  # kg


class Ending(IntEnum):
    """Why a flight ended. Anything but COMPLETED is a crash."""

    COMPLETED = 0
    NOT_A_NUMBER = 1
    ROTOR_STRIKE = 2
    HARD_TOUCHDOWN = 3
    OUT_OF_BOUNDS = 4
    BROWN_OUT = 5
    PILOT_FAULT = 6
    CUT_SHORT = 7
    WALL_STRIKE = 8

    def __str__(self) -> str:
        return (
            "completed",
            "a command or the state was NaN or infinite",
            "a rotor hit the ground",
            "hit the ground at over 2 m/s",
            "left the scenario's bounds",
            "the battery could not supply the power",
            "the controller stopped",
            "the rig ended the flight",
            "touched a wall",
        )[self]


Frame = Literal["world", "body", "attitude", None]


class Signal(NamedTuple):
    unit: str
    frame: Frame  # `world` is ENU, `body` is FLU, `attitude` turns body into world
    parts: tuple[str, ...] | Literal["rotors", "tilts", "actions"]


_XYZ, _WXYZ, _ONE = ("x", "y", "z"), ("w", "x", "y", "z"), ("",)

SIGNALS = {
    "position": Signal("m", "world", _XYZ),
    "velocity": Signal("m/s", "world", _XYZ),
    "attitude": Signal("", "attitude", _WXYZ),
    "rates": Signal("rad/s", "body", _XYZ),
    "specific_force": Signal("m/s2", "body", _XYZ),
    "gravity": Signal("", "body", _XYZ),
    "position_setpoint": Signal("m", "world", _XYZ),
    "velocity_setpoint": Signal("m/s", "world", _XYZ),
    "acceleration_setpoint": Signal("m/s2", "world", _XYZ),
    "attitude_setpoint": Signal("", "attitude", _WXYZ),
    "rates_setpoint": Signal("rad/s", "body", _XYZ),
    "thrust_setpoint": Signal("N", None, _ONE),
    "position_error": Signal("m", "world", _XYZ),
    "velocity_error": Signal("m/s", "world", _XYZ),
    "attitude_error": Signal("", "attitude", _WXYZ),
    "rates_error": Signal("rad/s", "body", _XYZ),
    "rotor_speed": Signal("rad/s", None, "rotors"),
    "rotor_thrust": Signal("N", None, "rotors"),
    "tilt": Signal("rad", None, "tilts"),
    "rotor_speed_command": Signal("rad/s", None, "rotors"),
    "rotor_thrust_command": Signal("N", None, "rotors"),
    "tilt_command": Signal("rad", None, "tilts"),
    "motor_command": Signal("", None, "rotors"),  # from 0 for off to 1 for full
    "previous_action": Signal("", None, "actions"),
    "mass": Signal("kg", None, _ONE),
    "inertia": Signal("kg m2", None, _XYZ),
    "rotor_lag": Signal("s", None, _ONE),
    "tank_liquid": Signal("kg", None, _ONE),
    "voltage": Signal("V", None, _ONE),
    "shaft_power": Signal("W", None, _ONE),
    "force_efficiency": Signal("", None, _ONE),
    "impact_speed": Signal("m/s", None, _ONE),
}
