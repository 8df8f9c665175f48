"""The simulator, with one rotor's speed taken from outside."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from hil.devices.bench.supervision import TO_NOTICE
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.maths.scalar import Scalar, maximum, where
from hil.physics.actuator import FirstOrder, Moving
from hil.physics.airframe import Airframe, Command, Conditions, State
from hil.sim import tick
from hil.sim.plant import Simulator
from hil.sim.surroundings import Tally
from hil.sim.tick import Due, Rules

Part = TypeVar("Part")


def _with(parts: tuple[Part, ...], index: int, part: Part) -> tuple[Part, ...]:
    return (*parts[:index], part, *parts[index + 1 :])


def _for_the_stand(rules: Rules, *others: Any, rotor: int, own_delay: float, **timing: Any) -> tuple[Scalar]:
    """The real rotor brings the vehicle's delay with it, so its command waits only for what a scenario adds."""
    _, due, _, _ = tick.dispatch(rules._replace(delay=maximum(rules.delay - own_delay, 0.0)), *others, **timing)
    return (due.later.speeds[rotor],)


def _substep(
    airframe: Airframe,
    conditions: Conditions,
    due: Due,
    speed: Scalar,
    state: State,
    tally: Tally,
    rotor: int,
    dt: float,
) -> tuple[State, Tally]:
    """The model's motor gets the command that takes it to `speed` in one step, so the body feels it accelerate."""
    before, response = state.drives.speeds[rotor].value, airframe.motor.response
    rate = (speed - before) / dt
    if isinstance(response, FirstOrder):
        error = rate / where(rate > 0.0, response.rising, response.falling)
    else:
        error = rate * (1.0 - response.rate_kept) / response.rate_per_error
    earlier, later = (command._replace(speeds=_with(command.speeds, rotor, before + error)) for command in due[:2])
    drives = state.drives._replace(speeds=_with(state.drives.speeds, rotor, Moving(before, rate)))
    due = Due(earlier, later, due.steps_to_change)
    return tick.substep(airframe, conditions, due, state._replace(drives=drives), tally, dt)


class SimulatorWithRotor(Simulator):
    """For one trial. `exchange` takes the rotor's command, and returns the speed that it has."""

    def __init__(self, *arguments: Any, rotor: int, own_delay: float, exchange: Callable[[float], float]) -> None:
        self._rotor, self._own_delay, self._exchange = rotor, own_delay, exchange
        self._ended_at = math.inf
        super().__init__(*arguments)
        self.trim = float(self._command.read().speeds[rotor][0])

    def _compile(self) -> None:
        super()._compile()
        self._wanted, self._real = self._block(0.0), self._block(0.0)
        self._peek = Native(
            partial(_for_the_stand, rotor=self._rotor, own_delay=self._own_delay, tick=self._tick, steps=self._steps),
            [
                *(self._rules, self._world, self._pack, self._fate, self._command),
                *(self._time, self._queue, self._tally, self._conditions),
            ],
            [self._wanted],
        )
        self._step = Native(
            partial(_substep, rotor=self._rotor, dt=self._dt),
            [self._airframe, self._conditions, self._due, self._real, self._state, self._tally],
            [self._state, self._tally],
            self._steps,
        )

    def all_ended(self) -> bool:
        """After a crash the rotor keeps its command for a moment, so that a stall which caused it comes to light."""
        if super().all_ended():
            self._ended_at = min(self._ended_at, self._ticks * self._tick)
        return self._ticks * self._tick > self._ended_at + 1.5 * TO_NOTICE

    def advance(self, command: Block[Command]) -> None:
        self._command.data[:] = command.data
        if self._ended_at == math.inf:
            self._peek()
        self._real.data.fill(self._exchange(self._wanted.data.item(0)))
        super().advance(command)
