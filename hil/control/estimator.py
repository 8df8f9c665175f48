"""The one estimator: a delayed pose fused with the IMU, and a model of what the actuators are doing."""

import math
from typing import NamedTuple

from hil.control.nominal import Nominal
from hil.maths.rotation import Quat
from hil.maths.scalar import GRAVITY, Scalar, where
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.airframe import Command, Drives, at_rest, drive, placements
from hil.physics.body import NO_WRENCH, Mass, Wrench
from hil.physics.delay import interpolated, pushed, queue_length
from hil.physics.rotor import loads
from hil.physics.sensors import InertialNoise, inertial_deviation
from hil.spec.signals import Measurements

_BIAS_RATE = 0.5  # rad/s: how fast the IMU's biases are learnt
_GAUGE_RATE = 1.0  # rad/s
_SLOWEST_FUSION = 3.0  # rad/s, however good the IMU is said to be


class Estimate(NamedTuple):
    position_world: Vec3
    velocity_world: Vec3
    acceleration_world: Vec3
    attitude: Quat
    rates_body: Vec3
    angular_acceleration_body: Vec3
    specific_force_body: Vec3
    tank_liquid: Scalar | None
    mass: Mass  # nominal, with the gauged liquid
    rotor_lag: Scalar  # nominal, except in training
    applied: Wrench  # by the rotors over the last tick, by the nominal model
    actuators: Command  # as measured
    command: Command  # the last one sent


class Filter(NamedTuple):
    gyro_bias: Vec3
    accelerometer_bias: Vec3
    position_age: Scalar
    attitude_age: Scalar
    commands: tuple[Command, ...]
    drives: Drives


def _attitude_source(sensed: Measurements) -> tuple[Quat, Scalar]:
    return (
        (sensed.ahrs_attitude, sensed.ahrs_age) if sensed.ahrs_attitude else (sensed.mocap_attitude, sensed.mocap_age)
    )


class Estimator:
    """Fixed gains, near those of a steady Kalman filter for the noise that the vehicle file states."""

    def __init__(self, nominal: Nominal) -> None:
        self._nominal = nominal
        sensors, dt = nominal.vehicle.sensors, nominal.dt
        imu, mocap, ahrs = sensors.imu, sensors.mocap, sensors.ahrs
        gyro_noise, accelerometer_noise = (
            float(inertial_deviation(InertialNoise(part.density, 0.0, 0.0, part.vibration), imu.rate, 1.0))
            for part in (imu.gyro, imu.accelerometer)
        )
        self._interval = max(dt, 1 / mocap.rate)
        bandwidth = math.sqrt(accelerometer_noise / max(mocap.position_noise, 1e-9))
        self._kept = math.exp(-0.8 * min(max(bandwidth, _SLOWEST_FUSION), 40.0) * self._interval)
        interval = max(dt, 1 / (ahrs or mocap).rate)
        noises = ahrs.noise / math.sqrt(3) if ahrs else Vec3(*[mocap.attitude_noise] * 3)
        self._attitude_gain = Vec3(
            *(1 - math.exp(-min(max(gyro_noise / max(n, 1e-9), _SLOWEST_FUSION), 40.0) * interval) for n in noises)
        )

    def start(self, sensed: Measurements) -> tuple[Estimate, Filter]:
        nominal = self._nominal
        attitude, age = _attitude_source(sensed)
        commands = (sensed.actuators,) * queue_length(nominal.vehicle.delay, nominal.dt)
        drives, mass = at_rest(sensed.actuators), nominal.mass_with(sensed.tank_liquid)
        estimate = Estimate(
            sensed.mocap_position_world,
            ZERO,
            ZERO,
            attitude,
            sensed.gyro_body,
            ZERO,
            sensed.accelerometer_body,
            sensed.tank_liquid,
            mass,
            nominal.vehicle.motor.mean_lag,
            self._applied(drives, mass, ZERO),
            sensed.actuators,
            sensed.actuators,
        )
        return estimate, Filter(ZERO, ZERO, sensed.mocap_age, age, commands, drives)

    def _applied(self, drives: Drives, mass: Mass, rates: Vec3) -> Wrench:
        frame, wrench = self._nominal.airframe, NO_WRENCH
        for rotor, placement, speed in zip(frame.rotors, placements(frame, drives), drives.speeds, strict=True):
            wrench += loads(rotor, frame.propeller._replace(inflow=0.0), placement, speed, mass.center, rates).wrench
        return wrench

    def step(self, sensed: Measurements, command: Command, last: Estimate, state: Filter) -> tuple[Estimate, Filter]:
        nominal, dt = self._nominal, self._nominal.dt

        def is_new(age: Scalar, age_before: Scalar) -> Scalar:
            return where(age < age_before + 0.9 * dt, 1.0, 0.0)

        rates = sensed.gyro_body - state.gyro_bias
        mean_rates = (rates + last.rates_body) * 0.5
        attitude = last.attitude.nudged(mean_rates * dt)
        seen, attitude_age = _attitude_source(sensed)
        miss = (attitude.nudged(mean_rates * -attitude_age).inverse() @ seen).shortest().vector * 2.0
        twist = miss * self._attitude_gain * is_new(attitude_age, state.attitude_age)
        attitude = attitude.nudged(twist).unit()

        specific_force = sensed.accelerometer_body - state.accelerometer_bias
        rotation = attitude.nudged(mean_rates * (-0.5 * dt)).matrix()
        acceleration = rotation @ specific_force - UP * GRAVITY
        position = last.position_world + (last.velocity_world + acceleration * (0.5 * dt)) * dt
        velocity = last.velocity_world + acceleration * dt
        # The pose is old: compare it with the estimate as it was then, and carry the correction forward.
        age = sensed.mocap_age
        miss = sensed.mocap_position_world - position + (velocity - acceleration * (0.5 * age)) * age
        miss *= is_new(age, state.position_age)
        kick = miss * ((1 - self._kept) ** 2 / self._interval)
        position += miss * (1 - self._kept**2) + kick * age
        velocity += kick

        liquid = last.tank_liquid
        if liquid is not None:
            liquid = liquid + (sensed.tank_liquid - liquid) * (1 - math.exp(-_GAUGE_RATE * dt))
        mass = nominal.mass_with(liquid)
        commands = pushed(state.commands, command)
        drives, mean = drive(nominal.airframe, state.drives, interpolated(commands, nominal.vehicle.delay / dt), dt)

        estimate = Estimate(
            position,
            velocity,
            (velocity - last.velocity_world) / dt,
            attitude,
            rates,
            (rates - last.rates_body) / dt,
            specific_force,
            liquid,
            mass,
            last.rotor_lag,
            self._applied(mean, mass, mean_rates),
            sensed.actuators,
            command,
        )
        gyro_bias = state.gyro_bias - twist * _BIAS_RATE
        accelerometer_bias = state.accelerometer_bias - rotation.T @ kick * _BIAS_RATE
        return estimate, Filter(gyro_bias, accelerometer_bias, age, attitude_age, commands, drives)
