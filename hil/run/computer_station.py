"""A flight computer as the harness's station: `hil computer`, a program of the user's, or a board."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hil.control.policy import Controller, Onboard
from hil.flight import Flight
from hil.grade.timing import Timing
from hil.link import protocol
from hil.link.addresses import canonical, device_path, is_stand_in
from hil.link.ports import LinkError
from hil.run import examination, replay
from hil.run.batch import simulate
from hil.run.casting import Casting
from hil.run.computers import AttachedComputer, Connection, LocalComputer, computer_command
from hil.run.match import Match
from hil.run.options import Options
from hil.run.realtime import RealTimePilot
from hil.run.station import Finding, Mismatch, Unfit, Upset, WireFlight
from hil.run.traffic import traffic_of
from hil.run.wire import Transcript, WirePilot, expected_facts
from hil.run.workers import WorkerLost, Workers
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, RigError
from hil.spec.manifest import LEVELS
from hil.spec.rig import DEFAULT_BAUD, Rig, expanded
from hil.spec.trials import Trials

ONBOARD = "onboard"
_LONGEST_DELAY = 0.1  # s that the batch is given; a computer that is slower has failed already
_RECONNECT_EVERY = 0.5  # s
_FURTHEST_AHEAD = 60.0  # s, as in a manifest


def _onboard(facts: Mapping[str, str]) -> Onboard:
    try:
        rate, level = float(facts["rate"]), facts.get("level", "pose")
        lookaheads = tuple(map(float, facts.get("previews", "").split()))
        if not (1 <= rate <= 1000 and level in LEVELS[:4] and facts["policy_sha256"]):
            raise ValueError
    except (KeyError, ValueError):
        raise LinkError(
            f"the flight computer must report its policy_sha256 and a rate of 1 to 1000 Hz, and it said {dict(facts)}"
        ) from None
    if len(facts.get("previews", "")) >= protocol.LONGEST_FACT or not all(0 < t <= _FURTHEST_AHEAD for t in lookaheads):
        raise LinkError(
            f"the flight computer's previews must be 0 to {_FURTHEST_AHEAD:g} s ahead and fit one message, and it said "
            f"'{facts['previews']}'. For more of them, give its policy as --policy"
        )
    return Onboard(facts.get("policy", ONBOARD), facts["policy_sha256"], "onboard", rate, level, lookaheads)


class ComputerStation:
    section, abreast = "computer", 1

    def __init__(self, rig: Rig, written: Section, options: Options, casting: Casting, workers: Workers) -> None:
        self.rig, self._written, self._options, self._casting, self._workers = rig, written, options, casting, workers
        self._address = rig.computer.port
        with suppress(RigError):  # flying says so
            self._address = expanded(self._address)
        attached = rig.computer.attached
        self.resource = canonical(self._address) if attached else "the wall clock" if rig.real_time else None
        self.emulated = attached and is_stand_in(self._address)
        self._connection: Connection | None = None
        self._facts: dict[tuple[str, ...], dict[str, str]] = {}
        self._has_answered = False
        self._given_up: RigError | None = None

    def controller(self, name: str | None, role: Role, case: Case) -> None:
        return None

    def _meant_to_run(self, match: Match) -> Controller:
        name = self.rig.computer.policy
        if name in (None, ONBOARD):
            return match.policy
        return self._casting.find(name, match.case.vehicle, place_of(self._written, ["computer", "policy"]))

    def _command(self, match: Match) -> tuple[str, ...]:
        attached = self.rig.computer.attached
        return () if attached else computer_command(self.rig, match, self._meant_to_run(match).argument)

    def _attach(self) -> Connection:
        """A board that was there is given time to come back. One that then does not is waited for only once."""
        deadline = time.monotonic() + self.rig.start_timeout * self._has_answered
        while not self._given_up:
            try:
                self._connection = AttachedComputer(self.rig)
                self._connection.on_this_host |= self.emulated
                self._connection.greet()
                self._has_answered = True
                return self._connection
            except RigError as error:
                self._hang_up()
                if time.monotonic() >= deadline:
                    self._given_up = error
                else:
                    time.sleep(_RECONNECT_EVERY)
        raise self._given_up

    def _connect(self, match: Match) -> Connection:
        command = self._command(match)
        if not command:
            return self._connection or self._attach()
        if not (isinstance(self._connection, LocalComputer) and self._connection.command == command):
            self._hang_up()
            self._connection = LocalComputer(self.rig, command)
        return self._connection

    def close(self) -> None:
        self._hang_up()

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def introduce(self, match: Match) -> Match:
        settings, case = self.rig.computer, match.case
        if not (settings.attached or settings.policy == ONBOARD):
            return match
        try:
            if (command := self._command(match)) not in self._facts:
                self._facts[command] = (connection := self._connect(match)).identity()
                self.emulated |= settings.attached and connection.on_this_host
            facts = self._facts[command]
            if facts.get("vehicle") not in (None, protocol.as_fact(case.vehicle.name)):
                raise Unfit(f"the flight computer flies {facts['vehicle']}, not {case.vehicle.name}")
            if facts and case.scenario.switches and "baseline" not in facts:
                raise Unfit("it hands over to the baseline, and the flight computer has none")
            chosen = self._options.policy or settings.policy not in (None, ONBOARD)
            if chosen or facts.get("policy_sha256") == match.policy.sha256 or not (facts or settings.policy):
                return match
            return replace(match, policy=_onboard(facts))
        except RigError as error:  # every scenario then says so
            self._hang_up()
            self._given_up = error
            return match

    def baud(self) -> int | None:
        """None on a network."""
        settings = self.rig.computer
        with suppress(LinkError):
            if settings.attached and device_path(self._address) is None:
                return settings.baud
        return settings.baud or DEFAULT_BAUD

    def admit(self, match: Match) -> None:
        self._meant_to_run(match)
        if self.rig.real_time and (baud := self.baud()) and not (traffic := traffic_of(match)).fits(baud):
            raise InputError(
                f"the line is too slow for {match.policy.name} on {match.case.vehicle.name}: "
                f"{traffic.describe(baud)}. {traffic.remedy()}",
                place_of(self._written, ["computer", "baud"]),
            )

    def flies_all(self, match: Match, side: Role) -> bool:
        return isinstance(getattr(match, side), Onboard)

    def expected(self, match: Match) -> dict[str, tuple[str, str]]:
        return expected_facts(match, {**match.flying("policy"), "policy": self._meant_to_run(match)})

    def fly(self, match: Match, side: Role, trial: Trials, keep: Path | None) -> WireFlight:
        if self._given_up:
            raise self._given_up
        try:
            connection = self._connect(match)
            pilot = (
                RealTimePilot(connection, match, trial, self.rig)
                if self.rig.real_time
                else WirePilot(connection, match, trial)
            )
            pilot.expected = self.expected(match)
            flight = self._simulate(match, side, trial, pilot)
        except BaseException:
            self._hang_up()
            raise
        if pilot.lost:
            self._hang_up()
        timing, upset, doubt, until = None, pilot.lost, None, math.inf
        if isinstance(pilot, RealTimePilot):
            timing, upset, doubt, until = pilot.review()
        transcript, mismatch = pilot.transcript, None
        if not isinstance(match.policy, Onboard):
            mismatch = self._replayed(match, transcript, until)
            if 2 * mismatch.ticks < pilot.ticks and "policy_sha256" not in pilot.reported and not upset:
                upset = Upset(until, "a frame was lost too early for the replay to show what is flying", passing=True)
        delays = self._delays(match, timing, transcript) if timing else {}
        return WireFlight(
            flight,
            connection.port.kind,
            pilot.ticks,
            upset,
            doubt,
            mismatch,
            timing,
            delays,
            reported=pilot.reported,
            messages=tuple(pilot.messages),
        )

    def _simulate(self, match: Match, side: Role, trial: Trials, pilot: WirePilot) -> Flight:
        return simulate(match, side, trial, pilot, clock=pilot.clock)

    def _replayed(self, match: Match, transcript: Transcript, until: float) -> Mismatch:
        try:
            return self._workers.submit(replay.replay, match, transcript, until).result()
        except WorkerLost as lost:
            if not (lost.in_policy and match.runs_users_code("policy")):
                raise
            return Mismatch(math.inf, 0, 0, int(transcript.answered.sum()))

    def _delays(self, match: Match, timing: Timing, transcript: Transcript) -> dict[Role, float]:
        """Both sides get the link that was measured, and each pays for its own computing."""
        baseline = timing.inference
        if match.baseline.sha256 != match.policy.sha256:
            sample = transcript.sent[: replay.TIMED_BYTES]
            baseline = self._workers.submit(replay.computing_time, match, "baseline", sample).result()
        computing: dict[Role, float] = {"policy": timing.inference, "baseline": baseline}
        return {side: min(timing.link + spent, _LONGEST_DELAY) for side, spent in computing.items()}

    def examine(self, match: Match) -> Iterator[Finding]:
        self._hang_up()
        return examination.of_computer(self.rig, match, self._command(match), self.expected(match), self.baud())
