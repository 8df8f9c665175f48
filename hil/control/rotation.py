"""The inner loops: from an attitude or body rates to a torque."""

from hil.control.estimator import Estimate
from hil.control.observers import OBSERVERS, Observed
from hil.control.stage import Demand
from hil.control.translation import Tuned
from hil.maths.rotation import Quat
from hil.maths.vector import ONES, ZERO, Vec3

_INTEGRAL_LIMIT = ONES * 0.3  # of each axis's authority


def _to_go(estimate: Estimate, demand: Demand) -> tuple[Quat, Vec3]:
    """The turn to the setpoint, and the setpoint's rates in the vehicle's own axes."""
    turn = (estimate.attitude.inverse() @ demand.setpoint.attitude).shortest()
    return turn, turn.matrix() @ demand.setpoint.rates_body


def _gyroscopic(estimate: Estimate) -> Vec3:
    return estimate.rates_body.cross(estimate.mass.inertia @ estimate.rates_body)


class Torquing(Tuned):
    def commanding(self, torque: Vec3, estimate: Estimate, demand: Demand) -> Demand:
        """Ask for more than the torque by `lead` times what the motors have yet to deliver."""
        return demand._replace(torque_body=torque + (torque - estimate.applied.torque) * self.gains.lead)


class Geometric(Torquing):
    """Lee, Leok and McClamroch (2010): in torque units for the PD, per unit inertia for SE(3)."""

    loop, takes, gives = "attitude", "attitude", "wrench"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        turn, rates = _to_go(estimate, demand)
        pull = turn.vector * (2.0 * turn.w) * self.gains.attitude + (rates - estimate.rates_body) * self.gains.rate
        torque = estimate.mass.inertia @ pull if self.law == "se3" else pull
        return None, self.commanding(torque + _gyroscopic(estimate), estimate, demand)


class AttitudeLoop(Tuned):
    loop, takes, gives = "attitude", "attitude", "rates"

    def step(self, memory: None, estimate: Estimate, demand: Demand) -> tuple[None, Demand]:
        turn, rates = _to_go(estimate, demand)
        return None, demand.aiming(rates_body=turn.vector * 2.0 * self.gains.attitude + rates)


class RatePid(Torquing):
    """The sprayer paper's inner loop. Its gains give a share of each axis's authority."""

    loop, takes, gives = "rate", "rates", "wrench"

    def start(self, estimate: Estimate) -> Vec3:
        return ZERO

    def step(self, memory: Vec3, estimate: Estimate, demand: Demand) -> tuple[Vec3, Demand]:
        gains, miss = self.gains, demand.setpoint.rates_body - estimate.rates_body
        integral = (memory + miss * gains.rate_integral * self.nominal.dt).clipped(_INTEGRAL_LIMIT)
        share = miss * gains.rate + integral - estimate.angular_acceleration_body * gains.rate_derivative
        return integral, self.commanding(share.clipped(ONES) * self.nominal.authority, estimate, demand)


class RateRejecting(Torquing):
    """INDI or ADRC: cancel the torque that the model does not explain."""

    loop, takes, gives = "rate", "rates", "wrench"

    def start(self, estimate: Estimate) -> Observed:
        return Observed(estimate.rates_body, ZERO)

    def step(self, memory: Observed, estimate: Estimate, demand: Demand) -> tuple[Observed, Demand]:
        inertia, rates = estimate.mass.inertia, estimate.rates_body
        modelled = inertia.inverse() @ (estimate.applied.torque - _gyroscopic(estimate))
        observed = OBSERVERS[self.law](
            memory, rates, estimate.angular_acceleration_body, modelled, self.gains.torque_filter, self.nominal.dt
        )
        wanted = (demand.setpoint.rates_body - rates) * self.gains.rate
        torque = inertia @ (wanted - observed.disturbance) + _gyroscopic(estimate)
        return observed, self.commanding(torque.clipped(self.nominal.authority), estimate, demand)
