"""Fits the model's accelerations along recorded flights to the recorded ones."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hil.identify.findings import Estimate, Findings, jackknife_error, student
from hil.identify.flight.model import WARM_UP, Hover, Model
from hil.identify.flight.parameters import AXES, INERTIAS, PATHS, Parameter, Values, parameters_of, with_values
from hil.identify.flight.track import TICK, Track, Windows, ticks, windows_of
from hil.maths.rotation import Quat
from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP, Vec3
from hil.spec.document import Section
from hil.spec.errors import InputError, Place
from hil.spec.model import validate
from hil.spec.vehicle import FlyableVehicle, Vehicle

_PIECE = ticks(1.5)
_SMOOTHING, _EVERY = ticks(0.1), ticks(0.025)
_FEWEST_PIECES, _MOST_PIECES = 4, 200
_NUDGE = 3e-3
_WELL_EXPLAINED = 0.75  # of an acceleration's variance
_FINEST = 0.01  # of a value: what resampling a log can do to it
_QUIETEST = 1e-3  # m/s² or rad/s²
_WORST_VERTICAL_MISS = 0.1 * GRAVITY
_VERTICAL = AXES.index("vertical")


def _smoothing() -> np.ndarray:
    """From the ticks of a piece to its samples."""
    offsets = np.arange(_PIECE + _SMOOTHING) - np.arange(0, _PIECE, _EVERY)[:, None]
    weights = np.sin(np.pi * np.clip(offsets / _SMOOTHING, 0, 1)) ** 2
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Pieces:
    """Accelerations in body axes, as (axes, samples, sets, pieces). The first three are specific forces."""

    def __init__(self, vehicle: Vehicle, hover: Hover, windows: Windows, sets: int) -> None:
        self.windows, self._model, self._weights = windows, Model(vehicle, hover, windows, sets), _smoothing()
        signals = {name: values[:, WARM_UP:, None] for name, values in windows.signals.items()}
        self._motion = np.concatenate([signals["velocity"], signals["rates"]])
        self._to_body = Quat(*(signals["attitude"][:, 1:] + signals["attitude"][:, :-1])).unit().matrix().T
        felt = signals.get("specific_force")
        self._recorded = self._accelerations(self._motion, None if felt is None else (felt[:, 1:] + felt[:, :-1]) / 2)
        self._flights = [windows.source == source for source in np.unique(windows.source)]
        self.recorded = self._trimmed(self._recorded)

    def _accelerations(self, reached: np.ndarray, specific_force: np.ndarray | None = None) -> np.ndarray:
        change = (reached[:, 1:] - self._motion[:, :-1]) / TICK
        change[:3] = self._to_body @ (Vec3(*change[:3]) + UP * GRAVITY) if specific_force is None else specific_force
        return np.moveaxis(np.tensordot(self._weights, change, (1, 1)), 0, 1)

    def _flown(self, sets: list[Values]) -> np.ndarray:
        return self._accelerations(self._model.fly(sets)[3:, WARM_UP:])

    def _trimmed(self, accelerations: np.ndarray) -> np.ndarray:
        """Without the constants that unequal rotors, a tilted sensor or another battery add. The mean thrust stays."""
        trimmed = accelerations - accelerations.mean(axis=1, keepdims=True)
        for own in self._flights:
            forces = accelerations[:3, :, :, own]
            trimmed[:3, :, :, own] = forces - forces.mean(axis=(1, 3), keepdims=True)
        trimmed[_VERTICAL] += accelerations[_VERTICAL].mean(axis=(0, 2), keepdims=True)
        return np.asarray(trimmed)

    def modelled(self, sets: list[Values]) -> np.ndarray:
        return self._trimmed(self._flown(sets))

    def thrust_ratios(self, sets: list[Values]) -> list[float]:
        """Each flight's mean thrust over the model's, with the first set."""
        recorded, modelled = self._recorded[_VERTICAL, :, 0], self._flown(sets)[_VERTICAL, :, 0]
        return [float(recorded[:, own].mean() / modelled[:, own].mean()) for own in self._flights]

    @property
    def times(self) -> np.ndarray:
        """As (samples, pieces)."""
        return np.asarray(self.windows.start + TICK * (WARM_UP + self._weights.argmax(axis=1)[:, None]))


class _Solution(NamedTuple):
    values: Values
    modelled: np.ndarray  # as (axes, samples, pieces)
    margins: Values  # half-intervals


def _margins(slopes: np.ndarray, misses: np.ndarray, source: np.ndarray) -> np.ndarray:
    """From (pieces, samples, parameters) and (pieces, samples): the wider of how pieces and how flights differ."""
    norms = np.linalg.norm(slopes, axis=(0, 1)) + 1e-300
    slopes = slopes / norms
    error = jackknife_error(list(slopes), list(misses), np.eye(len(norms)))
    margins = student(len(slopes) - 1) * error
    if len(flights := np.unique(source)) > 1:
        own_slopes = [slopes[source == flight].reshape(-1, len(norms)) for flight in flights]
        own_misses = [misses[source == flight].ravel() for flight in flights]
        margins = np.maximum(margins, 2 * jackknife_error(own_slopes, own_misses, np.eye(len(norms))))
    return np.where(norms > 1e-6, margins / norms, np.inf)


def _solve(
    pieces: Pieces, known: dict[str, Parameter], start: Values, free: list[str], weights: np.ndarray
) -> _Solution:
    scales, lows, highs = (np.array([getattr(known[name], key) for name in free]) for key in ("scale", "low", "high"))
    latest: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def named(scaled: np.ndarray) -> Values:
        return start | dict(zip(free, map(float, scaled * scales), strict=True))

    def residuals(scaled: np.ndarray) -> np.ndarray:
        # One batch gives the slopes too. Its size is fixed, so the sets that are spare repeat the first.
        modelled = pieces.modelled([named(row) for row in scaled + _NUDGE * np.eye(len(known) + 1, len(free), -1)])
        misses = ((modelled - pieces.recorded) * weights[:, None, None, None]).transpose(3, 0, 1, 2)
        misses = misses.reshape(-1, len(known) + 1)
        latest[scaled.tobytes()] = (misses[:, 1 : len(free) + 1] - misses[:, :1]) / _NUDGE, modelled[:, :, 0].copy()
        return misses[:, 0]

    # The optimiser cannot leave a bound that it starts on.
    first = np.clip([start[name] for name in free] / scales, lows / scales + 0.02, highs / scales - 0.02)
    bounds = lows / scales, highs / scales
    best = least_squares(residuals, first, lambda x: latest[x.tobytes()][0], bounds, ftol=1e-4, xtol=1e-4, max_nfev=25)
    count = len(pieces.windows.source)
    margins = _margins(best.jac.reshape(count, -1, len(free)), best.fun.reshape(count, -1), pieces.windows.source)
    return _Solution(named(best.x), latest[best.x.tobytes()][1], dict(zip(free, margins * scales, strict=True)))


@dataclass
class FlightFit(Findings):
    in_file: Values = field(default_factory=dict)
    values: Values = field(default_factory=dict)  # as fitted, and the file's where a flight does not show one
    explained: Values = field(default_factory=dict)  # the share of each axis's variance
    curves: tuple[np.ndarray, ...] = ()  # source, times, and the recorded and modelled accelerations


def _agreement(pieces: Pieces, solution: _Solution) -> tuple[np.ndarray, Values]:
    """Each axis's RMS miss, and the share of its variance that the model explains."""
    recorded = pieces.recorded[:, :, 0]
    miss = np.maximum(np.sqrt(np.mean((solution.modelled - recorded) ** 2, axis=(1, 2))), _QUIETEST)
    shares = np.maximum(1 - miss**2 / np.maximum(recorded.var(axis=(1, 2)), _QUIETEST**2), 0.0)
    return miss, dict(zip(AXES, map(float, shares), strict=True))


def _estimate(name: str, parameter: Parameter, solution: _Solution, explained: Values) -> Estimate:
    # A controller answers whatever the model leaves out, which biases a fit by about the share that is unexplained.
    share = max((explained[axis] for axis in parameter.shown_by), default=1.0)
    value, least = solution.values[name], max((1 - share) / max(share, 1e-6), _FINEST)
    return Estimate.around(value, max(solution.margins[name], abs(value) * least))


def _doubt(name: str, parameter: Parameter, found: Estimate, explained: Values) -> str:
    best = max(parameter.shown_by, key=explained.__getitem__, default=None)
    if best and explained[best] < _WELL_EXPLAINED:
        remedy = "Check --motors, or fly sharper turns" if name in INERTIAS else "Fly harder, in still air"
        return f"the best fit explains only {100 * explained[best]:.0f} % of the {best} acceleration. {remedy}."
    vague = found.vague if parameter.widest is None else not found.high - found.low < 2 * parameter.widest
    if vague:
        return "the flights do not tell it from zero, or from the other parameters. Fly more varied ones."
    if min(found.value - parameter.low, parameter.high - found.value) < _NUDGE * parameter.scale:
        return "the fit ran to the end of its range. Check the vehicle file and the log's units."
    return ""


def _impossible(vehicle: Vehicle, values: Values) -> str:
    changed = with_values(vehicle, values)
    if math.sqrt(max(changed.inertia) / changed.mass) > changed.span / 2:
        return "its mass would lie beyond its blade tips."
    whole = Section(Place(Path()))
    for key, value in changed:
        if value is not None:
            whole.put(key, value, whole.place)
    try:
        validate(FlyableVehicle, whole)
    except InputError as error:
        return error.message
    return ""


def _withdraw(fit: FlightFit, why: str, *names: str) -> None:
    withdrawn = [name for name in names if fit.estimates.pop(name, None)]
    fit.give_up(why, *withdrawn)
    fit.values |= {name: fit.in_file[name] for name in withdrawn}


def _withdraw_unsound(fit: FlightFit, vehicle: Vehicle, vertical_miss: float) -> None:
    if vertical_miss > _WORST_VERTICAL_MISS:
        why = f"the model misses the vertical acceleration by {vertical_miss:.2g} m/s². Check the vehicle and the log."
        _withdraw(fit, why, *fit.estimates)
    if (exponent := fit.estimates.get("command_exponent")) and abs(exponent.value - 2) > 0.5:
        why = f"thrust goes with the speed command to the power {exponent.value:.2g}, and not 2. Check --command."
        _withdraw(fit, why, *PATHS)
    sound: Values = {}
    # Yaw inertia rests on the torque ratio, so it is the first to be doubted.
    for group, doubted in ((["thrust_coefficient"], []), ([*INERTIAS], ["inertia_z"])):
        for names in (doubted, group):
            found = {name: fit.estimates[name].value for name in group if name in fit.estimates}
            if found and (problem := _impossible(vehicle, sound | found)):
                _withdraw(fit, f"the best fit is not physical: {problem}", *names)
        sound |= {name: fit.values[name] for name in group}


def pieces_of(tracks: list[Track]) -> Windows:
    return windows_of(tracks, WARM_UP + _PIECE + _SMOOTHING + 1, _PIECE, _MOST_PIECES)


def fit_flights(vehicle: Vehicle, hover: Hover, windows: Windows) -> FlightFit:
    if len(windows.source) < _FEWEST_PIECES:
        least = math.ceil((WARM_UP + _FEWEST_PIECES * _PIECE + _SMOOTHING) * TICK)
        raise InputError(f"a fit takes at least {least} s of flight in free air. Fly longer or higher.")
    known = parameters_of(vehicle, "voltage" in windows.signals)
    fit = FlightFit(in_file={name: parameter.nominal for name, parameter in known.items()})
    pieces = Pieces(vehicle, hover, windows, len(known) + 1)
    spread = np.maximum(pieces.recorded.std(axis=(1, 2, 3)), 0.1)
    rough = _solve(pieces, known, fit.in_file, [*known], 1 / spread)
    miss, fit.explained = _agreement(pieces, rough)

    # A rotation that the model does not explain would only drag the shared parameters off.
    unseen = {name: axis for name, axis in INERTIAS.items() if fit.explained[axis] < _WELL_EXPLAINED}
    weights = np.array([axis not in unseen.values() for axis in AXES]) / miss
    free = [name for name in known if name not in unseen]
    full = _solve(pieces, known, rough.values | {name: fit.in_file[name] for name in unseen}, free, weights)
    fit.explained |= {axis: share for axis, share in _agreement(pieces, full)[1].items() if axis not in unseen.values()}
    found = {name: _estimate(name, known[name], full if name in free else rough, fit.explained) for name in known}
    doubts = {name: _doubt(name, known[name], found[name], fit.explained) for name in known}

    # The rest must suit the values that the file keeps, so they are fitted again beside those.
    free = [name for name in known if not doubts[name] or name == "thrust_coefficient"]
    final = _solve(pieces, known, fit.in_file | {name: full.values[name] for name in free}, free, weights)
    found |= {name: _estimate(name, known[name], final, fit.explained).covering(found[name]) for name in free}
    thrust, ratios = found["thrust_coefficient"], pieces.thrust_ratios([final.values] * (len(known) + 1))
    found["thrust_coefficient"] = thrust._replace(low=thrust.low * min(*ratios, 1), high=thrust.high * max(*ratios, 1))
    for name, parameter in known.items():
        if doubt := doubts[name] or _doubt(name, parameter, found[name], fit.explained):
            fit.give_up(doubt, name)
        else:
            fit.estimates[name] = found[name]
    fit.values = {name: final.values[name] if name in fit.estimates else fit.in_file[name] for name in known}
    _withdraw_unsound(fit, vehicle, _agreement(pieces, final)[0][_VERTICAL])
    fit.curves = windows.source, pieces.times, pieces.recorded[:, :, 0], final.modelled
    return fit
