"""What `hil doctor` looks at: ports, the flight computer behind them, and this host's timing."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from hil.link.addresses import device_path, usb_ports
from hil.link.ports import LinkError, is_pseudo_terminal
from hil.run.clock import empty_loop
from hil.run.computers import AttachedComputer, LocalComputer
from hil.run.match import Match
from hil.run.station import Finding
from hil.run.traffic import USUAL_BAUDS, traffic_of
from hil.run.wire import disagreement
from hil.spec.errors import RigError
from hil.spec.rig import Rig, expanded
from hil.spec.units import display

_TIMED = 2.0  # s
_ONE_HEARTBEAT = 1.2  # s
_PRIORITY_ADVICE = "For real-time priority, add 'YOUR_USER - rtprio 50' to /etc/security/limits.conf and log in again."


def of_host(rig: Rig) -> Finding:
    clock = empty_loop(rig.rate, _TIMED)
    usual, worst = np.percentile(clock.lateness, 99), clock.lateness.max()
    seen = f"a timer at {rig.rate:g} Hz was at most {display(usual, 'time')} late in 99 % of ticks, and "
    seen += f"{display(worst, 'time')} at worst, with{'out' * (not clock.has_priority)} real-time priority"
    ok = bool(worst <= rig.longest_stall and usual <= 2 / rig.rate)
    advice = ["Close other programs, and choose the 'performance' governor."] * (not ok)
    return Finding("host timing", ok, seen, " ".join(advice + [_PRIORITY_ADVICE] * (not clock.has_priority)))


def _others_with(path: str) -> list[str]:
    """Not every program locks a port that it opens."""
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError, psutil.Error):
            if os.readlink(link) == path and (process := int(link.parts[2])) != os.getpid():
                found.append(f"{psutil.Process(process).name()} (process {process})")
    return sorted(set(found))


def of_port(written: str) -> Finding:
    try:
        path = device_path(expanded(written))
    except RigError as error:
        return Finding("port", False, str(error), "Set it, or write the port in the rig file.")
    if path is None:
        return Finding("port", True, f"{expanded(written)} is on a network")
    if os.name == "posix" and not os.path.exists(path):
        present = ", ".join(f"{name} ({other})" for other, name in usb_ports().items()) or "none"
        return Finding("port", False, f"there is no {path}", f"Plug it in. USB serial ports here: {present}.")
    if os.name == "posix" and not os.access(path, os.R_OK | os.W_OK):
        advice = f"Run 'sudo usermod -aG {Path(path).group()} $USER' and log in again."
        return Finding("port", False, f"you may not open {path}", advice)
    real = os.path.realpath(path)
    if (others := _others_with(real)) and not is_pseudo_terminal(real):
        return Finding("port", False, f"{path} is open in {', '.join(others)}", "Close that.")
    latency = Path("/sys/bus/usb-serial/devices") / Path(real).name / "latency_timer"
    if latency.exists() and (held := int(latency.read_text())) > 1:
        advice = f"hil asks for 1 ms when it opens the port. If round trips are long, write 1 to {latency}."
        return Finding("port", True, f"{path} holds bytes back for {held} ms", advice)
    return Finding("port", True, f"{path} can be opened")


def _baud_that_answers(rig: Rig) -> int | None:
    hurried = rig.model_copy(update={"timeout": _ONE_HEARTBEAT})
    for baud in USUAL_BAUDS:
        with suppress(RigError), closing(AttachedComputer(hurried, baud)) as computer:
            computer.greet()
            return baud
    return None


def of_computer(
    rig: Rig, match: Match, command: Sequence[str], expected: Mapping[str, tuple[str, str]], baud: int | None
) -> Iterator[Finding]:
    if rig.real_time and baud:
        traffic = traffic_of(match)
        fits, seen = traffic.fits(baud), f"{match.policy.name} on {match.case.vehicle.name}: {traffic.describe(baud)}"
        yield Finding("bandwidth", fits, seen, "" if fits else traffic.remedy())
    if rig.computer.attached:
        yield (port := of_port(rig.computer.port))
        if not port.ok:
            return
    try:
        with closing(LocalComputer(rig, command) if command else AttachedComputer(rig)) as computer:
            facts, kind = computer.identity(), computer.port.kind
    except LinkError as error:
        advice = "" if command else "Check the power, that TX goes to RX, and that `hil computer` runs on the board."
        if re.search("baud rate is wrong", str(error)) and not command and (answering := _baud_that_answers(rig)):
            advice = f"It answers at {answering} baud. Set that as computer.baud, or change the board's."
        yield Finding("heartbeat", False, str(error), advice)
        return
    yield Finding("heartbeat", True, f"it answers over a {kind} link")
    if not facts:
        yield Finding("policy", True, "it does not say what it runs, so only the replay can show that")
        return
    seen = f"it runs {facts.get('policy')} ({facts.get('policy_sha256', '')[:12]}) on {facts.get('vehicle')}"
    problem = disagreement(facts, expected)
    yield Finding("policy", not problem, problem or seen)
