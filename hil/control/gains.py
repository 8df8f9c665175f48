"""Gains that follow from the vehicle file, so that a new vehicle has a working baseline."""

import math
from typing import NamedTuple

from hil.control.nominal import Nominal
from hil.maths.scalar import GRAVITY, Scalar
from hil.maths.vector import ZERO, Vec3, each
from hil.spec.vehicle import Tuning


class Gains(NamedTuple):
    position: Scalar
    velocity: Scalar
    attitude: Vec3
    rate: Vec3
    velocity_integral: Scalar = 0.0
    rate_integral: Vec3 = ZERO
    rate_derivative: Vec3 = ZERO
    force_filter: Scalar = 0.0
    torque_filter: Vec3 = ZERO
    lead: Scalar = 0.0


_SLOW_MOTOR = 0.05  # s; a motor that lags more is overdriven until it acts like a quick one
_QUICK_MOTOR = 0.018


def _rate_bandwidths(nominal: Nominal, lag: float) -> Vec3:
    """What the actuators' lag, the delay and each axis's authority leave room for, in rad/s."""
    vehicle, blades = nominal.vehicle, nominal.vehicle.propeller
    fastest = min(0.7 / (lag + vehicle.delay + vehicle.sensors.imu.latency + nominal.dt / 2), 20.0)
    roll, pitch, yaw = each(
        lambda torque, j: min(fastest, 3.3 * math.sqrt(torque / j)), nominal.authority, vehicle.inertia
    )
    if nominal.leans and blades.inertia:
        # Speeding a rotor up yaws the body far harder, at first, than its drag does.
        hover = float(nominal.speed_for(vehicle.mass * GRAVITY / len(vehicle.rotors)))
        yaw = min(yaw, 0.8 * 2 * blades.torque_ratio * blades.thrust_coefficient * hover / blades.inertia)
    return Vec3(roll, pitch, yaw)


def derived_gains(law: str, nominal: Nominal) -> Gains:
    motor, servo = nominal.vehicle.motor, nominal.vehicle.servo
    lag = max(motor.mean_lag, servo.mean_lag if servo else 0.0)
    lead = min(lag / _QUICK_MOTOR - 1, 3.0) if motor.lag and not servo and lag > _SLOW_MOTOR else 0.0
    return _gains_for(law, nominal, _rate_bandwidths(nominal, lag / (1 + lead)))._replace(lead=lead)


def _gains_for(law: str, nominal: Nominal, rate: Vec3) -> Gains:
    vehicle = nominal.vehicle
    attitude = rate / 2.8
    # A vehicle that leans must turn before it can accelerate.
    natural = min(attitude.x, attitude.y) / (2.5 if nominal.leans else 1.6)
    velocity = 1.75 * natural
    if law == "se3":
        return Gains(natural**2, velocity, attitude * rate, rate)
    if law == "pd":
        mass, inertia = vehicle.mass, vehicle.inertia
        return Gains(mass * natural**2, mass * velocity, attitude * rate * inertia, rate * inertia)
    cascade = Gains(natural**2 / velocity, velocity, attitude, rate)
    if law == "pid":
        share = rate * each(lambda j, torque: j / torque, vehicle.inertia, nominal.authority)
        return cascade._replace(velocity_integral=velocity**2 / 4, rate=share, rate_integral=share * rate / 8)
    speed_up = 1.0 if law == "indi" else 1.6  # a second-order observer lags twice as much
    # Yaw that comes from drag torque alone is weak, so gyro noise costs it a lot of rotor speed.
    filtering = Vec3(1.2, 1.2, 0.4 if nominal.leans else 1.2)
    # With no integrator's lag to allow for, the position loop can be stiffer.
    return cascade._replace(
        position=1.3 * cascade.position,
        force_filter=speed_up * 1.6 * natural,
        torque_filter=rate * filtering * speed_up,
    )


def gains_of(name: str, nominal: Nominal) -> tuple[str, Gains]:
    """A built-in controller's law, and its gains with the vehicle file's changes."""
    tuning = nominal.vehicle.controllers.get(name) or Tuning()
    law = tuning.type or name
    changes = {gain: getattr(tuning, gain) for gain in tuning.model_fields_set - {"type"}}
    return law, derived_gains(law, nominal)._replace(**changes)
