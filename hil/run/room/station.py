"""The room as the harness's station."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from hil.devices.interlock import Interlock
from hil.devices.operator import Operator
from hil.devices.vicon.clients import CLIENTS, Client
from hil.devices.vicon.tracker import Tracker
from hil.link.addresses import canonical, device_path
from hil.run import process
from hil.run.casting import IN_TURN, can_fly_in_turn
from hil.run.clock import WallClock
from hil.run.computers import AttachedComputer, Connection, LocalComputer
from hil.run.examination import of_port
from hil.run.loop import fly
from hil.run.match import Match
from hil.run.options import Options
from hil.run.room import conditions
from hil.run.room.cameras import Cameras
from hil.run.room.guard import check_standing, room_interlock
from hil.run.room.relay import Relay
from hil.run.room.sortie import Sortie
from hil.run.room.stand_in import StandIn
from hil.run.station import Finding, Unfit, Upset, WireFlight
from hil.run.traffic import traffic_of
from hil.run.wire import disagreement, expected_facts
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, RigError
from hil.spec.lookup import find_scenario, names_scenario
from hil.spec.rig import DEFAULT_BAUD, Rig, expanded
from hil.spec.scenario import Scenario
from hil.spec.signals import Ending
from hil.spec.trials import Trials
from hil.spec.units import display
from hil.spec.vehicle import read_vehicle

_STEADY_FOR = 0.3  # s of good poses before take-off
_SURVEYED = 1000  # trials whose paths are checked, at most


class RoomStation:
    section, abreast = "vicon", 1

    def __init__(self, rig: Rig, written: Section, options: Options, operator: Operator) -> None:
        assert rig.vicon
        self._rig, self._room, self._written, self._options, self._operator = rig, rig.vicon, written, options, operator
        named_at = place_of(written, ["vicon", "vehicle"])
        self.vehicle_name = read_vehicle(self._room.vehicle, named_at.file.parent, named_at)[0].name
        for index, name in enumerate(self._room.scenarios or ()):
            find_scenario(name, place_of(written, ["vicon", "scenarios", index]))
        self._subject = self._room.subject or self.vehicle_name
        self.emulated = self._room.starts_emulator
        self.resource: str | None = "the wall clock"
        with suppress(RigError):  # flying says so
            self.resource = self.resource if self.emulated else canonical(expanded(rig.computer.port))
        self._stand_in: StandIn | None = None
        self._computer: Connection | None = None
        self._running: tuple[str, ...] = ()
        self._interlock: Interlock | None = None
        self._refusal: RigError | None = None
        self._done: dict[str, str] = {}

    def controller(self, name: str | None, role: Role, case: Case) -> None:
        return None

    def admit(self, match: Match) -> None:
        case, room, rig = match.case, self._room, self._rig
        if case.vehicle.name != self.vehicle_name:
            raise Unfit(f"the vehicle in the room is {self.vehicle_name}, not {case.vehicle.name}")
        if room.scenarios and not any(names_scenario(name, case.id) for name in room.scenarios):
            raise Unfit("the rig does not name it")
        count = min(self._options.trials or case.scenario.trials, _SURVEYED)
        if reason := conditions.why_not(
            match, room, case.trials(self._options.seed, range(count)).applied_to(case.scenario)
        ):
            if room.scenarios:
                raise InputError(
                    f"the room cannot fly {case.id}: {reason}.", place_of(self._written, ["vicon", "scenarios"])
                )
            raise Unfit(reason)
        if not can_fly_in_turn(match):
            raise InputError(IN_TURN)
        with suppress(RigError):
            baud = rig.computer.baud or DEFAULT_BAUD
            if (
                rig.computer.attached
                and device_path(expanded(rig.computer.port))
                and not (traffic := traffic_of(match)).fits(baud)
            ):
                place = place_of(self._written, ["computer", "baud"])
                raise InputError(f"the line is too slow: {traffic.describe(baud)}. {traffic.remedy()}", place)

    def introduce(self, match: Match) -> Match:
        """Only the devices can say whether they are emulators that were started by hand."""
        if not (self.emulated or self._refusal or self._computer):
            try:
                with closing(self._cameras(match)) as cameras:
                    self._look(match, Relay(cameras, self._tracker(), self._connect(match)))
            except RigError as error:
                self._refusal = error
        return match

    def flies_all(self, match: Match, side: Role) -> bool:
        return True

    def _connect(self, match: Match) -> Connection:
        if not self._room.starts_emulator:
            self._computer = self._computer or AttachedComputer(self._rig, real_motors=True)
            return self._computer
        vehicle = match.case.vehicle_written.place.file.absolute()
        options = (f"--vehicle={vehicle}", f"--policy={match.policy.argument}", f"--baseline={match.baseline.argument}")
        if not self._computer or options != self._running:
            self.close()
            self._stand_in, self._running = StandIn(self._rig, match, self._subject), options
            command = [
                *process.python_module("hil"),
                "computer",
                "--port={port}",
                f"--io={self._stand_in.io}",
                *options,
            ]
            self._computer = LocalComputer(self._rig, command)
        return self._computer

    def _cameras(self, match: Match) -> Client:
        self._connect(match)
        return CLIENTS[self._room.client](self._stand_in.cameras if self._stand_in else expanded(self._room.address))

    def _tracker(self) -> Tracker:
        return Tracker(self._subject, self._room.origin)

    def _look(self, match: Match, relay: Relay) -> dict[str, str]:
        """Checks everything that can be checked with the motors stopped, and returns what the computer runs."""
        facts, timeout = self._connect(match).identity(), self._rig.timeout
        if facts.get("io") != "vehicle" or not {"policy_sha256", "baseline_sha256"} <= set(facts):
            raise RigError(
                "the flight computer is not on a vehicle. Start it as: hil computer --io=PORT --baseline=NAME"
            )
        steady_from = time.monotonic()

        def steady() -> bool:
            nonlocal steady_from
            if relay.pose_age > self._room.limits.pose_age or relay.pilot is None:
                steady_from = time.monotonic()
            return bool(relay.camera_failure) or time.monotonic() - steady_from > _STEADY_FOR

        if not relay.idle(timeout, steady) or relay.camera_failure:
            raise RigError(relay.camera_failure or f"Vicon gave no steady pose within {timeout:g} s: {relay.why_blind}")
        if relay.cameras_emulated and not relay.motors_emulated:
            raise RigError("refusing to arm: the poses come from an emulator, and the motors are real")
        self.emulated = relay.motors_emulated
        if relay.armed:
            raise RigError("the vehicle is armed already. Wait until it has landed and stopped")
        return facts

    def _set_up(self, scenario: Scenario) -> bool:
        """Whether the operator has just placed the vehicle."""
        tasks = conditions.tasks(scenario)
        wanted = [task for part, task in tasks.items() if self._done.get(part) != task]
        if wanted:
            wanted.append("Stand the vehicle on the floor, facing +x, and leave the flying area.")
            self._done = {}
            self._operator.have_done(" ".join(wanted), self.emulated)
            self._done = tasks
        return bool(wanted)

    def fly(self, match: Match, side: Role, trial: Trials, keep: Path | None) -> WireFlight:
        if self._interlock:
            self._interlock.check()
        if self._refusal:
            raise self._refusal
        scenario, computer = trial.only(match.case.scenario), self._connect(match)
        freshly_placed = self._set_up(scenario)
        if self._stand_in:
            self._stand_in.place(conditions.for_emulator(scenario))
        if not self._interlock:
            warning = f"{self.vehicle_name} will fly, again and again. Keep its kill switch in hand."
            self._interlock = room_interlock(self._operator.arm(warning, self.emulated), self._room)
        was_emulated = self.emulated
        with closing(self._cameras(match)) as client:
            relay = Relay(client, self._tracker(), computer)
            facts = self._look(match, relay)
            if was_emulated and not self.emulated:
                self._interlock.trip("the motors were emulated when the rig was armed, and are real now")
            if problem := disagreement(
                facts, expected_facts(match, {"policy": match.policy, "baseline": match.baseline})
            ):
                raise RigError(problem)
            if self._room.limits.current and relay.current is None:
                raise RigError("the rig limits the current, and the vehicle does not report it")
            assert relay.tracker.latest
            check_standing(relay.tracker.latest.pose, match.case.vehicle, self._room, freshly_placed)
            return self._sortie(match, side, scenario, relay, self._interlock, facts)

    def _sortie(
        self, match: Match, side: Role, scenario: Scenario, relay: Relay, interlock: Interlock, facts: dict[str, str]
    ) -> WireFlight:
        pilot = Sortie(match, side, scenario, self._room, relay, interlock)
        plan = pilot.plan(scenario)
        cameras, clock = Cameras(plan, interlock), WallClock(1 / plan.tick, self._rig.longest_stall)
        relay.on_sighting, clock.listen = cameras.note, relay.listen
        relay.idle(0.05)  # working out the plan left the pose old
        try:
            with pilot.landing_on_signals():
                flight = replace(fly(match.case, plan, cameras, pilot, clock), reference="motion capture")
        except RigError as error:  # on the way up, so there is no flight to hold the messages
            if pilot.interrupted and not pilot.alarm:
                raise KeyboardInterrupt from None
            raise RigError("; ".join([str(error), *relay.messages])) from None
        (upset, doubt), end = cameras.blindness(), float(flight.end_time[0])
        doubt = min(filter(None, [doubt, pilot.doubt]), default=None)
        if flight.ending[0] == Ending.CUT_SHORT:
            upset = Upset(min(end, (upset or doubt or Upset(end, "")).time), flight.fault, passing=not interlock.cause)
        elif interlock.cause and not flight.crashed[0]:
            upset = Upset(upset.time if upset else end, f"while landing, {interlock.cause}")
        assert self._computer
        return WireFlight(
            flight,
            self._computer.port.kind,
            round(end / plan.tick),
            upset,
            doubt,
            reported=facts,
            messages=(*relay.messages, *(self._stand_in.story() if self._stand_in else ())),
            alarm=pilot.alarm,
            interrupted=pilot.interrupted,
        )

    def examine(self, match: Match) -> Iterator[Finding]:
        if self._rig.computer.attached:
            yield (port := of_port(self._rig.computer.port))
            if not port.ok:
                return
        try:
            with closing(self._cameras(match)) as client:
                relay = Relay(client, self._tracker(), self._connect(match))
                facts = self._look(match, relay)
                assert relay.tracker.latest
                pose = relay.tracker.latest.pose
                where = ", ".join(display(part, "length") for part in pose.position_world)
                yield Finding("pose", True, f"'{self._subject}' is at [{where}]" + " (EMULATED)" * self.emulated)
                check_standing(pose, match.case.vehicle, self._room, facing_x=False)
        except RigError as error:
            yield Finding("room", False, str(error))
            return
        problem = disagreement(facts, expected_facts(match, {"policy": match.policy, "baseline": match.baseline}))
        yield Finding("policy", not problem, problem or f"it runs {facts.get('policy')} and {facts.get('baseline')}")

    def close(self) -> None:
        for part in (self._computer, self._stand_in):
            if part:
                part.close()
        self._computer = self._stand_in = None
