"""A flight computer as on `realtime`, and a stand with one of the vehicle's rotors on it."""

import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hil.control.policy import Learned
from hil.devices.bench.stand import Stand
from hil.devices.bench.supervision import model_of
from hil.devices.bench.talk import Assignment, Report
from hil.devices.operator import Operator
from hil.flight import Flight
from hil.grade.outcome import Check, overall
from hil.identify.rotor import RotorFit, fit_rotor
from hil.link.addresses import canonical
from hil.run.batch import simulate
from hil.run.bench import comparison, sweep
from hil.run.bench.in_the_loop import RotorInTheLoop, ThrottleCurve
from hil.run.bench.stand_in import StandIn
from hil.run.casting import Casting
from hil.run.computer_station import ComputerStation
from hil.run.match import Match
from hil.run.options import Options
from hil.run.station import Finding, Unfit, WireFlight
from hil.run.wire import WirePilot
from hil.run.workers import Workers
from hil.spec import lookup
from hil.spec.bench import rotor_values
from hil.spec.cases import ANY_VEHICLE, Case, read_cases
from hil.spec.conditions import Role
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, RigError
from hil.spec.model import field_error
from hil.spec.rig import Rig, expanded
from hil.spec.trials import Trials
from hil.spec.units import display
from hil.spec.vehicle import read_vehicle


class BenchStation(ComputerStation):
    section = "bench"

    def __init__(
        self, rig: Rig, written: Section, options: Options, casting: Casting, workers: Workers, operator: Operator
    ) -> None:
        super().__init__(rig, written, options, casting, workers)
        assert rig.bench
        self._bench, self._operator = rig.bench, operator
        named_at = place_of(written, ["bench", "vehicle"])
        self.vehicle, self._vehicle_written = read_vehicle(self._bench.vehicle, named_at.file.parent, named_at)
        if self._bench.rotor >= (rotors := len(self.vehicle.rotors)):
            raise field_error(written, ["bench", "rotor"], f"{self.vehicle.name} has rotors 0 to {rotors - 1}.")
        for index, name in enumerate(self._bench.scenarios):
            self._check_exists(name, index)
        if self._bench.starts_emulator:
            self.emulated = True
        else:
            with suppress(RigError):  # using it says so
                self.resource = canonical(expanded(self._bench.address)).replace("localhost:", "127.0.0.1:")
        self._stand_in: StandIn | None = None
        self._stand: Stand | RigError | None = None
        self._reports: list[Report] = []
        self._fit: RotorFit | RigError | None = None
        self._loop: RotorInTheLoop | None = None

    def _check_exists(self, name: str, index: int) -> None:
        """A slip in a name must not shrink the run in silence."""
        place = place_of(self._written, ["bench", "scenarios", index])
        file = lookup.find_scenario(name, place)
        cases = read_cases(file, self._options.vehicle)
        if not (named := [case for case in cases if lookup.names_scenario(name, case.id)]):
            raise InputError(f"there is no scenario '{name}'. Use: {', '.join(case.id for case in cases)}.", place)
        for case in named:
            self._check_vehicle(case)
            if not case.on_chosen_vehicle:
                raise InputError(f"{case.id} is not for --vehicle={self._options.vehicle}. Leave that out.", place)

    def _check_vehicle(self, case: Case) -> None:
        ours = self.vehicle.name
        if case.vehicle.sha256 != self.vehicle.sha256:
            theirs = f"{'another ' * (case.vehicle.name == ours)}{case.vehicle.name}"
            remedy = (
                f"Run with --vehicle={self._bench.vehicle}" if case.scenario.vehicle == ANY_VEHICLE else "Remove it"
            )
            message = f"{case.id} would fly {theirs}, and the rotor on the bench is that of {ours}. {remedy}."
            raise field_error(self._written, ["bench", "scenarios"], message)

    def _connected(self) -> Stand:
        """It is tried once: a stand that comes and goes is not one to start a motor on."""
        if self._stand is None:
            try:
                if self._bench.starts_emulator:
                    self._stand_in = StandIn(self._written.place.file, self.rig.start_timeout)
                address = self._stand_in.address if self._stand_in else expanded(self._bench.address)
                self._stand = Stand(Assignment(self._bench, address, model_of(self.vehicle), self.rig.timeout))
                self.emulated |= self._stand.emulated
            except RigError as error:
                self._stand = error
        if isinstance(self._stand, RigError):
            raise self._stand
        return self._stand

    def close(self) -> None:
        if isinstance(self._stand, Stand):
            self._stand.close()
        if self._stand_in:
            self._stand_in.close()
        super().close()

    def controller(self, name: str | None, role: Role, case: Case) -> None:
        """None, ever. But a policy that could fly nothing here must not leave the rotor's check to pass the run."""
        if not (name and role == "policy"):
            return
        place = place_of(self._written, ["bench", "scenarios"])
        if not self._bench.scenarios:
            raise InputError(f"the rig names no scenario for {name} to fly. Add some, or leave out --policy.", place)
        policy = self._casting.find(name, self.vehicle, None)
        if isinstance(policy, Learned) and not policy.manifest.fits(self.vehicle):
            raise InputError(f"{policy.name} is not for {self.vehicle.name}, whose rotor is on the bench.", place)

    def introduce(self, match: Match) -> Match:
        """Only the stand can say whether it is an emulator that was started by hand."""
        if not self._bench.starts_emulator:
            with suppress(RigError):  # each use says so
                self._connected()
        return super().introduce(match)

    def admit(self, match: Match) -> None:
        case = match.case
        if not any(lookup.names_scenario(name, case.id) for name in self._bench.scenarios):
            raise Unfit("the rig does not name it")
        self._check_vehicle(case)
        rotors = (event.rotor for event in case.scenario.events if event.rotor)
        if any(fault.dead and fault.index == self._bench.rotor for fault in rotors):
            raise Unfit(f"it stops rotor {self._bench.rotor}, whose speed is the real rotor's. Choose another rotor")
        super().admit(match)

    def _measure(self) -> RotorFit:
        stand = self._connected()
        stand.make_ready(self._operator)
        with stand.running():
            holds = sweep.programme(self.vehicle.motor, self._bench.limits.throttle, min(stand.rates.values()))
            sweep.hold(stand, holds, self._reports)
        try:
            return fit_rotor(sweep.log_of(sweep.table_of(self._reports)))
        except InputError as error:
            raise RigError(error.message) from None

    def _measured(self) -> RotorFit:
        if self._fit is None:
            try:
                self._fit = self._measure()
            except RigError as error:
                self._fit = error
        if isinstance(self._fit, RigError):
            raise self._fit
        return self._fit

    def _keep(self, fit: RotorFit | None, folder: Path) -> list[str]:
        if not (table := sweep.table_of(self._reports)):
            return []
        (folder / "bench").mkdir(parents=True, exist_ok=True)
        plot, raw = "bench/rotor.png", "bench/rotor.csv"
        sweep.write_table(table, folder / raw)
        from hil.identify.plots import write_rotor_plot

        write_rotor_plot(sweep.log_of(table), fit or RotorFit(), folder / plot)
        return [plot, raw]

    def check_rotor(self, keep: Path | None) -> dict[str, Any]:
        """The rotor's entry in the run record. Its files go below the folder `keep`."""
        vehicle, place, fit = self.vehicle, str(place_of(self._written, ["bench"])), None
        try:
            fit = self._measured()
            checks = list(comparison.rotor_checks(fit, vehicle, self._vehicle_written, self._bench, place))
        except RigError as error:
            checks = [Check("rig", "rig", "rig_error", place, "the rotor is swept", str(error), source="wire")]
        return {
            "id": f"bench/{vehicle.name}_rotor",
            "kind": "rotor",
            "verdict": overall(check.verdict for check in checks),
            "vehicle": {"name": vehicle.name, "sha256": vehicle.sha256},
            "values": comparison.value_entries(fit, vehicle, self._bench),
            "checks": [asdict(check) for check in checks],
            "notes": comparison.notes_of(fit, self._bench),
            "files": self._keep(fit, keep) if keep else [],
        }

    def _too_slow(self, match: Match, stand: Stand, fit: RotorFit | None = None) -> str:
        """Why the stand's own slowness would be blamed on the controller. Without a fit, what shows at rest."""
        if "speed" not in stand.rates:
            return "it measures no speed"
        file, control = rotor_values(self.vehicle), match.nominal("policy").dt
        needed, period = min(control, file["lag"] / 2, file["lag_down"] / 2), 1 / stand.rates["speed"]
        if fit and fit.response:  # a fast logger may repeat a slow sensor
            period = max(period, statistics.median(step.period for step in fit.response.steps))
        if period > 1.05 * needed:
            return (
                f"it gives a speed every {display(period, 'time')}, and that takes one every {display(needed, 'time')}"
            )
        if stand.pace > control:
            return f"its line takes a command every {display(stand.pace, 'time')}, which is slower than the controller"
        if fit and not (fit.response and "throttle" in fit.curves):
            return f"its response could not be measured. {' '.join(fit.gaps).removesuffix('.')}"
        if fit and (delay := fit.estimates["delay"].value) > file["delay"] + control:
            late = f"it answers after {display(delay, 'time')}"
            return f"{late}, which is over a control period more than the vehicle's {display(file['delay'], 'time')}"
        return ""

    def _refuse_if_slow(self, match: Match, fit: RotorFit | None = None) -> None:
        if reason := self._too_slow(match, self._connected(), fit):
            raise RigError(f"this stand cannot put its rotor in the loop: {reason}")

    def _simulate(self, match: Match, side: Role, trial: Trials, pilot: WirePilot) -> Flight:
        stand, curve = self._connected(), ThrottleCurve(self._measured().curves["throttle"].used)
        oldest = 1 / stand.rates["speed"] + self.rig.longest_stall
        self._loop = loop = RotorInTheLoop(stand, curve, self.vehicle, self._bench.rotor, pilot, oldest)
        with stand.running():
            return simulate(match, side, trial, loop, clock=pilot.clock, simulator=loop.plant)

    def fly(self, match: Match, side: Role, trial: Trials, keep: Path | None) -> WireFlight:
        self._refuse_if_slow(match)
        self._refuse_if_slow(match, fit := self._measured())
        self._connected().make_ready(self._operator)
        factors = comparison.factors_of(fit, self.vehicle, self._bench)
        wire = super().fly(replace(match, factors=factors), side, trial, keep)
        assert self._loop
        later = max(fit.estimates["delay"].value - self.vehicle.delay, 0.0)
        return replace(
            wire,
            upset=min(filter(None, [wire.upset, self._loop.upset]), default=None),
            delays={role: delay + later for role, delay in wire.delays.items()},
            factors=factors,
        )

    def _examine_stand(self, match: Match) -> Iterator[Finding]:
        try:
            stand = self._connected()
            rates = ", ".join(f"{channel} at {rate:.0f} Hz" for channel, rate in stand.rates.items())
            yield Finding("stand", True, f"{'an emulator' if stand.emulated else 'hardware'} sends {rates}")
            yield Finding("limits", True, stand.limits())
        except RigError as error:
            yield Finding("limits" if isinstance(self._stand, Stand) else "stand", False, str(error))
            return
        if self._bench.scenarios:
            reason = self._too_slow(match, stand)
            advice = "Speed it up, or name no scenarios: the rotor can still be checked." * bool(reason)
            yield Finding("rotor in the loop", not reason, reason or "the stand samples fast enough", advice)

    def examine(self, match: Match) -> Iterator[Finding]:
        yield from self._examine_stand(match)
        yield from super().examine(match)
