"""Messages to bytes and back."""

from collections.abc import Iterable
from typing import Any, TypeAlias

# mavutil would start in MAVLink 1 and swap dialects behind our back.
from pymavlink.dialects.v20 import common as mavlink

Message: TypeAlias = Any

HARNESS = (255, 190)  # system and component
COMPUTER = (1, 1)


class Framer:
    def __init__(self, identity: tuple[int, int]) -> None:
        self._mav = mavlink.MAVLink(None, *identity)
        self._mav.robust_parsing = True  # or one bad byte would cost the good messages around it

    def pack(self, messages: Iterable[Message]) -> bytes:
        frames = []
        for message in messages:
            frames.append(message.pack(self._mav))
            self._mav.seq = (self._mav.seq + 1) % 256
        return b"".join(frames)

    def unpack(self, data: bytes) -> list[Message]:
        return self._mav.parse_buffer(data) or []
