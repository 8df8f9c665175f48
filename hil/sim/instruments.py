"""The simulated sensors: delayed, sampled and noisy views of the true motion."""

from typing import NamedTuple

from hil.maths.rotation import Quat
from hil.maths.scalar import Scalar, floor, maximum, quantise
from hil.maths.tree import Tree, map_leaves
from hil.maths.vector import Vec3
from hil.physics.airframe import Command
from hil.physics.delay import interpolated, pushed
from hil.physics.sensors import InertialNoise, Timing, ahrs_reading, inertial_deviation, newest_sample, walked
from hil.sim.noise import Key, normal_vectors, normals, uniforms
from hil.spec.signals import Measurements

_SPEED_RESOLUTION = 0.5  # rad/s, of a speed controller's telemetry
_TILT_RESOLUTION = 0.0015  # rad, a 12-bit encoder
_GAUGE = Timing(10.0, 0.0)
_EARLIEST_SAMPLE = 10_000.0  # samples from before the start have negative numbers


class Ahrs(NamedTuple):
    timing: Timing
    noise: Vec3
    resolution: Scalar


class Instruments(NamedTuple):
    key: Key
    imu: Timing
    gyro: InertialNoise
    accelerometer: InertialNoise
    mocap: Timing
    position_noise: Scalar
    attitude_noise: Scalar
    ahrs: Ahrs | None
    gauge_noise: Scalar  # kg


class Inertial(NamedTuple):
    gyro_body: Vec3
    accelerometer_body: Vec3


class History(NamedTuple):
    """The truth at past ticks, newest first, as far back as each sensor looks."""

    inertial: tuple[Inertial, ...]
    positions_world: tuple[Vec3, ...]
    attitudes: tuple[Quat, ...]
    bias: Inertial


def powered_on(instruments: Instruments, history: History, time: Scalar) -> tuple[History]:
    gyro, accelerometer = normal_vectors(instruments.key, "imu bias", time, 2)
    bias = Inertial(gyro * instruments.gyro.bias, accelerometer * instruments.accelerometer.bias)
    return (history._replace(bias=bias),)


def remember(history: History, inertial: Inertial, position_world: Vec3, attitude: Quat) -> History:
    return History(
        pushed(history.inertial, inertial),
        pushed(history.positions_world, position_world),
        pushed(history.attitudes, attitude),
        history.bias,
    )


def drift(instruments: Instruments, history: History, time: Scalar, dt: float) -> tuple[History]:
    gyro, accelerometer = normal_vectors(instruments.key, "imu walk", floor(time / dt + 0.5), 2)
    bias = Inertial(
        walked(history.bias.gyro_body, instruments.gyro, dt, gyro),
        walked(history.bias.accelerometer_body, instruments.accelerometer, dt, accelerometer),
    )
    return (history._replace(bias=bias),)


def sample_number(timing: Timing, time: Scalar) -> Scalar:
    """Of the newest sample, as a counter for its noise."""
    return newest_sample(timing, time)[0] + _EARLIEST_SAMPLE


def measure(
    instruments: Instruments,
    history: History,
    actuators: Command,
    liquid: Scalar | None,
    thrust_over_weight: Scalar,
    time: Scalar,
    tick: float,
) -> Measurements:
    key = instruments.key

    def sample(timing: Timing, queue: tuple[Tree, ...]) -> tuple[Tree, Scalar, Scalar]:
        _, age = newest_sample(timing, time)
        return interpolated(queue, age / tick), sample_number(timing, time), age

    inertial, number, _ = sample(instruments.imu, history.inertial)
    gyro, accelerometer = (
        truth + bias + draw * inertial_deviation(noise, instruments.imu.rate, thrust_over_weight)
        for truth, bias, draw, noise in zip(
            inertial,
            history.bias,
            normal_vectors(key, "imu", number, 2),
            (instruments.gyro, instruments.accelerometer),
            strict=True,
        )
    )

    position, number, mocap_age = sample(instruments.mocap, history.positions_world)
    attitude, _, _ = sample(instruments.mocap, history.attitudes)
    shift, twist = normal_vectors(key, "mocap", number, 2)
    position += shift * instruments.position_noise
    attitude = attitude.nudged(twist * instruments.attitude_noise).unit()

    ahrs_attitude = ahrs_age = None
    if ahrs := instruments.ahrs:
        truth, number, ahrs_age = sample(ahrs.timing, history.attitudes)
        error = Vec3(*(2.0 * draw - 1.0 for draw in uniforms(key, "ahrs", number, 3))) * ahrs.noise
        ahrs_attitude = ahrs_reading(truth.unit(), error, ahrs.resolution)

    if liquid is not None:
        (draw,) = normals(key, "gauge", newest_sample(_GAUGE, time)[0], 1)
        liquid = maximum(liquid + draw * instruments.gauge_noise, 0.0)

    telemetry = Command(
        map_leaves(lambda speed: quantise(speed, _SPEED_RESOLUTION), actuators.speeds),
        map_leaves(lambda tilt: quantise(tilt, _TILT_RESOLUTION), actuators.tilts),
    )
    return Measurements(gyro, accelerometer, position, attitude, mocap_age, ahrs_attitude, ahrs_age, telemetry, liquid)
