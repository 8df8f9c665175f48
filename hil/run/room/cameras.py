"""The Plant of a real flight, which moves by itself: all that is left to do is to watch it."""

import time
from array import array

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

_COLUMNS = 8  # of a sighting: its time, position and attitude
_NOTABLE_GAP, _MOST_BLIND = 0.05, 0.1  # s, and a share of the flight or of any part that is graded
_FLOOR_SLACK = 0.01  # m


class Cameras:
    def __init__(self, plan: Schedule, interlock: Interlock) -> None:
        scenario, path = plan.scenario, plan.orders.setpoint.position_world
        self._plan, self._interlock, self._vehicle = plan, interlock, scenario.actual
        self._nothing = Block(no_measurements(self._vehicle), 1)
        self._poses = array("d")
        self._commands = np.full((len(plan.times), len(self._vehicle.rotors) + self._vehicle.tilting), np.nan)
        self._ticks, self._noted_at, self._advanced_at = 0, 0.0, 0.0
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
        if self._began is None:
            del self._poses[:]
        if self._ticks < len(self._plan.times) - 1 and not self._ending:
            position, attitude = pose = sighting.pose
            self._poses.extend((sighting.time, *position, *attitude))
            self._noted_at = time.monotonic()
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
        self._ticks, self._advanced_at = self._ticks + 1, time.monotonic()

    def all_ended(self) -> bool:
        return bool(self._ending)

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([self._ending]), self._plan.times[[self._ticks]]

    def _sightings(self) -> np.ndarray:
        """A row for each column, with times from the scenario's start."""
        table = np.array(self._poses).reshape(-1, _COLUMNS).T
        table[0] = np.maximum.accumulate(table[0]) - (self._began or 0.0)
        return table

    def blindness(self) -> tuple[Upset | None, Upset | None]:
        """What gaps in the pose did to the flight: spoil it, or cast doubt on a failure. They are graded as lines."""
        scenario, taken = self._plan.scenario, self._sightings()[0]
        # The flight may end in a gap. That one is timed from the last arrival, or latency would count as a gap.
        taken = np.append(taken, taken[-1] + max(self._advanced_at - self._noted_at, 0.0))
        gaps = np.diff(taken)
        long = np.flatnonzero(gaps > max(_NOTABLE_GAP, 3 / self._vehicle.sensors.mocap.rate))
        if not len(long):
            return None, None
        windows = [(0.0, scenario.duration), *map(scenario.window, scenario.expect.values())]
        share, start, end = max(
            (float(np.diff(taken.clip(start, end))[long].sum() / (end - start)), start, end) for start, end in windows
        )
        cause = f"there was no good pose for {display(share, 'ratio')} of the time from {start:g} s to {end:g} s, "
        upset = Upset(max(float(taken[long[0]]), 0.0), f"{cause}and up to {display(gaps.max(), 'time')}", passing=True)
        return (upset, None) if share > _MOST_BLIND else (None, upset)

    def recording(self) -> dict[str, np.ndarray]:
        times, rotors = self._plan.times[: self._ticks + 1], len(self._vehicle.rotors)
        taken, *columns = self._sightings()
        attitudes = np.array(columns[3:])
        # q and -q are one attitude, and half-way between them is none.
        attitudes[:, 1:] *= np.cumprod(np.where((attitudes[:, 1:] * attitudes[:, :-1]).sum(axis=0) < 0, -1, 1))
        values = np.array([np.interp(times, taken, column) for column in (*columns[:3], *attitudes)])
        commands = self._commands[: len(times)].T
        channels = {
            "position": values[:3],
            "attitude": values[3:] / np.linalg.norm(values[3:], axis=0),
            "rotor_speed_command": commands[:rotors],
            **({"tilt_command": commands[rotors:]} if self._vehicle.tilting else {}),
        }
        return {name: channel[:, :, None] for name, channel in channels.items()}
