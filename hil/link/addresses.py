"""What people write for a port, and the port that it means."""

import hashlib
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from hil.link.ports import (
    LOOPBACK,
    LinkError,
    Port,
    SerialPort,
    TcpPort,
    TcpServer,
    UdpPort,
    failing_as,
    is_pseudo_terminal,
)

_NETWORK = re.compile(r"(tcp|udp)(in)?:(.*)", re.IGNORECASE)
_USB = re.compile(r"usb:([0-9a-f]{4}):([0-9a-f]{4})(?::(.+))?", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(?:((?:[\w-]{1,63}\.){0,16}[\w-]{1,63}\.?)?:)?(\d{1,5})", re.ASCII)
_FOREIGN = re.compile(r"\w+://|(tcp|udp)(out|bcast):", re.IGNORECASE)  # as pyserial, pymavlink and MAVSDK write them
_FORMS = "a serial port's path, usb:VENDOR:PRODUCT, tcp:HOST:PORT or udp:HOST:PORT"
_CONNECT_TIMEOUT = 10.0


def usb_ports() -> dict[str, str]:
    """Each USB serial port's path, and the address that finds it whatever its path is."""
    from serial.tools import list_ports

    return {
        port.device: f"usb:{port.vid:04x}:{port.pid:04x}" + (f":{port.serial_number}" if port.serial_number else "")
        for port in sorted(list_ports.comports())
        if port.vid is not None
    }


def device_path(address: str) -> str | None:
    """None for an address on a network."""
    if not address or not address.isprintable() or _FOREIGN.match(address):
        raise LinkError(f"cannot open {address!r}: write {_FORMS}")
    if _NETWORK.fullmatch(address):
        return None
    if not address.lower().startswith("usb:"):
        return address
    if not _USB.fullmatch(address):
        raise LinkError(f"cannot open {address}: write usb:VENDOR:PRODUCT[:SERIAL], with ids such as 0403:6001")
    present = usb_ports()
    found = [path for path, name in present.items() if f"{name}:".lower().startswith(f"{address}:".lower())]
    if len(found) != 1:
        listed = ", ".join(f"{name} ({path})" for path, name in present.items()) or "none"
        problem = "several ports match, so add the serial number or give a path" if found else "it is not plugged in"
        raise LinkError(f"cannot open {address}: {problem}. USB serial ports here: {listed}")
    return found[0]


def _network(address: str) -> tuple[str, bool, str, int]:
    """The protocol, whether to listen, the host and the port number."""
    parts = _NETWORK.fullmatch(address)
    assert parts
    protocol, listening = parts[1].lower(), bool(parts[2])
    place = _HOST_AND_PORT.fullmatch(parts[3])
    if not (place and (place[1] or listening) and int(place[2]) < 2**16):
        form = f"{protocol}in:[HOST:]PORT" if listening else f"{protocol}:HOST:PORT"
        raise LinkError(f"cannot open {address}: write a {protocol.upper()} address as {form}")
    return protocol, listening, place[1] or LOOPBACK, int(place[2])


def machine_id() -> str:
    """The same for all processes and containers under one running kernel."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return hashlib.sha256(boot.read_bytes() if boot.exists() else socket.gethostname().encode()).hexdigest()[:16]


def is_stand_in(address: str) -> bool:
    """Whether the other end can only be a program on this machine."""
    with suppress(LinkError, OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        if path := device_path(address):
            return is_pseudo_terminal(path)
        _, listening, host, _ = _network(address)
        probe.bind((host, 0))  # which works only for an address of our own
        return not listening or probe.getsockname()[0].startswith("127.")
    return False


def canonical(address: str) -> str:
    """The same for every spelling of one serial port."""
    with suppress(LinkError):
        if path := device_path(address):
            return os.path.realpath(path)
    return address.lower()


def open_port(address: str, baud: int) -> Port:
    """A serial port's path, usb:VENDOR:PRODUCT[:SERIAL], tcp:HOST:PORT or udp:HOST:PORT. tcpin and udpin listen."""
    if path := device_path(address):
        return SerialPort(path, baud)
    protocol, listening, host, number = _network(address)
    with failing_as(f"cannot open {address}"):
        if protocol == "udp":
            return UdpPort((host, number), listening)
        if listening:
            return TcpServer(host, number)
        return TcpPort(socket.create_connection((host, number), _CONNECT_TIMEOUT))
