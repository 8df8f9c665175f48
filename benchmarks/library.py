"""hil's seconds for flights made through the library: the batch, one vehicle, and the wire."""

from contextlib import closing
from pathlib import Path

from benchmarks.timing import CONTROL_RATE, DURATION, QUADS, fastest
from hil.control.policy import find_controller
from hil.flight import Flight
from hil.run import jobs
from hil.run.batch import simulate
from hil.run.computers import LocalComputer, computer_command
from hil.run.match import Match
from hil.run.watchdog import Watchdog
from hil.run.wire import WirePilot
from hil.run.workers import Workers, available_cores
from hil.spec.cases import read_cases
from hil.spec.rig import read_rig
from hil.spec.trials import DEFAULT_SEED, Trials

HERE = Path(__file__).parent
SCENARIO = HERE / "scenarios" / "hover.yaml"


def _match(policy: str) -> Match:
    (case,) = read_cases(SCENARIO)
    match = Match(case, *(find_controller(name, case.vehicle) for name in (policy, "pid")))
    assert (case.scenario.duration, round(1 / match.nominal("policy").dt)) == (DURATION, CONTROL_RATE)
    return match


def _check(flight: Flight) -> None:
    assert not flight.crashed.any(), "a flight that ends early would flatter the figure"


def _fly_share(watchdog: Watchdog, match: Match, trials: Trials) -> None:
    _check(jobs.fly(watchdog, match, "policy", trials))


def batch() -> float:
    match, cores = _match("indi"), available_cores()
    shares = [range(QUADS * core // cores, QUADS * (core + 1) // cores) for core in range(cores)]
    with closing(Workers(read_rig("sim")[0], cores)) as workers:

        def fly() -> None:
            for flown in [workers.submit(_fly_share, match, match.case.trials(DEFAULT_SEED, s)) for s in shares]:
                flown.result()

        return fastest(fly)


def one_vehicle() -> float:
    match = _match(f"{HERE / 'controller.py'}:Geometric")
    trials = match.case.trials(DEFAULT_SEED, range(1))
    return fastest(lambda: _check(simulate(match, "policy", trials)))


def wire() -> float:
    match, (rig, _) = _match("indi"), read_rig("sim")
    trials = match.case.trials(DEFAULT_SEED, range(1))
    with closing(LocalComputer(rig, computer_command(rig, match, match.policy.argument))) as computer:
        return fastest(lambda: _check(simulate(match, "policy", trials, WirePilot(computer, match, trials))))
