"""`hil computer` behind a line that misbehaves. Each fault but noise strikes once, in the first flight."""

import importlib
import os
import random
import signal
import sys
from pathlib import Path

from hil.link.addresses import open_port
from hil.link.framing import COMPUTER, Framer

fault, marker, address, vehicle, policy = sys.argv[1:]


class Line:
    def __init__(self, address, baud):
        self._port, self._framer, self._random = open_port(address, baud), Framer(COMPUTER), random.Random(1)
        self._poses = 0
        self.close = self._port.close

    def _noise(self):
        # The start of a frame that claims the greatest length is the worst noise that there is.
        return self._random.randbytes(self._random.randrange(20)) + b"\xfd\xff" if fault == "noise" else b""

    def _passed_on(self, message):
        frame = bytes(message.get_msgbuf())
        self._poses += message.get_type() == "ATT_POS_MOCAP"
        if fault == "noise" or self._poses != 10 or Path(marker).exists():
            return self._noise() + frame
        Path(marker).touch()
        if fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        return frame[:20] + bytes([frame[20] ^ 1]) + frame[21:]

    def read(self):
        return b"".join(map(self._passed_on, self._framer.unpack(self._port.read())))

    def write(self, data):
        self._port.write(self._noise() + data + self._noise())

    offer = write


computer = importlib.import_module("hil.cli.computer")  # `hil.cli` has a function of the same name
computer.open_port = Line
computer.run_computer(address, 921600, vehicle, policy, None, None, False)
