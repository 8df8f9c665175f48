"""Everything that the plant holds for a batch of trials, as it is at the start."""

from typing import NamedTuple

import numpy as np

from hil.maths.scalar import Scalar
from hil.physics.airframe import Airframe, Command, Conditions, State, at_rest, step
from hil.physics.delay import queue_length
from hil.sim import setup
from hil.sim.instruments import History, Instruments
from hil.sim.noise import key_of
from hil.sim.surroundings import Pack, Tally, Weather, World, loaded_pack
from hil.sim.tick import Fate, Rules
from hil.spec.airframe import airframe_of, no_measurements
from hil.spec.cases import Case
from hil.spec.conditions import Charge
from hil.spec.signals import Measurements, Setpoint
from hil.spec.trials import Trials


class Layout(NamedTuple):
    airframe: Airframe
    world: World
    rules: Rules
    instruments: Instruments
    liquid: Scalar | None
    pack: Pack | None
    state: State
    conditions: Conditions
    weather: Weather
    history: History
    command: Command
    queue: tuple[Command, ...]
    tally: Tally
    fate: Fate
    measurements: Measurements


def lay_out(case: Case, trials: Trials, reference: Setpoint, trim: setup.Trim, tick: float, dt: float) -> Layout:
    scenario, key = trials.applied_to(case.scenario), key_of(trials.seed)
    frame = airframe_of(scenario.actual, scenario.actual.feet or case.vehicle.footprint, dt)
    world = setup.world_of(scenario, frame, key)
    origin = setup.first_motion(scenario, frame, reference)
    rules = setup.rules_of(scenario, frame, reference, origin.position_world)
    sensors = setup.instruments_of(scenario, frame, key)
    liquid = setup.first_liquid(scenario, frame)
    state, conditions = setup.first_state(scenario, frame, world, liquid, origin)
    if not scenario.initial.on_ground:
        state = state._replace(drives=at_rest(setup.hover_command(frame, conditions.mass, reference, rules, trim)))
    command = state.drives.values()
    _, readings = step(frame, conditions, state, command, dt)
    charge = (scenario.battery or Charge()).charge
    return Layout(
        frame,
        world,
        rules,
        sensors,
        liquid,
        world.battery and loaded_pack(world.battery, charge, readings.shaft_power, 0.0),
        state,
        conditions,
        setup.blank_weather(world, len(frame.rotors)),
        setup.first_history(sensors, origin, tick),
        command,
        (command,) * queue_length(float(np.max(rules.delay)), tick),
        Tally(1.0, readings.specific_force_body, 0.0, readings),
        Fate(0.0, 0.0, 0.0, 0.0),
        no_measurements(scenario.actual),
    )
