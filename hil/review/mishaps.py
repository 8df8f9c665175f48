"""Crashes, and flights that never got going, as a log shows them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hil.flight import between
from hil.logs.glitches import period
from hil.logs.log import Log, Span, latest, within
from hil.spec.scenario import Scenario
from hil.spec.signals import Ending
from hil.spec.units import display

AFTERMATH = 2.0  # s after the motors stop, in which a vehicle may still be falling
_HARD = 2.0  # m/s
_FALL_SPAN = 0.1  # s over which a speed is taken, so that noise is no fall
_LAST_DROP = 0.3  # m above where it came to rest
_TOPPLED = np.radians(60)
_CLIMB = 0.3  # m that must have been asked for, and for
_TIME_TO_CLIMB = 3.0  # s


class Crash(NamedTuple):
    time: float
    ending: Ending
    cause: str = ""


def _pair(log: Log, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, values and the setpoint. What the log lacks is NaN or empty, and so shows nothing."""
    if name not in log.flight.channels:
        return np.empty(0), np.empty((4, 0)), np.empty((4, 0))
    (time, values), wanted = log.flight.channels[name], log.flight.channels.get(f"{name}_setpoint")
    asked = latest((wanted.time, wanted.values[:, :, 0]), time) if wanted else np.full(values.shape[:2], np.nan)
    return time, values[:, :, 0], asked


def crashes(log: Log, scenario: Scenario) -> Iterator[Crash]:
    bounds, held = scenario.bounds, slice(2 * (scenario.track == "attitude"), 3)
    for at, what in log.crashes:
        if any(start <= at <= end + AFTERMATH for start, end in log.airborne):
            yield Crash(at, Ending.PILOT_FAULT, what)
    time, position, wanted = _pair(log, "position")
    stamps, (w, x, y, z), _ = _pair(log, "attitude")
    tilt = 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))
    far = np.nansum((position - wanted)[held] ** 2, axis=0) > bounds.distance**2
    for moments, outside in ((time, far), (stamps, tilt > (bounds.tilt or np.inf))):
        for at in moments[outside & within(moments, log.airborne)][:1]:
            yield Crash(float(at), Ending.OUT_OF_BOUNDS)
    for _, end in log.airborne:
        if end >= log.flight.window[1] - 1e-3:
            continue  # the log does not show it on the ground
        near = between(time, end - AFTERMATH, end + AFTERMATH)
        seen = np.isfinite(position[2, near])
        moments, height = time[near][seen], position[2, near][seen]
        lag = max(round(_FALL_SPAN / period(moments)), 1)
        falling = (height[:-lag] - height[lag:]) > _HARD * (moments[lag:] - moments[:-lag])
        for at in moments[lag:][falling & (height[lag:] < height[-1:] + _LAST_DROP)][:1]:
            yield Crash(float(at), Ending.HARD_TOUCHDOWN)
        at_rest = tilt[between(stamps, end, end + AFTERMATH)]
        if (at_rest[np.isfinite(at_rest)][-1:] > _TOPPLED).any():
            yield Crash(end, Ending.ROTOR_STRIKE)


def failed_climb(log: Log, graded: list[Span]) -> str:
    """Empty unless the vehicle was told to climb, and never got half the way."""
    time, position, wanted = _pair(log, "position")
    kept = within(time, graded) & np.isfinite(position[2])
    if not kept.any():
        return ""
    height, asked = position[2, kept] - position[2, kept][0], wanted[2, kept] - position[2, kept][0]
    unmet = asked > max(_CLIMB, 2 * height.max())
    if unmet.sum() * min(period(time), 1.0) < _TIME_TO_CLIMB:
        return ""
    return f"told to climb {display(asked[unmet].max(), 'length')}, it rose {display(height.max(), 'length')}"
