"""A recorded flight's setpoints as a scenario file."""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hil.identify.flight.track import clock_of, covered, free_air, held, longest, motion_at, require, sampled
from hil.logs.log import Log
from hil.maths.rotation import Quat, from_euler
from hil.spec.errors import InputError
from hil.spec.scenario import MAX_DURATION
from hil.spec.vehicle import Vehicle

_FINEST = 0.02  # s between setpoints
_MOST_SETPOINTS = 6000  # so that a scenario file can hold them


class Excerpt(NamedTuple):
    """The longest part of a log that is in free air under a position setpoint, with the ground at z = 0."""

    start: float  # in the log
    time: np.ndarray  # from 0
    position: np.ndarray
    setpoint: np.ndarray
    attitude: np.ndarray

    @property
    def tracking_error(self) -> float:
        return rms(self.position - self.setpoint)


def rms(differences: np.ndarray) -> float:
    """Of the lengths of (parts, times)."""
    return float(np.sqrt(np.mean(np.sum(differences**2, axis=0))))


def excerpt_of(log: Log, vehicle: Vehicle) -> Excerpt:
    flight = log.flight
    require(flight, "position", "attitude", "position_setpoint")
    time = clock_of(flight)
    air, setpoint = free_air(log, vehicle, time), held(flight, "position_setpoint", time)
    usable = (
        air.free & covered(flight, time, "position") & np.isfinite(setpoint).all(axis=0) & (setpoint[2] > air.lowest)
    )
    part = longest(usable, "in free air under a position setpoint")
    if (duration := time[part][-1] - time[part][0]) > MAX_DURATION:
        raise InputError(
            f"it flies for {duration:.0f} s, and a scenario lasts {MAX_DURATION:g} s at most. Cut the log."
        )
    time, floor = time[part], np.array([[0.0], [0.0], [air.ground - vehicle.stance]])
    position = sampled(flight, "position", time) - floor
    return Excerpt(
        float(time[0]), time - time[0], position, setpoint[:, part] - floor, sampled(flight, "attitude", time)
    )


def _vector(parts: Iterable[float]) -> str:
    return f"[{', '.join(f'{round(part, 4) + 0.0:.10g}' for part in parts)}]"


def _degrees(angle: float) -> str:
    return f"{round(math.degrees(angle), 2) + 0.0:g} deg"


def _listed(name: str, entries: list[str]) -> list[str]:
    rows = (", ".join(entries[first : first + 4]) for first in range(0, len(entries), 4))
    return [f"      {name}: [", *(f"        {row}," for row in rows), "        ]"]


def headings(log: Log, time: np.ndarray) -> np.ndarray:
    """The yaw setpoint, unwrapped. Where the log has none, the vehicle's own heading."""
    own = Quat(*sampled(log.flight, "attitude", time)).euler().z
    wanted = Quat(*held(log.flight, "attitude_setpoint", time, 4)).euler().z
    return np.unwrap(np.where(np.isfinite(wanted), wanted, own))


def scenario_text(log: Log, excerpt: Excerpt, vehicle: str) -> str:
    flight, duration = log.flight, float(excerpt.time[-1])
    every = _FINEST * math.ceil(duration / _FINEST / _MOST_SETPOINTS)
    time = np.arange(0, duration + every, every)
    in_log = excerpt.start + np.minimum(time, duration)
    positions, yaws = (
        np.array([np.interp(time, excerpt.time, row) for row in excerpt.setpoint]).T,
        headings(log, in_log),
    )
    fed = {name: np.nan_to_num(held(flight, f"{name}_setpoint", in_log)) for name in ("velocity", "acceleration")}
    table = _listed("position", [*map(_vector, positions)]) + _listed("yaw", [*map(_degrees, yaws)])
    for name, values in fed.items():
        table += _listed(name, [*map(_vector, values.T)]) if values.any() else []

    velocity = motion_at(flight, in_log[:2])["velocity"][:, 0]
    turned = (from_euler(0.0, 0.0, -yaws[0]) @ Quat(*excerpt.attitude[:, 0])).euler()
    lines = [
        f"# The setpoints of a recorded flight, from {excerpt.start:.2f} s of its log on.",
        f"name: {json.dumps(log.file.name)}",
        f"vehicle: {json.dumps(vehicle)}",
        f"duration: {duration:.3f} s",
        "initial:",
        f"  offset: {_vector(excerpt.position[:, 0] - positions[0])}",
        f"  velocity: {_vector(velocity)}",
        *(f"  {name}: {_degrees(angle)}" for name, angle in zip(("roll", "pitch", "yaw"), turned, strict=True)),
        "expect:",
        f"  position_rms: {{max: {max(excerpt.tracking_error, 1e-3):.3g} m}}    # what the recorded flight achieved",
        "setpoint:",
        "  - at: 0 s",
        f"    position: {_vector(positions[0])}",
        f"    yaw: {_degrees(yaws[0])}",
        "    recorded:",
        f"      every: {every:g} s",
        *table,
    ]
    return "\n".join(lines) + "\n"
