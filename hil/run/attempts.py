"""Flies trials over the wire, and decides which flights count and which are flown again."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from hil.flight.table import write_csv
from hil.grade.checks import absolute_checks, failures_before
from hil.grade.measurements import Measured
from hil.grade.outcome import Check
from hil.grade.timing import too_slow
from hil.run import jobs
from hil.run.chunks import Progress
from hil.run.match import Match
from hil.run.station import Mismatch, Station, Upset, WireFlight
from hil.run.workers import WorkerLost, Workers
from hil.spec.conditions import Role
from hil.spec.errors import InputError, RigError
from hil.spec.model import fingerprint
from hil.spec.rig import Rig
from hil.spec.signals import Ending

REPLAY_TOLERANCE = 1e-4  # of each command's range
RIG_ERRORS = (RigError, WorkerLost, RuntimeError, InputError)


def explain(error: Exception) -> str:
    return f"a worker process {error}" if isinstance(error, WorkerLost) else str(error)


@dataclass(frozen=True)
class Attempt:
    side: Role
    trial: int
    wire: WireFlight  # less its channels
    measured: Measured
    spoiled: Upset | None  # by the rig, so that only `standing` counts
    standing: list[Check]


@dataclass
class WireResult:
    attempts: list[Attempt] = field(default_factory=list)
    trouble: str = ""  # why the rig could not finish
    interrupted: bool = False

    def counted(self, side: Role) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.side == side and not attempt.spoiled]

    def factors(self) -> Mapping[str, float]:
        return self.attempts[-1].wire.factors if self.attempts else {}

    def delays(self) -> Mapping[Role, float]:
        """To 0.1 ms, which a person can type."""
        measured = [attempt.wire.delays for attempt in self.counted("policy") or self.attempts if attempt.wire.delays]
        sides = measured[0] if measured else ()
        return {side: round(sum(delays[side] for delays in measured) / len(measured), 4) for side in sides}


def _differs(mismatch: Mismatch | None) -> bool:
    return bool(mismatch and mismatch.share > REPLAY_TOLERANCE)


class Attempts:
    def __init__(self, station: Station, workers: Workers, rig: Rig, match: Match, seed: int, keep: Path | None):
        self._station, self._workers, self._rig, self._match, self._seed = station, workers, rig, match, seed
        name = re.sub(r"[^\w-]+", "_", match.case.id)
        # Ids that differ only in what a file name cannot hold must not share a folder.
        plain = re.fullmatch(r"[a-z0-9_/]{1,80}", match.case.id)
        self._keep = keep and keep / (match.case.id if plain else f"{name[:60]}-{fingerprint(match.case.id)[:8]}")

    def _once(self, side: Role, index: int, number: int) -> Attempt:
        match, trial = self._match, self._match.case.trials(self._seed, range(index, index + 1))
        folder = self._keep and self._keep / f"{side}-{index}-{number}"
        wire = self._station.fly(match, side, trial, folder)
        # A file that was rewritten meanwhile looks like a policy that fails. A real flight is kept whatever happened.
        if not self._rig.vicon:
            self._workers.submit(jobs.check_unchanged, match).result()
        flight = wire.flight
        measured = self._workers.submit(jobs.measure, match.case, flight, trial.index).result()
        failed = any(check.verdict != "pass" for check in absolute_checks(match.case, measured, by_rate=False))
        upset = wire.upset or (wire.doubt if failed else None)
        # A slight disturbance does not become the policy's fault because a worse one followed it.
        untouched = min((cause.time for cause in (upset, wire.doubt) if cause), default=0.0)
        if upset and flight.until(untouched).crashed[0]:
            upset = None
        standing = list(failures_before(match.case, flight, index, untouched)) if upset and side == "policy" else []
        unrepeatable = self._rig.real_time or self._station.flies_all(match, side)
        if folder and (upset or self._rig.vicon or (failed and unrepeatable)):
            folder.mkdir(parents=True, exist_ok=True)
            write_csv({side: flight.trial(0)}, folder / "flight.csv")
            wire = replace(wire, files=(*wire.files, folder / "flight.csv"))
        return Attempt(side, index, replace(wire, flight=replace(flight, channels={})), measured, upset, standing)

    def _has_failed(self, attempt: Attempt) -> bool:
        limits = self._rig.timing.at(self._match.nominal(attempt.side).dt)
        slow = attempt.wire.timing is not None and too_slow(attempt.wire.timing, limits)
        return attempt.side == "policy" and (bool(attempt.standing) or slow or _differs(attempt.wire.mismatch))

    def _trial(self, side: Role, index: int) -> WireResult:
        result = WireResult()
        try:
            for number in range(1 + self._rig.retries):
                result.attempts.append(attempt := self._once(side, index, number))
                if attempt.wire.alarm or attempt.wire.interrupted:
                    return replace(result, trouble=attempt.wire.alarm, interrupted=attempt.wire.interrupted)
                # A failure is never flown again: another try could only hide it.
                if not attempt.spoiled or (attempt.spoiled.passing and self._has_failed(attempt)):
                    return result
                if not attempt.spoiled.passing:
                    return replace(result, trouble=attempt.spoiled.cause)
        except RIG_ERRORS as error:
            return replace(result, trouble=explain(error))
        causes = "; then ".join(attempt.spoiled.cause for attempt in result.attempts if attempt.spoiled)
        return replace(result, trouble=f"every flight of trial {index} was spoiled: {causes}. Run hil doctor")

    def _in_order(self, plan: Sequence[tuple[Role, int]]) -> Iterator[WireResult]:
        if self._station.abreast == 1:
            yield from (self._trial(*entry) for entry in plan)
            return
        self._workers.in_parallel = True
        threads = ThreadPoolExecutor(self._station.abreast)
        try:
            yield from threads.map(self._trial, *zip(*plan, strict=True))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def fly(self, plan: Sequence[tuple[Role, int]], progress: Progress) -> WireResult:
        whole = WireResult()
        progress(0, len(plan))
        try:
            for done, result in enumerate(self._in_order(plan), start=1):
                whole.attempts += result.attempts
                whole.trouble, whole.interrupted = result.trouble, result.interrupted
                if result.trouble or result.interrupted or (last := result.attempts[-1]).spoiled:
                    break
                if last.measured.ending[0] == Ending.PILOT_FAULT and not self._station.flies_all(
                    self._match, last.side
                ):
                    break  # the batch will say how common that is
                progress(done, len(plan))
        except KeyboardInterrupt:
            if not whole.attempts:
                raise
            whole.interrupted = True
        if whole.interrupted:
            whole.trouble = whole.trouble or "the run was stopped"
        return whole
