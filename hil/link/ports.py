"""Byte streams: a serial port, the far side of a pseudo-terminal, and TCP."""

import os
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import serial

_CHUNK = 4096
_WRITE_TIMEOUT = 10.0
POLL = 0.1  # s: how long a read waits before it returns nothing


class LinkError(Exception):
    """The other end is gone or silent."""


class Port(Protocol):
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # pyserial's own text repeats the path twice.
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
        raise LinkError(f"{what}: {reason}") from None


class SerialPort:
    def __init__(self, path: str, baud: int) -> None:
        if os.path.isfile(path):
            raise LinkError(f"cannot open {path}: it is not a serial port")
        with _failing_as(f"cannot open {path}"):
            try:
                self._serial = serial.Serial(path, baud, timeout=POLL, write_timeout=_WRITE_TIMEOUT)
            except (ValueError, OverflowError):
                raise LinkError(f"cannot open {path}: it does not run at {baud} baud") from None

    def read(self) -> bytes:
        with _failing_as("the serial port closed"):
            first = self._serial.read(1)
            return first + self._serial.read(self._serial.in_waiting)

    def write(self, data: bytes) -> None:
        with _failing_as("the serial port closed"):
            self._serial.write(data)

    def close(self) -> None:
        self._serial.close()


class PseudoTerminal:
    """Another process opens `address` as it would a serial port."""

    kind = "pseudo-terminal"

    def __init__(self) -> None:
        import tty  # not on Windows

        # Holding the far side open too keeps reads from failing until the other process has it.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.address = os.ttyname(self._far)

    def read(self) -> bytes:
        with _failing_as("the pseudo-terminal closed"):
            return os.read(self._near, _CHUNK) if select.select([self._near], [], [], POLL)[0] else b""

    def write(self, data: bytes) -> None:
        with _failing_as("the pseudo-terminal closed"):
            while data:
                if not select.select([], [self._near], [], _WRITE_TIMEOUT)[1]:
                    raise LinkError("the flight computer stopped reading")
                data = data[os.write(self._near, data) :]

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)


class TcpPort:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_WRITE_TIMEOUT)

    def read(self) -> bytes:
        with _failing_as("the connection closed"):
            if not select.select([self._socket], [], [], POLL)[0]:
                return b""
            data = self._socket.recv(_CHUNK)
        if not data:
            raise LinkError("the connection closed")
        return data

    def write(self, data: bytes) -> None:
        with _failing_as("the connection closed"):
            self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()


class LoopbackServer:
    """Waits on this machine for one connection to `address`."""

    kind = "loopback TCP"

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._peer: TcpPort | None = None
        self.address = f"tcp:127.0.0.1:{self._listener.getsockname()[1]}"

    def read(self) -> bytes:
        if self._peer:
            return self._peer.read()
        if select.select([self._listener], [], [], POLL)[0]:
            self._peer = TcpPort(self._listener.accept()[0])
            self._listener.close()
        return b""

    def write(self, data: bytes) -> None:
        if not self._peer:
            raise LinkError("nothing has connected")
        self._peer.write(data)

    def close(self) -> None:
        self._listener.close()
        if self._peer:
            self._peer.close()


def open_port(address: str, baud: int) -> Port:
    """A serial port's path, or tcp:HOST:PORT."""
    if not address.startswith("tcp:"):
        return SerialPort(address, baud)
    host, _, number = address.removeprefix("tcp:").rpartition(":")
    if not (host and number.isdecimal() and int(number) < 2**16):
        raise LinkError(f"cannot open {address}: write a TCP address as tcp:HOST:PORT")
    with _failing_as(f"cannot open {address}"):
        return TcpPort(socket.create_connection((host, int(number)), _WRITE_TIMEOUT))
