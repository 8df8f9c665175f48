"""For each kind of vehicle: what its policy reads and commands, and what it is trained to do."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.control.nominal import Nominal
from hil.learn.conditions import Conditions
from hil.learn.episode import Outcome
from hil.maths.scalar import GRAVITY, Scalar, clip, log, maximum, minimum, sign, sqrt, tanh, wrap
from hil.maths.tree import leaves
from hil.maths.vector import ZERO, Vec3, each
from hil.physics.body import Wrench
from hil.run.casting import check_controllable
from hil.spec.vehicle import Vehicle, read_vehicle

RATE = 100.0  # Hz, as in both papers


def _softened(vector: Vec3, floor: float) -> Scalar:
    """A length that is smooth at zero."""
    return sqrt(vector.dot(vector) + floor * floor)


def _tempered(loss: Scalar) -> Scalar:
    """Rough moments would otherwise outweigh quiet ones so far that precision and smoothness were never learnt."""
    return 2.0 * sqrt(0.3 * loss)


def _mean_square(values: list[Scalar]) -> Scalar:
    return sum(value * value for value in values) / len(values)


def _attitude_errors(outcome: Outcome) -> tuple[Vec3, Vec3]:
    """Of the angles and of the rates, in body axes."""
    turn = outcome.setpoint.attitude.inverse() @ outcome.truth.attitude
    return turn.rotation_vector(), outcome.truth.rates - turn.matrix().T @ outcome.setpoint.rates_body


def _velocity_miss(outcome: Outcome, gain: float, fastest: float) -> Vec3:
    """Against a reference that closes on the target in proportion, limited by tanh (the OMAV paper's Eq. 1)."""
    error = outcome.truth.position - outcome.setpoint.position_world
    closing = each(tanh, error * (gain / fastest)) * fastest
    return outcome.truth.velocity - outcome.setpoint.velocity_world + closing


@dataclass(frozen=True)
class Recipe:
    vehicle: Vehicle
    vehicle_file: Path
    rotor_gusts: bool = True
    actuation_weight: float = 1.0  # times the usual

    hidden: tuple[int, ...] = (128, 128)
    steps: int = 12_000_000
    window: int = 80  # ticks that a gradient reaches back
    batch: int = 80
    attitude_only = False
    bounded = False  # by a tanh on the outputs

    @property
    def nominal(self) -> Nominal:
        return Nominal(self.vehicle, RATE)

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.vehicle_file, self.attitude_only, self.rotor_gusts)

    @property
    def manifest(self) -> dict[str, Any]:
        return {"name": f"{self.vehicle.name}.onnx", "vehicles": [self.vehicle.name], "rate": RATE, **self.interface()}

    def interface(self) -> dict[str, Any]:
        raise NotImplementedError

    def differenced(self) -> list[tuple[int, int, float]]:
        """(input, earlier input, factor): the network gets their scaled difference in place of the earlier one."""
        return []

    def loss(self, outcome: Outcome) -> Scalar:
        raise NotImplementedError


def _errors(position: float, attitude: float, velocity: float, rates: float) -> list[dict[str, Any]]:
    """The four errors in body axes, then the last two as they were a tick ago. Each over its typical size."""
    speeds = [
        {"signal": "velocity_error", "frame": "body", "std": velocity},
        {"signal": "rates_error", "std": rates},
    ]
    return [
        {"signal": "position_error", "frame": "body", "clip": 1.0, "std": position},
        {"signal": "attitude_error", "as": "rotation_vector", "std": attitude},
        *speeds,
        *({**speed, "ticks_ago": 1} for speed in speeds),
    ]


@dataclass(frozen=True)
class TiltRotor(Recipe):
    """The OMAV paper's end-to-end pose policy: 51-256-128-64-12 with six arms."""

    hidden: tuple[int, ...] = (256, 128, 64)
    steps: int = 28_000_000
    window: int = 56
    batch: int = 96

    def interface(self) -> dict[str, Any]:
        hover = self.vehicle.mass * GRAVITY / len(self.vehicle.rotors)
        return {
            "inputs": [
                {"signal": "tilt", "as": "sin_cos"},
                {"signal": "rotor_thrust", "mean": hover, "std": 0.6 * hover},
                *_errors(0.04, 0.04, 0.15, 0.3),
                {"signal": "gravity"},
                {"signal": "previous_action", "std": 0.3},
            ],
            "outputs": [
                {"command": "tilt_rate", "clip": 1, "scale": "6 rad/s"},
                {"command": "rotor_speed_rate", "clip": 1, "scale": "10000 rpm/s"},
            ],
        }

    def differenced(self) -> list[tuple[int, int, float]]:
        first = 3 * len(self.vehicle.rotors) + 6
        return [(first + i, first + 6 + i, 4.0) for i in range(6)]

    def posture_loss(self, outcome: Outcome) -> Scalar:
        """The distance from the model-based allocation. An arm with next to no thrust has no best angle."""
        nominal, truth = self.nominal, outcome.truth
        lift = outcome.setpoint.attitude.matrix().z * (self.vehicle.mass * GRAVITY)
        thrusts, tilts = nominal.allocator.allocate(Wrench(lift, ZERO))
        hover = self.vehicle.mass * GRAVITY / len(thrusts)
        misses = [
            wrap(tilt - best) * clip(4 * thrust / hover - 0.5, 0.0, 1.0)
            for tilt, best, thrust in zip(leaves(truth.tilt_command), leaves(tilts), thrusts, strict=True)
        ]
        # The paper's loss leaves the thrusts free to drift apart without changing the wrench.
        misses += [(nominal.thrust_at(w) - f) / hover for w, f in zip(truth.rotor_speed_command, thrusts, strict=True)]
        return sqrt(sum(miss * miss for miss in misses) + 0.04)

    def velocity_loss(self, outcome: Outcome) -> Scalar:
        angles, rates = _attitude_errors(outcome)
        turning = rates + each(tanh, angles * 12.0)
        return _softened(_velocity_miss(outcome, 10.0, 1.2), 0.005) + 0.5 * _softened(turning, 0.01)

    def actuation_loss(self, outcome: Outcome) -> Scalar:
        """A Gaussian's log-likelihood near zero, as in the paper, with tails that allow a large correction."""
        knee = 0.3**2
        return knee * sum(log(1.0 + action * action / knee) for action in outcome.action) / len(outcome.action)

    def loss(self, outcome: Outcome) -> Scalar:
        effort = 0.02 * self.posture_loss(outcome) + 7.0 * self.actuation_weight * self.actuation_loss(outcome)
        return _tempered(self.velocity_loss(outcome) + effort)


@dataclass(frozen=True)
class Multirotor(Recipe):
    """From the pose to rotor accelerations, for any vehicle that leans."""

    def interface(self) -> dict[str, Any]:
        vehicle = self.vehicle
        hover = float(self.nominal.speed_for(vehicle.mass * GRAVITY / len(vehicle.rotors)))
        speeds = {"mean": hover, "std": 0.12 * hover}
        return {
            "inputs": [
                *_errors(0.08, 0.12, 0.25, 0.8),
                {"signal": "gravity", "mean": [0, 0, -1], "std": 0.2},
                {"signal": "acceleration_setpoint", "frame": "body", "std": 2.0},
                {"signal": "specific_force", "mean": [0, 0, GRAVITY], "std": 2.0},
                {"signal": "rotor_speed", **speeds},
                {"signal": "rotor_speed_command", **speeds},
                {"signal": "previous_action", "std": 0.3},
            ],
            "outputs": [{"command": "rotor_speed_rate", "clip": 1, "scale": 10 * hover}],
        }

    def differenced(self) -> list[tuple[int, int, float]]:
        return [(6 + i, 12 + i, 4.0) for i in range(6)]

    def loss(self, outcome: Outcome) -> Scalar:
        angles, rates = _attitude_errors(outcome)
        turning = Vec3(0.1 * rates.x, 0.1 * rates.y, 0.3 * (rates.z + tanh(3.0 * angles.z)))
        tracking = _softened(_velocity_miss(outcome, 6.0, 1.5), 0.005) + _softened(turning, 0.01)
        return _tempered(tracking + self.actuation_weight * _mean_square(list(outcome.action)))


@dataclass(frozen=True)
class Sprayer(Recipe):
    """The sprayer paper's extended-state attitude policy, 11-128-128-3, which is told its inertia and rotor lag."""

    steps: int = 18_000_000
    window: int = 60
    batch: int = 128
    attitude_only = True
    bounded = True

    def interface(self) -> dict[str, Any]:
        nominal = self.nominal
        empty = self.vehicle.inertia
        full = nominal.mass_with(nominal.airframe.tank.capacity if nominal.airframe.tank else None).inertia.diagonal()
        lag = self.vehicle.motor.mean_lag
        return {
            "takes": "attitude",
            "inputs": [
                {"signal": "attitude_error", "as": "wxyz", "mean": [1, 0, 0, 0], "std": [0.3, 0.03, 0.03, 0.05]},
                {"signal": "rates_error", "std": [0.5, 0.5, 0.25]},
                {"signal": "inertia", "mean": leaves((empty + full) * 0.5), "std": leaves(empty * 0.3)},
                {"signal": "rotor_lag", "mean": lag, "std": 0.4 * lag},
            ],
            "outputs": [{"command": "torque", "clip": 1, "per": "maximum"}],
        }

    def loss(self, outcome: Outcome) -> Scalar:
        """The angle left, and the distance from a path that closes it as fast as each axis can still stop."""
        angles, rates = _attitude_errors(outcome)
        heaviest = self.nominal.mass_with(self.vehicle.full_mass - self.vehicle.mass).inertia.diagonal()
        hardest = each(lambda torque, inertia: torque / inertia, self.nominal.authority, heaviest)

        def closing(angle: Scalar, acceleration: float, share: float) -> Scalar:
            stoppable = sqrt(maximum(2 * share * acceleration * abs(angle), 1e-9))
            return sign(angle) * minimum(7.0 * math.sqrt(acceleration) * abs(angle), stoppable)

        # Uneven rotors take a large part of the little yaw torque that there is.
        miss = rates + each(closing, angles, hardest, Vec3(0.9, 0.9, 0.45))
        tracking = sum(sqrt(part * part + 1e-4) for part in miss) + 6.0 * angles.norm()
        return tracking + 0.02 * self.actuation_weight * _mean_square(list(outcome.action))


def recipe_for(vehicle: Vehicle, file: Path, **choices: Any) -> Recipe:
    """A vehicle with a tank gets the sprayer paper's policy, and one that need not lean gets the OMAV paper's."""
    if not Nominal(vehicle, RATE).leans:
        return TiltRotor(vehicle, file, **choices)
    return (Sprayer if vehicle.tank else Multirotor)(vehicle, file, **choices)


def read_recipe(name: str, **choices: Any) -> Recipe:
    """For the user's vehicle, by name or file."""
    vehicle, written = read_vehicle(name, Path.cwd())
    check_controllable(vehicle, written)
    return recipe_for(vehicle, written.place.file.absolute(), **choices)
