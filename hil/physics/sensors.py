"""Sampling, latency and noise of the sensors."""

from typing import NamedTuple

from hil.maths.rotation import Quat, from_euler
from hil.maths.scalar import Scalar, floor, quantise, sqrt
from hil.maths.vector import Vec3, each


class Timing(NamedTuple):
    rate: Scalar
    latency: Scalar


def newest_sample(timing: Timing, time: Scalar) -> tuple[Scalar, Scalar]:
    """The number of the newest sample that has arrived by `time`, and its age."""
    periods = (time - timing.latency) * timing.rate
    # The slack absorbs float32 rounding where a sample arrives exactly on a tick.
    number = floor(periods + 0.01 + 3e-7 * abs(periods))
    early = periods - number
    return number, timing.latency + 0.5 * (early + abs(early)) / timing.rate


class InertialNoise(NamedTuple):
    density: Scalar  # white, per root hertz
    walk: Scalar  # of the bias, per root second
    bias: Scalar  # at power-on, one standard deviation
    vibration: Scalar  # at hover, one standard deviation


def inertial_deviation(noise: InertialNoise, rate: Scalar, thrust_over_weight: Scalar) -> Scalar:
    """Of one sample. Rotor vibration aliases to white noise, and grows with thrust."""
    vibration = noise.vibration * thrust_over_weight
    return sqrt(noise.density * noise.density * rate + vibration * vibration)


def walked(bias: Vec3, noise: InertialNoise, dt: float, draws: Vec3) -> Vec3:
    return bias + draws * (noise.walk * dt**0.5)


def air_pressure(altitude: Scalar) -> Scalar:
    """In the standard atmosphere, at a height above sea level."""
    return 101325.0 * (1.0 - 2.25577e-5 * altitude) ** 5.25588


def ahrs_reading(attitude: Quat, error: Vec3, resolution: Scalar) -> Quat:
    """An attitude as a unit that reports rounded Euler angles would give it."""
    return from_euler(*each(lambda angle: quantise(angle, resolution), attitude.euler() + error))
