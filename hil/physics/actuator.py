"""Motors and servos: first or second order, with limits, discretised for one step length."""

from typing import NamedTuple

from hil.maths.scalar import Scalar, clip, exp, where


class Moving(NamedTuple):
    value: Scalar
    rate: Scalar


class FirstOrder(NamedTuple):
    """Rate per unit of error over one step, exact for a held command."""

    rising: Scalar
    falling: Scalar


class SecondOrder(NamedTuple):
    """The trapezoid rule, which is stable however stiff the actuator is."""

    rate_kept: Scalar
    rate_per_error: Scalar


class Actuator(NamedTuple):
    response: FirstOrder | SecondOrder
    low: Scalar
    high: Scalar
    rate_limit: Scalar


def first_order(lag_up: Scalar, lag_down: Scalar, dt: float) -> FirstOrder:
    return FirstOrder((1.0 - exp(-dt / lag_up)) / dt, (1.0 - exp(-dt / lag_down)) / dt)


def second_order(frequency: Scalar, damping: Scalar, dt: float) -> SecondOrder:
    loss = damping * frequency * dt + 0.25 * (frequency * dt) ** 2
    return SecondOrder((1.0 - loss) / (1.0 + loss), frequency * frequency * dt / (1.0 + loss))


def follow(actuator: Actuator, state: Moving, command: Scalar, dt: float) -> tuple[Moving, Moving]:
    """The state after one step, and its mean over that step."""
    response, low, high, limit = actuator
    error = command - state.value
    if isinstance(response, FirstOrder):
        rate = mean_rate = clip(error * where(error > 0.0, response.rising, response.falling), -limit, limit)
    else:
        rate = clip(state.rate * response.rate_kept + error * response.rate_per_error, -limit, limit)
        mean_rate = 0.5 * (state.rate + rate)
    unbounded = state.value + mean_rate * dt
    value = clip(unbounded, low, high)
    stopped = abs(value - unbounded) > 0.0
    after = Moving(value, where(stopped, 0.0, rate))
    return after, Moving(0.5 * (state.value + value), where(stopped, 0.0, mean_rate))
