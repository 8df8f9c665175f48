"""Chooses each case's policy and baseline, and refuses a pair that cannot fly it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hil.control.fit import Misbehaves, check_fit
from hil.control.nominal import Nominal
from hil.control.policy import Controller, Learned, find_controller, is_built_in, rate_of
from hil.run.match import SIDES, Match
from hil.run.options import Options
from hil.run.station import Station, Unfit
from hil.run.watchdog import Watchdog
from hil.run.workers import WorkerLost, Workers
from hil.spec.cases import ANY_VEHICLE, Case
from hil.spec.conditions import Role
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, Place
from hil.spec.model import field_error
from hil.spec.vehicle import Vehicle

IN_TURN = "controllers that fly in turn need the same rate and previews. Choose another baseline."


def _find(watchdog: Watchdog, name: str, vehicle: Vehicle, named_at: Place | None) -> Controller:
    return find_controller(name, vehicle, named_at)


def _check(watchdog: Watchdog, policy: Learned, vehicle: Vehicle) -> None:
    check_fit(policy, vehicle, loaded=watchdog.alive)


def _load_metric(watchdog: Watchdog, case: Case, name: str) -> None:
    case.own_code(name).load()


class Casting:
    def __init__(self, options: Options, workers: Workers) -> None:
        self._options, self._workers = options, workers
        self._known: dict[Any, Any] = {}

    def _once(self, key: Any, work: Callable[[], Any]) -> Any:
        if key not in self._known:
            try:
                self._known[key] = work()
            except InputError as error:
                self._known[key] = error
        if isinstance(self._known[key], InputError):
            raise self._known[key]
        return self._known[key]

    def _in_worker(self, what: str, place: Place | None, job: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._workers.submit(job, *arguments).result()
        except WorkerLost as lost:
            raise InputError(f"loading {what} did not finish: its process {lost}. Fix it.", place) from None

    def find(self, name: str, vehicle: Vehicle, place: Place | None) -> Controller:
        if is_built_in(name, vehicle):
            return find_controller(name, vehicle)
        found: Learned = self._once((name, place), lambda: self._in_worker(name, place, _find, name, vehicle, place))
        return found

    def check(self, policy: Learned, vehicle: Vehicle) -> None:
        try:
            self._workers.submit(_check, policy, vehicle).result()
        except WorkerLost as lost:
            # Examples that were not replayed leave the weights unproven, so then nothing may fly.
            error = InputError if policy.manifest.examples else Misbehaves
            raise error(f"{policy.name} {lost} when tried out. Fix it.", policy.written.place) from None

    def check_once(self, policy: Learned, case: Case) -> None:
        self._once((policy.argument, case.vehicle_written.place), lambda: self.check(policy, case.vehicle))

    def _controller(self, case: Case, role: Role) -> Controller:
        try:
            name, place = self._options.controller(role, case), None
        except KeyError:
            raise Unfit("the reference did not fly it") from None
        if not name and (name := getattr(case.scenario, role)):
            place = case.place(role)
        elif not name:
            name, place = getattr(case.vehicle, role), place_of(case.vehicle_written, [role])
        vehicle = case.vehicle
        assert name
        found = self.find(name, vehicle, place)
        if not isinstance(found, Learned):
            return found
        problem = None
        if not found.manifest.fits(vehicle):
            vehicles = found.manifest.vehicles
            others = f"any vehicle {'without' if vehicle.tilting else 'with'} tilting rotors"
            names = (others if name == ANY_VEHICLE else name for name in vehicles)
            problem = f"{found.name} is for {', '.join(names)}, not {vehicle.name}"
            if case.written["vehicle"] == ANY_VEHICLE and not self._options.vehicle and ANY_VEHICLE not in vehicles:
                problem += f" (add --vehicle={vehicles[0]})"
        elif case.scenario.track == "attitude" and found.takes in ("pose", "velocity"):
            problem = f"{found.name} takes a {found.takes}, and this scenario commands the attitude"
        if problem and role == "policy" and place is None:
            raise Unfit(problem)
        if problem:
            raise InputError(f"{problem}. Choose another {role}.", place)
        with suppress(Misbehaves):
            self.check_once(found, case)
        return found

    def match(self, case: Case, station: Station | None) -> Match:
        if not case.on_chosen_vehicle:
            raise Unfit(f"it is for {case.vehicle.name}, not {self._options.vehicle}")
        _check_setpoints(case)
        policy, baseline = (
            (station and station.controller(getattr(self._options, role), role, case)) or self._controller(case, role)
            for role in SIDES
        )
        match = Match(case, policy, baseline)
        if case.scenario.switches and not can_fly_in_turn(match):
            raise field_error(case.written, ["events"], IN_TURN)
        for name, expectation in case.scenario.expect.items():
            if expectation.own:
                self._in_worker(expectation.metric, case.place("expect", name), _load_metric, case, name)
        return match


def check_controllable(vehicle: Vehicle, written: Section) -> Nominal:
    nominal = Nominal(vehicle, vehicle.control_rate)
    if not nominal.allocator.controllable:
        raise field_error(
            written,
            ["rotors"],
            "these cannot hold thrust, roll, pitch and yaw at once. Check their positions, spins and center_of_mass.",
        )
    return nominal


def _check_setpoints(case: Case) -> None:
    nominal = check_controllable(case.vehicle, case.vehicle_written)
    for index, point in enumerate(case.scenario.setpoint):
        tilted = any(part and (part.roll or part.pitch) for part in (point, point.path))
        tilted |= any(re.fullmatch(rf"setpoint\.{index}\.(path\.)?(roll|pitch)", path) for path in case.varied)
        if tilted and nominal.leans and case.scenario.track == "pose":
            message = f"{case.vehicle.name} cannot hold a position while tilted. Add 'track: attitude' to let it drift."
            raise field_error(case.written, ["setpoint", index], message)
        if point.position and point.position.z < 0 and not case.scenario.land:
            raise field_error(case.written, ["setpoint", index], "this is below the ground. z points up.")


def can_fly_in_turn(match: Match) -> bool:
    policy, baseline = match.policy, match.baseline
    previews = {tuple(controller.lookaheads) for controller in (policy, baseline)} - {()}
    return len(previews) < 2 and not (
        isinstance(baseline, Learned) and baseline.rate != rate_of(policy, match.case.vehicle)
    )
