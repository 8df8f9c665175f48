"""Addresses as people write them, and ports that misbehave."""

import os
import socket
import termios
from contextlib import closing, suppress

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.link import addresses, ports
from hil.link.addresses import open_port
from hil.link.ports import LinkError, PseudoTerminal, TcpServer


@pytest.mark.parametrize("address", ["tcpin:0", "udpin:0", "TCPIN::0", "udpin::0", None])
def test_a_listener_is_on_loopback_unless_a_host_is_given(address):
    with closing(open_port(address, 1) if address else TcpServer()) as port:
        (bound,) = (found for found in psutil.Process().net_connections() if found.fd == port.fileno())
    assert bound.laddr.ip == "127.0.0.1"


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("", "write a serial port's path"),
        ("/dev/null\0", "write a serial port's path"),
        ("tcp://127.0.0.1:1", "write a serial port's path, .* tcp:HOST:PORT"),
        ("loop://", "write a serial port's path"),
        ("udpout:127.0.0.1:1", "or udp:HOST:PORT"),
        ("tcp:5760", "write a TCP address as tcp:HOST:PORT"),
        ("tcp:127..1:1", "as tcp:HOST:PORT"),
        ("udp:127.0.0.1:65536", "as udp:HOST:PORT"),
        pytest.param("udpin:" + "9" * 5000, r"as udpin:\[HOST:\]PORT", id="long"),
        ("usb:403", "usb:VENDOR:PRODUCT"),
        (os.devnull, "it is not a serial port"),
        (__file__, "it is not a serial port"),
    ],
)
def test_a_bad_address_gets_the_form_to_use(address, message):
    with pytest.raises(LinkError, match=message):
        open_port(address, 921600)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sampled_from(["", "tcp:", "UDPin:", "usb:"]), st.text() | st.text("a.:-09[]é²", max_size=12))
def test_any_text_is_refused_or_is_something_that_the_system_takes(start, rest):
    """Nothing is opened."""
    with suppress(LinkError):
        if path := addresses.device_path(start + rest):
            assert b"\0" not in os.fsencode(path)
        else:
            _, _, host, number = addresses._network(start + rest)
            assert host.encode("idna") and 0 <= number < 2**16


@pytest.fixture
def terminal():
    with closing(PseudoTerminal()) as near:
        yield near


def test_an_odd_baud_rate_is_passed_on_and_an_impossible_one_is_named(terminal, monkeypatch):
    with closing(open_port(terminal.address, 250_000)) as far:
        far.write(b"hello")
        assert terminal.read(60) == b"hello"
    with pytest.raises(LinkError, match="does not run at 99999999999 baud"):
        open_port(terminal.address, 99_999_999_999)

    def refuse(*_):
        raise termios.error(22, "Invalid argument")

    monkeypatch.setattr(termios, "tcsetattr", refuse)
    with pytest.raises(LinkError, match="does not run at 921600 baud"):
        open_port(terminal.address, 921600)


def test_a_full_line_loses_what_is_offered_and_times_a_write_out(terminal, monkeypatch):
    monkeypatch.setattr(ports, "_WRITE_TIMEOUT", 0.02)
    with closing(open_port(terminal.address, 921600)) as far:
        for port in (far, terminal):
            port.offer(bytes(1_000_000))
            with pytest.raises(LinkError, match="stopped reading"):
                port.write(bytes(1_000_000))


def test_an_unplugged_port_says_so_whichever_way_it_is_used():
    near = PseudoTerminal()
    with closing(open_port(near.address, 921600)) as far:
        near.close()
        for use in (lambda: far.read(60), lambda: far.write(b"x"), lambda: far.offer(b"x")):
            with pytest.raises(LinkError, match="closed or was unplugged"):
                use()


def test_a_server_outlives_a_caller_that_has_hung_up_already(monkeypatch):
    def aborted(listener):
        raise ConnectionAbortedError

    with closing(TcpServer()) as server, closing(open_port(server.address, 1)):
        monkeypatch.setattr(socket.socket, "accept", aborted)
        assert (server.read(60), server.connected) == (b"", False)
