"""An autopilot as the harness's station."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hil.control.chain import PilotFault
from hil.control.policy import Controller, Learned, rate_of
from hil.devices.autopilots.configuration import Unsupported
from hil.devices.autopilots.parameter_files import SUFFIXES, Parameters, parameters_of, read_parameters
from hil.link.addresses import canonical, device_path, is_stand_in
from hil.run import examination
from hil.run.firmware import bandwidth, fitness, launch, sortie
from hil.run.firmware.companion import companion_stages
from hil.run.firmware.controller import DRIVERS, SETPOINT_RATE, FirmwareController, Setup, setup_of
from hil.run.match import Match
from hil.run.station import Finding, Unfit, WireFlight
from hil.run.workers import WorkerLost, Workers
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, RigError, shown
from hil.spec.model import field_error, fingerprint
from hil.spec.rig import DEFAULT_BAUD, Rig, expanded
from hil.spec.trials import Trials

FIRMWARE = "firmware"  # as --policy or --baseline


class FirmwareStation:
    section = "firmware"

    def __init__(self, rig: Rig, written: Section, workers: Workers) -> None:
        assert rig.firmware
        self._rig, self._settings, self._written, self._workers = rig, rig.firmware, written, workers
        self._driver, self._address = DRIVERS[rig.firmware.kind], rig.firmware.address
        with suppress(RigError):  # flying says so
            self._address = self._address and expanded(self._address)
        self.resource = canonical(self._address) if self._address else None
        self.emulated = bool(rig.firmware.on_a_board and self._address and is_stand_in(self._address))
        self.abreast = 1 if self._address else workers.count
        self._saved, self._insisted = self._rigs_parameters()
        try:
            mode = self._driver.mode_number(rig.firmware.mode or self._driver.guided)
        except ValueError as error:
            raise field_error(written, ["firmware", "mode"], str(error)) from None
        if mode == self._driver.modes[self._driver.guided]:  # to name the usual mode changes nothing
            self._settings = rig.firmware.model_copy(update={"mode": None})
            self._rig = rig.model_copy(update={"firmware": self._settings})

    def _rigs_parameters(self) -> tuple[Parameters, Parameters]:
        """Those of a file that it names, and those that it lists."""
        given, place = self._settings.parameters, place_of(self._written, ["firmware", "parameters"])
        if isinstance(given, str):
            return read_parameters(place.file.parent / Path(given).expanduser(), place), {}
        places = {name: place_of(self._written, ["firmware", "parameters", name]) for name in given}
        return {}, parameters_of((name, value, places[name]) for name, value in given.items())

    def _setup(self, case: Case, saved: Parameters, companion: bool) -> Setup:
        try:
            return setup_of(case.vehicle, self._settings, companion, self._saved | saved, self._insisted)
        except Unsupported as error:
            raise Unfit(str(error)) from None

    def controller(self, name: str | None, role: Role, case: Case) -> FirmwareController | None:
        file = Path(name).expanduser() if name and Path(name).suffix.lower() in SUFFIXES else None
        setup = self._setup(case, read_parameters(file) if file else {}, companion=False)
        if not (file or name == FIRMWARE or (name is None and role == "policy")):
            return None
        digest = fingerprint([self._driver.name, self._settings.mode, setup.values])
        label = self._driver.name + (f" with {file.name}" if file else "")
        return FirmwareController(label, digest, "firmware", SETPOINT_RATE, setup=setup)

    def _over_firmware(self, policy: Controller, case: Case) -> FirmwareController:
        rate, setup = rate_of(policy, case.vehicle), self._setup(case, {}, companion=True)
        name, lookaheads = f"{policy.name} over {self._driver.name}", tuple(policy.lookaheads)
        return FirmwareController(
            name, policy.sha256, "firmware", rate, policy.takes, lookaheads, setup=setup, companion=policy
        )

    def introduce(self, match: Match) -> Match:
        if isinstance(match.policy, FirmwareController):
            return match
        return replace(match, policy=self._over_firmware(match.policy, match.case))

    def _line(self, match: Match) -> Finding | None:
        """None where there is no serial line."""
        with suppress(RigError):  # a USB port that is not plugged in
            if not (self._settings.on_a_board and self._address and device_path(self._address)):
                return None
        return bandwidth.of_line(self._settings.baud or DEFAULT_BAUD, self._rig.rate, 1 / match.nominal("policy").dt)

    def admit(self, match: Match) -> None:
        match = self.introduce(match)
        assert isinstance(match.policy, FirmwareController)
        if companion := match.policy.companion:
            companion_stages(companion, match.nominal("policy"), match.entry)
        fitness.check_scenario(match.case, self._settings, bool(companion))
        if (
            self._address
            and isinstance(match.baseline, FirmwareController)
            and match.baseline.setup.values != match.policy.setup.values
        ):
            raise InputError(
                f"{match.policy.name} and {match.baseline.name} need different parameters, and firmware behind an "
                "address would fly both with those that it has. Fly each in a run of its own, and use hil compare.",
                place_of(self._written, ["firmware", "address"]),
            )
        if (line := self._line(match)) and not line.ok:
            place = place_of(self._written, ["firmware", "baud"])
            raise InputError(f"the line is too slow for HITL: {line.seen}. {line.advice}", place)

    def flies_all(self, match: Match, side: Role) -> bool:
        return side == "policy" or isinstance(match.baseline, FirmwareController)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """Made here, so that it is cleared away even if the worker dies."""
        with tempfile.TemporaryDirectory(prefix="hil-firmware-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def fly(self, match: Match, side: Role, trial: Trials, keep: Path | None) -> WireFlight:
        files: list[Path] = []
        with self._scratch() as folder:
            try:
                outcome = self._workers.submit(sortie.fly, self._rig, match, side, trial, folder).result()
            except RigError as error:
                outcome = error
            except WorkerLost as lost:
                companion = getattr(match, side).companion
                if not (lost.in_policy and isinstance(companion, Learned)):
                    raise
                outcome = sortie.unflown(match, side, trial, PilotFault(f"{companion.name} {lost}"))
            if keep:
                for file in sorted(file for file in folder.iterdir() if file.is_file()):
                    keep.mkdir(parents=True, exist_ok=True)
                    files.append(Path(shutil.move(file, keep / file.name)))
        if isinstance(outcome, RigError):
            raise RigError(f"{outcome}. See {shown(files[0].parent)}" if files else str(outcome))
        return replace(outcome, files=tuple(files))

    def _whereabouts(self) -> Finding:
        if self._settings.address:
            return examination.of_port(self._settings.address)
        try:
            program = launch.program_of(self._settings)[0]
            if self._settings.kind == "px4":
                launch.px4_scripts(self._settings)
        except RigError as error:
            return Finding("program", False, str(error), f"It needs a desktop build of {self._driver.name}.")
        return Finding("program", True, f"{program} can be run")

    def examine(self, match: Match) -> Iterator[Finding]:
        if line := self._line(match):
            yield line
        yield (found := self._whereabouts())
        if not found.ok:
            return
        try:
            with self._scratch() as folder:
                reported = self._workers.submit(sortie.check_on_ground, self._rig, match, folder).result()
        except RigError as error:
            yield Finding("firmware", False, str(error))
            return
        assert isinstance(reported, dict)
        seen = f"{reported['firmware']} ({reported['commit']}) has the parameters for {match.case.vehicle.name}"
        yield Finding("firmware", True, f"{seen}, and its estimate follows the simulator")

    def close(self) -> None:
        """Nothing outlasts a trial."""
