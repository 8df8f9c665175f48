"""Messages to bytes and back."""

import functools
import itertools
import operator
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from fastcrc.crc16 import mcrf4xx

# mavutil would start in MAVLink 1 and swap dialects behind our back.
from pymavlink.dialects.v20 import common as mavlink

Message: TypeAlias = Any

HARNESS = (255, 190)  # system and component
COMPUTER = (1, 1)
VEHICLE = (1, 2)  # whatever has the IMU and drives the motors

_OVERHEAD = 12  # bytes of header and checksum
_MARKER = bytes([mavlink.PROTOCOL_MARKER_V2])
_HEADER = struct.Struct("<BHBBB")  # length, flags, sequence, system, component


def next_sequence(number: int) -> int:
    return (number + 1) % 256


def sender_of(message: Message) -> tuple[int, int]:
    return message.get_srcSystem(), message.get_srcComponent()


def is_for(message: Message, identity: tuple[int, int]) -> bool:
    """A target of 0 means everyone, and so does having none."""
    system, component = getattr(message, "target_system", 0), getattr(message, "target_component", 0)
    return system in (0, identity[0]) and component in (0, identity[1])


def _checksum(body: bytes, crc_extra: int) -> bytes:
    return int(mcrf4xx(body + bytes((crc_extra,)))).to_bytes(2, "little")


def frame_size(message: Message) -> int:
    return len(message.get_msgbuf() or Framer(HARNESS).pack([message]))


@functools.cache
def _fields_of(kind: Any) -> Callable[[list[Any]], Any]:
    """Picks a message's arguments from its values, which travel with the widest type first."""
    starts = [0, *itertools.accumulate(kind.lengths)]
    picks = (slice(starts[at], starts[at + 1]) if kind.lengths[at] > 1 else starts[at] for at in kind.orders)
    return operator.itemgetter(*picks, 0)  # the extra one makes it a tuple, however few fields there are


def _decoded(frame: bytes, kinds: Mapping[int, Any]) -> Message | None:
    """As pymavlink's decode, in half the time. An unknown id is noise, because its checksum cannot be tested."""
    length, flags, *sender = _HEADER.unpack_from(frame, 1)
    kind = kinds.get(int.from_bytes(frame[7:10], "little"))
    if not kind or flags & 0xFF or _checksum(frame[1:-2], kind.crc_extra) != frame[-2:]:
        return None
    values = kind.unpacker.unpack_from(frame[10:-2].ljust(kind.unpacker.size, b"\0"))
    message = kind(*_fields_of(kind)(list(values))[:-1])
    header, message._msgbuf = message.get_header(), frame
    header.mlen, (header.seq, header.srcSystem, header.srcComponent) = length, sender
    return message


class Framer:
    def __init__(self, identity: tuple[int, int], kinds: Mapping[int, Any] = mavlink.mavlink_map) -> None:
        self._kinds = kinds  # of message that it reads, by id
        self._mav = mavlink.MAVLink(None, *identity)
        self._unfinished = self._id = b""

    def _frame(self, mav: Any, crc_extra: int, payload: bytes, force_mavlink1: bool) -> bytes:
        payload = payload.rstrip(b"\0") or b"\0"
        body = _HEADER.pack(len(payload), 0, mav.seq, mav.srcSystem, mav.srcComponent) + self._id + payload
        return _MARKER + body + _checksum(body, crc_extra)

    def unnumbered(self, message: Message) -> bytes:
        """A frame that is never to arrive whole, and so leaves no gap in the numbers."""
        # pymavlink still lays out the payload. Its own framing takes three times as long.
        message._pack, self._id = self._frame, type(message).id.to_bytes(3, "little")
        return bytes(message.pack(self._mav))

    def pack(self, messages: Iterable[Message]) -> bytes:
        frames = []
        for message in messages:
            frames.append(self.unnumbered(message))
            self._mav.seq = next_sequence(self._mav.seq)
        return b"".join(frames)

    def unpack(self, data: bytes) -> list[Message]:
        """Every intact frame, whatever lies between them.

        pymavlink's own parser trusts the length after a stray start byte, and so swallows good frames,
        or waits for bytes that a peer in lockstep will never send.
        """
        data, messages, start = self._unfinished + data, [], 0
        self._unfinished = b""
        while (start := data.find(mavlink.PROTOCOL_MARKER_V2, start)) >= 0:
            end = start + _OVERHEAD + sum(data[start + 1 : start + 2])
            if end > len(data):
                self._unfinished = self._unfinished or data[start:]
            elif message := _decoded(data[start:end], self._kinds):
                messages.append(message)
                start, self._unfinished = end, b""
                continue
            start += 1
        return messages
