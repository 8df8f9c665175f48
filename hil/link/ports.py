"""Byte streams: a serial port, the far side of a pseudo-terminal, TCP and UDP."""

import errno
import os
import select
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import serial

from hil.spec.errors import RigError

if sys.platform == "win32":
    _SettingRefused = ValueError
else:
    from termios import error as _SettingRefused  # which is no OSError, and which pyserial lets through

LOOPBACK = "127.0.0.1"
_CHUNK = 65536
_WRITE_TIMEOUT = 10.0
POLL = 0.1  # s: how long a read waits before it returns nothing


class LinkError(RigError):
    """The other end is gone or silent."""


class Port(Protocol):
    kind: str

    def read(self, wait: float = POLL) -> bytes: ...
    def write(self, data: bytes) -> None: ...

    def offer(self, data: bytes) -> None:
        """Write without waiting. What does not fit is lost, as it is when a receiver overruns."""

    def fileno(self) -> int: ...
    def close(self) -> None: ...


def _failure(what: str, error: OSError) -> LinkError:
    # pyserial's own text repeats the path twice.
    reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
    return LinkError(f"{what}: {reason}")


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _failure(what, error) from None


def is_pseudo_terminal(path: str) -> bool:
    return os.path.realpath(path).startswith(("/dev/pts/", "/dev/ttys"))


class _Stream:
    """A descriptor that never blocks. No context managers here: these run in every real-time tick."""

    _descriptor: int
    _gone: str

    def fileno(self) -> int:
        return self._descriptor

    def _receive(self) -> bytes:
        return os.read(self._descriptor, _CHUNK)

    def _transmit(self, data: bytes) -> int:
        return os.write(self._descriptor, data)

    def read(self, wait: float = POLL) -> bytes:
        try:
            if not select.select([self._descriptor], [], [], wait)[0]:
                return b""
            if data := self._receive():
                return data
        except BlockingIOError:
            return b""
        except OSError as error:
            raise _failure(self._gone, error) from None
        raise LinkError(self._gone)

    def _send(self, data: bytes) -> int:
        try:
            return self._transmit(data)
        except BlockingIOError:
            return 0
        except OSError as error:
            raise _failure(self._gone, error) from None

    def offer(self, data: bytes) -> None:
        self._send(data)

    def write(self, data: bytes) -> None:
        while data := data[self._send(data) :]:
            if not select.select([], [self._descriptor], [], _WRITE_TIMEOUT)[1]:
                raise LinkError("the other end stopped reading")


class SerialPort(_Stream):
    """On POSIX, pyserial only opens it: its own write spins while the line is full."""

    _gone = "the serial port closed or was unplugged"

    def __init__(self, path: str, baud: int) -> None:
        try:
            self._serial = serial.Serial(path, baud, timeout=POLL, write_timeout=_WRITE_TIMEOUT, exclusive=True)
        except (ValueError, OverflowError, _SettingRefused):
            raise LinkError(f"cannot open {path}: it does not run at {baud} baud") from None
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EBUSY):
                raise LinkError(f"cannot open {path}: it is busy, because another program has it open") from None
            if error.errno is None and os.name == "posix":  # it opened, and has no terminal's settings
                raise LinkError(f"cannot open {path}: it is not a serial port") from None
            raise _failure(f"cannot open {path}", error) from None
        self.kind = PseudoTerminal.kind if is_pseudo_terminal(path) else "serial port"
        with suppress(ValueError, NotImplementedError, AttributeError):  # only some drivers have it
            self._serial.set_low_latency_mode(True)  # or a USB adapter holds bytes back for 16 ms
        if os.name == "posix":
            self._descriptor = self._serial.fileno()

    def read(self, wait: float = POLL) -> bytes:
        if os.name == "posix":
            return super().read(wait)
        with failing_as(self._gone):
            first = self._serial.read(1)
            return first + self._serial.read(self._serial.in_waiting)

    def _transmit(self, data: bytes) -> int:
        return super()._transmit(data) if os.name == "posix" else int(self._serial.write(data) or 0)

    def close(self) -> None:
        self._serial.close()


class PseudoTerminal(_Stream):
    """Another process opens `address` as it would a serial port."""

    kind = "pseudo-terminal"
    _gone = "the pseudo-terminal closed"

    def __init__(self) -> None:
        import tty  # not on Windows

        # Holding the far side open too keeps reads from failing until the other process has it.
        self._descriptor, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._descriptor, False)
        self.address = os.ttyname(self._far)

    def close(self) -> None:
        os.close(self._descriptor)
        os.close(self._far)


class TcpPort(_Stream):
    kind = "TCP"
    _gone = "the connection closed"

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._descriptor = connection, connection.fileno()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(False)

    def _receive(self) -> bytes:
        return self._socket.recv(_CHUNK)

    def _transmit(self, data: bytes) -> int:
        return self._socket.send(data)

    def close(self) -> None:
        self._socket.close()


class TcpServer:
    """Waits for a connection to `address`. When that closes, one read or write fails, and it waits again."""

    def __init__(self, host: str = LOOPBACK, number: int = 0) -> None:
        self._listener = socket.create_server((host, number))
        self._listener.setblocking(False)
        self._peer: TcpPort | None = None
        self.kind = "loopback TCP" if host == LOOPBACK else "TCP"
        self.address = f"tcp:{host}:{self._listener.getsockname()[1]}"

    @property
    def connected(self) -> bool:
        return self._peer is not None

    def fileno(self) -> int:
        return (self._peer or self._listener).fileno()

    def _hang_up(self) -> None:
        if self._peer:
            self._peer.close()
        self._peer = None

    def read(self, wait: float = POLL) -> bytes:
        if self._peer:
            try:
                return self._peer.read(wait)
            except LinkError:
                self._hang_up()
                raise
        if select.select([self._listener], [], [], wait)[0]:
            with suppress(ConnectionError, BlockingIOError):  # it hung up again while it waited
                self._peer = TcpPort(self._listener.accept()[0])
        return b""

    def _send(self, data: bytes, waiting: bool) -> None:
        try:
            if self._peer:
                (self._peer.write if waiting else self._peer.offer)(data)
        except LinkError:
            self._hang_up()
            raise

    def write(self, data: bytes) -> None:
        self._send(data, waiting=True)

    def offer(self, data: bytes) -> None:
        self._send(data, waiting=False)

    def close(self) -> None:
        self._listener.close()
        self._hang_up()


class UdpPort:
    """Sends to `address`; or listens there, and answers whoever spoke last."""

    kind = "UDP"

    def __init__(self, address: tuple[str, int], listening: bool) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            (self._socket.bind if listening else self._socket.connect)(address)
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self._listening = listening
        self._peer: tuple[str, int] | None = None

    def read(self, wait: float = POLL) -> bytes:
        try:
            if not select.select([self._socket], [], [], wait)[0]:
                return b""
            data, self._peer = self._socket.recvfrom(_CHUNK)
        except (ConnectionError, BlockingIOError):  # nobody listens yet, which shows as silence
            return b""
        except OSError as error:
            raise _failure("the network failed", error) from None
        return data

    def offer(self, data: bytes) -> None:
        try:
            if not self._listening:
                self._socket.send(data)
            elif self._peer:
                self._socket.sendto(data, self._peer)
        except (ConnectionError, BlockingIOError):
            pass
        except OSError as error:
            raise _failure("the network failed", error) from None

    write = offer

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()
