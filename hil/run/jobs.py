"""What workers do. Each job takes plain data, and the watchdog that it must keep alive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.control.fit import check_fit
from hil.control.policy import Controller, Learned, find_controller
from hil.flight import Flight
from hil.grade.measurements import Measured, measure_flight, own_code
from hil.maths.tree import leaves
from hil.run.batch import Match, simulate
from hil.run.watchdog import Watchdog
from hil.spec.airframe import command_range
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.errors import Place
from hil.spec.trials import Trials
from hil.spec.vehicle import Vehicle


def find(watchdog: Watchdog, name: str, vehicle: Vehicle, named_at: Place | None) -> Controller:
    return find_controller(name, vehicle, named_at)


def check(watchdog: Watchdog, policy: Learned, vehicle: Vehicle) -> None:
    check_fit(policy, vehicle, loaded=watchdog.alive)


def load_metric(watchdog: Watchdog, case: Case, name: str) -> None:
    own_code(case, name).load()


def fly(watchdog: Watchdog, match: Match, side: Role, trials: Trials) -> Flight:
    for controller in match.flying(side).values():
        if isinstance(controller, Learned):
            controller.network(1)  # imports may be slow; ticks may not
    flight = simulate(match, side, trials, alive=watchdog.alive)
    watchdog.allow_slow_work()
    return flight


def measure(watchdog: Watchdog, case: Case, flight: Flight, index: np.ndarray) -> Measured:
    return measure_flight(case, flight, index)


def fly_chunk(watchdog: Watchdog, match: Match, side: Role, trials: Trials) -> Measured:
    return measure_flight(match.case, fly(watchdog, match, side, trials), trials.index)


class Mismatch(NamedTuple):
    """The largest difference between two series of commands."""

    share: float  # of the actuator's range
    tick: int
    actuator: int


def replay(watchdog: Watchdog, match: Match, sent: Sequence[bytes], commands: Sequence[Sequence[float]]) -> Mismatch:
    """Feed the bytes that the flight computer got to the policy under test, and compare the answers."""
    from hil.computer import FlightComputer
    from hil.link.framing import COMPUTER, Framer

    computer, framer = FlightComputer(match.case.vehicle, match.flying("policy"), match.entry), Framer(COMPUTER)
    low, high = (np.array(leaves(command)) for command in command_range(match.case.vehicle))
    theirs = np.array(commands).reshape(-1, len(low))
    ours = np.full_like(theirs, np.inf)  # stays so from where the replay faults
    for tick, data in enumerate(sent[: len(theirs) + 1], start=-1):
        watchdog.alive()
        for message in framer.unpack(data):
            for reply in computer.handle(message):
                if reply.get_type() == "ACTUATOR_OUTPUT_STATUS":
                    ours[tick] = reply.actuator[: len(low)]
    with np.errstate(invalid="ignore"):
        shares = np.nan_to_num(abs(ours - theirs) / (high - low), nan=math.inf, posinf=math.inf)
    shares[np.isnan(ours) & np.isnan(theirs)] = 0.0
    if not shares.size:
        return Mismatch(0.0, 0, 0)
    tick, actuator = map(int, np.unravel_index(shares.argmax(), shares.shape))
    return Mismatch(float(shares.max()), tick, actuator)
