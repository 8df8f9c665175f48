"""Trials as plain data, and how they are drawn.

A draw depends on the run's seed, the scenario's id, the trial's index and the field alone.
"""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from hil.spec.document import canonical_path, split_path
from hil.spec.model import value_at, with_value
from hil.spec.scenario import Scenario
from hil.spec.units import Measure, Quantity, Scales

DEFAULT_SEED = 1
CUT = 3.0  # normal draws stop at this many standard deviations, so that they stay possible
_NORMAL = NormalDist()
_SHARED = ("duration", "settle", "expect", "vary", "at", "index", "control_rate", "variation", "controllers")
_OWN_DURATION = re.compile(r"events\.\d+\.(?!blackout|reboot)\w+\.duration")  # of a fault, a push or a gust


class Distribution(NamedTuple):
    shape: str
    parameters: tuple[float, ...]

    def quantile(self, shares: np.ndarray) -> np.ndarray:
        if self.shape == "choice":
            return np.array(self.parameters)[(shares * len(self.parameters)).astype(int)]
        first, second = self.parameters
        if self.shape == "uniform":
            return first + (second - first) * shares
        tail = _NORMAL.cdf(-CUT)
        return first + second * np.array([_NORMAL.inv_cdf(p) for p in (tail + shares * (1 - 2 * tail)).tolist()])


def is_shared(path: str) -> bool:
    """Whether all the trials of a batch must have the same value there."""
    if _OWN_DURATION.fullmatch(path):
        return False
    return any(step in _SHARED for step in split_path(path))


def distribution(scenario: Scenario, path: str, written: Any, scales: Scales) -> Distribution:
    """One entry of `vary`. Raises ValueError with the remedy."""
    steps = split_path(path)
    if is_shared(path):
        raise ValueError("all trials share this field. Use 'for_each' to fly several values of it.")
    if steps[0] == "initial" and steps[-1] in ("roll", "pitch", "yaw"):
        standing = scenario.initial.on_ground and steps[-1] != "yaw"
        if standing or scenario.initial.attitude == "random":
            raise ValueError(f"'{'on_ground' if standing else 'attitude: random'}' sets this already. Remove one.")
    nominal = value_at(scenario, steps)
    if not isinstance(nominal, Measure):
        raise ValueError("this is not a single number. For a vector, name a part, as in 'payload.offset.x'.")
    quantity = nominal.quantity
    shape, values = next(iter(written.items())) if isinstance(written, dict) and len(written) == 1 else ("", [])
    if not isinstance(values, list) or not (
        len(values) == 2 if shape in ("uniform", "normal") else shape == "choice" and values
    ):
        raise ValueError("write {uniform: [low, high]}, {normal: [mean, deviation]} or {choice: [a, b, ...]}.")
    if shape == "normal":
        mean, deviation = quantity.parse(values[0], scales), Quantity(quantity.kind, low=0).parse(values[1], scales)
        for side in (-CUT, CUT):
            quantity.checked(mean + side * deviation, f"a draw {CUT:g} deviations from the mean")
        return Distribution(shape, (float(mean), float(deviation)))
    parsed = tuple(float(quantity.parse(value, scales)) for value in values)
    if shape == "uniform" and parsed[0] > parsed[1]:
        raise ValueError("the range is empty. Put the lower value first.")
    return Distribution(shape, parsed)


@dataclass(frozen=True)
class Trials:
    """Columns with one entry per trial."""

    index: np.ndarray
    seed: np.ndarray
    values: dict[str, np.ndarray]  # by field path, in SI

    def __len__(self) -> int:
        return len(self.index)

    def applied_to(self, scenario: Scenario) -> Scenario:
        """The scenario with an array in place of each number that varies."""
        for path, column in self.values.items():
            scenario = with_value(scenario, split_path(path), column)
        return scenario

    def only(self, scenario: Scenario) -> Scenario:
        """The scenario with the plain numbers of the one trial that this holds."""
        for path, column in self.values.items():
            scenario = with_value(scenario, split_path(path), column.item())
        return scenario

    def scaled(self, scenario: Scenario, factors: Mapping[str, float]) -> "Trials":
        """With the numbers at these paths multiplied, where the scenario has them."""
        values = dict(self.values)
        for path, factor in factors.items():
            with suppress(ValueError):
                values[path] = factor * values.get(path, np.full(len(self), value_at(scenario, split_path(path))))
        return Trials(self.index, self.seed, values)

    def take(self, which: np.ndarray | slice) -> "Trials":
        return Trials(
            self.index[which], self.seed[which], {path: column[which] for path, column in self.values.items()}
        )

    def singly(self) -> Iterator["Trials"]:
        return (self.take(slice(i, i + 1)) for i in range(len(self)))


def joined(parts: Sequence[Trials]) -> Trials:
    index, seed = (np.concatenate([getattr(part, name) for part in parts]) for name in ("index", "seed"))
    return Trials(
        index, seed, {path: np.concatenate([part.values[path] for part in parts]) for path in parts[0].values}
    )


def _scatter(scenario: Scenario) -> Iterator[tuple[str, float, bool]]:
    """Each number in which the real vehicle differs from its file, by how much, and whether that is a share of it."""
    variation = scenario.actual.variation
    found = [("actual.mass", variation.mass, True)]
    for axis in range(3):
        found.append((f"actual.inertia.{axis}", variation.inertia, True))
        found.append((f"actual.center_of_mass.{axis}", variation.center_of_mass, False))
    found += [(f"actual.rotors.{i}.strength", variation.thrust, True) for i in range(len(scenario.actual.rotors))]
    return (entry for entry in found if entry[1])


def scattered(scenario: Scenario) -> Iterator[tuple[str, Distribution]]:
    for path, deviation, relative in _scatter(scenario):
        nominal = float(value_at(scenario, split_path(path)))
        yield path, Distribution("normal", (nominal, deviation * nominal if relative else deviation))


def draw(scenario: Scenario, varied: dict[str, Distribution], scenario_id: str, seed: int, indices: range) -> Trials:
    def words(source: str) -> np.ndarray:
        digest = hashlib.sha256(f"{seed}\n{scenario_id}\n{source}".encode()).digest()
        stream = np.random.Philox(key=int.from_bytes(digest[:16], "little"), counter=indices.start)
        return np.asarray(stream.random_raw(4 * len(indices)))[::4]  # four words to each count

    def shares(source: str) -> np.ndarray:
        return (words(source) >> 11) / 2.0**53

    values = {}
    for path, spread in varied.items():
        canonical = canonical_path(path)
        values[canonical] = spread.quantile(shares(canonical))

    for path, deviation, relative in _scatter(scenario):
        nominal = values.get(path, value_at(scenario, split_path(path)))
        offset = Distribution("normal", (0.0, deviation)).quantile(shares(f"variation {path}"))
        values[path] = nominal * (1 + offset) if relative else nominal + offset
    if scenario.initial.attitude == "random":
        values["initial.roll"] = math.tau * (shares("initial.roll") - 0.5)
        values["initial.pitch"] = np.arcsin(2 * shares("initial.pitch") - 1)
        values["initial.yaw"] = math.tau * (shares("initial.yaw") - 0.5)
    return Trials(np.array(indices), words("noise") >> 16, values)
