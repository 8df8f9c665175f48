"""A tilt servo's response, from a log of steps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.identify import readings
from hil.identify.findings import Findings, Undetermined
from hil.identify.response import TOO_VAGUE, Parameters, Response, second_order_guess
from hil.identify.steps import Step, find_steps
from hil.spec.errors import InputError


class ServoLog(NamedTuple):
    time: np.ndarray
    command: np.ndarray  # in any unit, from that row's time on
    angle: np.ndarray


@dataclass
class ServoFit(Findings):
    """bandwidth, frequency, damping, rate_limit and delay, and lag where a first order fits as well."""

    response: Response | None = None


def _bandwidth(found: Parameters) -> float:
    """Where small movements are 3 dB down."""
    if "lag" in found:
        return 1 / found["lag"]
    flatness = 1 - 2 * found["damping"] ** 2
    return found["frequency"] * math.sqrt(flatness + math.hypot(flatness, 1))


def _fastest_rate(steps: list[Step]) -> float:
    step = max(steps, key=lambda step: abs(step.size))
    return 0.5 * abs(step.size) / max(step.rise - step.time_to(0.2), 0.1 * step.rise)


def _best_response(steps: list[Step], fit: ServoFit) -> Response:
    # Starting below the fastest rate keeps the limit in play. Above it, the optimiser would feel nothing.
    limit = {"rate_limit": 0.9 * _fastest_rate(steps)}
    best = Response.fit(steps, {**second_order_guess(steps), **limit}).without_odd_steps("angle", fit)
    steps = best.steps
    if not best.clearly_beats(unlimited := Response.fit(steps, second_order_guess(steps))):
        best, limit = unlimited, {}
        fit.give_up("the steps never reach it. Add larger ones.", "rate_limit")
    first = Response.fit(steps, {"lag": 1 / _bandwidth(best.parameters), "delay": best.parameters["delay"], **limit})
    if best.clearly_beats(first):
        return best
    fit.give_up("a first-order lag fits as well as a second order.", "frequency", "damping")
    return first


def fit_servo(log: ServoLog) -> ServoFit:
    fit, command = ServoFit(), readings.held(log.command)
    rows = np.isfinite(log.time) & np.isfinite(command)
    try:
        response = _best_response(find_steps(log.time[rows], command[rows], log.angle[rows], "angle", fit), fit)
        response.require_resolved(1 / _bandwidth(response.parameters), "angle")
    except Undetermined as why:
        raise InputError(f"there is too little good data for a fit: {why}") from None
    fit.accept("bandwidth", response.estimate(_bandwidth), TOO_VAGUE)
    response.report(fit)
    fit.response = response
    return fit
