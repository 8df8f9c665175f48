"""One flight with the real rotor in it."""

import math
import time
from typing import Any

import numpy as np

from hil.devices.bench.stand import Stand
from hil.devices.bench.talk import Report
from hil.devices.interlock import Stopped
from hil.identify.levels import Levels
from hil.kernel.block import Block
from hil.physics.airframe import Command
from hil.run.bench.plant import SimulatorWithRotor
from hil.run.bench.sweep import hold, time_to_settle
from hil.run.station import Upset
from hil.run.wire import WirePilot
from hil.spec.conditions import Role
from hil.spec.errors import RigError
from hil.spec.signals import Measurements
from hil.spec.units import display
from hil.spec.vehicle import Vehicle

_IDLE = 0.02  # throttle: any less could switch the motor off
_SPIN_UP, _STAIRS = 1.0, 10  # s, and in how many stairs


class ThrottleCurve:
    """The throttle for a speed. A controller commands speeds, so its vehicle needs such a calibration too."""

    def __init__(self, sweep: Levels) -> None:
        throttles = np.unique(sweep.value.round(3))
        speeds = np.maximum.accumulate([sweep.speed[sweep.value.round(3) == one].mean() for one in throttles])
        # It goes on beyond a sweep that a limit cut short, so that the interlock sees what was asked for.
        slope = np.ptp(speeds) / np.ptp(throttles)
        self._speeds = np.r_[speeds[0] - slope * throttles[0], speeds, speeds[-1] + slope * (1 - throttles[-1])]
        self._throttles = np.r_[0.0, throttles, 1.0]

    def __call__(self, speed: float) -> float:
        return max(round(float(np.interp(speed, self._speeds, self._throttles)), 4), _IDLE) if speed > 0 else 0.0


class RotorInTheLoop:
    """It makes the plant, and goes around the pilot: the rotor turns from just before the flight until its end."""

    def __init__(
        self, stand: Stand, curve: ThrottleCurve, vehicle: Vehicle, rotor: int, pilot: WirePilot, oldest: float
    ) -> None:
        self._stand, self._curve, self._vehicle, self._rotor = stand, curve, vehicle, rotor
        self._pilot, self._oldest = pilot, oldest
        self._trim = self._speed = 0.0
        self._sampled = -math.inf
        self.upset: Upset | None = None

    def plant(self, *arguments: Any) -> SimulatorWithRotor:
        plant = SimulatorWithRotor(
            *arguments, rotor=self._rotor, own_delay=self._vehicle.delay, exchange=self._exchange
        )
        self._trim = plant.trim
        return plant

    def _take(self, reports: list[Report]) -> None:
        for report in reports:
            for sampled, values in report.samples:
                if "speed" in values:
                    self._speed, self._sampled = values["speed"], sampled

    def _spoil(self, since: float, cause: str, passing: bool) -> None:
        self.upset = Upset(max(self._pilot.clock.time - max(time.monotonic() - since, 0.0), 0.0), cause, passing)

    def _exchange(self, wanted: float) -> float:
        try:
            self._take(self._stand.exchange(self._curve(wanted)))
        except Stopped as stop:
            self._spoil(self._stand.suspect_since, str(stop), passing=False)
            raise
        if (age := time.monotonic() - self._sampled) > self._oldest:
            self._spoil(self._sampled, cause := f"the rotor's speed was {display(age, 'time')} old", passing=True)
            raise RigError(cause)
        return self._speed

    def prepare(self) -> None:
        self._pilot.prepare()
        trim, reports = self._curve(self._trim), list[Report]()
        stairs = [(trim * stair / _STAIRS, _SPIN_UP / _STAIRS) for stair in range(1, _STAIRS)]
        hold(self._stand, [*stairs, (trim, _SPIN_UP + time_to_settle(self._vehicle.motor))], reports)
        self._take(reports)

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        self._pilot.send(time, measurements, orders, role)

    def poll(self) -> Block[Command]:
        return self._pilot.poll()

    def finish(self) -> None:
        try:
            self._stand.rest()
        finally:
            self._pilot.finish()
