"""Messages to bytes and back."""

from collections.abc import Iterable
from typing import Any, TypeAlias

# mavutil would start in MAVLink 1 and swap dialects behind our back.
from pymavlink.dialects.v20 import common as mavlink

Message: TypeAlias = Any

HARNESS = (255, 190)  # system and component
COMPUTER = (1, 1)

_OVERHEAD = 12  # bytes of header and checksum


def next_sequence(number: int) -> int:
    return (number + 1) % 256


def frame_size(message: Message) -> int:
    return len(message.get_msgbuf() or Framer(HARNESS).pack([message]))


class Framer:
    def __init__(self, identity: tuple[int, int]) -> None:
        self._mav = mavlink.MAVLink(None, *identity)
        self._unfinished = b""

    def unnumbered(self, message: Message) -> bytes:
        """A frame that is never to arrive whole, and so leaves no gap in the numbers."""
        return bytes(message.pack(self._mav))

    def pack(self, messages: Iterable[Message]) -> bytes:
        frames = []
        for message in messages:
            frames.append(message.pack(self._mav))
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
            elif message := self._decoded(data[start:end]):
                messages.append(message)
                start, self._unfinished = end, b""
                continue
            start += 1
        return messages

    def _decoded(self, frame: bytes) -> Message | None:
        try:
            message = self._mav.decode(bytearray(frame))
        except mavlink.MAVError:
            return None
        return None if isinstance(message, mavlink.MAVLink_unknown) else message  # its checksum cannot be tested
