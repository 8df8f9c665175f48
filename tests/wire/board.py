"""A board on a pseudo-terminal, served by a thread. It notes every byte that it is sent, and may misbehave."""

import random
import threading
from contextlib import closing, suppress
from pathlib import Path

from pymavlink.dialects.v20 import common as mavlink

from hil.computer.program import FlightComputer
from hil.computer.serving import serve
from hil.control.policy import find_controller
from hil.link import protocol
from hil.link.framing import Framer
from hil.link.ports import LinkError, PseudoTerminal
from hil.spec.vehicle import read_vehicle

BEAT = 0.02  # s between heartbeats: each flight waits for a fresh one
_HEARTBEATS = {"live": (mavlink.MAV_AUTOPILOT_GENERIC, 0), "px4": (mavlink.MAV_AUTOPILOT_PX4, 32)}
_BABBLE = {
    "silent": lambda: b"",
    "wrong baud": lambda: random.randbytes(30),
    "MAVLink 1": lambda: protocol.heartbeat(False).pack(mavlink.MAVLink(None, 1, 1), force_mavlink1=True),
    "system 2": lambda: Framer((2, 1)).pack([protocol.heartbeat(False)]),
}


class _Port(PseudoTerminal):
    def __init__(self):
        super().__init__()
        self.received, self.pulled = bytearray(), threading.Event()

    def read(self):
        self.received += (data := super().read(BEAT))
        if self.pulled.is_set():
            raise LinkError("switched off")
        return data


class Board(FlightComputer):
    def __init__(self, fault, vehicle_name, policy, facts):
        vehicle = read_vehicle(str(vehicle_name), Path.cwd())[0]
        super().__init__(vehicle, {"policy": find_controller(policy, vehicle)}, "pose", facts)
        self._fault, self._ticks, self.port = fault, 0, _Port()
        self.address = self.port.address
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        with closing(self.port), suppress(LinkError):
            while self._fault in _BABBLE:
                self.port.read()
                self.port.offer(_BABBLE[self._fault]())
            serve(self, self.port)

    def switch_off(self):
        """Returns all that it was sent."""
        self.port.pulled.set()
        self._thread.join()
        return bytes(self.port.received)

    def heartbeat(self):
        if self._fault in _HEARTBEATS:
            return mavlink.MAVLink_heartbeat_message(2, *_HEARTBEATS[self._fault], 0, 3, 3)
        return super().heartbeat()

    def handle(self, message):
        kind = message.get_type()
        self._ticks += kind == "HIL_SENSOR"
        if self._ticks == 20 and kind == "HIL_SENSOR":
            if self._fault == "unplugged":
                raise LinkError("unplugged")
            if self._fault == "reboots":
                self._arm(False)
                return [self.heartbeat()]
            if self._fault == "freezes":
                self.port.pulled.wait()
        if self._fault == "lossy" and self._ticks % 10 == 5 and kind == "ATT_POS_MOCAP":
            return []
        if self._fault == "ponders" and kind == "PARAM_EXT_REQUEST_LIST":
            self.port.pulled.wait(0.7)
        replies = super().handle(message)
        return [reply for reply in replies if self._fault != "reticent" or reply.get_type() != "PARAM_EXT_VALUE"]
