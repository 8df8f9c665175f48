"""A tilt servo's response, from a log of steps."""

import math
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from hil.identify.findings import Findings, Undetermined
from hil.identify.response import TOO_VAGUE, Parameters, Response, second_order_guess
from hil.identify.steps import Step, find_steps
from hil.logs.glitches import held_over_blanks
from hil.spec.errors import InputError

_TOLD_APART = 0.08  # of the bandwidth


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


def _rate(step: Step) -> float:
    return 0.5 * abs(step.size) / max(step.rise - step.time_to(0.2), 0.1 * step.rise)


def _with_or_without_limit(steps: list[Step], fit: ServoFit) -> Response:
    # Starting below the fastest rate keeps the limit in play. Above it, the optimiser would feel nothing.
    fastest = _rate(max(steps, key=lambda step: abs(step.size)))
    guess = {**second_order_guess(steps), "rate_limit": 0.9 * fastest}
    # A slow servo and a quick one at its limit look alike, so the search starts from both.
    starts = [Response.fit(steps, {**guess, "frequency": guess["frequency"] * quicker}) for quicker in (1, 4)]
    limited = min(starts, key=lambda start: start.residuals @ start.residuals).without_odd_steps("angle", fit)
    unlimited = Response.fit(limited.steps, second_order_guess(limited.steps))
    if limited.clearly_beats(unlimited, visible=0.0005):
        return limited
    fit.give_up("the steps never reach it. Add larger ones.", "rate_limit")
    return unlimited


def _is_confused(response: Response) -> bool:
    """Whether steps of one size fit about as well with another bandwidth and rate limit."""
    steps, bandwidth = response.steps, response.estimate(_bandwidth)
    sizes = [abs(step.size) for step in steps]
    if max(sizes) >= 2 * min(sizes):
        return False
    if "rate_limit" in response.parameters:
        return bandwidth.high > (1 + _TOLD_APART) * bandwidth.value
    curves = zip(steps, response.curves(), strict=True)
    peak = max(np.max(abs(np.diff(curve) / np.diff(step.time))) for step, curve in curves)
    rivals = (Response.fit(steps, response.parameters, {"rate_limit": share * peak}) for share in (0.95, 0.9, 0.85))
    return any(
        _bandwidth(rival.parameters) > (1 + _TOLD_APART) * bandwidth.value and not response.clearly_beats(rival, 0.0)
        for rival in rivals
    )


def _fit(steps: list[Step], fit: ServoFit) -> None:
    response = fit.response = _with_or_without_limit(steps, fit)
    limit = response.parameters.get("rate_limit", math.inf)
    vague = any(response.estimate(itemgetter(name)).vague for name in ("frequency", "damping"))
    if vague and all(_rate(step) > 0.7 * limit for step in response.steps):
        response.require_resolved(min(step.rise for step in response.steps) / 4, "angle")
        fit.give_up("every step runs at the rate limit. Add small ones.", "bandwidth", "frequency", "damping", "delay")
        fit.accept("rate_limit", response.estimate(itemgetter("rate_limit")), TOO_VAGUE)
        return
    if vague:
        shared = {name: value for name, value in response.parameters.items() if name in ("delay", "rate_limit")}
        first = Response.fit(response.steps, {"lag": 1 / _bandwidth(response.parameters), **shared})
        if not response.clearly_beats(first):
            response = fit.response = first
            fit.give_up("a first-order lag fits as well as a second order.", "frequency", "damping")
    response.require_resolved(1 / _bandwidth(response.parameters), "angle")
    if _is_confused(response):
        why = "with steps of one size, a slow servo looks like a quick one at its rate limit. Mix small and large ones."
        fit.give_up(why, "bandwidth", "rate_limit", *response.parameters)
        # Large steps spend so long at the limit that it shows whatever the bandwidth is.
        if "rate_limit" in response.parameters and limit < 0.2 * _bandwidth(response.parameters) * abs(steps[0].size):
            del fit.undetermined["rate_limit"]
            fit.accept("rate_limit", response.estimate(itemgetter("rate_limit")), TOO_VAGUE)
        return
    fit.accept("bandwidth", response.estimate(_bandwidth), TOO_VAGUE)
    response.report(fit)


def fit_servo(log: ServoLog) -> ServoFit:
    fit, command = ServoFit(), held_over_blanks(log.command)
    rows = np.isfinite(log.time) & np.isfinite(command)
    try:
        _fit(find_steps(log.time[rows], command[rows], log.angle[rows], "angle", fit), fit)
    except Undetermined as why:
        raise InputError(f"there is too little good data for a fit: {why}") from None
    return fit
