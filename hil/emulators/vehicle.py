"""A vehicle standing in a room: cameras on one side, and its IMU and motors on a port on the other."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hil.control.nominal import Nominal
from hil.devices.vicon.stream import Pose
from hil.emulators.vicon import ViconServer
from hil.kernel.block import Block
from hil.link import protocol
from hil.link.framing import VEHICLE, Framer
from hil.link.ports import LinkError, Port
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.maths.tree import builder, map_leaves
from hil.sim.plant import Simulator, Timeline
from hil.spec import document
from hil.spec.airframe import command_range
from hil.spec.cases import cases_of
from hil.spec.errors import Place
from hil.spec.setpoints import Reference
from hil.spec.signals import Ending

_LONGEST_TICK = 0.0025
_LONGEST_CATCH_UP = 0.02  # s. Beyond it the emulator lets time slip, since a real vehicle never stalls and then races
_COMMANDS_EXPIRE = 0.25  # s, as in a speed controller
_HEARTBEAT_EVERY = 0.2  # s


class EmulatedVehicle:
    """The same airframe in every flight, which differs from its file as one trial would."""

    def __init__(self, vehicle_file: Path, rate: float, server: ViconServer, io: Port, seed: int) -> None:
        self._file, self._rate, self._server, self._io, self._seed = vehicle_file, rate, server, io, seed
        self._per_sample = math.ceil(1 / rate / _LONGEST_TICK - 1e-9)
        self._tick, self._ticks, self._flights = 1 / rate / self._per_sample, 0, 0
        self._framer = Framer(VEHICLE)

    def place(self, conditions: Mapping[str, Any]) -> None:
        """On the floor at the origin, with a scenario's `payload`, `fan` and `tank`."""
        scenario = {
            "vehicle": str(self._file),
            "duration": 1,
            "initial": {"on_ground": True},
            "setpoint": [{"position": [0, 0, 1]}],
            "bounds": {"distance": 1000},
            "actual": {"motor": {"min_speed": 0}},
            "expect": {"crashes": {"max": 0}},
            **conditions,
        }
        (case,) = cases_of(document.from_python(scenario, Place(self._file)), self._file, "room")
        self._flights += 1
        noise = case.trials(self._seed, range(self._flights, self._flights + 1)).seed
        trial, nominal = replace(case.trials(self._seed, range(1)), seed=noise), Nominal(case.vehicle, self._rate)
        start = Reference(case.scenario.setpoint, nominal.leans).at(np.zeros(1))
        self._plant = Simulator(case, trial, Timeline(self._tick, None), start, nominal.allocate_about_origin)
        self._command = Block(map_leaves(lambda _: 0.0, command_range(case.vehicle)[0]), 1)
        self._sensed_of, self._truth_of = builder(self._plant.sense().shape), builder(self._plant.truth().shape)
        self._writer, self._rotors = protocol.TickWriter(), len(case.vehicle.rotors)
        self._commanded_at, self._started_at, self._pose_age = -math.inf, math.inf, math.inf
        self._said: dict[str, bool] = {"motors": False, "contact": True, "crash": False}
        self._say("ready")

    def _say(self, text: str) -> None:
        print(f"{self._ticks * self._tick:.3f} s: {text}", flush=True)

    def _changed(self, what: str, state: bool) -> bool:
        changed, self._said[what] = self._said[what] != state, state
        return changed

    def _narrate(self, now: float) -> None:
        truth = self._truth_of(self._plant.truth().data[0, :, 0].tolist())
        where = "at [{:.2f}, {:.2f}, {:.2f}]".format(*truth.position)
        if self._changed("motors", turning := any(truth.rotor_speed_command)):
            self._started_at = min(self._started_at, now)
            self._say(f"the motors {'start' if turning else 'stop'} {where}")
        if self._changed("contact", truth.impact_speed > 0):
            self._say(f"touchdown at {truth.impact_speed:.2f} m/s {where}" if truth.impact_speed else "lift-off")
        if self._changed("crash", self._plant.all_ended()):
            self._say(f"CRASH: {Ending(self._plant.endings()[0][0])}")

    def _exchange(self, now: float) -> None:
        sensed = self._sensed_of(self._plant.sense().data[0, :, 0].tolist())
        if sensed.mocap_age < self._pose_age:
            pose = Pose(sensed.mocap_position_world, sensed.mocap_attitude)
            self._server.publish(pose, sensed.mocap_age, now - min(self._started_at, now + 1))
        self._pose_age = sensed.mocap_age + 0.5 * self._tick
        with suppress(LinkError):  # a computer that has gone may come back
            if self._ticks % round(_HEARTBEAT_EVERY / self._tick) == 0:
                self._writer.refresh()
                self._io.offer(self._framer.pack([protocol.heartbeat(armed=False, in_hil=True)]))
            if self._ticks % self._per_sample == 0:
                self._io.offer(self._framer.pack(self._writer.onboard(now, sensed)))

    def _obey(self, now: float) -> None:
        with suppress(LinkError):
            for message in self._framer.unpack(self._io.read(0.0)):
                if message.get_type() == "ACTUATOR_OUTPUT_STATUS":
                    self._command.data[0, :, 0], self._commanded_at = message.actuator[: self._command.rows], now
        if now - self._commanded_at > _COMMANDS_EXPIRE:
            self._command.data[0, : self._rotors] = 0.0

    def run(self, next_conditions: Callable[[], Mapping[str, Any] | None]) -> NoReturn:
        set_priority(HARNESS_PRIORITY)
        origin = time.monotonic()
        while True:
            now = self._ticks * self._tick
            self._obey(now)
            self._plant.advance(self._command)
            self._ticks += 1
            self._exchange(now + self._tick)
            self._narrate(now)
            if (conditions := next_conditions()) is not None:
                self.place(conditions)
            early = origin + self._ticks * self._tick - time.monotonic()
            origin -= min(early + _LONGEST_CATCH_UP, 0.0)
            time.sleep(max(early, 0.0))
