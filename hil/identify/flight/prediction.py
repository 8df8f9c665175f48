"""How far from the recorded position the simulator ends up, from many starts along a flight."""

from typing import NamedTuple

import numpy as np

from hil.identify.flight.model import WARM_UP, Hover, Model
from hil.identify.flight.parameters import Values
from hil.identify.flight.track import TICK, Track, ticks, windows_of
from hil.spec.vehicle import Vehicle

HORIZONS = (0.1, 0.5)  # s
GUESS = "constant_velocity"
_TRIMMING = ticks(1.0)
_BEFORE, _AHEAD, _APART = WARM_UP + _TRIMMING, ticks(max(HORIZONS)), ticks(0.1)
_SPARE = ticks(0.03)  # for a command that the log stamps late
_MOST_STARTS = 500


class Given(NamedTuple):
    """What a prediction gets besides the starting state, the motor commands and the voltage."""

    label: str
    attitude: bool
    trimmed: tuple[int, ...]  # the accelerations that are corrected by their mean miss in the second before


GIVEN = {
    "attitude": Given("recorded attitude, vertical trim", True, (2,)),
    "trimmed_commands": Given("commands, vertical and torque trim", False, (2, 3, 4, 5)),
    "commands": Given("commands alone", False, ()),
}


class Prediction(NamedTuple):
    """RMS position errors at each tick ahead."""

    starts: int
    guess: np.ndarray
    errors: dict[str, dict[str, np.ndarray]]  # by what is given, and then by model


def predict(vehicle: Vehicle, hover: Hover, track: Track, models: dict[str, Values]) -> Prediction:
    windows = windows_of([track], _BEFORE + _AHEAD + 1 + _SPARE, _APART, _MOST_STARTS)
    ahead, signals = slice(_BEFORE, _BEFORE + _AHEAD + 1), windows.signals
    travel = signals["position"][:, ahead] - signals["position"][:, _BEFORE, None]

    def error(predicted: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(np.mean(np.sum((predicted - travel) ** 2, axis=0), axis=1)))

    model, motion = Model(vehicle, hover, windows), np.concatenate([signals["velocity"], signals["rates"]])
    errors: dict[str, dict[str, np.ndarray]] = {key: {} for key in GIVEN}
    for name, values in models.items():
        missed = (motion - model.fly([values])[3:, :, 0])[:, WARM_UP + 1 : _BEFORE + 1].mean(axis=1) / TICK
        for key, given in GIVEN.items():
            trim = missed * np.isin(np.arange(6), given.trimmed)[:, None]
            predicted = model.fly([values], _BEFORE, given.attitude, trim)[:3, ahead, 0]
            predicted[:, 0] = 0.0
            errors[key][name] = error(predicted)
    steady = signals["velocity"][:, _BEFORE, None] * (TICK * np.arange(_AHEAD + 1))[:, None]
    return Prediction(len(windows.source), error(steady), errors)
