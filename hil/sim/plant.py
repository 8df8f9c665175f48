"""The simulator: a batch of vehicles, advanced one tick at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.recorder import Recorder
from hil.maths.tree import leaves
from hil.physics.airframe import Command
from hil.sim import faults, instruments, setup, surroundings, tick
from hil.sim.fault_setup import faults_of, with_room_for
from hil.sim.layout import Layout, lay_out
from hil.sim.setup import Trim
from hil.sim.tick import Due, Fate, Truth
from hil.spec.cases import Case
from hil.spec.conditions import Event
from hil.spec.signals import Measurements, Setpoint
from hil.spec.trials import Trials

LONGEST_STEP = 0.001
_DRIFT_EVERY = 10  # updates of the surroundings; the IMU's bias moves slowly
_ENDING = Fate._fields.index("ending")


class Timeline(NamedTuple):
    tick: float  # s; at most 10 ms, and a whole number of them to a control period
    ticks: int | None  # None where the end is not known, and then nothing is recorded


class Simulator:
    def __init__(
        self,
        case: Case,
        trials: Trials,
        timeline: Timeline,
        reference: Setpoint,
        trim: Trim,
        longest_step: float = LONGEST_STEP,
    ) -> None:
        self._scenario = trials.applied_to(case.scenario)
        self._count, self._tick = len(trials), timeline.tick
        self._steps = math.ceil(timeline.tick / longest_step - 1e-9)
        self._dt = timeline.tick / self._steps
        self._ticks = self._updates = 0
        start = lay_out(case, trials, reference, trim, self._tick, self._dt)
        self._faults = self._block(faults_of(self._scenario, start, self._tick))
        self._store(with_room_for(self._faults.shape, start))
        self._compile()
        self._length = timeline.ticks
        self._start_recording()
        self._look()

    def _start_recording(self) -> None:
        if self._length is None:
            self._record: Callable[[], None] = lambda: None
        else:
            self._recorder = Recorder(self._truth, self._length + 1)
            self._record = self._recorder.add

    def _block(self, values: Any) -> Block[Any]:
        return Block(values, self._count)

    def _store(self, start: Layout) -> None:
        block = self._block
        self._frame, self._now = start.airframe, start.world
        self._airframe, self._world, self._rules = map(block, (start.airframe, start.world, start.rules))
        self._sensors, self._liquid, self._pack = map(block, (start.instruments, start.liquid, start.pack))
        self._state, self._conditions, self._weather = map(block, (start.state, start.conditions, start.weather))
        self._history, self._command, self._queue = map(block, (start.history, start.command, start.queue))
        self._tally, self._fate, self._measurements = map(block, (start.tally, start.fate, start.measurements))
        self._due, self._time = block(Due(start.command, start.command, 0.0)), block(0.0)
        self._truth: Block[Truth] = block(tick.blank_truth(start.command, start.liquid, start.pack))

    def _compile(self) -> None:
        airframe, world, rules, sensors = self._airframe, self._world, self._rules, self._sensors
        state, conditions, tally, history = self._state, self._conditions, self._tally, self._history
        liquid, pack, weather, fate = self._liquid, self._pack, self._weather, self._fate

        Native(instruments.powered_on, [sensors, history, self._time], [history])()
        if weather.rows > 1:
            Native(surroundings.first_weather, [world, weather], [weather])()
        self._surround = [
            Native(surroundings.blow, [airframe, world, state, weather, conditions], [weather, conditions])
        ]
        if self._faults.shape.walls:
            self._surround.append(self._with_faults(faults.near_walls, [airframe, state, conditions], [conditions]))
        if self._faults.shape.sags:
            self._surround.append(self._with_faults(faults.discharge_sagging, [world, pack, tally], [pack]))
        elif pack.rows:
            self._surround.append(Native(surroundings.discharge, [world, pack, tally], [pack]))
        draining = setup.drains(self._scenario)
        if draining or any(event.attach or event.drop for event in self._scenario.events):
            self._weigh = Native(surroundings.weigh, [airframe, world, liquid, state, conditions], [state, conditions])
        if draining:
            self._surround += [Native(surroundings.drain, [airframe, world, liquid], [liquid]), self._weigh]
        self._drift = Native(
            partial(instruments.drift, dt=_DRIFT_EVERY * surroundings.PERIOD), [sensors, history, self._time], [history]
        )
        self._dispatch = Native(
            partial(tick.dispatch, tick=self._tick, steps=self._steps),
            [rules, world, pack, fate, self._command, self._time, self._queue, tally, conditions],
            [self._queue, self._due, tally, conditions],
        )
        self._step = Native(
            partial(tick.substep, dt=self._dt),
            [airframe, conditions, self._due, state, tally],
            [state, tally],
            self._steps,
        )
        observe = partial(tick.observe, tick=self._tick)
        seen = [airframe, sensors, rules, conditions, state, tally, self._command, liquid, pack, self._time]
        kept = [history, fate, self._measurements]
        self._observe = Native(observe, [*seen, *kept], [*kept, self._truth])
        self._compile_faults()

    def _with_faults(self, function: Callable[..., Any], reads: list[Block[Any]], writes: list[Block[Any]]) -> Native:
        return Native(function, [self._faults, self._time, *reads], writes)

    def _compile_faults(self) -> None:
        """Those that act at every tick: between dispatching a command and the step, and around observing."""
        planned, fate, measurements = self._faults.shape, self._fate, self._measurements
        self._impair: list[Native] = []
        self._see: list[Callable[[], None]] = [self._observe]
        if leaves(planned.rotors):
            healthy = self._block(self._frame)
            self._impair.append(self._with_faults(faults.impair, [healthy, self._due], [self._airframe, self._due]))
        if planned.walls:
            vehicle: list[Block[Any]] = [self._airframe, self._state, self._conditions]
            self._see.append(self._with_faults(faults.touch_walls, [*vehicle, fate], [fate]))
        if leaves(planned.of_sensors):
            before, mislead = self._block(measurements.shape), partial(faults.mislead, tick=self._tick)
            self._see.insert(0, partial(np.copyto, before.data, measurements.data))
            self._see.append(self._with_faults(mislead, [self._sensors, fate, before, measurements], [measurements]))

    def _look(self) -> None:
        self._time.data.fill(self._ticks * self._tick)
        for kernel in self._see:
            kernel()
        self._record()

    def _vehicle(self) -> tuple[Block[Any], ...]:
        return self._state, self._history, self._command, self._queue, self._tally, self._measurements, self._truth

    def take_over(self, other: "Simulator") -> None:
        """Go on with the vehicle as `other` leaves it. Time, air, load, battery and noise stay this one's own."""
        for mine, theirs in zip(self._vehicle(), other._vehicle(), strict=True):
            mine.data[:] = theirs.data
        self._start_recording()
        self._record()

    def truth(self) -> Block[Truth]:
        return self._truth

    def sense(self) -> Block[Measurements]:
        return self._measurements

    def apply(self, event: Event) -> None:
        self._now = setup.after_event(self._now, event, self._ticks * self._tick, self._scenario, self._frame)
        self._world.write(self._now)
        if event.attach or event.drop:
            self._weigh()

    def advance(self, command: Block[Command]) -> None:
        self._command.data[:] = command.data
        if self._updates * surroundings.PERIOD < (self._ticks + 0.5) * self._tick:
            for update in self._surround:
                update()
            self._updates += 1
            if self._updates % _DRIFT_EVERY == 0:
                self._drift()
        self._dispatch()
        for kernel in self._impair:
            kernel()
        self._step()
        self._ticks += 1
        self._look()

    def all_ended(self) -> bool:
        first_ended = self._fate.data[0, _ENDING, 0]  # which mostly settles it, and spares the wall clock a copy
        return bool(first_ended and self._fate.read_table()[_ENDING].all())

    def all_landed(self) -> bool:
        """In a scenario that lands."""
        return bool(self._fate.read().landed.all())

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        """For each trial: its Ending so far, and the time up to which it flew."""
        fate = self._fate.read()
        return fate.ending.astype(int), fate.end_time.astype(float)

    def recording(self) -> dict[str, np.ndarray]:
        """By signal, as (parts, ticks, trials)."""
        return self._recorder.by_field()
