"""A Vicon DataStream server, and the ways in which a real one goes wrong."""

import math
import re
import select
import socket
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from hil.devices.vicon import stream
from hil.devices.vicon.stream import Frame, Kind, Pose
from hil.link.ports import LinkError, failing_as
from hil.maths.rotation import Quat
from hil.spec.errors import InputError, suggestion
from hil.spec.units import Quantity

FAULTS = ("occlusion", "frozen", "silent", "flip", "metres")
_OFFERED = [Kind.STREAM, Kind.SUBJECT, Kind.FRAME, Kind.SEGMENTS, Kind.LATENCY, Kind.PING, Kind.CONTENTS]


class Fault(NamedTuple):
    kind: str
    start: float
    end: float

    @classmethod
    def parse(cls, text: str) -> "Fault":
        """KIND, KIND@START or KIND@START+DURATION."""
        parts = re.fullmatch(r"\s*(\w*)\s*(?:@([^+]*)(?:\+(.*))?)?", text)
        if not parts or parts[1].lower() not in FAULTS:
            raise InputError(f"'{text}' is not a fault such as occlusion@2s+0.1s. {suggestion(text, FAULTS)}")
        try:
            start, length = (part and Quantity("time", low=0).parse(part) for part in parts.groups()[1:])
        except ValueError as error:
            raise InputError(f"the fault '{text}': {error}") from None
        return cls(parts[1].lower(), start or -math.inf, (start or 0.0) + (length or math.inf))


class _Listener:
    def __init__(self, connection: socket.socket) -> None:
        self.socket, self.packets = connection, stream.Packets()
        self.wanted: float = 0  # frames; infinite once it has asked for them all
        self.introduced = False
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)

    def hear(self) -> None:
        if not (data := self.socket.recv(65536)):
            raise LinkError("it hung up")
        for kind, body in (entry for objects in self.packets.feed(data) for entry in objects):
            if kind == Kind.REQUEST:
                self.wanted = math.inf if body[:1] == b"\1" else 1
            elif kind == Kind.REQUEST_NEXT:
                self.wanted += stream.Body(body).number()


class ViconServer:
    def __init__(self, host: str, port: int, subject: str, rate: float, faults: Sequence[Fault] = ()) -> None:
        with failing_as(f"cannot listen on {host}:{port}"):
            self._socket = socket.create_server((host, port))
        self.address = f"{host}:{self._socket.getsockname()[1]}"
        self._subject, self._faults = subject, faults
        self._static = stream.static_objects(rate, [subject])
        self._listeners: dict[socket.socket, _Listener] = {}
        self._number = 0
        self._last: Pose | None = None

    def _trying(self, listener: _Listener, action: Callable[[], object]) -> None:
        try:
            action()
        except (OSError, LinkError):  # which includes one that has stopped reading
            self._listeners.pop(listener.socket).socket.close()

    def attend(self) -> None:
        for ready in select.select([self._socket, *self._listeners], [], [], 0)[0]:
            if ready is self._socket:
                listener = _Listener(self._socket.accept()[0])
                self._listeners[listener.socket] = listener
                self._send(listener, [stream.enums(list(_OFFERED))])
            else:
                self._trying(self._listeners[ready], self._listeners[ready].hear)

    def _send(self, listener: _Listener, objects: list[stream.Object]) -> None:
        self._trying(listener, lambda: listener.socket.sendall(stream.packet(*objects)))

    def publish(self, pose: Pose, latency: float, fault_time: float) -> None:
        self.attend()
        self._number += 1
        faults = {fault.kind for fault in self._faults if fault.start <= fault_time < fault.end}
        if "flip" in faults:
            pose = pose._replace(attitude=pose.attitude @ Quat(0.0, 0.0, 0.0, 1.0))
        if "metres" in faults:
            pose = pose._replace(position_world=pose.position_world * 0.001)
        self._last = (self._last or pose) if "frozen" in faults else pose
        frame = Frame(self._number, latency, {self._subject: None if "occlusion" in faults else self._last})
        for listener in [] if "silent" in faults else list(self._listeners.values()):
            if listener.wanted > 0:
                self._send(listener, [*self._static * (not listener.introduced), *stream.frame_objects(frame)])
                listener.wanted, listener.introduced = listener.wanted - 1, True

    def close(self) -> None:
        for connection in (self._socket, *self._listeners):
            connection.close()


def play(server: ViconServer, poses: Sequence[Pose], rate: float, latency: float) -> NoReturn:
    """Over and over."""
    began, number = time.monotonic(), 0
    while True:
        server.publish(poses[number % len(poses)], latency, number / rate)
        number += 1
        time.sleep(max(began + number / rate - time.monotonic(), 0.0))
