"""What flies when nothing else can: stop, sink at a steady speed, and stop the motors only on the ground."""

from hil.control.chain import with_shared_stages
from hil.control.estimator import Estimate
from hil.control.nominal import Nominal
from hil.control.stage import Demand, Stage
from hil.maths.rotation import from_euler
from hil.maths.scalar import GRAVITY, Scalar, maximum, where
from hil.maths.vector import UP, ZERO
from hil.spec.signals import Setpoint

SINK_SPEED = 0.6  # m/s
_SURE_AFTER = 0.5  # s


class Sink(Stage):
    """Needs no position, so it works on the velocity that the IMU alone carries forward."""

    name, takes, gives = "descent", "pose", "velocity"

    def start(self, estimate: Estimate) -> Scalar:
        return estimate.attitude.euler().z

    def step(self, memory: Scalar, estimate: Estimate, demand: Demand) -> tuple[Scalar, Demand]:
        sinking = Setpoint(estimate.position_world, UP * -SINK_SPEED, ZERO, from_euler(0.0, 0.0, memory), ZERO)
        return memory, demand._replace(setpoint=sinking, attitude_only=0.0)


class Touchdown(Stage):
    """If the rotors give under half the weight and the vehicle is not falling, the ground bears it."""

    name, takes, gives = "touchdown", "actuators", "actuators"

    def start(self, estimate: Estimate) -> Scalar:
        return 0.0

    def step(self, memory: Scalar, estimate: Estimate, demand: Demand) -> tuple[Scalar, Demand]:
        idling = estimate.applied.force.z < 0.5 * GRAVITY * estimate.mass.mass
        borne = where(idling, where(estimate.specific_force_body.z > 0.8 * GRAVITY, 1.0, -1.0), -1.0)
        landed = memory > _SURE_AFTER
        speeds = tuple(where(landed, 0.0, speed) for speed in demand.command.speeds)
        memory = where(landed, memory, maximum(memory + borne * self.nominal.dt, 0.0))
        return memory, demand._replace(command=demand.command._replace(speeds=speeds))


def descent_stages(nominal: Nominal) -> list[Stage]:
    return [*with_shared_stages([Sink(nominal)], nominal), Touchdown(nominal)]
