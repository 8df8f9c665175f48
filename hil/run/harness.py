"""Grades scenarios on a rig: the batch in workers, and the first trials over the wire meanwhile."""

import math
from typing import Any, Self

import numpy as np

from hil.flight import Flight
from hil.grade.measurements import Measured
from hil.grade.outcome import Check
from hil.link.ports import LinkError
from hil.run import jobs
from hil.run.batch import Match, simulate
from hil.run.casting import Casting
from hil.run.chunks import Batch, Progress
from hil.run.options import Options
from hil.run.result import WireFlight, scenario_record
from hil.run.wire import LocalComputer, WirePilot, computer_command
from hil.run.workers import WorkerLost, Workers, available_cores
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import place_of
from hil.spec.errors import InputError
from hil.spec.rig import read_rig

_MAX_WORKERS = 16


class Harness:
    def __init__(self, options: Options | None = None, workers: int | None = None) -> None:
        self.options = options or Options()
        self.rig, self._rig_written = read_rig(self.options.rig)
        self._workers = Workers(self.rig, workers or min(available_cores(), _MAX_WORKERS))
        self.casting = Casting(self.options, self._workers)
        self._computer: LocalComputer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._drop_computer()
        self._workers.close()

    def match(self, case: Case) -> Match:
        """Raises InputError for bad input, and Unfit for a scenario that the options leave out."""
        match = self.casting.match(case)
        self._policy_on_computer(match)
        return match

    def fly(self, match: Match, side: Role, trials: range) -> Flight:
        """Whole flights, for a look at a few trials."""
        try:
            return self._workers.submit(jobs.fly, match, side, match.case.trials(self.options.seed, trials)).result()
        except WorkerLost as lost:
            raise InputError(f"{getattr(match, side).name} {lost}. Fix it.") from None

    def measure(self, match: Match, flight: Flight, trials: range) -> Measured:
        return self._workers.submit(jobs.measure, match.case, flight, np.array(trials)).result()

    def grade(self, match: Match, progress: Progress = lambda done, total: None) -> dict[str, Any]:
        """The scenario's entry in the run record."""
        count = self.options.trials or match.case.scenario.trials
        batch = Batch(self._workers, match, self.options.seed, count)
        wire: list[WireFlight] = []
        errors: list[Check] = []
        try:
            for index in range(min(self.rig.wire_trials, count)):
                wire.append(self._fly_over_wire(match, index, errors))
                if errors or wire[-1].measured.fault:
                    break
        except (LinkError, WorkerLost, RuntimeError, InputError) as error:
            errors.append(self._rig_error("the flight computer answers", error, "wire"))
            self._drop_computer()
        measured: dict[Role, Measured] = {}
        try:
            measured = batch.finish(progress)
        except (WorkerLost, RuntimeError, InputError) as error:
            errors.append(self._rig_error("every trial is flown and measured", error, "batch"))
        if measured and measured["policy"].fault:
            errors = []  # what stopped the policy in the batch is what took the flight computer with it
        return scenario_record(match, self.options, count, measured, wire, errors)

    def _rig_error(self, wanted: str, error: Exception | str, source: Any) -> Check:
        text = f"a worker process {error}" if isinstance(error, WorkerLost) else str(error)
        return Check("rig", "rig", "rig_error", str(self._rig_written.place), wanted, text, source=source)

    def _policy_on_computer(self, match: Match) -> str:
        name, vehicle = self.rig.computer.policy, match.case.vehicle
        if not name:
            return match.policy.argument
        return self.casting.find(name, vehicle, place_of(self._rig_written, ["computer", "policy"])).argument

    def _drop_computer(self) -> None:
        if self._computer:
            self._computer.close()
        self._computer = None

    def _fly_over_wire(self, match: Match, index: int, errors: list[Check]) -> WireFlight:
        command = computer_command(self.rig, match, self._policy_on_computer(match))
        if not self._computer or self._computer.command != command:
            self._drop_computer()
            self._computer = LocalComputer(self.rig, command)
        transport, pilot, trials = self._computer.port.kind, WirePilot(self._computer, match), range(index, index + 1)
        flight = simulate(match, "policy", match.case.trials(self.options.seed, trials), pilot)
        if pilot.lost:
            errors.append(self._rig_error("the flight computer answers", pilot.lost, "wire"))
            self._drop_computer()
        replayed = self._workers.submit(jobs.replay, match, *pilot.transcript)
        measured = self.measure(match, flight, trials)
        try:
            mismatch = replayed.result()
        except WorkerLost as lost:
            if not (lost.in_policy and match.runs_users_code("policy")):
                raise
            mismatch = jobs.Mismatch(math.inf, 0, 0)
        place = str(place_of(self._rig_written, ["computer"]))
        return WireFlight(measured, mismatch, len(pilot.transcript.commands), transport, place, bool(pilot.lost))
