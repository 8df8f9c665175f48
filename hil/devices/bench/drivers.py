"""Chooses the driver that a rig file names."""

from collections.abc import Callable

from hil.devices.bench.driver import Driver
from hil.spec.bench import Bench, DriverName


def driver_class(name: DriverName) -> Callable[[Bench, str], Driver]:
    """It takes the settings and an address."""
    if name == "flight_stand":
        from hil.devices.bench.flight_stand import FlightStand

        return FlightStand
    if name == "serial":
        from hil.devices.bench.serial_stand import SerialStand

        return SerialStand
    from hil.devices.bench.motor_test import MotorTest

    return MotorTest
