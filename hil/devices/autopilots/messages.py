"""Our signals as the MAVLink messages that autopilots take, which are in NED and FRD."""

import math

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots.signals import ALTITUDE, LATITUDE, LONGITUDE, Fix, Pose, Sample
from hil.link.framing import Message
from hil.maths.frames import swap_attitude, swap_enu_ned, swap_flu_frd
from hil.maths.rotation import LEVEL, Quat
from hil.maths.scalar import GRAVITY
from hil.maths.vector import ZERO, Vec3
from hil.spec.signals import Setpoint

Address = tuple[int, int]  # system and component

_EARTH_RADIUS = 6_371_000.0  # as PX4 takes it
_INERTIAL, _COMPASS_AND_BAROMETER = 0x003F, 0x1BC0
# PX4 squeezes samples into 16 bits without clamping, so a larger one would change sign.
_MOST_FORCE, _MOST_RATE = 15.9 * GRAVITY, math.radians(1990)
_UNKNOWN = 65535
_WITHOUT_X_AND_Y = 0b011011  # of position and velocity


def microseconds(time: float) -> int:
    return round(time * 1e6)


def command(to: Address, number: int, *arguments: float) -> Message:
    return mavlink.MAVLink_command_long_message(*to, number, 0, *arguments, *[0.0] * (7 - len(arguments)))


def hil_sensor(sample: Sample) -> Message:
    p, q, r = (max(-_MOST_RATE, min(rate, _MOST_RATE)) for rate in sample.inertial_body[:3])
    x, y, z = (max(-_MOST_FORCE, min(force, _MOST_FORCE)) for force in sample.inertial_body[3:])
    gauss, hectopascals, updated = ZERO, 0.0, _INERTIAL
    if air := sample.air:
        gauss, hectopascals = swap_flu_frd(air.field_body) * 1e4, air.pressure / 100
        updated |= _COMPASS_AND_BAROMETER
    return mavlink.MAVLink_hil_sensor_message(
        microseconds(sample.time), x, -y, -z, p, -q, -r, *gauss, hectopascals, 0.0, 0.0, 15.0, updated
    )


def hil_gps(time: float, fix: Fix) -> Message:
    east, north, up = fix.position_world
    latitude = LATITUDE + math.degrees(north / _EARTH_RADIUS)
    longitude = LONGITUDE + math.degrees(east / (_EARTH_RADIUS * math.cos(math.radians(latitude))))
    place = round(latitude * 1e7), round(longitude * 1e7), round((ALTITUDE + up) * 1e3)
    velocity = [max(-20_000, min(round(100 * part), 20_000)) for part in swap_enu_ned(fix.velocity_world)]
    speed = round(math.hypot(*velocity[:2]))
    return mavlink.MAVLink_hil_gps_message(microseconds(time), 3, *place, 10, 10, speed, *velocity, _UNKNOWN, 14)


def vision_pose(time: float, pose: Pose) -> Message:
    angles = swap_attitude(pose.attitude).euler()
    return mavlink.MAVLink_vision_position_estimate_message(
        microseconds(time), *swap_enu_ned(pose.position_world), *angles
    )


def world_origin(to: Address) -> Message:
    place = round(LATITUDE * 1e7), round(LONGITUDE * 1e7), round(ALTITUDE * 1e3)
    return mavlink.MAVLink_set_gps_global_origin_message(to[0], *place)


def position_target(to: Address, setpoint: Setpoint, drifting: bool = False) -> Message:
    """With all the feed-forward that there is. While `drifting`, only the acceleration counts sideways."""
    roll, pitch, yaw = swap_attitude(setpoint.attitude).euler()
    rates = swap_flu_frd(setpoint.rates_body)
    return mavlink.MAVLink_set_position_target_local_ned_message(
        0,
        *to,
        mavlink.MAV_FRAME_LOCAL_NED,
        _WITHOUT_X_AND_Y if drifting else 0,
        *swap_enu_ned(setpoint.position_world),
        *swap_enu_ned(setpoint.velocity_world),
        *swap_enu_ned(setpoint.acceleration_world),
        yaw,
        (rates.y * math.sin(roll) + rates.z * math.cos(roll)) / math.cos(pitch),
    )


def attitude_target(to: Address, attitude: Quat | None, rates_body: Vec3, throttle: float) -> Message:
    mask = 0 if attitude else mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
    turned = swap_attitude(attitude) if attitude else LEVEL
    return mavlink.MAVLink_set_attitude_target_message(0, *to, mask, turned, *swap_flu_frd(rates_body), throttle)
