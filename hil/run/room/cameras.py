"""The Plant of a real flight, which moves by itself: all that is left to do is to watch it."""

import time

import numpy as np

from hil.devices.interlock import Interlock
from hil.devices.vicon.tracker import Sighting
from hil.kernel.block import Block
from hil.physics.airframe import Command
from hil.run.loop import Schedule
from hil.run.room.guard import tilt_of
from hil.run.station import Upset
from hil.spec.airframe import no_measurements
from hil.spec.conditions import Event
from hil.spec.signals import Ending, Measurements
from hil.spec.units import display

_FASTEST_CAMERAS = 1000  # Hz
_NOTABLE_GAP, _MOST_BLIND = 0.05, 0.1  # s, and a share of the flight
_FLOOR_SLACK = 0.01  # m


class Cameras:
    def __init__(self, plan: Schedule, interlock: Interlock) -> None:
        scenario, path = plan.scenario, plan.orders.setpoint.position_world
        self._plan, self._interlock, self._vehicle = plan, interlock, scenario.actual
        self._nothing = Block(no_measurements(self._vehicle), 1)
        self._poses = np.full((round(_FASTEST_CAMERAS * (scenario.duration + 1)), 8), np.nan)
        self._commands = np.full((len(plan.times), len(self._vehicle.rotors) + self._vehicle.tilting), np.nan)
        self._seen = self._ticks = 0
        self._began: float | None = None
        self._ending = Ending.COMPLETED
        bounds = scenario.bounds
        self._low = [float(part.min()) - bounds.distance for part in path]
        self._high = [float(part.max()) + bounds.distance for part in path]
        if bounds.room:
            self._low, self._high = (
                list(map(max, self._low, bounds.room.low)),
                list(map(min, self._high, bounds.room.high)),
            )
        self._low[2] = max(self._low[2], min(float(path.z.min()) - _FLOOR_SLACK, self._vehicle.stance + _FLOOR_SLACK))

    def note(self, sighting: Sighting) -> None:
        """Until the scenario starts, only the latest is kept."""
        row = 0 if self._began is None else self._seen
        if row < len(self._poses) and self._ticks < len(self._plan.times) - 1 and not self._ending:
            position, attitude = pose = sighting.pose
            self._poses[row], self._seen = (sighting.time, *position, *attitude), row + 1
            inside = all(low <= at <= high for low, at, high in zip(self._low, position, self._high, strict=True))
            if self._began is not None and not (inside and tilt_of(pose) <= (self._plan.scenario.bounds.tilt or np.pi)):
                self._ending = Ending.OUT_OF_BOUNDS
                self._interlock.trip("the vehicle left the scenario's bounds, or touched the floor")

    def sense(self) -> Block[Measurements]:
        if self._began is None:
            self._began = time.monotonic()
        return self._nothing

    def apply(self, event: Event) -> None:
        pass

    def advance(self, command: Block[Command]) -> None:
        self._commands[self._ticks : self._ticks + 2] = command.data[0, :, 0]
        self._ticks += 1

    def all_ended(self) -> bool:
        return bool(self._ending)

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([self._ending]), self._plan.times[[self._ticks]]

    def blindness(self) -> tuple[Upset | None, Upset | None]:
        """What gaps in the pose did to the flight: spoil it, or cast doubt on a failure. They are graded as lines."""
        taken = self._poses[: self._seen, 0] - (self._began or 0.0)
        gaps = np.diff(taken)
        long = np.flatnonzero(gaps > max(_NOTABLE_GAP, 3 / self._vehicle.sensors.mocap.rate))
        if not len(long):
            return None, None
        share = float(gaps[long].sum() / self._plan.scenario.duration)
        cause = f"there was no good pose for {display(share, 'ratio')} of the flight, and up to "
        upset = Upset(max(float(taken[long[0]]), 0.0), cause + display(gaps.max(), "time"), passing=True)
        return (upset, None) if share > _MOST_BLIND else (None, upset)

    def recording(self) -> dict[str, np.ndarray]:
        times, rotors = self._plan.times[: self._ticks + 1], len(self._vehicle.rotors)
        taken, *columns = self._poses[: self._seen].T
        attitudes = np.array(columns[3:])
        # q and -q are one attitude, and half-way between them is none.
        attitudes[:, 1:] *= np.cumprod(np.where((attitudes[:, 1:] * attitudes[:, :-1]).sum(axis=0) < 0, -1, 1))
        taken = np.maximum.accumulate(taken) - (self._began or 0.0)
        values = np.array([np.interp(times, taken, column) for column in (*columns[:3], *attitudes)])
        commands = self._commands[: len(times)].T
        channels = {
            "position": values[:3],
            "attitude": values[3:] / np.linalg.norm(values[3:], axis=0),
            "rotor_speed_command": commands[:rotors],
            **({"tilt_command": commands[rotors:]} if self._vehicle.tilting else {}),
        }
        return {name: channel[:, :, None] for name, channel in channels.items()}
