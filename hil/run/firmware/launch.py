"""Starts a desktop build of the firmware, in a folder and on ports of its own."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from hil.devices.autopilots.parameter_files import Parameters, number_text
from hil.devices.autopilots.signals import ALTITUDE, LATITUDE, LONGITUDE
from hil.run import network
from hil.run.process import Program
from hil.spec.errors import RigError
from hil.spec.firmware import Firmware, Kind
from hil.spec.rig import expanded

_INSTANCES = range(10, 100)  # the first are left to firmware that people start by hand
_PX4_QUAD = "10016"  # the airframe whose parameters are then replaced
_TCP, _UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM


class Addresses(NamedTuple):
    simulator: str
    mavlink: str


def addresses_of(kind: Kind, instance: int) -> Addresses:
    if kind == "px4":
        return Addresses(f"tcpin:{4560 + instance}", f"udp:127.0.0.1:{14580 + instance}")
    return Addresses(f"udpin:{9002 + 10 * instance}", f"tcp:127.0.0.1:{5760 + 10 * instance}")


def _ports_are_free(kind: Kind, instance: int) -> bool:
    if kind == "px4":
        ports = [(_TCP, 4560 + instance), (_UDP, 14580 + instance)]
    else:
        ports = [(_UDP, 9002 + 10 * instance), (_UDP, 5501 + 10 * instance)]
        ports += [(_TCP, 5760 + 10 * instance + serial) for serial in (0, 2, 3)]
    for protocol, number in ports:
        with socket.socket(socket.AF_INET, protocol) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, protocol == _TCP)
            try:
                probe.bind(("127.0.0.1", number))
            except OSError:
                return False
    return True


@contextmanager
def free_instance(kind: Kind) -> Iterator[int]:
    """The firmware derives its ports from this number, and PX4 also a socket in /tmp that only its user may replace."""
    folder = Path(tempfile.gettempdir())
    for instance in _INSTANCES:
        lock = FileLock(folder / f"hil-{kind}-{instance}.lock")
        try:
            lock.acquire(blocking=False)
        except (Timeout, PermissionError):
            continue
        try:
            if _ports_are_free(kind, instance):
                yield instance
                return
        finally:
            lock.release()
    raise RigError("every port that the firmware could use is busy. Stop the programs that hold them")


def program_of(settings: Firmware) -> list[str]:
    """The command, with its program's whole path. Raises RigError if that is not there."""
    assert settings.command
    first, *rest = map(expanded, settings.command)
    if not (found := shutil.which(os.path.expanduser(first))):
        problem = "is not a program that you may run" if os.path.exists(first) else "does not exist"
        raise RigError(f"the firmware {first} {problem}. Check {settings.command[0]}")
    return [os.path.abspath(found), *rest]


def px4_scripts(settings: Firmware) -> Path:
    beside = Path(program_of(settings)[0]).resolve().parents[1] / "etc"
    folder = Path(expanded(settings.etc)).expanduser().absolute() if settings.etc else beside
    if not (folder / "init.d-posix" / "rcS").is_file():
        raise RigError(f"PX4's start-up scripts are not in {folder}. Name their folder as firmware.etc")
    return folder


def _px4_script(parameters: Parameters) -> str:
    # PX4 does not store a value that equals its default, and the airframe then changes that default.
    unequal = [f"param set-default {name} {int(abs(value) < 0.5)}" for name, (value, _) in parameters.items()]
    # It quits if the last command fails, and that of its own script starts a module that a build may leave out.
    return "\n".join([". px4-alias.sh", *unequal, ". etc/init.d-posix/rcS", "true\n"])


def _check_private(settings: Firmware) -> None:
    if settings.kept_private and (outward := network.outward_interfaces()):
        raise RigError(
            f"the firmware would take commands from anyone on {', '.join(outward)}, as it has no network of its own "
            f"({network.obstacle() or 'it was not started by a worker'}). That needs unshare, ip and user namespaces. "
            "On a network that you trust, write 'network: host' under firmware in the rig file"
        )


def start(settings: Firmware, instance: int, folder: Path, parameters: Parameters) -> Program:
    """Parameters are given at the start, because some take effect only then."""
    command, values = program_of(settings), {name: number_text(value) for name, (value, _) in parameters.items()}
    if settings.kind == "px4":
        # Its default is a log that is ten times the size, for replaying the estimator.
        variables = {f"PX4_PARAM_{name}": value for name, value in {"SDLOG_PROFILE": "1", **values}.items()}
        variables |= {"PX4_SYS_AUTOSTART": _PX4_QUAD, "PX4_SIM_HOST_ADDR": "127.0.0.1"}
        variables |= dict.fromkeys(("PX4_SIM_MODEL", "PX4_SIMULATOR", "PX4_SIM_HOSTNAME", "PX4_SIM_SPEED_FACTOR"), "")
        (folder / "start.sh").write_text(_px4_script(parameters))
        program, arguments = "PX4", ["-d", "-i", str(instance), "-s", "start.sh", str(px4_scripts(settings))]
    else:
        program, variables = "ArduCopter", {}
        (folder / "defaults.parm").write_text("".join(f"{name} {value}\n" for name, value in values.items()))
        arguments = ["--model", "JSON:127.0.0.1", "--instance", str(instance), "--defaults", "defaults.parm"]
        arguments += ["--home", f"{LATITUDE},{LONGITUDE},{ALTITUDE},0"]
    _check_private(settings)
    return Program(program, [*command, *arguments], folder, variables)
