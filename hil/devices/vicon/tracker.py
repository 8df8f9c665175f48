"""Keeps from a controller every pose that cannot be true."""

import math
from typing import NamedTuple

from hil.devices.vicon.stream import Frame, Pose
from hil.link.ports import LinkError
from hil.maths.vector import ZERO, Vec3

_FASTEST, _POSITION_SLACK = 10.0, 0.05  # m/s and m
_FASTEST_TURN, _TURN_SLACK = 20.0, math.radians(20)  # rad/s and rad
_LARGEST_TURN = math.radians(60)  # however long the gap, or an occlusion would make a flip look like a turn
_USUAL_PERIOD = 0.01  # s between frames, for those that arrive together
_LONGEST_LATENCY = 1.0  # s
_SPEED_SPAN = 0.05  # s over which speed is taken, so that noise does not count


class Sighting(NamedTuple):
    time: float  # when it was true, on the caller's clock
    pose: Pose


def _apart(one: Pose, other: Pose) -> tuple[float, float]:
    """In position, and in attitude."""
    cosine = abs(sum(a * b for a, b in zip(one.attitude, other.attitude, strict=True)))
    return math.dist(one.position_world, other.position_world), 2 * math.acos(min(cosine, 1.0))


def _unlikeness(one: Pose, other: Pose) -> float:
    distance, turn = _apart(one, other)
    return distance / _POSITION_SLACK + turn / _TURN_SLACK


class Tracker:
    def __init__(self, subject: str, origin_world: Vec3 = ZERO) -> None:
        self._subject, self._origin_world = subject, origin_world
        self._number: int | None = None
        self._raw: Pose | None = None
        self._false: tuple[Pose, str] | None = None
        self._good_number = 0
        self._anchor: Sighting | None = None
        self.latest: Sighting | None = None
        self.speed = 0.0
        self.complaint = "the stream is silent"  # why there is no newer pose

    def _fault(self, frame: Frame, pose: Pose, time: float) -> str:
        if frame.number == self._number or pose == self._raw:  # a live measurement never repeats to the last bit
            return "the stream is frozen"
        if not 0 <= frame.latency < _LONGEST_LATENCY:
            return f"the server reports a latency of {frame.latency:.3g} s"
        if not self.latest:
            return ""
        # A false pose that stays must not become true by waiting.
        if self._false and _unlikeness(pose, self._false[0]) < _unlikeness(pose, self.latest.pose):
            self._false = pose, self._false[1]
            return self._false[1]
        gap = max(time - self.latest.time, (frame.number - self._good_number) * _USUAL_PERIOD)
        (jump, turn), fault = _apart(pose, self.latest.pose), ""
        if turn > min(_TURN_SLACK + _FASTEST_TURN * gap, _LARGEST_TURN):
            fault = f"the attitude flipped by {math.degrees(turn):.0f} deg; the markers may be too symmetric"
        elif jump > _POSITION_SLACK + _FASTEST * gap:
            fault = f"the position jumped by {jump:.2f} m"
        self._false = (pose, fault) if fault else None
        return fault

    def accept(self, frame: Frame, now: float) -> Sighting | None:
        """Raises LinkError if the subject was never there."""
        if self._subject not in frame.poses and not self.latest:
            known = ", ".join(f"'{name}'" for name in frame.poses) or "none"
            raise LinkError(f"Vicon has no subject '{self._subject}'. Those that exist: {known}")
        pose, time = frame.poses.get(self._subject), now - frame.latency
        pose = pose and Pose(pose.position_world - self._origin_world, pose.attitude)
        fault = self._fault(frame, pose, time) if pose else f"'{self._subject}' is occluded"
        self._number, self._raw = frame.number, pose or self._raw
        if fault or not pose:
            self.complaint = fault
            return None
        self.complaint = "the stream is silent"
        self.latest, self._good_number = Sighting(time, pose), frame.number
        if not self._anchor:
            self._anchor = self.latest
        elif (span := time - self._anchor.time) > _SPEED_SPAN:
            self.speed = math.dist(self.latest.pose.position_world, self._anchor.pose.position_world) / span
            self._anchor = self.latest
        return self.latest
