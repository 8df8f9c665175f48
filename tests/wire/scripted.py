"""The flight computer behind a line on which a test decides what arrives and when. Time passes only as it says."""

from collections import deque

from hil.computer.program import FlightComputer
from hil.link import protocol
from hil.link.framing import COMPUTER, Framer
from hil.run.computer_station import ComputerStation
from hil.run.computers import Connection

_GLANCE = 20e-6  # s that it takes to look at the clock


class Script:
    """`at_tick(script, number, replies)` may change the replies, which may be bytes, and the times."""

    kind = "scripted"

    def __init__(self, monkeypatch, at_tick, on_this_host=False):
        self.now, self.inference, self.flight = 0.0, 0.0005, -1
        self._at_tick, self._on_this_host = at_tick, on_this_host
        monkeypatch.setattr("hil.run.clock.perf_counter", self._look)
        monkeypatch.setattr("hil.run.clock.set_priority", lambda priority: False)
        monkeypatch.setattr(ComputerStation, "_connect", lambda station, match: self._connect(match))

    def _look(self):
        self.now += _GLANCE
        return self.now

    def _connect(self, match):
        self._computer = FlightComputer(match.case.vehicle, {"policy": match.baseline}, match.entry)
        self._framer, self._coming, self._ticks, self.busy_until = Framer(COMPUTER), deque(), 0, 0.0
        self.flight += 1
        connection = Connection(self, 1.0)
        connection.on_this_host = self._on_this_host
        return connection

    def write(self, data):
        for message in self._framer.unpack(data):
            replies = self._computer.handle(message)
            self.busy_until = max(self.busy_until, self.now)
            if message.get_type() == "HIL_SENSOR":
                replies += [protocol.timing_report(message.time_usec, self.inference, 0.0)] * self._computer.real_time
                self.busy_until += self.inference
                self._at_tick(self, self._ticks, replies)
                self._ticks += 1
            if replies:
                frames = (reply if isinstance(reply, bytes) else self._framer.pack([reply]) for reply in replies)
                self._coming.append((self.busy_until, b"".join(frames)))

    offer = write

    def read(self, wait=0.1):
        if not self._coming or self._coming[0][0] > self.now + wait:
            self.now += wait
            return b""
        self.now, data = max(self.now, self._coming[0][0]), b""
        while self._coming and self._coming[0][0] <= self.now:
            data += self._coming.popleft()[1]
        return data

    def close(self):
        pass
