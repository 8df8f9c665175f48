import numpy as np
import pytest

from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP, ZERO, Vec3, symmetric
from hil.physics.actuator import Moving
from hil.physics.battery import Battery, open_circuit_voltage, supply
from hil.physics.rotor import loads, place
from hil.physics.sensors import InertialNoise, inertial_deviation, walked
from hil.physics.tank import Slosh, depth, slosh_mode, slosh_step, with_liquid
from physics.shipped import assert_reads, frame, nominal, vehicle

PACK = Battery(12, 16 * 3600, 0.04, 0.8, 0.0)
CANNOT_TURN = symmetric(ZERO)  # as an inverse inertia


@pytest.mark.parametrize(
    ("liquid", "mass", "inertia", "hover"),
    [
        (0.0, "8.000 0.0000 0.0000", "1.0660 0.9610 1.8430", "0.583 2.95 570"),
        (5.0, "13.000 0.0638 -0.1154", "1.3773 1.2723 1.9083", "0.743 1.81 1180"),
        (10.0, "18.000 0.1276 -0.1667", "1.5449 1.4399 1.9737", "0.874 1.31 1923"),
    ],
)
def test_tank_table(liquid, mass, inertia, hover):
    airframe = frame("sprayer")
    body = with_liquid(airframe.dry, airframe.tank, liquid)
    assert_reads([body.mass, depth(airframe.tank, liquid), body.center.z], mass)
    assert_reads(body.inertia.diagonal(), inertia)
    weight, rotor = body.mass * GRAVITY, airframe.rotors[0]
    speed = nominal("sprayer").speed_for(weight / 4)
    power = 4 * loads(rotor, airframe.propeller, place(rotor, None), Moving(speed, 0.0), ZERO, ZERO).shaft_power
    assert_reads([speed / 316, 4 * vehicle("sprayer").max_thrust / weight, power], hover)


def test_slosh_mode():
    tank = frame("sprayer").tank
    assert_reads(slosh_mode(tank, np.array([2.5, 5.0, 7.5])).frequency / (2 * np.pi), "0.978 1.309 1.485")
    mass, frequency, _, position = slosh_mode(tank, 5.0)
    assert_reads([mass, mass * frequency**2, position.z + 0.3, GRAVITY / frequency**2], "3.478 235.1 -0.0293 0.145")
    assert slosh_mode(tank, np.array([0.0, 10.0])).mass.tolist() == [0, 0]
    assert_reads(slosh_mode(tank._replace(side=0.14, capacity=2.5), 1.25).frequency / (2 * np.pi), "2.23")


def test_a_steady_push_banks_the_liquid_up():
    mode, slosh = slosh_mode(frame("sprayer").tank, 5.0)._replace(damping=0.7), Slosh(ZERO, ZERO)
    for _ in range(600):
        slosh, wrench = slosh_step(mode, slosh, ZERO, Vec3(1.0, 0.0, GRAVITY), 1 / 13, CANNOT_TURN, 0.005)
    # Liquid at the back lifts the nose. The body already counts its mass, so no force is left.
    assert_reads([slosh.offset.x, wrench.torque.y, wrench.force.x], "-0.0148 -0.505 0.000")


@pytest.mark.parametrize(("inverse_mass", "hertz"), [(0.0, "1.309"), (1 / 13, "1.53")], ids=["held", "free"])
def test_the_liquid_rings_faster_in_a_vehicle_that_gives_way(inverse_mass, hertz):
    mode, slosh, offsets = slosh_mode(frame("sprayer").tank, 5.0), Slosh(Vec3(0.01, 0.0, 0.0), ZERO), []
    for _ in range(4000):
        slosh, _ = slosh_step(mode, slosh, ZERO, UP * GRAVITY, inverse_mass, CANNOT_TURN, 0.001)
        offsets.append(slosh.offset.x)
    x = np.array(offsets)
    before = np.flatnonzero(x[:-1] * x[1:] < 0)
    crossings = 0.001 * (before + x[before] / (x[before] - x[before + 1]))
    # The figures are of the undamped mode.
    assert 0.5 / np.diff(crossings).mean() == pytest.approx(float(hertz), abs=0.002)


def test_cell_voltage_by_charge():
    volts = open_circuit_voltage(PACK, np.array([1, 0.8, 0.5, 0.2, 0.1, 0, 0.9])) / 12
    assert_reads(volts, "4.200 3.980 3.800 3.720 3.600 3.300 4.090")


def test_sag_and_brown_out():
    voltage, current, headroom = supply(45.6, 0.04, 2404.0)
    assert_reads([voltage, current], "43.38 55.4")
    assert headroom > 0 > supply(45.6, 0.04, 13_000.0).headroom


def test_imu_noise_figures():
    imu = vehicle("x500").sensors.imu
    gyro, accelerometer = (InertialNoise(part.density, part.walk, 0.0, 0.0) for part in (imu.gyro, imu.accelerometer))
    assert_reads([inertial_deviation(noise, imu.rate, 1.0) for noise in (gyro, accelerometer)], "0.00240 0.0283")
    assert walked(ZERO, accelerometer, 4.0, UP).z == pytest.approx(6e-3)
    assert walked(ZERO, gyro, 1.0, UP).z == pytest.approx(1.9393e-5)


def test_ahrs_resolution():
    assert_reads(np.degrees(vehicle("sprayer").sensors.ahrs.resolution), "0.0055")
