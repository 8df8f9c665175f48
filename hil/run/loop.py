"""The one flight loop, which joins a plant, a pilot and a clock."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hil.control.chain import PilotFault
from hil.flight import Channel, Flight
from hil.kernel.block import Block
from hil.maths.tree import leaves, map_leaves
from hil.physics.airframe import Command
from hil.run.clock import LONGEST_TICK, Clock
from hil.spec.airframe import command_range
from hil.spec.cases import Case
from hil.spec.conditions import Event, Role
from hil.spec.errors import InputError, RigError
from hil.spec.scenario import Scenario
from hil.spec.setpoints import Reference
from hil.spec.signals import Ending, Measurements, Orders, Preview

_LOOK_UP_EVERY = 25  # ticks


class Plant(Protocol):
    def sense(self) -> Block[Measurements]: ...
    def apply(self, event: Event) -> None: ...
    def advance(self, command: Block[Command]) -> None: ...
    def all_ended(self) -> bool: ...
    def endings(self) -> tuple[np.ndarray, np.ndarray]: ...
    def recording(self) -> dict[str, np.ndarray]: ...


class Pilot(Protocol):
    def prepare(self) -> None:
        """Arm, and take off if need be. Scenario time starts after it."""

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        """`orders` are the leaves of Orders, as (rows, trials) or (rows, 1)."""

    def poll(self) -> Block[Command]:
        """The command to apply now. It is asked at every tick of the plant."""

    def finish(self) -> None: ...


class Schedule(NamedTuple):
    """A scenario laid out on the ticks of one control rate."""

    scenario: Scenario
    tick: float
    ticks_per_command: int
    times: np.ndarray
    orders: Orders  # leaves of (ticks, trials) or (ticks, 1)


def schedule(
    scenario: Scenario, rate: float, lookaheads: Sequence[float], leans: bool, longest_tick: float = LONGEST_TICK
) -> Schedule:
    ticks_per_command = math.ceil(1 / rate / longest_tick - 1e-9)
    tick = 1 / rate / ticks_per_command
    times = np.arange(math.ceil(scenario.duration / tick - 1e-9) + 1) * tick
    reference = Reference(scenario.setpoint, leans and scenario.track == "pose")
    previews = tuple(Preview(*reference.at(times + ahead)[:2]) for ahead in lookaheads)
    attitude_only = np.full((len(times), 1), scenario.track == "attitude", np.float32)
    return Schedule(scenario, tick, ticks_per_command, times, Orders(reference.at(times), previews, attitude_only))


def table(tree: object) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*leaves(tree)))


def fly(
    case: Case, plan: Schedule, plant: Plant, pilot: Pilot, clock: Clock, alive: Callable[[], None] = lambda: None
) -> Flight:
    """`alive` is called at each control tick. A RigError is raised only if it comes before the flight."""
    scenario, orders, times = plan.scenario, table(plan.orders), plan.times.tolist()
    events, role = list(reversed(scenario.events)), scenario.first_pilot
    stopped_as, fault, flying = Ending.COMPLETED, "", False
    try:
        pilot.prepare()
        flying = True
        with clock.running(len(times)):
            for number, (time, next_time) in enumerate(itertools.pairwise(times)):
                while events and events[-1].at < time + 1e-9:
                    event = events.pop()
                    role = event.engage or role
                    plant.apply(event)
                if number % plan.ticks_per_command == 0:
                    alive()
                    pilot.send(time, plant.sense(), orders[:, number], role)
                plant.advance(pilot.poll())
                if number % _LOOK_UP_EVERY == 0 and plant.all_ended():
                    break
                clock.wait_until(next_time)
    except PilotFault as error:
        if isinstance(error.__cause__, InputError):  # its files have changed, which says nothing of how it flies
            raise error.__cause__ from None
        stopped_as, fault = Ending.PILOT_FAULT, str(error)
    except RigError as error:
        if not flying:
            raise
        stopped_as, fault = Ending.CUT_SHORT, str(error)
    finally:
        pilot.finish()

    ending, end_time = plant.endings()
    ending = np.where(ending == Ending.COMPLETED, stopped_as, ending)
    recorded = plant.recording()
    flown = plan.times[: recorded["position"].shape[1]]
    setpoint = plan.orders.setpoint
    for name, value in zip(("position", "velocity", "acceleration", "attitude", "rates"), setpoint, strict=True):
        recorded[f"{name}_setpoint"] = table(value)[:, : len(flown)]
    # A command saturates at the controller's limit or at the real actuator's, whichever comes first.
    lows, highs = zip(command_range(case.vehicle), command_range(scenario.actual), strict=True)
    low, high = leaves(map_leaves(np.maximum, *lows)), leaves(map_leaves(np.minimum, *highs))
    starts = [*(float(point.at) for point in scenario.setpoint), math.inf]
    return Flight(
        {name: Channel(flown, values) for name, values in recorded.items()},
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
