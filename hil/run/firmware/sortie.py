"""The jobs that a worker does with firmware. A companion is a user's code, so they run nowhere else."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil.control.chain import PilotFault
from hil.devices.autopilots.autopilot import Autopilot
from hil.flight import Flight
from hil.kernel.block import Block
from hil.physics.airframe import Command
from hil.run import loop
from hil.run.batch import simulate
from hil.run.clock import Clock, HostStall, WallClock
from hil.run.firmware.companion import Companion
from hil.run.firmware.connection import Connection
from hil.run.firmware.controller import DRIVERS, FirmwareController
from hil.run.firmware.pilot import FirmwarePilot
from hil.run.firmware.plants import Plants, plants_of
from hil.run.match import Match
from hil.run.station import Upset, WireFlight
from hil.run.watchdog import Watchdog
from hil.spec.conditions import Role
from hil.spec.errors import RigError
from hil.spec.rig import Rig
from hil.spec.signals import Ending, Measurements
from hil.spec.trials import Trials

_MOST_MESSAGES = 100


class _Grounded:
    """A pilot for a flight that ends as it begins."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def prepare(self) -> None:
        pass

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        pass

    def poll(self) -> Block[Command]:
        raise self._error

    def finish(self) -> None:
        pass


def unflown(match: Match, side: Role, trial: Trials, error: PilotFault | HostStall) -> WireFlight:
    upset = Upset(0.0, f"before the scenario, {error}", passing=True) if isinstance(error, HostStall) else None
    return WireFlight(simulate(match, side, trial, _Grounded(error)), "none", 0, upset)


def _plants(rig: Rig, match: Match, side: Role, trial: Trials) -> Plants:
    assert rig.firmware
    return plants_of(match, side, trial, 1 / rig.rate if rig.real_time else DRIVERS[rig.firmware.kind].longest_step)


@contextmanager
def _connected(watchdog: Watchdog, rig: Rig, controller: FirmwareController, folder: Path) -> Iterator[Connection]:
    with closing(Connection(rig, controller.setup, folder, watchdog.allow_slow_work)) as connection:
        try:
            yield connection
        except HostStall:
            raise
        except RigError as error:
            raise RigError(connection.explained(error)) from None
        finally:
            watchdog.allow_slow_work()


def _messages(autopilot: Autopilot, controller: FirmwareController, began: float) -> tuple[str, ...]:
    """Timed as the scenario is, so those from before it are negative."""
    said = [f"{at - began:.2f} s: {text}" for at, text in autopilot.link.texts][-_MOST_MESSAGES:]
    if left_out := controller.setup.left_out:
        said.append(f"hil: left out, as they describe a board or its wiring: {', '.join(left_out)}")
    return (*said, *(f"hil: {note}" for note in autopilot.notes))


def _upset(flight: Flight, pilot: FirmwarePilot, clock: Clock, connection: Connection) -> Upset | None:
    if flight.ending[0] != Ending.CUT_SHORT:
        return None
    if isinstance(clock, WallClock) and clock.stall:
        return Upset(clock.stall.time, str(clock.stall), passing=True)
    assert pilot.failure
    return Upset(min(clock.time, pilot.doubt.time if pilot.doubt else clock.time), connection.explained(pilot.failure))


def _fly(watchdog: Watchdog, rig: Rig, match: Match, side: Role, trial: Trials, folder: Path) -> WireFlight:
    controller: FirmwareController = getattr(match, side)
    plants = _plants(rig, match, side, trial)
    companion = Companion(controller.companion, match.nominal(side), match.entry) if controller.companion else None
    clock = WallClock(rig.rate, rig.longest_stall) if rig.real_time else Clock()
    with _connected(watchdog, rig, controller, folder) as connection:
        autopilot = connection.open()
        pilot = FirmwarePilot(autopilot, controller.setup, plants, int(trial.seed[0]), rig, companion, watchdog.alive)
        flight = loop.fly(match.case, plants.plan, plants.graded, pilot, clock, watchdog.alive)
        upset = _upset(flight, pilot, clock, connection)
    if companion:
        autopilot.reported["companion"] = ", ".join(dict.fromkeys(stage.name for stage in companion.stages))
    return WireFlight(
        replace(flight, fault=upset.cause) if upset else flight,
        autopilot.link.port.kind,
        pilot.ticks,
        upset,
        pilot.doubt,
        reported=autopilot.reported,
        messages=_messages(autopilot, controller, pilot.began),
    )


def fly(watchdog: Watchdog, rig: Rig, match: Match, side: Role, trial: Trials, folder: Path) -> WireFlight | RigError:
    """A returned error is raised as it is by the worker's caller. A raised one would come wrapped in a traceback."""
    try:
        return _fly(watchdog, rig, match, side, trial, folder)
    except (HostStall, PilotFault) as error:
        return unflown(match, side, trial, error)
    except RigError as error:
        return error


def check_on_ground(watchdog: Watchdog, rig: Rig, match: Match, folder: Path) -> dict[str, str] | RigError:
    """Everything up to arming. Returns what the firmware reports."""
    controller, trial = match.policy, match.case.trials(0, range(1))
    assert isinstance(controller, FirmwareController)
    plants = _plants(rig, match, "policy", trial)
    try:
        with _connected(watchdog, rig, controller, folder) as connection:
            autopilot = connection.open()
            pilot = FirmwarePilot(autopilot, controller.setup, plants, 0, rig, alive=watchdog.alive)
            try:
                pilot.get_ready()
            finally:
                pilot.finish()
    except RigError as error:
        return error
    return autopilot.reported
