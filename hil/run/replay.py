"""Jobs that run the flight computer's program in a worker, with no port between."""

import math
import time
from collections.abc import Iterator

import numpy as np

from hil.computer.program import FlightComputer
from hil.link import protocol
from hil.link.framing import COMPUTER, Framer, Message
from hil.maths.tree import leaves
from hil.run.computers import in_this_process
from hil.run.match import Match
from hil.run.station import Mismatch
from hil.run.watchdog import Watchdog
from hil.run.wire import Transcript, WirePilot
from hil.spec.airframe import command_range
from hil.spec.conditions import Role
from hil.spec.trials import Trials

_PIECE = 4096  # bytes
TIMED_BYTES = 50_000


def _program(match: Match, side: Role) -> FlightComputer:
    return FlightComputer(match.case.vehicle, match.flying(side), match.entry)


def direct_pilot(match: Match, side: Role, trial: Trials) -> WirePilot:
    return WirePilot(in_this_process(_program(match, side)), match, trial, side)


def _messages(watchdog: Watchdog, sent: bytes) -> Iterator[Message]:
    framer = Framer(COMPUTER)
    for start in range(0, len(sent), _PIECE):
        for message in framer.unpack(sent[start : start + _PIECE]):
            watchdog.alive()
            yield message


def replay(watchdog: Watchdog, match: Match, transcript: Transcript, until: float) -> Mismatch:
    """Feed the bytes that the flight computer got to the policy under test, and compare the answers."""
    computer, period = _program(match, "policy"), match.nominal("policy").dt
    low, high = (np.array(leaves(command)) for command in command_range(match.case.vehicle))
    ticks = np.flatnonzero(transcript.answered)
    ticks = ticks[ticks * period < until - period / 2]
    if not len(ticks):
        return Mismatch(0.0, 0, 0, 0)
    ours = np.full(transcript.commands.shape, np.inf)
    for message in _messages(watchdog, transcript.sent):
        if message.get_type() != "HIL_SENSOR":
            computer.handle(message)
            continue
        if (tick := round((message.time_usec - protocol.EPOCH_US) * 1e-6 / period)) > ticks[-1]:
            break
        ours[tick] = computer.handle(message)[-1].actuator[: len(low)]
    with np.errstate(invalid="ignore"):
        shares = abs(ours[ticks] - transcript.commands[ticks]) / (high - low)
    shares = np.nan_to_num(shares, nan=math.inf, posinf=math.inf)
    worst, actuator = np.unravel_index(shares.argmax(), shares.shape)
    return Mismatch(float(shares.max()), int(ticks[worst]), int(actuator), len(ticks))


def computing_time(watchdog: Watchdog, match: Match, side: Role, sent: bytes) -> float:
    """The usual processor time of one tick, on this host."""
    computer, spent = _program(match, side), []
    for message in _messages(watchdog, sent):
        began = time.thread_time()
        computer.handle(message)
        spent += [time.thread_time() - began] * (message.get_type() == "HIL_SENSOR")
    return float(np.median(spent or [0.0]))
