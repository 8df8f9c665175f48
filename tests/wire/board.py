"""A board on a pseudo-terminal, whose path it prints. It notes every byte that it is sent, and may misbehave."""

import os
import random
import sys
import time
from pathlib import Path

from pymavlink.dialects.v20 import common as mavlink

from hil.computer.program import FlightComputer
from hil.computer.serving import serve
from hil.control.policy import find_controller
from hil.link import protocol
from hil.link.ports import PseudoTerminal
from hil.spec.vehicle import read_vehicle

fault, log, vehicle_name, policy = sys.argv[1:]
vehicle = read_vehicle(vehicle_name, Path.cwd())[0]


class Port(PseudoTerminal):
    def read(self):
        data = super().read()
        with open(log, "ab") as stream:
            stream.write(data)
        return data


class Board(FlightComputer):
    ticks = 0

    def handle(self, message):
        self.ticks += message.get_type() == "HIL_SENSOR"
        if self.ticks == 20 and message.get_type() == "HIL_SENSOR":
            if fault == "unplugged":
                os._exit(0)
            if fault == "reboots":
                self._arm(False)
                return [protocol.heartbeat(False)]
            if fault == "freezes":
                time.sleep(600)
        if fault == "lossy" and self.ticks % 10 == 5 and message.get_type() == "ATT_POS_MOCAP":
            return []
        return super().handle(message)


HEARTBEATS = {"live": (mavlink.MAV_AUTOPILOT_GENERIC, 0), "px4": (mavlink.MAV_AUTOPILOT_PX4, 32)}
if fault in HEARTBEATS:
    protocol.heartbeat = lambda armed: mavlink.MAVLink_heartbeat_message(2, *HEARTBEATS[fault], 0, 3, 3)
board, port = Board(vehicle, {"policy": find_controller(policy, vehicle)}, "pose"), Port()
print(port.address, flush=True)
while fault in ("silent", "wrong baud"):
    port.read()
    port.offer(random.randbytes(30) * (fault == "wrong baud"))
serve(board, port)
