"""The sprayer paper's plant: vehicles that only rotate, with first-order rotors at hover throttle and no delay."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.control.action import Action
from hil.control.estimator import Estimate, Estimator
from hil.control.nominal import Nominal
from hil.control.observation import Observation
from hil.control.stage import Allocation, Stage, first_demand, run_stages
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.trace import shape_of
from hil.learn.recipes import Recipe
from hil.learn.setting import manifest_of
from hil.maths.rotation import Quat, from_euler
from hil.maths.scalar import GRAVITY, Scalar
from hil.maths.vector import UP, ZERO, Vec3, symmetric
from hil.physics.actuator import first_order
from hil.physics.airframe import Command, State, at_rest, step, still_air
from hil.physics.body import Mass, Motion
from hil.spec.airframe import no_measurements
from hil.spec.signals import Orders, Setpoint

EPISODE_TICKS = 500
ANGLE_NOISE = math.radians(1)
_SUBSTEPS = 20  # a failed actor spins up to 150 rad/s, where longer steps blow up

# The paper's ranges, over its own vehicle's empty inertia and rotor lag, so that they suit other sprayers.
_EMPTY = np.array([1.066, 0.961, 1.843])
_INERTIA_RANGE = (np.array([0.8, 0.8, 1.8]) / _EMPTY, np.array([1.7, 1.7, 2.1]) / _EMPTY)
_LAG_RANGE = (0.015 / 0.035, 0.045 / 0.035)

# Of the angle from the target and the body rates.
Reward = Callable[[Scalar, Vec3], Scalar]
Halves = tuple[Sequence[Stage], Sequence[Stage]]  # the stages before and after a network


class Start(NamedTuple):
    """An episode. Its target is level."""

    liquid: Scalar  # kg, which sets the hover throttle
    inertia: Vec3
    rotor_lag: Scalar
    attitude: Quat
    rates_body: Vec3


def random_starts(nominal: Nominal, rng: np.random.Generator, count: int, near: float = 0.0) -> Start:
    """Attitudes are uniform, but for a share of `near` that are mostly far within 30° of the target."""
    vehicle, turns = nominal.vehicle, rng.normal(size=(4, count))
    close, size = rng.random(count) < near, rng.random(count) ** 2
    turns[0] = np.where(close, np.linalg.norm(turns[1:], axis=0) / np.tan(math.radians(15) * size + 1e-6), turns[0])
    return Start(
        rng.uniform(0, vehicle.full_mass - vehicle.mass, count),
        vehicle.inertia * Vec3(*rng.uniform(*_INERTIA_RANGE, size=(count, 3)).T),
        vehicle.motor.mean_lag * rng.uniform(*_LAG_RANGE, size=count),
        Quat(*turns).unit(),
        Vec3(*rng.uniform(-1, 1, (3, count))) * np.where(close, size, 1.0),
    )


def policy_stages(recipe: Recipe) -> Halves:
    nominal, manifest = recipe.nominal, manifest_of(recipe)
    return [Observation(nominal, manifest, "policy")], [Action(nominal, manifest, "policy"), Allocation(nominal)]


class _Carried(NamedTuple):
    state: State
    estimate: Estimate
    before: tuple[Any, ...]  # the stages' memories
    after: tuple[Any, ...]


class _Equations:
    def __init__(self, nominal: Nominal, stages: Halves, reward: Reward) -> None:
        self._nominal, self._reward = nominal, reward
        self._before, self._after = stages

    def _mass(self, start: Start) -> Mass:
        return self._nominal.mass_with(start.liquid)._replace(inertia=symmetric(start.inertia))

    def _estimate(self, start: Start, state: State, noise: Vec3) -> Estimate:
        """Unfiltered, as in the paper: the attitude has noise and the rest is exact."""
        motion = state.motion
        sensed = no_measurements(self._nominal.vehicle)._replace(
            gyro_body=motion.rates_body, actuators=state.drives.values(), tank_liquid=start.liquid
        )
        estimate, _ = Estimator(self._nominal).start(sensed)
        return estimate._replace(
            attitude=motion.attitude @ from_euler(*noise),
            angular_acceleration_body=motion.angular_acceleration_body,
            mass=self._mass(start),
            rotor_lag=start.rotor_lag,
        )

    def _run(self, stages: Sequence[Stage], memory: Any, estimate: Estimate, action: Vec3) -> tuple[Any, Any]:
        demand = first_demand(Orders(Setpoint(), (), 1.0), estimate, action)
        return run_stages(stages, memory, estimate, demand._replace(force_body=UP * (estimate.mass.mass * GRAVITY)))

    def _observe(self, carried: _Carried, action: Vec3) -> tuple[Any, ...]:
        before, demand = self._run(self._before, carried.before, carried.estimate, action)
        motion = carried.state.motion
        _, exact = self._run(self._before, carried.before, carried.estimate._replace(attitude=motion.attitude), action)
        angle = motion.attitude.rotation_vector().norm()
        outcome = (self._reward(angle, motion.rates_body), angle)
        return carried._replace(before=before), demand.observation, exact.observation, outcome

    def begin(self, start: Start, noise: Vec3) -> tuple[Any, ...]:
        motion = Motion(ZERO, ZERO, ZERO, start.attitude, start.rates_body, ZERO, ZERO)
        state = State(motion, at_rest(self._nominal.lowest), None)
        _, hover = self._run([Allocation(self._nominal)], (None,), self._estimate(start, state, noise), ZERO)
        state = state._replace(drives=at_rest(hover.command))
        estimate = self._estimate(start, state, noise)
        before, after = (tuple(stage.start(estimate) for stage in half) for half in (self._before, self._after))
        return self._observe(_Carried(state, estimate, before, after), ZERO)

    def act(self, carried: _Carried, action: Vec3) -> tuple[_Carried, Command]:
        after, demand = self._run(self._after, carried.after, carried.estimate, action)
        return carried._replace(after=after), demand.command

    def turn(self, start: Start, carried: _Carried, command: Command) -> tuple[_Carried]:
        dt, whole = self._nominal.dt / _SUBSTEPS, self._nominal.airframe
        frame = whole._replace(
            propeller=whole.propeller._replace(drag=0.0, inflow=0.0, inertia=0.0),
            motor=whole.motor._replace(response=first_order(start.rotor_lag, start.rotor_lag, dt)),
            feet=(),
        )
        state, _ = step(frame, still_air(whole, self._mass(start)), carried.state, command, dt)
        pinned = state.motion._replace(
            position_world=ZERO, lost_world=ZERO, velocity_world=ZERO, acceleration_world=ZERO
        )
        return (carried._replace(state=state._replace(motion=pinned)),)

    def look(self, start: Start, noise: Vec3, carried: _Carried, action: Vec3) -> tuple[Any, ...]:
        return self._observe(carried._replace(estimate=self._estimate(start, carried.state, noise)), action)


class Gimbal:
    """A batch of them, compiled. The angles that a controller sees are off by up to `noise` about each axis."""

    def __init__(
        self,
        nominal: Nominal,
        stages: Halves,
        reward: Reward,
        start: Start,
        rng: np.random.Generator,
        noise: float = ANGLE_NOISE,
    ) -> None:
        count, equations = np.size(start.liquid), _Equations(nominal, stages, reward)
        self._rng, self._reach = rng, noise
        self._start, self._noise, self._action = Block(start, count), Block(ZERO, count), Block(ZERO, count)
        given: list[Block[Any]] = [self._start, self._noise]
        results = [Block(shape, count) for shape in shape_of(equations.begin, *given)]
        self._carried, self._observation, self._exact, self._outcome = results
        self._begin = Native(equations.begin, given, results)
        carried, command = self._carried, Block(nominal.lowest, count)
        self._tick = (
            Native(equations.act, [carried, self._action], [carried, command]),
            Native(equations.turn, [self._start, carried, command], [carried], _SUBSTEPS),
            Native(equations.look, [*given, carried, self._action], results),
        )
        self.restart(start)

    def _draw_noise(self) -> None:
        self._noise.data[:] = self._rng.uniform(-self._reach, self._reach, self._noise.data.shape)

    def restart(self, start: Start) -> None:
        self._start.write(start)
        self._draw_noise()
        self._begin()

    def step(self, action: np.ndarray) -> np.ndarray:
        """One control tick with actions of (vehicles, 3). Returns the rewards."""
        self._action.write_table(action.T)
        self._draw_noise()
        for kernel in self._tick:
            kernel()
        return self._outcome.read_table()[0]

    @property
    def observation(self) -> np.ndarray:
        return self._observation.read_table().T

    @property
    def exact_observation(self) -> np.ndarray:
        """Without the noise."""
        return self._exact.read_table().T

    @property
    def angle(self) -> np.ndarray:
        """The true one, from the target."""
        return self._outcome.read_table()[1]

    @property
    def state(self) -> State:
        return self._carried.read().state

    @property
    def memory(self) -> list[np.ndarray]:
        """Everything that changes, to save or to overwrite."""
        return [block.data for block in (self._start, self._carried, self._observation, self._exact, self._outcome)]
