"""Compares how a policy and the vehicle's PID answer small errors near hover. Nothing flies."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from hil.control.chain import around_network, complete
from hil.control.fit import hovering
from hil.control.nominal import Nominal
from hil.control.policy import Controller, Learned, find_controller
from hil.control.stage import first_demand, run_stages
from hil.maths.rotation import from_euler
from hil.maths.scalar import GRAVITY
from hil.maths.tree import leaves
from hil.maths.vector import Vec3
from hil.spec.signals import Orders, Preview, Setpoint
from hil.spec.vehicle import Vehicle

HEADINGS = (0.0, math.pi / 2)  # east and north: at any one heading, some frames look alike
_ERRORS = {
    **{f"an error in {axis}": 0.01 for axis in "xyz"},  # m
    **{f"speed along {axis}": 0.02 for axis in "xyz"},  # m/s
    **{f"an error in {angle}": 0.005 for angle in ("roll", "pitch", "yaw")},  # rad
    **{f"a {angle} rate": 0.02 for angle in ("roll", "pitch", "yaw")},  # rad/s
}
_SIZES = np.diag(list(_ERRORS.values()))
_STATES = np.tile(np.hstack([_SIZES, -_SIZES]), len(HEADINGS))
_YAWS = np.repeat(HEADINGS, 2 * len(_ERRORS))
_TRIM_WEIGHT = 2.0  # a wrong thrust counts as this many wrong answers
_OTHER_HEADING = 0.3
_TICKS_WITH_MEMORY = 3
_DECADES_OF_TASTE = 0.5  # by which one gain may stand out from the others, against the PID's, and be as likely


class Answers(NamedTuple):
    slopes: np.ndarray  # (headings, errors, actuators), as shares of each actuator's range
    lift: np.ndarray  # at rest at each heading, in weights


class Swap(NamedTuple):
    gain: float  # in the score
    goes_to: list[int]  # for each actuator, the one that its command suits


def _best_swap(suits: np.ndarray) -> Swap:
    has, best = linear_sum_assignment(suits, maximize=True)
    return Swap(float(suits[has, best].sum() - np.trace(suits)), best.tolist())


def _answers(controller: Controller, nominal: Nominal) -> Answers:
    position, velocity, angles, rates = (Vec3(*part) for part in _STATES.reshape(4, 3, -1))
    estimate = hovering(nominal, position, velocity, from_euler(angles.x, angles.y, angles.z + _YAWS), rates)
    previews = (Preview(),) * len(controller.lookaheads)
    orders = Orders(Setpoint(attitude=from_euler(0.0, 0.0, _YAWS)), previews, 0.0)
    before, after = around_network(complete(controller, nominal, "pose"))
    demand = first_demand(orders, estimate)
    if isinstance(controller, Learned):
        demand = demand._replace(action=(0.0,) * controller.manifest.action_size(nominal.vehicle))
        _, demand = run_stages(before, tuple(stage.start(estimate) for stage in before), estimate, demand)
        observations = np.stack(np.broadcast_arrays(_YAWS, *demand.observation)[1:], axis=1).astype(np.float32)
        network = controller.network(len(_YAWS))
        actions = [np.asarray(network(observations.copy()), float) for _ in range(_TICKS_WITH_MEMORY)]
        demand = demand._replace(action=tuple(np.nan_to_num(actions[-1]).T))
    _, demand = run_stages(after, tuple(stage.start(estimate) for stage in after), estimate, demand)
    commands = np.stack(np.broadcast_arrays(_YAWS, *leaves(demand.command))[1:], axis=1)
    shares = commands / np.subtract(leaves(nominal.highest), leaves(nominal.lowest))
    more, less = shares.reshape(len(HEADINGS), 2, len(_ERRORS), -1).swapaxes(0, 1)
    thrust = nominal.thrust_at(commands[:, : len(nominal.vehicle.rotors)]).reshape(len(HEADINGS), 2 * len(_ERRORS), -1)
    return Answers(more - less, thrust.sum(axis=2).mean(axis=1) / (estimate.mass.mass * GRAVITY))


class Reflexes:
    """Any controller that hovers pushes back on each error in roughly the same direction."""

    def __init__(self, vehicle: Vehicle, rate: float) -> None:
        self._nominal = Nominal(vehicle, rate)
        self._wanted = _answers(find_controller("pid", vehicle), self._nominal).slopes

    def _agreement(self, policy: Learned) -> tuple[np.ndarray, np.ndarray]:
        """How well each actuator's answers would suit each actuator, by heading and error; and the lift."""
        # A history that starts from zeros would look like a jolt.
        steady = replace(policy, manifest=policy.manifest.model_copy(update={"history_start": "repeat"}))
        slopes, lift = _answers(steady, self._nominal)
        size, wanted_size = (np.linalg.norm(s, axis=2, keepdims=True) + 1e-9 for s in (slopes, self._wanted))
        decades = np.log10(size / wanted_size)
        odd = abs(decades - np.median(decades, axis=1, keepdims=True))
        plausible = 1 / (1 + np.maximum(odd - _DECADES_OF_TASTE, 0) ** 2)
        return np.einsum("hei,hej->heij", plausible * slopes / size, self._wanted / wanted_size), lift

    def score(self, policy: Learned) -> tuple[float, dict[str, Swap]]:
        """Up to 12; and the best order of the rotors, and of the tilts."""
        agreement, lift = self._agreement(policy)
        rotors, trim = len(self._nominal.vehicle.rotors), _TRIM_WEIGHT * np.minimum(abs(lift - 1), 1)
        # A policy that insists on one heading may be saturated at the other, which then counts for less.
        promise = [_best_swap(suits).gain + np.trace(suits) for suits in agreement.sum(axis=1)] - trim
        weights = np.where(np.arange(len(HEADINGS)) == promise.argmax(), 1 - _OTHER_HEADING, _OTHER_HEADING)
        suits = np.einsum("h,heij->ij", weights, agreement)
        swaps = {"rotors": _best_swap(suits[:rotors, :rotors]), "tilts": _best_swap(suits[rotors:, rotors:])}
        return float(np.trace(suits) - weights @ trim), swaps

    def oddities(self, policy: Learned) -> list[str]:
        agreement, lifts = self._agreement(policy)
        cosines = np.einsum("heii->he", agreement)
        liveliest = abs(cosines).sum(axis=1).argmax()
        along, lift = dict(zip(_ERRORS, cosines[liveliest], strict=True)), float(lifts[liveliest])
        kinds = {
            "it makes these worse": [error for error, cosine in along.items() if cosine < -0.1],
            "it does nothing useful about": [error for error, cosine in along.items() if abs(cosine) <= 0.1],
        }
        said = [f"at rest it commands {lift:.2g} times the vehicle's weight"] * (abs(lift - 1) > 0.25)
        return said + [f"{what}: {', '.join(errors)}" for what, errors in kinds.items() if errors]
