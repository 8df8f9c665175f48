"""What flies when nothing else can: stop, sink slowly, and stop the motors only on the ground."""

from typing import Any

from hil.control.chain import with_shared_stages
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.stage import Demand, Stage
from hil.maths.rotation import from_euler
from hil.maths.scalar import GRAVITY, Scalar, maximum, where
from hil.maths.vector import UP, ZERO
from hil.spec.signals import Setpoint
from hil.spec.vehicle import Vehicle

_SINK_SPEED = 0.5  # m/s
_HASTE = 0.06  # m/s²: more than the estimate drifts by, so that the vehicle cannot hang in the air
_BRAKING = 1.5  # s
_SURE_AFTER = 0.3  # s
_OVERTURNED, _CRASHED_AFTER = 0.35, 2.0  # the cosine of the tilt, and s
_POSE_OVERDUE = 0.5001  # s; between two ticks, so that rounding does not choose the tick


def oldest_pose(vehicle: Vehicle) -> float:
    """The age beyond which the descent takes over."""
    return vehicle.sensors.mocap.latency + 1 / vehicle.sensors.mocap.rate + _POSE_OVERDUE


class Sink(Stage):
    """Needs no position, so it works on the velocity that the IMU alone carries forward."""

    name, takes, gives = "descent", "pose", "velocity"

    def start(self, estimate: Estimate) -> tuple[Scalar, Scalar]:
        return estimate.attitude.euler().z, 0.0

    def step(self, memory: tuple[Scalar, Scalar], estimate: Estimate, demand: Demand) -> tuple[Any, Demand]:
        yaw, elapsed = memory
        # That velocity soon drifts, and chasing it would tip the vehicle over on the ground. So brake, then stay level.
        level = where(elapsed > _BRAKING, 1.0, 0.0)
        velocity = UP * -(_SINK_SPEED + _HASTE * elapsed)
        sinking = Setpoint(estimate.position_world, velocity, ZERO, from_euler(0.0, 0.0, yaw), ZERO)
        return (yaw, elapsed + self.nominal.dt), demand._replace(setpoint=sinking, attitude_only=level)


class Touchdown(Stage):
    """If the rotors give under half the weight and the vehicle is not falling, the ground bears it.

    One that has been told to fly level, and stays on its side all the same, has crashed.
    """

    name, takes, gives = "touchdown", "actuators", "actuators"

    def start(self, estimate: Estimate) -> tuple[Scalar, Scalar]:
        return 0.0, 0.0

    def step(self, memory: tuple[Scalar, Scalar], estimate: Estimate, demand: Demand) -> tuple[Any, Demand]:
        (borne_for, overturned_for), dt = memory, self.nominal.dt
        idling = estimate.applied.force.z < 0.5 * GRAVITY * estimate.mass.mass
        borne = where(idling, where(estimate.specific_force_body.z > 0.8 * GRAVITY, 1.0, -1.0), -1.0)
        overturned_for = where(estimate.attitude.matrix().z.z < _OVERTURNED, overturned_for + dt, 0.0)
        borne_for = where(overturned_for > _CRASHED_AFTER, 2 * _SURE_AFTER, borne_for)
        landed = borne_for > _SURE_AFTER
        speeds = tuple(where(landed, 0.0, speed) for speed in demand.command.speeds)
        borne_for = where(landed, borne_for, maximum(borne_for + borne * dt, 0.0))
        return (borne_for, overturned_for), demand._replace(command=demand.command._replace(speeds=speeds))


def descent_stages(nominal: Nominal) -> list[Stage]:
    return [*with_shared_stages([Sink(nominal)], nominal), Touchdown(nominal)]
