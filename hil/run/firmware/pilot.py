"""The pilot when firmware flies: it takes the firmware through a whole sortie, with the scenario in the middle."""

import itertools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hil.control.chain import PilotFault
from hil.devices.autopilots.autopilot import Autopilot, Procedure
from hil.kernel.block import Block
from hil.maths.tree import builder, leaves, map_leaves
from hil.physics.airframe import Command
from hil.run.clock import Clock, HostStall, WallClock
from hil.run.firmware.companion import Companion
from hil.run.firmware.controller import SETPOINT_RATE, Setup
from hil.run.firmware.lead_in import LeadIn
from hil.run.firmware.plants import Plants
from hil.run.firmware.senses import Senses
from hil.run.station import Upset
from hil.spec.airframe import command_range
from hil.spec.conditions import Role
from hil.spec.errors import RigError
from hil.spec.rig import Rig
from hil.spec.signals import Ending, Measurements, Setpoint

_LONGEST_PROCEDURE = 900.0  # s, beyond the time that the firmware has to start
_LONGEST_UNGRADED_STALL = 0.25  # s; PX4 gives up on its sensors soon after
_SETPOINT_ROWS = len(leaves(Setpoint()))
_setpoint_of = builder(Setpoint())


class FirmwarePilot:
    def __init__(
        self,
        autopilot: Autopilot,
        setup: Setup,
        plants: Plants,
        seed: int,
        rig: Rig,
        companion: Companion | None = None,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        assert rig.firmware
        self._autopilot, self._setup, self._plants, self._rig = autopilot, setup, plants, rig
        self._companion, self._alive, self._attached = companion, alive, bool(rig.firmware.address)
        self._senses = Senses(type(autopilot), rig.firmware.position, seed, plants.plan.tick)
        self._senses.read_from(plants.calm)
        self._lead_in = LeadIn(autopilot, plants.calm, self._senses, rig.firmware)
        self._command = Block(command_range(plants.scenario.actual)[0], 1)
        self._speeds, self._top_speed = self._command.data[0, :, 0], float(plants.scenario.actual.motor.max_speed)
        self._longest_late = 0.0
        self.began, self.ticks = 0.0, 0  # the first by the firmware's clock
        self.failure: RigError | None = None
        self.doubt: Upset | None = None

    def _exchange(self) -> Block[Command]:
        try:
            shares = self._autopilot.exchange(self._senses.sample())
        except RigError as error:
            self.failure = self.failure or error
            raise
        top = self._top_speed
        self._speeds[:] = [share * top for share in shares]
        return self._command

    def _check_flying(self) -> None:
        mode = self._lead_in.mode
        # Once a scenario's landing is made, to disarm is no fault.
        if mode is not None and (trouble := self._autopilot.trouble(mode)) and not self._plants.graded.all_landed():
            raise PilotFault(trouble)

    def _run(self, procedure: Procedure) -> None:
        """On the calm plant, outside the scenario's time."""
        plant, tick, rig, autopilot = self._plants.calm, self._plants.plan.tick, self._rig, self._autopilot
        clock = WallClock(1 / tick, max(rig.longest_stall, _LONGEST_UNGRADED_STALL)) if rig.real_time else Clock()
        most, turn = math.ceil((rig.start_timeout + _LONGEST_PROCEDURE) / tick), round(1 / SETPOINT_RATE / tick)
        with clock.running(most + turn):
            for start, _ in zip(itertools.count(1, turn), procedure, strict=False):
                if start > most:
                    raise RigError(f"{autopilot.name} took over {most * tick:.0f} s to get ready or to land")
                self._alive()
                if self._lead_in.setpoint:
                    autopilot.follow(self._lead_in.setpoint)
                for number in range(start, start + turn):
                    plant.advance(self._exchange())
                    clock.wait_until(number * tick)
                if isinstance(clock, WallClock) and autopilot.link.armed:
                    self._longest_late = max(self._longest_late, float(clock.lateness[-turn:].max()))
                autopilot.keep_in_touch()
                if plant.all_ended() and (self._lead_in.setpoint or self._lead_in.mode is not None):
                    raise PilotFault(f"{autopilot.name} crashed: {Ending(plant.endings()[0][0])}")
                self._check_flying()

    def get_ready(self) -> None:
        self._run(self._lead_in.get_ready(self._setup))

    def _to_first_setpoint(self) -> Procedure:
        plan, lead_in = self._plants.plan, self._lead_in
        yield from lead_in.get_ready(self._setup)
        yield from lead_in.arm()
        if not self._plants.scenario.initial.on_ground:
            yield from lead_in.climb_to(map_leaves(lambda leaf: float(leaf[0, 0]), plan.orders.setpoint))

    def prepare(self) -> None:
        try:
            self._run(self._to_first_setpoint())
        except PilotFault as fault:
            if self._longest_late > self._rig.longest_stall:
                raise HostStall(0.0, self._longest_late) from None
            if self._companion:
                raise RigError(f"before the controller under test was engaged, {fault}") from None
            raise PilotFault(f"on the way to the first setpoint, {fault}") from None
        self._plants.graded.take_over(self._plants.calm)
        self._senses.read_from(self._plants.graded)
        self.began = self._autopilot.link.time

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        try:
            self._steer(measurements, orders)
        except RigError as error:
            self.failure = error
            raise

    def _steer(self, measurements: Block[Measurements], orders: np.ndarray) -> None:
        autopilot, scenario = self._autopilot, self._plants.scenario
        autopilot.keep_in_touch()
        self._check_flying()
        if self._companion:
            autopilot.follow_rates(self._companion.step(measurements, orders, self._command))
        else:
            follow = autopilot.follow_attitude if scenario.track == "attitude" else autopilot.follow
            follow(_setpoint_of(orders[:_SETPOINT_ROWS, 0].tolist()))

    def poll(self) -> Block[Command]:
        command = self._exchange()
        self.ticks += 1
        if self._rig.real_time and not self.doubt:
            silence = self._autopilot.silence()
            if silence > self._rig.longest_stall + self._plants.plan.tick:
                since = max(self._autopilot.link.time - silence - self.began, 0.0)
                self.doubt = Upset(since, "the board's motor commands stopped coming for a moment", passing=True)
        return command

    def _come_down(self) -> Procedure:
        plants, lead_in = self._plants, self._lead_in
        if self.ticks == len(plants.plan.times) - 1 and not (plants.graded.all_landed() or plants.graded.all_ended()):
            plants.calm.take_over(plants.graded)
            self._senses.read_from(plants.calm)
            yield from lead_in.land()

    def finish(self) -> None:
        """Nothing that happens now is graded."""
        autopilot = self._autopilot
        try:
            self._run(self._come_down())
        except (RigError, PilotFault) as error:
            autopilot.notes.append(f"while landing: {error}")
        self._lead_in.setpoint = self._lead_in.mode = None
        if self._attached and autopilot.link.latest:
            with suppress(RigError, PilotFault):
                if autopilot.told_to_arm:
                    autopilot.stop_motors()
                if not self.failure:
                    self._run(autopilot.make_way())
