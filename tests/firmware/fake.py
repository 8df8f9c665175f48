"""A small autopilot for tests: the real wire protocols, and a controller that only holds a height.

As a program: fake.py FAULT, and then the arguments that hil gives PX4 or ArduCopter.
"""

import json
import os
import select
import signal
import socket
import struct
import sys
import time
from pathlib import Path

from pymavlink.dialects.v20 import common as mavlink

from hil.link.framing import Framer
from hil.link.ports import TcpPort, TcpServer, UdpPort

OFFBOARD, LAND, RETURN = 6 << 16, 4 << 16 | 6 << 24, 4 << 16 | 5 << 24
_FAULT_AFTER = 1.0  # s after a scenario's setpoint has gone above the first
_FIRST_HEIGHT = 1.0


class Brain:
    def __init__(self, parameters, px4=True, fault="none"):
        self.parameters = {name: value for name, value in parameters.items() if not name.startswith("NO_SUCH")}
        if "STUBBORN" in self.parameters:
            self.parameters["STUBBORN"] = 0.0
        self.px4, self.fault = px4, fault
        self.framer, self.heard, self._outbox = Framer((1, 1)), [], []
        self.time = self._report_at = 0.0
        self.mode, self.armed, self.hil, self.critical = 0, False, False, False
        self.pose, self._rising, self.roll = None, 0.0, 0.0
        self._target = self._thrust = self._moved_at = None
        self._landing = LAND if px4 else 9

    def due(self, fault):
        return self.fault == fault and self._moved_at is not None and self.time > self._moved_at + _FAULT_AFTER

    def say(self, text):
        self._outbox.append(mavlink.MAVLink_statustext_message(2, text.encode()))

    def _beat(self):
        flags = 1 | 128 * self.armed | 32 * self.hil
        family = mavlink.MAV_AUTOPILOT_PX4 if self.px4 else mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        self._outbox.append(mavlink.MAVLink_heartbeat_message(2, family, flags, self.mode, 4 + self.critical, 3))

    def _parameter(self, name):
        value, kind = self.parameters[name], mavlink.MAV_PARAM_TYPE_REAL32
        if self.px4 and value == int(value) and value >= 0:
            (value,), kind = struct.unpack("<f", struct.pack("<i", int(value))), mavlink.MAV_PARAM_TYPE_INT32
        count, index = len(self.parameters), list(self.parameters).index(name)
        self._outbox.append(mavlink.MAVLink_param_value_message(name.encode(), value, kind, count, index))

    def _command(self, message):
        number, result = message.command, mavlink.MAV_RESULT_ACCEPTED
        if number == mavlink.MAV_CMD_REQUEST_MESSAGE and message.param1:
            version = mavlink.MAVLink_autopilot_version_message(0, 0x010203FF, 0, 0, 0, *[b"abcdefgh"] * 3, 0, 0, 0)
            self._outbox.append(version)
        elif number == mavlink.MAV_CMD_DO_SET_MODE:
            self.mode = int(message.param2) << 16 | int(message.param3) << 24 if self.px4 else int(message.param2)
        elif number == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            self.armed = bool(message.param1)
        elif number == mavlink.MAV_CMD_NAV_TAKEOFF:
            self._target = message.param7 - self.pose.z
        elif number == mavlink.MAV_CMD_RUN_PREARM_CHECKS and self.fault == "unfit":
            self.say("Preflight Fail: the fake is unwell")
        elif number == mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN and self.fault == "boots_for_real":
            self.hil = False
        elif number == mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN:
            result = mavlink.MAV_RESULT_DENIED
        self._outbox.append(mavlink.MAVLink_command_ack_message(number, result))
        self._beat()

    def hear(self, message):
        self.heard.append(message)
        match message.get_type():
            case "HEARTBEAT":
                self._beat()
            case "COMMAND_LONG":
                self._command(message)
            case "PING":
                self._outbox.append(mavlink.MAVLink_ping_message(0, message.seq, 255, 190))
            case "PARAM_REQUEST_LIST":
                for name in list(self.parameters)[1:]:  # the first is lost on the way
                    self._parameter(name)
            case "PARAM_REQUEST_READ":
                name = message.param_id or list(self.parameters)[message.param_index]
                if name in self.parameters:
                    self._parameter(name)
            case "VISION_POSITION_ESTIMATE":
                if self.pose:
                    self._rising = (self.pose.z - message.z) / (1e-6 * (message.usec - self.pose.usec))
                self.pose = message
            case "SET_POSITION_TARGET_LOCAL_NED":
                self._target, self._thrust = -message.z, None
                if self._target > _FIRST_HEIGHT + 0.01 and self._moved_at is None:
                    self._moved_at = self.time
            case "SET_ATTITUDE_TARGET":
                self._thrust = message.thrust
            case "HIL_SENSOR":
                self.roll += message.xgyro * (1e-6 * message.time_usec - self.time) * (self.fault != "own_imu")
                self.step(1e-6 * message.time_usec)

    def step(self, now):
        self.time = now
        if self.due("mode") and self.mode != RETURN:
            self.mode = RETURN
            self.say("Failsafe activated")
        self.armed &= not self.due("disarm")
        self.critical = self.due("failsafe")
        if self.mode == self._landing and self.pose and -self.pose.z < 0.25:
            self.armed = False
        if now >= self._report_at and (pose := self.pose):
            self._report_at, healthy = now + 0.1, mavlink.MAV_SYS_STATUS_PREARM_CHECK * (self.fault != "unfit")
            self._outbox += [
                mavlink.MAVLink_local_position_ned_message(0, pose.x, pose.y, pose.z, 0, 0, 0),
                mavlink.MAVLink_attitude_message(0, self.roll, 0, pose.yaw, 0, 0, 0),
                mavlink.MAVLink_sys_status_message(0, 0, healthy, *[0] * 10),
            ]

    def output(self):
        """For every motor, from 0 to 1."""
        if not self.armed or self._target is None:
            return 0.0
        climb = -0.7 if self.mode == self._landing else 1.5 * (self._target + self.pose.z)
        hover, expo = map(
            self.parameters.get, ("MPC_THR_HOVER", "THR_MDL_FAC") if self.px4 else ("MOT_THST_HOVER", "MOT_THST_EXPO")
        )
        throttle = min(max(self._thrust or hover * (1 + 0.5 * (climb - self._rising)), 0.0), 1.0)
        return (expo - 1 + ((1 - expo) ** 2 + 4 * expo * throttle) ** 0.5) / (2 * expo)

    def actuators(self, flags):
        mode = 1 | 128 * self.armed | 32 * self.hil
        return mavlink.MAVLink_hil_actuator_controls_message(round(self.time * 1e6), [self.output()] * 16, mode, flags)

    def hear_bytes(self, data):
        for message in self.framer.unpack(data):
            self.hear(message)

    def answers(self):
        sent, self._outbox = self._outbox, []
        return self.framer.pack(sent)

    def misbehave(self):
        if self.due("exit"):
            sys.exit("the fake gives up")
        if self.due("hang"):
            os.kill(os.getpid(), signal.SIGSTOP)


class Board:
    """The fake in HITL, as a port with no line or clock in between."""

    kind = "serial port"

    def __init__(self, parameters, fault="none"):
        self.brain = Brain({"SYS_HITL": 1, **parameters}, fault=fault)
        self.brain.hil, self._unread = True, b""

    def write(self, data):
        brain, before = self.brain, self.brain.time
        brain.hear_bytes(data)
        brain.hil &= not brain.due("leave_hil")
        self._unread += brain.answers()
        if brain.time > before and brain.fault != "no_outputs" and not brain.due("hang"):
            outputs = brain.actuators(flags=0)
            outputs.time_usec *= not brain.due("restart")
            self._unread += brain.framer.pack([outputs])

    def read(self, wait=0.0):
        data, self._unread = self._unread, b""
        return data

    def close(self):
        pass


def _as_px4(fault, instance):
    prefix = "PX4_PARAM_"
    given = {name.removeprefix(prefix): float(value) for name, value in os.environ.items() if name.startswith(prefix)}
    brain, commands = Brain(given, fault=fault), UdpPort(("127.0.0.1", 14580 + instance), listening=True)
    simulator, framer = TcpPort(socket.create_connection(("127.0.0.1", 4560 + instance))), Framer((1, 1))
    simulator.write(framer.pack([mavlink.MAVLink_heartbeat_message(0, 12, 0, 0, 0, 3)]))
    Path("log/today").mkdir(parents=True)
    Path("log/today/flight.ulg").write_text("a log")
    while True:
        select.select([simulator._socket, commands._socket], [], [])
        brain.hear_bytes(commands.read(0.0))
        for message in framer.unpack(simulator.read(0.0)):
            brain.hear(message)
            if message.get_type() == "HIL_SENSOR":
                brain.misbehave()
                simulator.write(framer.pack([brain.actuators(flags=int(fault != "no_lockstep"))]))
        if answers := brain.answers():
            commands.write(answers)


def _as_arducopter(fault, instance):
    given = {name: float(value) for name, value in map(str.split, Path("defaults.parm").read_text().splitlines())}
    brain, commands = Brain(given, px4=False, fault=fault), TcpServer(number=5760 + 10 * instance)
    simulator, frame, idle = UdpPort(("127.0.0.1", 9002 + 10 * instance), listening=False), 0, given["MOT_SPIN_MIN"]
    while not commands.connected:
        commands.read()
    commands.write(b"Init ArduCopter\n")
    while True:
        pulse = round(1000 + 1000 * (idle + (1 - idle) * brain.output()) * brain.armed)
        simulator.write(struct.pack("<HHI16H", 18458, 1200, frame * (not brain.due("restart")), *[pulse] * 16))
        while not (state := simulator.read()):
            pass
        brain.hear_bytes(commands.read(0.0))
        brain.step(json.loads(state)["timestamp"])
        if answers := brain.answers():
            commands.write(answers)
        brain.misbehave()
        frame += 1


if __name__ == "__main__":
    _, chosen, *arguments = sys.argv
    print(f"process {os.getpid()} in {os.readlink('/proc/self/ns/net')}", flush=True)
    if chosen == "silent":
        time.sleep(600)
    if chosen == "broken":
        sys.exit("the fake cannot start")
    run, option = (_as_px4, "-i") if "-i" in arguments else (_as_arducopter, "--instance")
    run(chosen, int(arguments[arguments.index(option) + 1]))
