"""A vehicle file as the numbers that the equations take. Any of them may be an array, one per trial."""

import numpy as np

from hil.maths.rotation import LEVEL
from hil.maths.vector import UP, ZERO, Vec3, symmetric
from hil.physics.actuator import Actuator, FirstOrder, SecondOrder, first_order, second_order
from hil.physics.airframe import Airframe, Command
from hil.physics.body import Mass
from hil.physics.rotor import Propeller, Rotor, inflow_sensitivity
from hil.physics.tank import WATER_DENSITY, Tank
from hil.spec.signals import Measurements
from hil.spec.vehicle import Response, Vehicle


def _response(response: Response, dt: float) -> FirstOrder | SecondOrder:
    if response.lag is None:
        return second_order(response.frequency, response.damping, dt)
    return first_order(response.lag, response.lag if response.lag_down is None else response.lag_down, dt)


def _axis(axis: Vec3) -> Vec3 | None:
    upright = all(np.ndim(part) == 0 for part in axis) and axis == UP
    return None if upright else axis.unit()


def airframe_of(vehicle: Vehicle, feet: tuple[Vec3, ...], dt: float) -> Airframe:
    """With its actuators discretised for steps of `dt`."""
    blades, motor, servo, tank = vehicle.propeller, vehicle.motor, vehicle.servo, vehicle.tank
    inflow = inflow_sensitivity(blades.thrust_coefficient, blades.radius) if blades.inflow is None else blades.inflow
    rotors = tuple(
        Rotor(
            rotor.position,
            _axis(rotor.axis),
            1.0 if rotor.spin == "ccw" else -1.0,
            blades.thrust_coefficient * rotor.strength,
            rotor.tilt_axis.unit() if rotor.tilt_axis else None,
            servo.hub_offset if servo else 0.0,
        )
        for rotor in vehicle.rotors
    )
    return Airframe(
        Mass(vehicle.mass, vehicle.center_of_mass, symmetric(vehicle.inertia, *vehicle.inertia_products)),
        Propeller(blades.radius, blades.torque_ratio, blades.drag, inflow / blades.radius, blades.inertia),
        rotors,
        # A motor can stand still, so min_speed limits its command instead.
        Actuator(_response(motor, dt), 0.0, 2.0 * motor.max_speed, motor.rate_limit),
        Actuator(_response(servo, dt), -servo.travel, servo.travel, servo.rate_limit) if servo else None,
        feet,
        vehicle.drag_area,
        Tank(tank.position, tank.side, tank.capacity * WATER_DENSITY, tank.slosh_damping) if tank else None,
    )


def command_range(vehicle: Vehicle) -> tuple[Command, Command]:
    """The lowest and the highest command."""
    travel = vehicle.servo.travel if vehicle.servo else 0.0
    low, high = (
        Command((speed,) * len(vehicle.rotors), tuple(tilt if rotor.tilt_axis else None for rotor in vehicle.rotors))
        for speed, tilt in ((vehicle.motor.min_speed, -travel), (vehicle.motor.max_speed, travel))
    )
    return low, high


def no_measurements(vehicle: Vehicle) -> Measurements:
    """Placeholders for the sensors that this vehicle has."""
    ahrs, age = (LEVEL, 0.0) if vehicle.sensors.ahrs else (None, None)
    liquid = 0.0 if vehicle.tank else None
    return Measurements(ZERO, ZERO, ZERO, LEVEL, 0.0, ahrs, age, command_range(vehicle)[0], liquid)
