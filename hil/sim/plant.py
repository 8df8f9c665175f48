"""The simulator: a batch of vehicles, advanced one tick at a time."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.recorder import Recorder
from hil.kernel.trace import shape_of
from hil.maths.scalar import GRAVITY, Scalar
from hil.maths.tree import map_leaves
from hil.maths.vector import UP, ZERO, symmetric
from hil.physics import air
from hil.physics.airframe import Command, Conditions, State, at_rest, step
from hil.physics.body import Wrench
from hil.physics.contact import Legs
from hil.physics.delay import queue_length
from hil.physics.tank import Slosh
from hil.sim import instruments, setup, surroundings, tick
from hil.sim.instruments import History, Inertial
from hil.sim.noise import key_of
from hil.sim.surroundings import Pack, Tally, Weather
from hil.sim.tick import Due, Fate, Truth
from hil.spec.airframe import airframe_of, no_measurements
from hil.spec.cases import Case
from hil.spec.conditions import Charge, Event, Liquid
from hil.spec.signals import Measurements, Setpoint
from hil.spec.trials import Trials

LONGEST_STEP = 0.001
_DRIFT_EVERY = 10  # updates of the surroundings; the IMU's bias moves slowly

# Each rotor's thrust and tilt for a wrench about the origin.
Trim = Callable[[Wrench], tuple[tuple[Scalar, ...], tuple[Scalar | None, ...]]]


class Timeline(NamedTuple):
    tick: float  # s; at most 10 ms, and a whole number of them to a control period
    ticks: int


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
        actual = self._scenario.actual
        self._frame = airframe_of(actual, actual.feet or case.vehicle.footprint, self._dt)
        self._ticks = self._updates = 0
        self._lay_out(trials, reference, trim)
        self._compile()
        self._recorder = Recorder(self._truth, timeline.ticks + 1)
        self._look()

    def _block(self, values: Any) -> Block[Any]:
        return Block(values, self._count)

    def _lay_out(self, trials: Trials, reference: Setpoint, trim: Trim) -> None:
        scenario, frame, block = self._scenario, self._frame, self._block
        key, rotors = key_of(trials.seed), len(frame.rotors)
        self._now = world = setup.world_of(scenario, frame, key)
        origin = setup.first_motion(scenario, frame, reference)
        rules = setup.rules_of(scenario, frame, reference, origin.position_world)
        sensors = setup.instruments_of(scenario, frame, key)

        tank, liquid, sloshing = scenario.tank or Liquid(), None, False
        if frame.tank and scenario.actual.tank:
            liquid = tank.fill * frame.tank.capacity
            sloshing = scenario.actual.tank.slosh if tank.slosh is None else tank.slosh
        state = State(origin, at_rest(rules.lowest), Slosh(ZERO, ZERO) if sloshing else None)
        calm = Conditions(
            frame.dry._replace(center=ZERO),
            symmetric(ZERO),
            Legs(0.0, 0.0),
            ZERO,
            (ZERO,) * rotors,
            (1.0,) * rotors,
            ZERO,
            ZERO,
            None,
        )
        state, conditions = surroundings.weigh(frame, world, liquid, state, calm)

        if scenario.initial.on_ground:
            command = map_leaves(lambda _: 0.0, rules.lowest)
        else:
            hover = map_leaves(lambda leaf: leaf[0].astype(float), reference.attitude).matrix().z
            weight = hover * (conditions.mass.mass * GRAVITY)
            thrusts, tilts = trim(Wrench(weight, conditions.mass.center.cross(weight)))
            coefficients = tuple(np.maximum(rotor.thrust_coefficient, 1e-30) for rotor in frame.rotors)
            speeds = map_leaves(lambda thrust, coefficient: np.sqrt(thrust / coefficient), thrusts, coefficients)
            command = map_leaves(np.clip, Command(speeds, tilts), rules.lowest, rules.highest)
        state = state._replace(drives=at_rest(command))
        _, readings = step(frame, conditions, state, command, self._dt)

        resting = Inertial(origin.rates_body, origin.attitude.matrix().T @ (UP * GRAVITY))
        length = partial(setup.history_length, self._tick)
        history = History(
            (resting,) * length(sensors.imu),
            (origin.position_world,) * length(sensors.mocap),
            (origin.attitude,) * length(sensors.mocap, sensors.ahrs.timing if sensors.ahrs else sensors.mocap),
            Inertial(ZERO, ZERO),
        )
        dryden = None if world.turbulence is None else air.dryden_start([0.0] * 5)
        charge = (scenario.battery or Charge()).charge

        self._airframe, self._world, self._rules, self._sensors = map(block, (frame, world, rules, sensors))
        self._state, self._conditions, self._history = map(block, (state, conditions, history))
        self._liquid, self._time, self._command = map(block, (liquid, 0.0, command))
        self._weather = block(Weather(0.0, dryden, (ZERO,) * rotors if world.fan else None))
        self._pack = block(Pack(charge, 0.0, 1.0, 1.0) if world.battery else None)
        self._queue = block((command,) * queue_length(float(np.max(rules.delay)), self._tick))
        self._due = block(Due(command, command, 0.0))
        self._tally = block(Tally(1.0, readings.specific_force_body, 0.0, readings))
        self._fate = block(Fate(0.0, 0.0, 0.0, 0.0))
        self._measurements: Block[Measurements] = block(no_measurements(scenario.actual))
        self._draining = liquid is not None and (
            np.any(tank.drain) or any(e.drain is not None for e in scenario.events)
        )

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
        if pack.rows:
            self._surround.append(Native(surroundings.discharge, [world, pack, tally], [pack]))
        if self._draining or any(event.attach or event.drop for event in self._scenario.events):
            self._weigh = Native(surroundings.weigh, [airframe, world, liquid, state, conditions], [state, conditions])
        if self._draining:
            self._surround += [Native(surroundings.drain, [airframe, world, liquid], [liquid]), self._weigh]
        self._drift = Native(
            partial(instruments.drift, dt=_DRIFT_EVERY * surroundings.PERIOD), [sensors, history, self._time], [history]
        )
        self._dispatch = Native(
            partial(tick.dispatch, tick=self._tick, steps=self._steps),
            [rules, world, pack, fate, self._command, self._queue, tally],
            [self._queue, self._due, tally],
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
        self._truth: Block[Truth] = self._block(shape_of(observe, *seen, *kept)[-1])
        self._observe = Native(observe, [*seen, *kept], [*kept, self._truth])

    def _look(self) -> None:
        self._time.data.fill(self._ticks * self._tick)
        self._observe()
        self._recorder.add()

    def sense(self) -> Block[Measurements]:
        return self._measurements

    def apply(self, event: Event) -> None:
        self._now = setup.after_event(self._now, event, self._scenario, self._frame)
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
        self._step()
        self._ticks += 1
        self._look()

    def endings(self) -> tuple[np.ndarray, np.ndarray]:
        """For each trial: its Ending so far, and the time up to which it flew."""
        fate = self._fate.read()
        return fate.ending.astype(int), fate.end_time.astype(float)

    def recording(self) -> dict[str, np.ndarray]:
        """By signal, as (parts, ticks, trials)."""
        return self._recorder.by_field()
