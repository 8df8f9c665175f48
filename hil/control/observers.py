"""Two ways to tell how much of an acceleration the nominal model does not explain."""

from typing import NamedTuple

from hil.maths.scalar import exp
from hil.maths.vector import ONES, Vec3, each


class Observed(NamedTuple):
    speed: Vec3
    disturbance: Vec3  # as an acceleration


def incremental(state: Observed, speed: Vec3, measured: Vec3, modelled: Vec3, bandwidth: Vec3, dt: float) -> Observed:
    """INDI (Smeur, Chu and de Croon 2016). Filtering the difference gives both signals the same lag."""
    share = ONES - each(exp, bandwidth * -dt)
    return Observed(speed, state.disturbance + (measured - modelled - state.disturbance) * share)


def extended_state(
    state: Observed, speed: Vec3, measured: Vec3, modelled: Vec3, bandwidth: Vec3, dt: float
) -> Observed:
    """Linear ADRC's observer (Gao 2003), which needs no measured acceleration."""
    kept = each(exp, bandwidth * -dt)
    predicted = state.speed + (state.disturbance + modelled) * dt
    miss = speed - predicted
    return Observed(
        predicted + miss * (ONES - kept * kept), state.disturbance + miss * (ONES - kept) * (ONES - kept) / dt
    )


OBSERVERS = {"indi": incremental, "adrc": extended_state}
