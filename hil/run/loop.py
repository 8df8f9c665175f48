"""The one flight loop, which joins a plant and a pilot."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hil.control.chain import PilotFault
from hil.flight import Channel, Flight
from hil.kernel.block import Block
from hil.maths.tree import leaves, map_leaves
from hil.physics.airframe import Command
from hil.spec.airframe import command_range
from hil.spec.cases import Case
from hil.spec.conditions import Event, Role
from hil.spec.scenario import Scenario
from hil.spec.setpoints import Reference
from hil.spec.signals import Ending, Measurements, Orders, Preview

LONGEST_TICK = 0.01
_LOOK_UP_EVERY = 25  # ticks


class Plant(Protocol):
    def sense(self) -> Block[Measurements]: ...
    def apply(self, event: Event) -> None: ...
    def advance(self, command: Block[Command]) -> None: ...
    def endings(self) -> tuple[np.ndarray, np.ndarray]: ...
    def recording(self) -> dict[str, np.ndarray]: ...


class Pilot(Protocol):
    def prepare(self) -> None: ...

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        """`orders` are the leaves of Orders, as (rows, trials) or (rows, 1)."""

    def poll(self) -> Block[Command]:
        """The command to apply now."""

    def finish(self) -> None: ...


class Schedule(NamedTuple):
    """A scenario laid out on the ticks of one control rate."""

    scenario: Scenario
    tick: float
    ticks_per_command: int
    times: np.ndarray
    orders: Orders  # leaves of (ticks, trials) or (ticks, 1)


def schedule(scenario: Scenario, rate: float, lookaheads: Sequence[float], leans: bool) -> Schedule:
    ticks_per_command = math.ceil(1 / rate / LONGEST_TICK - 1e-9)
    tick = 1 / rate / ticks_per_command
    times = np.arange(math.ceil(scenario.duration / tick - 1e-9) + 1) * tick
    reference = Reference(scenario.setpoint, leans and scenario.track == "pose")
    previews = tuple(Preview(*reference.at(times + ahead)[:2]) for ahead in lookaheads)
    attitude_only = np.full((len(times), 1), scenario.track == "attitude", np.float32)
    return Schedule(scenario, tick, ticks_per_command, times, Orders(reference.at(times), previews, attitude_only))


def _table(tree: object) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*leaves(tree)))


def fly(case: Case, plan: Schedule, plant: Plant, pilot: Pilot, alive: Callable[[], None] = lambda: None) -> Flight:
    """In lockstep: the plant waits for each of the pilot's answers. `alive` is called at each."""
    scenario, orders = plan.scenario, _table(plan.orders)
    events, role, fault = list(reversed(scenario.events)), scenario.first_pilot, ""
    try:
        pilot.prepare()
        for number, time in enumerate(plan.times[:-1].tolist()):
            while events and events[-1].at < time + 1e-9:
                event = events.pop()
                role = event.engage or role
                plant.apply(event)
            if number % plan.ticks_per_command == 0:
                alive()
                pilot.send(time, plant.sense(), orders[:, number], role)
                command = pilot.poll()
            plant.advance(command)
            if number % _LOOK_UP_EVERY == 0 and plant.endings()[0].all():
                break
    except PilotFault as error:
        fault = str(error)
    finally:
        pilot.finish()

    ending, end_time = plant.endings()
    if fault:
        ending = np.where(ending == Ending.COMPLETED, Ending.PILOT_FAULT, ending)
    recorded = plant.recording()
    times = plan.times[: recorded["position"].shape[1]]
    setpoint = plan.orders.setpoint
    for name, value in zip(("position", "velocity", "acceleration", "attitude", "rates"), setpoint, strict=True):
        recorded[f"{name}_setpoint"] = _table(value)[:, : len(times)]
    # A command saturates at the controller's limit or at the real actuator's, whichever comes first.
    lows, highs = zip(command_range(case.vehicle), command_range(scenario.actual), strict=True)
    low, high = leaves(map_leaves(np.maximum, *lows)), leaves(map_leaves(np.minimum, *highs))
    starts = [*(float(point.at) for point in scenario.setpoint), math.inf]
    return Flight(
        {name: Channel(times, values) for name, values in recorded.items()},
        (scenario.graded_from, scenario.duration),
        ending,
        end_time,
        {
            "rotor_speed_command": (low[0], high[0]),
            **({"tilt_command": (low[-1], high[-1])} if case.vehicle.servo else {}),
        },
        tuple((starts[i], starts[i + 1]) for i in case.scenario.steps),
        tuple((float(event.at), event.action) for event in scenario.events),
        fault=fault,
    )
