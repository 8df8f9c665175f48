"""The setpoint list of a scenario, and the reference that it describes over time."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hil.maths.rotation import Quat, from_euler, from_thrust_axis
from hil.maths.scalar import GRAVITY, Scalar, wrap
from hil.maths.tree import map_leaves
from hil.maths.vector import UP, ZERO, Vec3, each
from hil.spec.errors import FieldError
from hil.spec.model import Angle, Model, Period, Position, Size, Time, Triple, vector
from hil.spec.signals import Setpoint

_NUDGE = 1e-3  # s, for derivatives
_SAME_TIME = 1e-9
_WAYPOINTS_TO_A_STRETCH = 16


class Figure(Model):
    """A closed figure that starts and ends at rest, where the vehicle is."""

    shape: Literal["circle", "figure_eight", "sway"]
    period: Period
    laps: Annotated[int, Field(ge=1, le=100_000)] = 1
    ramp: Period = 1.0
    radius: Size | None = None
    roll: Angle = 0.0
    pitch: Angle = 0.0
    yaw: Angle = 0.0

    @model_validator(mode="after")
    def _sized(self) -> Self:
        if (self.shape == "sway") == (self.radius is not None) or not (
            self.radius or self.roll or self.pitch or self.yaw
        ):
            raise FieldError("a circle or figure_eight takes a 'radius'; a sway takes 'roll', 'pitch' or 'yaw'.")
        if self.ramp > self.laps * self.period:
            raise FieldError("the ramp is longer than the laps. Shorten it.", "ramp")
        return self

    @property
    def duration(self) -> float:
        return self.laps * self.period + self.ramp


class Recorded(Model):
    """Setpoints at even times, joined by straight lines. Nothing is fed forward but what is listed."""

    every: Period
    position: Annotated[tuple[Position, ...], Field(min_length=2)]
    yaw: tuple[Angle, ...] | None = None
    velocity: tuple[Annotated[Triple, vector("speed", low=-100, high=100)], ...] | None = None
    acceleration: tuple[Annotated[Triple, vector("acceleration", low=-100, high=100)], ...] | None = None

    @model_validator(mode="after")
    def _equally_long(self) -> Self:
        for name in ("yaw", "velocity", "acceleration"):
            if (entries := getattr(self, name)) is not None and len(entries) != len(self.position):
                raise FieldError(f"give one for each of the {len(self.position)} positions, not {len(entries)}.", name)
        return self

    def _between(self, values: Sequence[Scalar], elapsed: Scalar) -> Scalar:
        return np.interp(elapsed, self.every * np.arange(len(values)), values)

    def moved(self, elapsed: Scalar) -> "Pose":
        """From the first entry."""
        position = each(lambda *values: self._between(values, elapsed) - values[0], *self.position)
        return Pose(position, UP * (self._between(self.yaw, elapsed) - self.yaw[0]) if self.yaw else ZERO)

    def fed_forward(self, elapsed: Scalar, nudge: float) -> list[Vec3]:
        """Velocity and acceleration."""
        running = (elapsed > -_SAME_TIME) & (elapsed < self.every * (len(self.position) - 1) + _SAME_TIME)
        return [
            each(lambda *values: running * self._between(values, elapsed + nudge), *entries) if entries else ZERO
            for entries in (self.velocity, self.acceleration)
        ]


class Waypoint(Model):
    """From `at` on, go here: at once, or smoothly `over` a time. What is left out stays as it was."""

    at: Time = 0.0
    over: Period | None = None  # how long a smooth move takes; without it, the setpoint steps
    position: Position | None = None  # x east, y north, z up
    roll: Angle | None = None
    pitch: Angle | None = None
    yaw: Angle | None = None
    path: Figure | None = None
    recorded: Recorded | None = None

    @property
    def end(self) -> float:
        """The latest, where trials differ."""
        lengths = 0.0 if self.over is None else self.over, self.path.duration if self.path else 0.0
        return self.at + float(max(map(np.max, lengths)))


class Pose(NamedTuple):
    position: Vec3
    angles: Vec3  # roll, pitch, yaw


def targets(waypoints: Sequence[Waypoint]) -> list[Pose]:
    """Where each waypoint leads."""
    poses = [Pose(ZERO, ZERO)]
    for point in waypoints:
        last = poses[-1]
        given = (point.roll, point.pitch, point.yaw)
        angles = each(lambda new, old: old if new is None else new, given, last.angles)
        poses.append(Pose(point.position or last.position, angles))
    return poses[1:]


def _eased(share: Scalar) -> Scalar:
    """Minimum jerk from 0 to 1."""
    s = np.clip(share, 0.0, 1.0)
    return s * s * s * (10 - 15 * s + 6 * s * s)


def _eased_integral(share: Scalar) -> Scalar:
    s = np.clip(share, 0.0, 1.0)
    return s**4 * (2.5 - 3 * s + s * s) + np.maximum(share - 1.0, 0.0)


def _figure(path: Figure, elapsed: Scalar) -> Pose:
    running = _eased_integral(elapsed / path.ramp) - _eased_integral((elapsed - path.laps * path.period) / path.ramp)
    phase = math.tau * running * path.ramp / path.period
    swing = np.sin(phase)
    angles = Vec3(path.roll, path.pitch, path.yaw) * swing
    if path.radius is None:
        return Pose(ZERO, angles)
    sideways = 1 - np.cos(phase) if path.shape == "circle" else swing * np.cos(phase)
    return Pose(Vec3(swing, sideways, 0.0) * path.radius, angles)


class Reference:
    """The setpoint as a function of time.

    A vehicle that `leans` can accelerate only by tilting, so its attitude follows from the path.
    """

    def __init__(self, waypoints: Sequence[Waypoint], leans: bool) -> None:
        self._waypoints = waypoints
        self._targets = targets(waypoints)
        self._leans = leans
        self._starts = np.array([point.at for point in waypoints])
        self._all_ended = np.maximum.accumulate([point.end for point in waypoints])

    def _under_way(self, times: np.ndarray) -> slice:
        """The waypoints that shape the path during these times. The first is the last to have ended before."""
        if len(self._waypoints) <= _WAYPOINTS_TO_A_STRETCH:
            return slice(0, None)
        ended = np.searchsorted(self._all_ended, times.min() - 3 * _NUDGE)
        started = np.searchsorted(self._starts, times.max() + 3 * _NUDGE)
        return slice(max(int(ended) - 1, 0), max(int(started), 1))

    def _pose(self, time: np.ndarray, nudge: float, under_way: slice) -> Pose:
        """Smooth parts are nudged in time and steps are not, so that a step has no derivative."""
        position, angles = previous = self._targets[under_way.start]
        for point, target in zip(self._waypoints[under_way], self._targets[under_way], strict=True):
            elapsed = time + nudge - point.at
            share = time >= point.at - _SAME_TIME if point.over is None else _eased(elapsed / point.over)
            position += (target.position - previous.position) * share
            angles += (target.angles - previous.angles) * share
            if point.path:
                figure = _figure(point.path, elapsed)
                position, angles = position + figure.position, angles + figure.angles
            if point.recorded:
                moved = point.recorded.moved(time - point.at)
                position, angles = position + moved.position, angles + moved.angles
            previous = target
        return Pose(position, angles)

    def at(self, times: np.ndarray) -> Setpoint:
        """Leaves of shape (times, trials), or (times, 1) where the trials agree."""
        count = min(math.ceil(len(self._waypoints) / _WAYPOINTS_TO_A_STRETCH), len(times))
        if count <= 1:
            return self._stretch(times)
        # Stretch by stretch, or the cost would go with waypoints times ticks.
        stretches = np.array_split(times, count)

        def joined(*leaves: np.ndarray) -> np.ndarray:
            trials = max(np.atleast_2d(leaf).shape[1] for leaf in leaves)
            whole = zip(leaves, stretches, strict=True)
            return np.concatenate([np.broadcast_to(leaf, (len(stretch), trials)) for leaf, stretch in whole])

        return map_leaves(joined, *map(self._stretch, stretches))

    def _stretch(self, times: np.ndarray) -> Setpoint:
        poses = [self._pose(times[:, None], _NUDGE * k, self._under_way(times)) for k in range(-2, 3)]
        places = [pose.position for pose in poses]
        accelerations = [(places[k - 1] + places[k + 1] - places[k] * 2.0) / _NUDGE**2 for k in (1, 2, 3)]
        velocity, last = (places[3] - places[1]) / (2 * _NUDGE), self._waypoints[-1]
        if last.recorded:
            listed = [last.recorded.fed_forward(times[:, None] - last.at, _NUDGE * k) for k in (-1, 0, 1)]
            velocity += listed[1][0]
            accelerations = [own + more for own, (_, more) in zip(accelerations, listed, strict=True)]
        attitudes: list[Quat] = [
            from_thrust_axis(acceleration + UP * GRAVITY, wrap(pose.angles.z))
            if self._leans
            else from_euler(*pose.angles)
            for pose, acceleration in zip(poses[1:4], accelerations, strict=True)
        ]
        rates = (attitudes[0].inverse() @ attitudes[2]).rotation_vector() / (2 * _NUDGE)
        setpoint = Setpoint(places[2], velocity, accelerations[1], attitudes[1], rates)
        return map_leaves(lambda leaf: np.asarray(leaf, np.float32), setpoint)
