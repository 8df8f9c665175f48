"""From a wrench to each rotor's thrust and tilt, by least squares.

A tilting rotor's thrust is split along and across its rest axis, which makes the wrench linear in
the unknowns whatever the tilts are.
"""

import math

import numpy as np

from hil.maths.scalar import Scalar, atan2, clip, maximum, minimum, sqrt, where, wrap
from hil.maths.tree import leaves
from hil.maths.vector import ZERO, Vec3
from hil.physics.airframe import Airframe
from hil.physics.body import Wrench

Parts = list[tuple[Scalar, Scalar]]  # for each rotor: across, along
Tilts = tuple[Scalar | None, ...]

# Under this share of full thrust a tilt angle is mostly noise, so the arm stays where it is.
_SINGULAR_THRUST = 1 / 32
_KEPT_FOR_YAW = 0.15  # of full thrust; with none, a hard climb could not be steered


def effectiveness(airframe: Airframe) -> np.ndarray:
    """Wrench about the centre of mass per newton: two columns to a rotor, across then along."""
    columns = []
    for rotor in airframe.rotors:
        across = rotor.tilt_axis.cross(rotor.rest_axis) if rotor.tilt_axis else ZERO
        for direction in (across, rotor.rest_axis):
            drag = direction * (rotor.spin * airframe.propeller.torque_ratio)
            columns.append([*direction, *((rotor.position - airframe.dry.center).cross(direction) - drag)])
    return np.array(columns, float).T


class Allocator:
    def __init__(self, airframe: Airframe, least_thrust: float, most_thrust: float) -> None:
        self._airframe, self._least, self._most = airframe, least_thrust, most_thrust
        matrix = effectiveness(airframe)
        tilting = all(rotor.tilt_axis for rotor in airframe.rotors)
        # Only then can the vehicle push sideways without leaning.
        self.omnidirectional = bool(tilting and np.linalg.matrix_rank(matrix, 1e-6) == 6)
        if not self.omnidirectional:
            matrix[:2] = 0
        self._inverse = np.linalg.pinv(matrix).round(12).reshape(-1, 2, 6)
        self._most_lift = most_thrust / max(float(self._inverse[:, 1, 2].max()), 1e-12)
        self.controllable = bool(np.linalg.matrix_rank(matrix[2:], 1e-6) == 4 and self._inverse[:, 1, 2].min() > 1e-6)

    def _parts(self, wrench: Wrench) -> Parts:
        values = leaves(wrench)
        return [
            (sum(map(lambda a, b: a * b, across, values)), sum(map(lambda a, b: a * b, along, values)))
            for across, along in self._inverse.tolist()
        ]

    def authority(self, weight: float) -> Vec3:
        """The most torque about each axis, alone, that leaves the thrust at `weight`."""
        hover = self._inverse[:, 1, 2] * weight
        room = np.maximum(np.minimum(self._most - hover, hover - self._least), 0.01 * self._most)
        per_torque = np.linalg.norm(self._inverse[:, :, 3:], axis=1)
        return Vec3(*(room[:, None] / np.maximum(per_torque, 1e-12)).min(axis=0).tolist())

    def _force_gives_way(self, wrench: Wrench) -> Parts:
        pairs = list(
            zip(self._parts(Wrench(wrench.force, ZERO)), self._parts(Wrench(ZERO, wrench.torque)), strict=True)
        )
        share: Scalar = 1.0
        for (f0, f1), (t0, t1) in pairs:
            # The larger root of |share * force + torque| = most.
            a, b, c = f0 * f0 + f1 * f1 + 1e-12, f0 * t0 + f1 * t1, t0 * t0 + t1 * t1 - self._most**2
            share = minimum((sqrt(maximum(b * b - a * c, 1e-12)) - b) / a, share)
        share = maximum(share, 0.0)
        return [(f0 * share + t0, f1 * share + t1) for (f0, f1), (t0, t1) in pairs]

    def _yaw_gives_way(self, wrench: Wrench) -> Parts:
        """Roll and pitch come first, then thrust, then yaw, except that yaw may take a little off full thrust."""
        tipping = Wrench(ZERO, wrench.torque.horizontal())
        turning = self._parts(Wrench(ZERO, Vec3(0.0, 0.0, wrench.torque.z)))
        low: Scalar = 0.0
        high: Scalar = math.inf
        with_yaw: Scalar = math.inf
        for (_, tip), (_, turn), lift in zip(
            self._parts(tipping), turning, self._inverse[:, 1, 2].tolist(), strict=True
        ):
            low, high = maximum((self._least - tip) / lift, low), minimum((self._most - tip) / lift, high)
            with_yaw = minimum((self._most - tip - turn) / lift, with_yaw)
        middle = 0.5 * (low + high)
        thrust = minimum(wrench.force.z, maximum(with_yaw, (1 - _KEPT_FOR_YAW) * self._most_lift))
        thrust = clip(thrust, minimum(low, middle), maximum(high, middle))
        base = self._parts(tipping._replace(force=Vec3(0.0, 0.0, thrust)))
        pairs = list(zip(base, turning, strict=True))
        share: Scalar = 1.0
        for (_, along), (_, turn) in pairs:
            room = where(turn > 0.0, self._most - along, along - self._least)
            share = minimum(maximum(room, 1e-9) / maximum(abs(turn), 1e-9), share)
        return [(b0 + y0 * share, b1 + y1 * share) for (b0, b1), (y0, y1) in pairs]

    def allocate(self, wrench: Wrench, previous_tilts: Tilts | None = None) -> tuple[tuple[Scalar, ...], Tilts]:
        """Thrusts and tilts. Each tilt goes the short way round from its previous command."""
        parts = self._force_gives_way(wrench) if self.omnidirectional else self._yaw_gives_way(wrench)
        servo = self._airframe.servo
        thrusts, tilts = [], []
        for i, (across, along) in enumerate(parts):
            thrust, tilt = along, None
            if servo and self._airframe.rotors[i].tilt_axis:
                thrust = Vec3(across, along, 0.0).norm()
                previous: Scalar = previous_tilts[i] if previous_tilts else 0.0
                trust = clip(thrust / (_SINGULAR_THRUST * self._most) - 1.0, 0.0, 1.0)
                tilt = previous + wrap(atan2(across, along) - previous) * trust
                if servo.high >= math.pi:  # at the end of its travel, the arm unwinds by a turn
                    tilt = where(tilt > servo.high, tilt - math.tau, where(tilt < servo.low, tilt + math.tau, tilt))
                tilt = clip(tilt, servo.low, servo.high)
            thrusts.append(clip(thrust, self._least, self._most))
            tilts.append(tilt)
        return tuple(thrusts), tuple(tilts)
