"""What the harness and the keeper say to each other, over a socket on which neither ever waits to send."""

import pickle
import select
import socket
from contextlib import suppress
from typing import Any, NamedTuple

from hil.devices.bench.driver import Sample
from hil.devices.bench.supervision import Model
from hil.spec.bench import Bench


class Assignment(NamedTuple):
    settings: Bench
    address: str
    model: Model
    timeout: float  # for the stand's first sample


class Greeting(NamedTuple):
    emulated: bool
    rates: dict[str, float]  # of each channel that the stand has
    pace: float  # the least time between commands


class Throttle(NamedTuple):
    """It holds for one lease from `time`. None lets the motor rest, which needs no lease."""

    value: float | None
    time: float


class Report(NamedTuple):
    """The keeper sends them for as long as the lease is held, with or without news."""

    commands: list[tuple[float, float]]  # when each new throttle went out, and its value
    samples: list[Sample]


class Resting:
    """The answer to a throttle of None: the stand has been told."""


class Halt(NamedTuple):
    cause: str
    suspect_since: float


class Line:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.setblocking(False)
        # No larger message can be sent, so none arrives cut short.
        self._buffer = memoryview(bytearray(connection.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)))

    def send(self, message: object) -> None:
        """A peer that is gone, or too far behind, shows by its silence."""
        with suppress(OSError):
            self.socket.send(pickle.dumps(message))

    def receive(self, wait: float = 0.0) -> Any:
        """None if nothing has come. Raises EOFError once the peer is gone."""
        if not select.select([self.socket], [], [], wait)[0]:
            return None
        try:
            return pickle.loads(self._buffer[: self.socket.recv_into(self._buffer)])
        except ConnectionResetError:  # it left some of ours unread, and its own last words still follow
            return self.receive()
