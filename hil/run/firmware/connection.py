"""One trial's firmware: started or attached to, and cleared away afterwards with its words kept."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from hil.devices.autopilots.ardupilot import ArduCopter
from hil.devices.autopilots.autopilot import Autopilot, Patience, WrongParameters
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.parameter_files import write_parameters
from hil.devices.autopilots.px4_hitl import Px4Hitl
from hil.devices.autopilots.px4_sitl import Px4Sitl
from hil.link.addresses import open_port
from hil.link.ports import POLL, LinkError, Port
from hil.run.firmware import launch
from hil.run.firmware.controller import Setup
from hil.run.process import Program
from hil.spec.errors import RigError
from hil.spec.rig import DEFAULT_BAUD, Rig, expanded

NEEDED = "needed.params"
_SHUTTING_DOWN = 1.0  # s from a board's answer until it has begun to reboot
_LAST_BREATH = 1.0  # s from a closed socket to an exit status


class Connection:
    """`folder` gets everything that is worth keeping, and a `work` folder for the firmware.

    `waiting` is called whenever the firmware keeps us waiting, which has limits of its own.
    """

    def __init__(self, rig: Rig, setup: Setup, folder: Path, waiting: Callable[[], None]) -> None:
        assert rig.firmware
        self._settings, self._setup, self._folder, self._waiting = rig.firmware, setup, folder, waiting
        self._patience = Patience(rig.timeout, rig.start_timeout, self._watch)
        self._held = ExitStack()
        self._autopilot: Autopilot | None = None
        self.program: Program | None = None

    def _watch(self) -> None:
        self._waiting()
        if self.program:
            self.program.check_alive()

    def _opened(self, address: str) -> Port:
        return self._held.enter_context(closing(open_port(address, self._settings.baud or DEFAULT_BAUD)))

    def _retried(self, attempt: Callable[[], object]) -> None:
        """For as long as firmware may take to start."""
        errors: list[LinkError] = []

        def succeeded() -> bool:
            try:
                attempt()
            except LinkError as error:
                errors[:] = [error]
                time.sleep(POLL)
                return False
            return True

        limit = self._patience.start
        self._patience.until(succeeded, limit, lambda: f"the firmware did not come up within {limit:g} s: {errors[0]}")

    def _greet_board(self) -> Px4Hitl:
        self._held.close()
        link = GroundStation(self._opened(expanded(self._settings.address or "")), integers_as_bytes=True)
        self._autopilot = board = Px4Hitl(link, self._setup.configuration, self._patience)
        board.greet()
        return board

    def _open_board(self) -> None:
        board = self._greet_board()
        if board.reboot():
            time.sleep(_SHUTTING_DOWN)
            self._retried(self._greet_board)
        else:
            board.notes.append("PX4 refused to reboot, so what it learnt in earlier flights carries over")

    def _open_desktop(self) -> None:
        settings, usual = self._settings, launch.addresses_of(self._settings.kind, 0)
        if settings.address:
            simulator = self._opened(expanded(settings.simulator or usual.simulator))
            address = expanded(settings.address)
        else:
            instance = self._held.enter_context(launch.free_instance(settings.kind))
            simulator_address, address = launch.addresses_of(settings.kind, instance)
            simulator, work = self._opened(simulator_address), self._folder / "work"
            work.mkdir()
            self.program = launch.start(settings, instance, work, self._setup.parameters)
            self._held.callback(self._end_program, self.program)

        def attach() -> None:
            is_px4 = settings.kind == "px4"
            link = GroundStation(self._opened(address), integers_as_bytes=is_px4)
            driver = Px4Sitl if is_px4 else ArduCopter
            self._autopilot = driver(simulator, link, self._setup.configuration, self._patience)

        if address.lower().startswith("tcp:"):  # it listens only once it has started
            self._retried(attach)
        else:
            attach()

    def open(self) -> Autopilot:
        (self._open_board if self._settings.on_a_board else self._open_desktop)()
        assert self._autopilot
        return self._autopilot

    def explained(self, error: RigError) -> str:
        if isinstance(error, WrongParameters):
            if self.program:
                return f"the firmware did not accept its parameters: {error}"
            return f"hil changes no parameter of firmware that it did not start. Load {NEEDED} and reboot: {error}"
        if self.program and isinstance(error, LinkError):
            self._waiting()
            return str(self.program.explained(error, _LAST_BREATH))
        return str(error)

    def _end_program(self, program: Program) -> None:
        program.child.end()
        (self._folder / "console.txt").write_text(program.printed(), "utf-8")
        program.close()
        for log in sorted((self._folder / "work").glob("log*/**/*")):
            if log.suffix in (".ulg", ".BIN"):
                log.rename(self._folder / log.name)

    def close(self) -> None:
        self._held.close()
        if not self._autopilot:
            return
        link, wanted = self._autopilot.link, self._autopilot.wanted
        if link.texts:
            lines = "".join(f"{at:8.2f} s  {text}\n" for at, text in link.texts)
            (self._folder / "messages.txt").write_text(lines, encoding="utf-8")
        if "parameters_sha256" in self._autopilot.reported:
            types, system = link.parameter_types, link.address[0]
            write_parameters(self._folder / "flown.params", link.parameters, types, system)
            if not self.program:
                needed = {name: value for name, (value, _) in wanted.items() if name in types}
                write_parameters(self._folder / NEEDED, needed, types, system)
