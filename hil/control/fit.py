"""Checks a policy against its manifest and a vehicle, before it flies."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hil.control.estimator import Estimate, Estimator
from hil.control.networks import Network
from hil.control.nominal import Nominal
from hil.control.observation import Observation
from hil.control.policy import Learned, loading
from hil.control.stage import first_demand
from hil.maths.rotation import Quat, from_euler
from hil.maths.scalar import GRAVITY
from hil.maths.tree import map_leaves
from hil.maths.vector import UP, Vec3
from hil.spec.airframe import no_measurements
from hil.spec.errors import FieldError, InputError
from hil.spec.model import field_error
from hil.spec.signals import Orders, Preview, Setpoint
from hil.spec.usercode import describe
from hil.spec.vehicle import Vehicle

MAX_OBSERVATION = 8192
_TOLERANCE = 1e-4
_PROBED = 5  # vehicles: a count that no vector, quaternion or set of rotors is likely to have
# How Python, NumPy and torch say that arrays do not go together.
_ABOUT_SHAPES = re.compile(r"(Value|Index|Runtime)Error: .*(shape|dimension|\bsize|values to unpack)")


class Misbehaves(InputError):
    """The policy failed when called. That is the policy's fault, not its files': it may fly, and fail there."""


def check_sizes(policy: Learned, vehicle: Vehicle) -> None:
    """What can be told without calling the policy."""
    try:
        policy.manifest.check_against(vehicle)
    except FieldError as error:
        raise field_error(policy.written, error.path, str(error)) from None
    inputs = policy.manifest.observation_size(vehicle)
    if inputs > MAX_OBSERVATION:
        raise field_error(
            policy.written, ["inputs"], f"these come to over {MAX_OBSERVATION} values. Shorten the history."
        )
    if isinstance(policy.model, Path):
        with loading(f"{policy.model.name} could not be loaded", "Export it again.", policy.written.place):
            model = policy.exported()
        if model.observation_size not in (None, inputs):
            shape = " × ".join(str(size or "any") for size in model.inputs[0].shape)
            message = f"these come to {inputs} values on {vehicle.name}, and the model takes {shape}. "
            raise field_error(policy.written, ["inputs"], message + "Make them agree, with a batch of 1 or any size.")


def check_fit(policy: Learned, vehicle: Vehicle, loaded: Callable[[], None] = lambda: None) -> None:
    """`loaded` is called once the slow part is over."""
    check_sizes(policy, vehicle)
    remedy = "Its factory takes no arguments and returns a callable, whose reset(), if any, takes the batch size."
    with loading(f"{policy.name} could not be built", remedy, policy.written.place):
        policy.network(1)
    loaded()
    try:
        _probe(policy, vehicle)
    except Misbehaves:
        _replay_examples(policy, vehicle, policy.network(1))  # it may yet fly, but not with other weights
        raise
    _replay_examples(policy, vehicle, policy.network(1))


def hovering(nominal: Nominal, position: Vec3, velocity: Vec3, attitude: Quat, rates: Vec3) -> Estimate:
    """An estimate of this state, with the rotors carrying the weight."""
    vehicle = nominal.vehicle
    estimate = Estimator(nominal).start(no_measurements(vehicle))[0]
    hover = (nominal.speed_for(estimate.mass.mass * GRAVITY / len(vehicle.rotors)),) * len(vehicle.rotors)
    tilts = map_leaves(lambda _: 0.0, estimate.actuators.tilts)
    actuators = estimate.actuators._replace(speeds=hover, tilts=tilts)
    return estimate._replace(
        position_world=position,
        velocity_world=velocity,
        attitude=attitude,
        rates_body=rates,
        specific_force_body=UP * GRAVITY,
        actuators=actuators,
        command=actuators,
    )


def _near_hover(policy: Learned, vehicle: Vehicle) -> np.ndarray:
    """Observations that could occur, as (vehicles, inputs): a policy may rightly refuse any others."""
    manifest, nominal = policy.manifest, Nominal(vehicle, policy.manifest.rate)
    # Spread evenly, and without numpy.random, which takes as long to import as this whole check.
    position, velocity, angles, rates = 0.05 * np.sin(np.arange(12 * _PROBED) ** 2).reshape(4, 3, _PROBED)
    estimate = hovering(nominal, Vec3(*position), Vec3(*velocity), from_euler(*angles), Vec3(*rates))
    orders = Orders(Setpoint(), (Preview(),) * len(manifest.lookaheads), 0.0)
    demand = first_demand(orders, estimate, (0.0,) * manifest.action_size(vehicle))
    stage = Observation(nominal, manifest, policy.name)
    _, demand = stage.step(
        stage.start(estimate), estimate, demand._replace(force_body=UP * estimate.mass.mass * GRAVITY)
    )
    return np.stack([np.broadcast_to(value, _PROBED) for value in demand.observation], axis=1).astype(np.float32)


def _second_answer(policy: Learned, vehicle: Vehicle, observations: np.ndarray) -> np.ndarray:
    """From a reset. The second tick is the first to use a memory."""
    try:
        network = policy.network(len(observations))
        network(observations.copy())
        answer = np.array(network(observations.copy()), float)
    except (Exception, SystemExit) as error:
        text, place = describe(error)
        if isinstance(policy.model, Path) or _ABOUT_SHAPES.match(text):
            message = f"these come to {observations.shape[1]} values on {vehicle.name}, and given shape "
            message += f"{observations.shape} {policy.name} raised {text}{f' at {place}' if place else ''}. "
            raise field_error(policy.written, ["inputs"], message + "Make the shapes agree.") from None
        raise Misbehaves(f"{policy.name} raised {text} near hover. Fix it.", place or policy.written.place) from None
    wanted = (len(observations), policy.manifest.action_size(vehicle))
    if answer.shape != wanted:
        message = (
            f"these come to {wanted[1]} values on {vehicle.name}, so a batch of {wanted[0]} needs shape {wanted}, "
        )
        raise field_error(
            policy.written, ["outputs"], message + f"and the policy returns {answer.shape}. Make them agree."
        )
    return answer


def _probe(policy: Learned, vehicle: Vehicle) -> None:
    observations = _near_hover(policy, vehicle)
    batch, again, alone = (
        _second_answer(policy, vehicle, part) for part in (observations, observations, observations[1:2])
    )
    if not all(np.isfinite(answer).all() for answer in (batch, again, alone)):
        raise Misbehaves(f"{policy.name} returns NaN or infinity near hover. Check its weights.", policy.written.place)
    if not np.allclose(batch, again, _TOLERANCE / 10, _TOLERANCE / 100):
        problem = "from one reset to the next. Use the mean action, not a sample, and keep no state across flights."
    elif not np.allclose(batch[1], alone, 10 * _TOLERANCE, 10 * _TOLERANCE):
        problem = "in a batch and alone. Use the mean action, not a sample, and keep each vehicle's memory apart."
    else:
        return
    raise InputError(f"{policy.name} answers the same input differently {problem}", policy.written.place)


def _replay_examples(policy: Learned, vehicle: Vehicle, network: Network) -> None:
    """In order and from a reset, so that they also test a recurrent policy's memory."""
    sizes = policy.manifest.observation_size(vehicle), policy.manifest.action_size(vehicle)
    for index, example in enumerate(policy.manifest.examples):
        if (len(example.input), len(example.output)) != sizes:
            raise field_error(policy.written, ["examples", index], "give {} inputs and {} outputs.".format(*sizes))
        with loading(f"{policy.name} failed on example {index}", "Fix it.", policy.written.place):
            answer = np.array(network(np.array([example.input], np.float32)), float).reshape(sizes[1])
        if not np.allclose(answer, example.output, _TOLERANCE, _TOLERANCE):
            message = f"the policy answers {answer.round(4).tolist()}. Check the weights, or record the example again."
            raise field_error(policy.written, ["examples", index], message)
