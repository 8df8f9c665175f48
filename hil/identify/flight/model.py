"""The simulator's own physics, driven by recorded commands and held to as much of the recorded motion as is asked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hil.identify.flight.parameters import EARLIEST, LATEST, voltage_exponent_of, with_values
from hil.identify.flight.track import TICK, Windows, ticks
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.maths.rotation import LEVEL, Quat
from hil.maths.scalar import Scalar, exp, log, maximum, where
from hil.maths.tree import map_leaves, rebuild
from hil.maths.vector import UP, ZERO, Vec3
from hil.physics.airframe import Airframe, Command, Conditions, State, at_rest, step, still_air
from hil.physics.battery import NOMINAL_CELL_VOLTAGE, supplied_speed
from hil.physics.body import Motion, shifted
from hil.physics.delay import interpolated, pushed, queue_length
from hil.spec.airframe import airframe_of, command_range
from hil.spec.vehicle import Vehicle

WARM_UP = ticks(0.5)  # in which the rotors forget the speed that they were started at
_STEPS = 3  # to a tick
_EARLY = ticks(-EARLIEST)
_HEIGHT = 100.0  # m, so that no foot touches


class Hover(NamedTuple):
    """The mean command and voltage. The thrust coefficient holds there, whatever the exponents are."""

    speed: Scalar
    voltage: Scalar


class _Supply(NamedTuple):
    hover: Hover
    command_power: Scalar
    voltage_power: Scalar  # beyond what the simulator's battery does
    top_speed: Scalar
    governed: Scalar
    nominal_voltage: Scalar | None
    ticks_late: Scalar


class _Sample(NamedTuple):
    velocity_world: Vec3
    attitude: Quat
    rates_body: Vec3
    command: Command
    voltage: Scalar
    holds_velocity: Scalar
    holds_attitude: Scalar


class Reached(NamedTuple):
    """At the start of each tick, before it is set to the recording."""

    travel_world: Vec3  # since the velocity was last held
    velocity_world: Vec3
    rates_body: Vec3


def _powered(supply: _Supply, command: Command, voltage: Scalar) -> Command:
    def bent(ratio: Scalar, power: Scalar) -> Scalar:
        return exp(log(maximum(ratio, 1e-6)) * power)

    hover, speeds = supply.hover, []
    for asked in command.speeds:
        speed = hover.speed * bent(asked / hover.speed, supply.command_power)
        if supply.nominal_voltage is not None:
            speed = supplied_speed(speed, supply.top_speed, voltage / supply.nominal_voltage, supply.governed)
        speeds.append(speed * bent(voltage / hover.voltage, supply.voltage_power))
    return command._replace(speeds=tuple(speeds))


def _begin_tick(
    supply: _Supply, conditions: Conditions, sample: _Sample, queue: tuple[Command, ...], state: State
) -> tuple[tuple[Command, ...], State, Command, Reached]:
    def held(holds: Scalar, recorded: Any, own: Any) -> Any:
        return map_leaves(lambda theirs, ours: where(holds > 0.5, theirs, ours), recorded, own)

    origin = shifted(state.motion, -conditions.mass.center)
    reached = Reached(origin.position_world - UP * _HEIGHT, origin.velocity_world, origin.rates_body)
    origin = origin._replace(
        position_world=held(sample.holds_velocity, UP * _HEIGHT, origin.position_world),
        velocity_world=held(sample.holds_velocity, sample.velocity_world, origin.velocity_world),
        attitude=held(sample.holds_attitude, sample.attitude, origin.attitude),
        rates_body=held(sample.holds_attitude, sample.rates_body, origin.rates_body),
    )
    queue = pushed(queue, sample.command)
    due = _powered(supply, interpolated(queue, supply.ticks_late), sample.voltage)
    return queue, state._replace(motion=shifted(origin, conditions.mass.center)), due, reached


def _step(airframe: Airframe, conditions: Conditions, due: Command, state: State) -> tuple[State]:
    return (step(airframe, conditions, state, due, TICK / _STEPS)[0],)


class Model:
    """Flies every window with each of `sets` sets of values."""

    def __init__(self, vehicle: Vehicle, hover: Hover, windows: Windows, sets: int = 1) -> None:
        self._vehicle, self._hover, self._sets, self._windows = vehicle, hover, sets, len(windows.source)
        signals = windows.signals
        length = signals["rates"].shape[1]
        commands = np.concatenate(
            [signals[name] for name in ("rotor_speed_command", "tilt_command") if name in signals]
        )
        commands = commands[:, np.minimum(np.arange(length) + _EARLY, length - 1)]
        voltage = signals.get("voltage", np.full((1, length, self._windows), hover.voltage))
        rows = [signals["velocity"], signals["attitude"], signals["rates"], commands, voltage]
        self._samples = np.concatenate([*rows, np.ones((2, length, self._windows))]).swapaxes(0, 1).astype(np.float32)
        self._first = rebuild(command_range(vehicle)[0], np.tile(commands[:, 0], sets)), np.tile(voltage[0, 0], sets)
        self._blocks: list[Block[Any]] = []

    def _compile(self, start: Sequence[Any]) -> None:
        count, (command, _) = self._sets * self._windows, self._first
        self._blocks = airframe, supply, conditions, queue, state = [Block(part, count) for part in start]
        self._sample = Block(_Sample(ZERO, LEVEL, ZERO, command, 0.0, 0.0, 0.0), count)
        due, self._reached = Block(command, count), Block(Reached(ZERO, ZERO, ZERO), count)
        reads: list[Block[Any]] = [supply, conditions, self._sample, queue, state]
        self._begin = Native(_begin_tick, reads, [queue, state, due, self._reached])
        self._advance = Native(_step, [airframe, conditions, due, state], [state], _STEPS)

    def _start(self, sets: Sequence[Mapping[str, float]], trim: np.ndarray) -> list[Any]:
        values = {name: np.repeat([one[name] for one in sets], self._windows) for name in sets[0]}
        vehicle, battery = with_values(self._vehicle, values), self._vehicle.battery
        airframe = airframe_of(vehicle, vehicle.footprint[:1], TICK / _STEPS)
        in_file = voltage_exponent_of(vehicle)
        supply = _Supply(
            self._hover,
            values["command_exponent"] / 2,
            (values.get("voltage_exponent", in_file) - in_file) / 2,
            vehicle.motor.max_speed,
            float(bool(battery and battery.governed)),
            battery.cells * NOMINAL_CELL_VOLTAGE if battery else None,
            values["delay"] / TICK + _EARLY,
        )
        conditions = still_air(airframe, airframe.dry)._replace(
            push_world=Vec3(*trim[:3]) * vehicle.mass, push_torque_body=airframe.dry.inertia @ Vec3(*trim[3:])
        )
        command, voltage = self._first
        motion = Motion(UP * _HEIGHT, ZERO, ZERO, LEVEL, ZERO, ZERO, ZERO)
        state = State(motion, at_rest(_powered(supply, command, voltage)), None)
        return [airframe, supply, conditions, (command,) * queue_length(LATEST - EARLIEST, TICK), state]

    def fly(
        self,
        sets: Sequence[Mapping[str, float]],
        release: int | None = None,
        holds_attitude: bool = True,
        trim: np.ndarray | None = None,
    ) -> np.ndarray:
        """The leaves of Reached, as (9, ticks, sets, windows).

        The motion is set to the recording at each tick up to `release`, and the attitude after it too if it is held.
        `trim` adds accelerations to each window: three in the world, and three about the body's axes.
        """
        start = self._start(sets, np.zeros(6) if trim is None else np.tile(trim, self._sets))
        if not self._blocks:
            self._compile(start)
        for block, part in zip(self._blocks, start, strict=True):
            block.write(part)
        reached = []
        for tick, sample in enumerate(self._samples):
            table = np.tile(sample, self._sets)
            if release is not None and tick > release:
                table[-2], table[-1] = 0.0, holds_attitude
            self._sample.write_table(table)
            self._begin()
            self._advance()
            reached.append(self._reached.read_table())
        return np.stack(reached, axis=1).reshape(9, -1, self._sets, self._windows)
