"""Runs real firmware for a test. It listens on every interface, so a test that starts it keeps it to loopback."""

import os
import select
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from helpers import latest_record, run
from hil.link.ports import PseudoTerminal
from hil.run import network
from hil.run.process import Program

# PX4's own start-up for a desktop, turned into what a board does when SYS_HITL is 1.
_AS_A_BOARD = {
    "\t. px4-rc.simulator": "\tparam set-default IMU_INTEG_RATE 250",
    "\nsensors start": "\nsensors start -h",
    "\ncommander start": "\ncommander start -h",
    "pwm_out_sim start -m sim": "pwm_out_sim start -m hil",
    "\n\tbattery_simulator start": "\n\ttrue",
}


def needs(variable):
    return pytest.mark.skipif(not os.environ.get(variable), reason=f"{variable} does not name a firmware build")


def graded(folder, *arguments, **variables):
    """Each scenario's entry in the record, by id."""
    done = run(folder, "pytest", *arguments, f"--hil-reports={folder / 'reports'}", **variables)
    assert (folder / "reports").exists(), done.stdout
    return {scenario["id"]: scenario for scenario in latest_record(folder)["scenarios"]}


def _relay(one, other, stop):
    """Two pseudo-terminals back to back are a cable, of which both ends can be opened by name."""
    while not stop.is_set():
        select.select([one._descriptor, other._descriptor], [], [], 0.1)
        for source, sink in ((one, other), (other, one)):
            if data := source.read(0.0):
                sink.offer(data)


@contextmanager
def desktop_board(folder, parameters, hil=True):
    """PX4's HITL code in its build without lockstep. Gives the port at the other end of its cable."""
    program = Path(os.environ["HIL_PX4_NOLOCKSTEP"]).resolve()
    scripts = program.parents[1] / "etc"
    with ExitStack() as held:
        ours, its = (held.enter_context(closing(PseudoTerminal())) for _ in range(2))
        changes = {**_AS_A_BOARD, "\n. px4-rc.mavlink": f"\nmavlink start -d {its.address} -b 921600 -m onboard"}
        if not hil:
            del changes["\ncommander start"]
        script = (scripts / "init.d-posix" / "rcS").read_text()
        for old, new in changes.items():
            assert old in script
            script = script.replace(old, new)
        folder.mkdir()
        (folder / "start.sh").write_text(script + "\ntrue\n")
        given = {"SYS_HITL": 1, "SDLOG_MODE": -1, **parameters}
        variables = {"PX4_SYS_AUTOSTART": "10016", **{f"PX4_PARAM_{k}": f"{v:.9g}" for k, v in given.items()}}
        words = [str(program), "-d", "-i", str(100 + os.getpid() % 100), "-s", "start.sh", str(scripts)]
        # A board has just booted. PX4 takes the uptime for its first IMU interval, and a long one stalls its estimator.
        booted = ["unshare", "--time", "--fork", f"--monotonic=-{int(time.monotonic()) - 1}"]
        held.enter_context(closing(Program("PX4", network.on_loopback_only([*booted, *words]), folder, variables)))
        stop = threading.Event()
        cable = threading.Thread(target=_relay, args=(ours, its, stop))
        cable.start()
        held.callback(cable.join)
        held.callback(stop.set)
        yield ours.address
