"""Checks a policy against its manifest and a vehicle, before it flies."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hil.control.networks import Network
from hil.control.policy import Learned, loading
from hil.spec.errors import FieldError, InputError
from hil.spec.model import field_error
from hil.spec.vehicle import Vehicle

MAX_OBSERVATION = 8192
_TOLERANCE = 1e-4
_PROBED = 3  # vehicles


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
            wanted = policy.exported().observation_size
        if wanted not in (None, inputs):
            message = f"these come to {inputs} values on {vehicle.name}, and the model takes {wanted}. Make them agree."
            raise field_error(policy.written, ["inputs"], message)


def check_fit(policy: Learned, vehicle: Vehicle, loaded: Callable[[], None] = lambda: None) -> None:
    """`loaded` is called once the slow part is over."""
    check_sizes(policy, vehicle)
    with loading(f"{policy.name} could not be built", "Its factory takes no arguments.", policy.written.place):
        policy.network(1)
    loaded()
    _probe(policy, vehicle)
    _replay_examples(policy, vehicle, policy.network(1))


def _probe(policy: Learned, vehicle: Vehicle) -> None:
    inputs, outputs = policy.manifest.observation_size(vehicle), policy.manifest.action_size(vehicle)
    ticks = np.random.default_rng(0).uniform(-0.1, 0.1, (2, _PROBED, inputs)).astype(np.float32)

    def last_answer(observations: np.ndarray) -> np.ndarray:
        network = policy.network(observations.shape[1])
        return [np.array(network(tick.copy()), float) for tick in observations][-1]

    try:
        batch, single = last_answer(ticks), last_answer(ticks[:, 1:2])
    except (Exception, SystemExit):
        return  # if it raises in flight too, that fails its scenario
    if batch.shape != (_PROBED, outputs):
        message = f"{_PROBED} vehicles like {vehicle.name} need shape {(_PROBED, outputs)} for these, "
        raise field_error(
            policy.written, ["outputs"], message + f"and the policy returns {batch.shape}. Make them agree."
        )
    if np.isfinite(batch).all() and not np.allclose(batch[1], single, 10 * _TOLERANCE, 10 * _TOLERANCE):
        raise InputError(
            f"{policy.name} answers the same input differently in a batch and alone. Use the mean action, not a "
            "sample, and keep each vehicle's memory apart.",
            policy.written.place,
        )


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
