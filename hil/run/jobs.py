"""What workers do. Each job takes plain data, and the watchdog that it must keep alive."""

import numpy as np

from hil.control.policy import Learned
from hil.flight import Flight
from hil.grade.measurements import Measured, measure_flight, merged
from hil.run.batch import simulate
from hil.run.margins import with_margins
from hil.run.match import Match
from hil.run.watchdog import Watchdog
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.trials import Trials


def fly(watchdog: Watchdog, match: Match, side: Role, trials: Trials) -> Flight:
    """A scenario with link faults flies one trial at a time, through the flight computer's program."""
    for controller in match.flying(side).values():
        if isinstance(controller, Learned):
            controller.network(1)  # imports may be slow; ticks may not
    pilot = clock = None
    if match.case.scenario.has_link_faults:
        from hil.run.replay import direct_pilot

        pilot = direct_pilot(match, side, trials)
        clock = pilot.clock
    flight = simulate(match, side, trials, pilot, watchdog.alive, clock=clock)
    watchdog.allow_slow_work()
    return flight


def check_unchanged(watchdog: Watchdog, match: Match) -> None:
    for controller in (match.policy, match.baseline):
        if isinstance(controller, Learned):
            controller.check_unchanged()


def measure(watchdog: Watchdog, case: Case, flight: Flight, index: np.ndarray) -> Measured:
    return measure_flight(case, flight, index, trace_all=True)


def fly_chunk(watchdog: Watchdog, match: Match, side: Role, trials: Trials, trace_all: bool = False) -> Measured:
    def measured(some: Trials, traced: bool = False) -> Measured:
        parts = some.singly() if match.case.scenario.has_link_faults else [some]
        return merged([measure_flight(match.case, fly(watchdog, match, side, p), p.index, traced) for p in parts])

    return with_margins(match.case, trials, measured(trials, trace_all), measured)


def diagnose(watchdog: Watchdog, case: Case, policy: Learned) -> list[str]:
    from hil.run.diagnosis.advice import advise

    return advise(case, policy, watchdog.allow_slow_work)
