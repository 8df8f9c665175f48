"""A project with a room in it, and the room's programs."""

import re
import socket

from helpers import HOVER, command, write

ROOM = {"address": "emulator", "vehicle": "x500", "bounds": {"low": [-1, -1, 0], "high": [1, 1, 2]}}
LOW = {"setpoint": [{"position": [0, 0, 0.8]}], "trials": 1, "expect": {"position_rms": {"max": "15 cm"}}}


def project(folder, scenario=(), rig=(), **room):
    """Returns the rig's file."""
    write(folder, "scenarios/a.yaml", {**HOVER, **LOW, **dict(scenario)})
    return write(folder, "rigs/room.yaml", {"vicon": {**ROOM, **room}, "longest_stall": 10, **dict(rig)})


def start(desk, *arguments):
    """A `hil` command that runs on, and the addresses in its first line."""
    process = desk.start(command("hil", *arguments))
    return process, re.findall(r" on (\S+)", process.stdout.readline())


def by_hand(desk, *options):
    """An emulator and a flight computer that outlive any harness. Returns the first, and `project`'s arguments."""
    emulator, (cameras, io) = start(desk, "emulate", "vicon", "--port=0", "--io=tcpin:0", *options)
    with socket.socket() as reserved:  # until the computer listens there
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        number = reserved.getsockname()[1]
        start(desk, "computer", f"--port=tcpin:{number}", f"--io={io}", "--vehicle=x500", "--baseline=pid")
    return emulator, {"rig": {"computer": {"port": f"tcp:127.0.0.1:{number}"}}, "address": cameras}


def trouble(result):
    assert result["verdict"] == "rig_error"
    return result["checks"][0]["measured"]
