"""A stand that does not say that it is hil's emulator is hardware, wherever it is."""

import threading
from contextlib import closing

import pytest

from bench.stands import rig_file
from hil.devices.operator import UNATTENDED
from hil.link.ports import PseudoTerminal
from hil.run.harness import Harness
from hil.run.options import Options


@pytest.fixture
def sketch():
    """A stand on a pseudo-terminal, and all that it is sent."""
    received, done = bytearray(), threading.Event()
    with closing(PseudoTerminal()) as port:

        def serve():
            while not done.is_set():
                received.extend(port.read(0.01))
                port.offer(b"0,1.5\r\n")

        (thread := threading.Thread(target=serve)).start()
        yield port.address, received
        done.set()
        thread.join()


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({"current": "20 A"}, "real motors need a person"), ({}, "so give bench.limits.current")],
)
def test_nothing_is_sent_to_hardware_that_is_not_armed(sketch, tmp_path, monkeypatch, limits, reason):
    address, received = sketch
    monkeypatch.setenv(UNATTENDED, "1")
    rig = rig_file(tmp_path, address=address, serial={"line": "{speed:rpm},{current:A}"}, limits=limits)
    with Harness(Options(str(rig)), workers=1) as harness:
        fit = harness.station.check_rotor(tmp_path)
    assert (fit["verdict"], fit["files"], harness.station.emulated, received) == ("rig_error", [], False, b"")
    assert reason in fit["checks"][0]["measured"]


def test_a_stand_that_is_not_there_is_an_error_and_no_emulator(tmp_path):
    with Harness(Options(str(rig_file(tmp_path, address=str(tmp_path / "ttyUSB9")))), workers=1) as harness:
        fit = harness.station.check_rotor(None)
    assert (fit["verdict"], harness.station.emulated) == ("rig_error", False)
    assert "cannot open" in fit["checks"][0]["measured"]
