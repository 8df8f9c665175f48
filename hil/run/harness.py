"""Grades scenarios on a rig: trials over the wire, and the batch in workers."""

from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hil.control.policy import Learned
from hil.devices.operator import Operator
from hil.flight import Flight
from hil.grade.measurements import Measured, merged
from hil.run import jobs
from hil.run.attempts import RIG_ERRORS, Attempts, explain
from hil.run.casting import Casting
from hil.run.chunks import Batch, Meanwhile, Progress
from hil.run.match import SIDES, Match
from hil.run.options import Options
from hil.run.plots import worst_pair
from hil.run.result import Graded, scenario_record
from hil.run.station import Unfit
from hil.run.stations import station_of
from hil.run.workers import WorkerLost, Workers, available_cores
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.errors import InputError, RigError
from hil.spec.rig import read_rig
from hil.spec.signals import Ending

_MAX_WORKERS = 16


class Interrupted(KeyboardInterrupt):
    """Stopping a run must not erase what has flown over the wire, and least of all a failure."""

    def __init__(self, entry: dict[str, Any]) -> None:
        super().__init__()
        self.entry = entry


class Harness:
    def __init__(self, options: Options | None = None, workers: int | None = None, flying: bool = True) -> None:
        """Unless it is for `flying`, it takes no lock and touches no device."""
        self.options, self._flying = options or Options(), flying
        self.rig, self._rig_written = read_rig(self.options.rig)
        self.workers = Workers(self.rig, workers or min(available_cores(), _MAX_WORKERS))
        self.casting = Casting(self.options, self.workers)
        self.operator = Operator()
        self.station = station_of(self.rig, self._rig_written, self.options, self.casting, self.workers, self.operator)
        self._diagnoses: dict[tuple[str, str], list[str]] = {}
        self._lock = None
        if flying and self.station.resource:
            from hil.run.lock import RigLock

            self._lock = RigLock(self.rig.name, self.station.resource)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.station.close()
        self.workers.close()
        if self._lock:
            self._lock.release()

    def rig_entry(self) -> dict[str, Any]:
        """For the run record."""
        clock = "wall" if self.rig.real_time else "lockstep"
        return {**self.rig.model_dump(mode="json"), "clock": clock, "emulated": self.station.emulated}

    def match(self, case: Case) -> Match:
        """Raises InputError for bad input, and Unfit for a scenario that the options or the rig leave out."""
        match = self.casting.match(case, self.station)
        if self._flying:
            match = self.station.introduce(match)
        self.station.admit(match)
        asserts_margin = any(expectation.is_margin for expectation in case.scenario.expect.values())
        if asserts_margin and any(self.station.flies_all(match, side) for side in SIDES):
            raise Unfit("a margin takes many flights of each trial, which only the batch can make")
        return match

    def fly(self, match: Match, side: Role, trials: range) -> Flight:
        """Whole flights, for a look at a few trials."""
        drawn = match.case.trials(self.options.seed, trials)
        try:
            if self.station.flies_all(match, side):
                flown = self.station.fly(match, side, drawn, None)
                if flown.interrupted:
                    raise KeyboardInterrupt
                if flown.upset and not flown.flight.until(flown.upset.time).crashed[0]:
                    raise RigError(f"the rig spoiled the flight at {flown.upset.time:.2f} s: {flown.upset.cause}")
                return flown.flight
            return self.workers.submit(jobs.fly, match, side, drawn).result()
        except WorkerLost as lost:
            raise InputError(f"{getattr(match, side).name} {lost}. Fix it.") from None

    def fly_one(self, match: Match, side: Role, trial: int) -> Flight:
        if side not in SIDES or trial < 0:
            raise ValueError(f"side is 'policy' or 'baseline' and trials count from 0, not {side!r} and {trial}")
        return self.fly(match, side, range(trial, trial + 1)).trial(0)

    def measure(self, match: Match, flight: Flight, trials: range) -> Measured:
        return self.workers.submit(jobs.measure, match.case, flight, np.array(trials)).result()

    def grade(
        self, match: Match, progress: Progress = lambda done, total: None, run_folder: Path | None = None
    ) -> dict[str, Any]:
        """The scenario's entry in the run record. Logs, and wire flights that went wrong, are kept in the folder."""
        rig, seed = self.rig, self.options.seed
        wired = [side for side in SIDES if self.station.flies_all(match, side)]
        batched = [side for side in SIDES if side not in wired]
        count = max(match.case.scenario.trials, self.options.least_trials or 0)
        count = self.options.trials or (min(count, rig.trials) if wired and rig.trials else count)
        plan = [(side, index) for index in range(count) for side in wired]
        plan += [("policy", index) for index in range(min(rig.wire_trials, count)) if "policy" in batched]

        sides: dict[Role, Measured] = {}
        twin: dict[Role, Measured] = {}
        trouble, batch, meanwhile = "", None, None
        with ExitStack() as cleanup:
            if not rig.real_time:  # on the wall clock the batch waits: it needs the timing, and it would disturb it
                batch = Batch(self.workers, match, seed, count, batched)
                meanwhile = cleanup.enter_context(closing(Meanwhile(batch)))
            keep = run_folder and run_folder / "flights"
            wire = Attempts(self.station, self.workers, rig, match, seed, keep).fly(plan, progress)
            match = replace(match, delays=wire.delays(), factors=wire.factors())
            try:
                if wire.interrupted:
                    batch = None
                else:
                    batch = batch or Batch(self.workers, match, seed, count, batched)
                    sides = (meanwhile or batch).finish(progress)
                if rig.vicon and not wire.interrupted:
                    twin = Batch(self.workers, match, seed, count, SIDES).finish(progress)
            except RIG_ERRORS as error:
                trouble = explain(error)
        if "policy" in sides and sides["policy"].fault:
            wire.trouble = ""  # what stopped the policy in the batch is what took the flight computer with it
        seen = sides | {side: merged([a.measured for a in flown]) for side in wired if (flown := wire.counted(side))}
        worst = worst_pair(seen, wire, lambda trial: batch.baseline_trace(trial) if batch else None)
        graded = Graded(match, count, seen, wired, wire, trouble, twin, worst)
        entry = scenario_record(graded, self.options, rig, self._rig_written, self.station.section, run_folder)
        if wire.interrupted:
            raise Interrupted(entry)
        if "policy" in sides:
            try:
                entry["diagnosis"] = self.diagnose(match, sides["policy"])
            except KeyboardInterrupt:
                raise Interrupted(entry) from None
        return entry

    def diagnose(self, match: Match, measured: Measured) -> list[str]:
        """Lines of advice, if the policy crashed in most of these trials and cannot even hover."""
        policy, case = match.policy, match.case
        lost = measured.crashed & ~np.isin(measured.ending, (Ending.NOT_A_NUMBER, Ending.PILOT_FAULT))
        if not isinstance(policy, Learned) or lost.mean() <= 0.5:
            return []
        key = policy.sha256, case.vehicle.sha256
        if key not in self._diagnoses:
            self._diagnoses[key] = []
            with suppress(WorkerLost, RuntimeError, InputError):  # fed strange inputs, a policy may do anything
                self._diagnoses[key] = self.workers.submit(jobs.diagnose, case, policy).result()
        return self._diagnoses[key]
