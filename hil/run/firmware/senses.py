"""The simulator's signals as an autopilot's sensors, with the compass, barometer and GPS that only firmware has."""

import numpy as np

from hil.devices.autopilots.autopilot import Autopilot
from hil.devices.autopilots.signals import ALTITUDE, FIELD_WORLD, Air, Fix, Pose, Sample
from hil.maths.rotation import Quat, from_euler
from hil.maths.vector import Vec3
from hil.physics.sensors import air_pressure
from hil.sim.plant import Simulator
from hil.spec.firmware import PositionSource

_AIR_PERIOD, _GPS_PERIOD = 0.02, 0.1  # s
_COMPASS_NOISE = 0.2e-6  # T
_BAROMETER_NOISE = 1.0  # Pa
_GPS_NOISE = 0.02  # m and m/s, as with RTK
_SAME_TIME = 1e-6
_INERTIAL, _MOCAP_POSITION, _MOCAP_ATTITUDE, _MOCAP_AGE = slice(6), slice(6, 9), slice(9, 13), 13  # of Measurements
_MOTION = slice(10)  # of Truth


class Senses:
    def __init__(self, driver: type[Autopilot], source: PositionSource, seed: int, tick: float) -> None:
        self._seed, self._tick, self._steps, self._mocap_period = seed, tick, 0, driver.mocap_period
        self._air_at = np.inf if driver.own_sensors else 0.0
        self._gps_at = self._air_at if source == "gps" else np.inf
        self._mocap_at, self._mocap_age = 0.0 if source == "mocap" else np.inf, np.inf
        self._rocking = (0.0, 0.0)
        self._stage = 0

    def read_from(self, plant: Simulator) -> None:
        """The noise starts anew, so that a scenario's does not depend on how long it took to get there."""
        self._measured, self._true = plant.sense().data[0, :, 0], plant.truth().data[0, _MOTION, 0]
        self._stage += 1
        self._noise = np.random.default_rng([self._seed, self._stage])

    def rock(self, angle: float, rate: float) -> None:
        """Read as if the standing vehicle were being rolled by hand."""
        self._rocking = angle, rate

    def _noisy(self, vector: Vec3, deviation: float) -> Vec3:
        return vector + Vec3(*self._noise.normal(0.0, deviation, 3).tolist())

    def _rocked(self, measured: list[float], motion: list[float]) -> None:
        angle, rate = self._rocking
        turn = from_euler(angle, 0.0, 0.0)
        measured[0] += rate
        measured[3:6] = turn.matrix().T @ Vec3(*measured[3:6])
        measured[_MOCAP_ATTITUDE] = Quat(*measured[_MOCAP_ATTITUDE]) @ turn
        motion[6:] = Quat(*motion[6:]) @ turn

    def sample(self) -> Sample:
        self._steps += 1
        time, measured, motion = self._steps * self._tick, self._measured.tolist(), self._true.tolist()
        if self._rocking[0]:
            self._rocked(measured, motion)
        air = fix = mocap = None
        if time >= self._air_at:
            self._air_at = time + _AIR_PERIOD - _SAME_TIME
            field_body = self._noisy(Quat(*motion[6:]).matrix().T @ FIELD_WORLD, _COMPASS_NOISE)
            air = Air(field_body, air_pressure(ALTITUDE + motion[2]) + self._noise.normal(0.0, _BAROMETER_NOISE))
        if time >= self._gps_at:
            self._gps_at = time + _GPS_PERIOD - _SAME_TIME
            fix = Fix(self._noisy(Vec3(*motion[:3]), _GPS_NOISE), self._noisy(Vec3(*motion[3:6]), _GPS_NOISE))
        # Firmware stamps a pose as it arrives, so it gets only those that have just been taken.
        age, self._mocap_age = self._mocap_age, measured[_MOCAP_AGE]
        if time >= self._mocap_at and self._mocap_age < age + 0.5 * self._tick:
            self._mocap_at = time + self._mocap_period - _SAME_TIME
            mocap = Pose(Vec3(*measured[_MOCAP_POSITION]), Quat(*measured[_MOCAP_ATTITUDE]))
        return Sample(time, measured[_INERTIAL], motion, air, fix, mocap)
