"""The stream's packets, written and read. Little-endian, in millimetres, with no checksum."""

import math
import struct
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from hil.link.ports import LinkError
from hil.maths.rotation import Quat
from hil.maths.vector import Vec3

DEFAULT_PORT = 801
LONGEST_PACKET = 4 * 2**20  # bytes
MOST_OBJECTS = 10_000  # in a packet, where each subject has two
_TAG = 0x1A2B0001
_TICKS_PER_SECOND = 135e6
_PAIR = struct.Struct("<II")
_SEGMENT = struct.Struct("<I12d")
_Y_UP_TO_Z_UP = Quat(math.sqrt(0.5), math.sqrt(0.5), 0.0, 0.0)


class Kind(IntEnum):
    STREAM = 1
    SUBJECT = 2
    FRAME = 5
    SEGMENTS = 9
    LATENCY = 26
    APPLICATION = 37
    PING = 42
    ENUMS = 100001
    REQUEST = 100002
    CONTENTS = 100004
    REQUEST_NEXT = 100008


_STATIC = {Kind.STREAM, Kind.SUBJECT, Kind.APPLICATION}
USED = (*_STATIC, Kind.FRAME, Kind.SEGMENTS, Kind.LATENCY, Kind.CONTENTS)


class Pose(NamedTuple):
    position_world: Vec3  # m, z up
    attitude: Quat


class Frame(NamedTuple):
    number: int
    latency: float  # s, from the cameras to the server's socket
    poses: Mapping[str, Pose | None]  # by subject; None if it is occluded
    emulated: bool = False


EMULATOR = "hil emulator"  # the name that it gives its latency, by which it is known

Object = tuple[int, bytes]


def packet(*objects: Object) -> bytes:
    body = b"".join(_PAIR.pack(kind, len(data)) + data for kind, data in objects)
    return _PAIR.pack(_TAG, len(body)) + body


def _text(text: str) -> bytes:
    return struct.pack("<I", len(data := text.encode())) + data


def enums(kinds: list[int]) -> Object:
    return Kind.ENUMS, struct.pack(f"<{1 + len(kinds)}I", len(kinds), *kinds)


def static_objects(rate: float, subjects: list[str]) -> list[Object]:
    objects: list[Object] = [(Kind.STREAM, struct.pack("<q", round(_TICKS_PER_SECOND / rate)))]
    for number, name in enumerate(subjects, start=1):
        root = struct.pack("<III6f", 1, 0, 1, *[0.0] * 6) + _text(name)
        objects.append((Kind.SUBJECT, struct.pack("<I", number) + _text(name) + root + _PAIR.pack(0, 0)))
    return objects


def frame_objects(frame: Frame) -> list[Object]:
    latency = struct.pack("<I", 1) + _text(EMULATOR) + struct.pack("<d", frame.latency)
    objects: list[Object] = [(Kind.FRAME, struct.pack("<I", frame.number - 1)), (Kind.LATENCY, latency)]
    for number, pose in enumerate(frame.poses.values(), start=1):
        body = _PAIR.pack(number, bool(pose))
        if pose:
            rotation = (value for row in pose.attitude.matrix() for value in row)
            body += _SEGMENT.pack(1, *(pose.position_world * 1000.0), *rotation)
        objects.append((Kind.SEGMENTS, body))
    return objects


class Body:
    """Reads one object from its start. What is left unread belongs to a later version."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from(f"<{layout}", self._data, self._at)
        except struct.error:
            raise LinkError("the Vicon stream holds an object that is cut short") from None
        self._at += struct.calcsize(f"<{layout}")
        return values

    def number(self) -> int:
        return int(self.take("I")[0])

    def numbers(self) -> tuple[int, ...]:
        return self.take(f"{self.number()}I")

    def counted(self) -> bytes:
        return bytes(self.take(f"{self.number()}s")[0])

    def text(self) -> str:
        return self.counted().decode(errors="replace")

    @property
    def exhausted(self) -> bool:
        return self._at == len(self._data)


class Packets:
    """Cuts a byte stream into packets."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def feed(self, data: bytes) -> Iterator[list[Object]]:
        self._waiting += data
        while len(self._waiting) >= _PAIR.size:
            tag, length = _PAIR.unpack_from(self._waiting)
            if tag != _TAG:
                raise LinkError("this is not a Vicon DataStream")
            if length > LONGEST_PACKET:
                raise LinkError(
                    f"the Vicon stream holds a packet of {length:,} bytes, and hil takes {LONGEST_PACKET:,}"
                )
            if len(self._waiting) < _PAIR.size + length:
                return
            body, objects = Body(bytes(self._waiting[_PAIR.size : _PAIR.size + length])), list[Object]()
            del self._waiting[: _PAIR.size + length]
            while not body.exhausted:
                if len(objects) == MOST_OBJECTS:
                    raise LinkError(f"the Vicon stream holds a packet of over {MOST_OBJECTS:,} objects")
                objects.append((body.number(), body.counted()))
            yield objects


def _attitude(r: tuple[float, ...]) -> Quat | None:
    """From a row-major matrix, by whichever of the four formulas divides by most. None if it is no rotation."""
    candidates = (
        Quat(1 + r[0] + r[4] + r[8], r[7] - r[5], r[2] - r[6], r[3] - r[1]),
        Quat(r[7] - r[5], 1 + r[0] - r[4] - r[8], r[1] + r[3], r[2] + r[6]),
        Quat(r[2] - r[6], r[1] + r[3], 1 - r[0] + r[4] - r[8], r[5] + r[7]),
        Quat(r[3] - r[1], r[2] + r[6], r[5] + r[7], 1 - r[0] - r[4] + r[8]),
    )
    if not all(abs(value) < 1.01 for value in r):
        return None
    attitude = candidates[max(range(4), key=lambda i: candidates[i][i])].unit()
    again = (value for row in attitude.matrix() for value in row)
    return attitude if all(abs(a - b) < 0.01 for a, b in zip(again, r, strict=True)) else None


def _subject(data: bytes) -> tuple[int, tuple[str, int | None]]:
    """Its id, its name and its root segment."""
    body = Body(data)
    number, name = body.number(), body.text()
    for _ in range(body.number()):
        parent, segment = body.take("II24x")
        body.text()
        if not parent:
            return number, (name, segment)
    return number, (name, None)


class Reader:
    """Turns the server's packets into frames, keeping what the server says has not changed."""

    def __init__(self) -> None:
        self._held: dict[int, list[bytes]] = {}
        self._subjects: dict[int, tuple[str, int | None]] = {}
        self._y_up = False

    def _take_in(self, objects: list[Object]) -> None:
        fresh: dict[int, list[bytes]] = {}
        for kind, data in objects:
            fresh.setdefault(kind, []).append(data)
        unchanged: set[int] = set()
        for data in fresh.get(Kind.CONTENTS, ()):
            body = Body(data)
            body.take(f"{2 * body.number()}I")
            unchanged = set(body.numbers())
        renewed = not _STATIC.isdisjoint(fresh)
        kept = unchanged if renewed else unchanged | _STATIC
        self._held = {kind: data for kind, data in self._held.items() if kind in kept} | fresh
        if renewed:
            self._subjects = dict(map(_subject, self._held.get(Kind.SUBJECT, ())))
            self._y_up = any(Body(data).number() == 1 for data in self._held.get(Kind.APPLICATION, ()))

    def _pose(self, values: tuple[float, ...]) -> Pose | None:
        position, attitude = Vec3(*values[:3]) * 0.001, _attitude(values[3:])
        if not (attitude and math.isfinite(sum(position))):
            return None
        if self._y_up:
            turn = _Y_UP_TO_Z_UP
            return Pose(turn.matrix() @ position, turn @ attitude @ turn.inverse())
        return Pose(position, attitude)

    def frame(self, objects: list[Object]) -> Frame | None:
        if not any(kind == Kind.FRAME or kind in _STATIC for kind, _ in objects):
            return None
        self._take_in(objects)
        if Kind.FRAME not in self._held:
            return None
        poses: dict[str, Pose | None] = {name: None for name, _ in self._subjects.values()}
        for body in map(Body, self._held.get(Kind.SEGMENTS, ())):
            name, root = self._subjects.get(body.number(), ("", None))
            for _ in range(body.number()):
                segment, *values = body.take("I12d")
                if segment == root:
                    poses[name] = self._pose(tuple(values))
        delays = {}
        for body in map(Body, self._held.get(Kind.LATENCY, ())):
            delays = {body.text(): body.take("d")[0] for _ in range(body.number())}
        return Frame(Body(self._held[Kind.FRAME][0]).number() + 1, sum(delays.values()), poses, EMULATOR in delays)
