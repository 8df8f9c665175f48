"""A scenario's faults, on one direction of a link. Times are the scenario's."""

import hashlib
import struct
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from hil.link.framing import Message, frame_size
from hil.spec.conditions import LinkFaults
from hil.spec.scenario import Scenario

_POSES = ("ATT_POS_MOCAP", "ODOMETRY")
_DRAWS = struct.Struct("<4I")
_SAME_TIME = 1e-9


class Damage(NamedTuple):
    """One wrong byte."""

    where: float  # from 0 to 1 along the frame
    flipped: int

    def done_to(self, frame: bytes) -> bytes:
        at = int(self.where * len(frame))
        return frame[:at] + bytes([frame[at] ^ self.flipped]) + frame[at + 1 :]


class FaultyLine:
    """Keeps its order, as a serial line does.

    What befalls a message depends on the trial, the time and its type alone, so policy and baseline meet the same.
    """

    def __init__(self, scenario: Scenario, seed: int, direction: str) -> None:
        """`scenario` holds the values of one trial, as plain numbers."""
        self._faults = scenario.link or LinkFaults()
        self._key = f"{seed} {direction}".encode()
        self._dark = [
            (event.at, event.at + outage.duration, event.blackout and event.blackout.of == "pose")
            for event in scenario.events
            if (outage := event.blackout or event.reboot)
        ]
        self._queue: deque[tuple[float, Message, Damage | None]] = deque()

    def _draws(self, time: float, what: str) -> list[float]:
        digest = hashlib.blake2b(f"{time:.6f} {what}".encode(), key=self._key, digest_size=_DRAWS.size).digest()
        return [word / 2**32 for word in _DRAWS.unpack(digest)]

    def _is_dark(self, time: float, kind: str) -> bool:
        time += _SAME_TIME
        return any(start <= time < end and (kind in _POSES or not poses) for start, end, poses in self._dark)

    def put(self, time: float, messages: Iterable[Message], sure: bool = False, drawn_at: float | None = None) -> None:
        """`sure` messages are only delayed. So are commands, which a real sender repeats until they are answered."""
        faults, drawn_at = self._faults, time if drawn_at is None else drawn_at
        due = time + faults.delay + faults.jitter * self._draws(drawn_at, "jitter")[0]
        for message in messages:
            kind, damage = message.get_type(), None
            if not sure and kind != "COMMAND_LONG":
                loss, corruption, where, bits = self._draws(drawn_at, f"{kind} {vars(message).get('name')}")
                if self._is_dark(time, kind) or loss < faults.loss:
                    continue
                if faults.corrupt and corruption < 1 - (1 - faults.corrupt) ** frame_size(message):
                    damage = Damage(where, 1 + int(bits * 255))
            self._queue.append((due, message, damage))

    def take(self, time: float) -> list[tuple[Message, Damage | None]]:
        arrived = []
        while self._queue and self._queue[0][0] <= time + _SAME_TIME:
            arrived.append(self._queue.popleft()[1:])
        return arrived
