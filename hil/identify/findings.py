"""What a fit found, what it could not find, and what it would not use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hil.grade.outcome import Verdict

WIDEST = 0.3  # a half-interval beyond this share of the value says too little to be used


class Estimate(NamedTuple):
    """A value and its 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, margin: float) -> "Estimate":
        return cls(float(value), float(value - margin), float(value + margin))

    def covering(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))

    def against(self, expected: float, margin: float) -> Verdict:
        if expected - margin <= self.low and self.high <= expected + margin:
            return "pass"
        return "fail" if self.high < expected - margin or self.low > expected + margin else "inconclusive"

    @property
    def vague(self) -> bool:
        return not (self.high - self.low) / 2 < WIDEST * abs(self.value)


class Undetermined(Exception):
    """The data do not show a parameter. The message says why, and what would."""


@dataclass
class Findings:
    estimates: dict[str, Estimate] = field(default_factory=dict)
    undetermined: dict[str, str] = field(default_factory=dict)  # why each missing estimate is missing
    rejected: dict[str, int] = field(default_factory=dict)  # how many readings were left out for each reason
    notes: list[str] = field(default_factory=list)

    def reject(self, reason: str, count: int | np.integer) -> None:
        if count:
            self.rejected[reason] = self.rejected.get(reason, 0) + int(count)

    def give_up(self, why: object, *names: str) -> None:
        self.undetermined.update(dict.fromkeys(names, str(why)))

    def accept(self, name: str, found: Estimate, if_vague: str) -> None:
        if found.vague:
            self.give_up(if_vague, name)
        else:
            self.estimates[name] = found

    @contextmanager
    def attempting(self, *names: str) -> Iterator[None]:
        try:
            yield
        except Undetermined as why:
            self.give_up(why, *names)

    @property
    def gaps(self) -> list[str]:
        """What is undetermined, with each reason once."""
        names: dict[str, list[str]] = {}
        for name, why in self.undetermined.items():
            names.setdefault(why, []).append(name)
        return [f"{', '.join(group)}: {why}" for why, group in names.items()]

    @property
    def omissions(self) -> list[str]:
        return [f"{reason} ({count})" for reason, count in self.rejected.items()]


def student(freedom: float) -> float:
    """Standard errors in half a 95 % interval."""
    return float(stdtrit(max(freedom, 1.0), 0.975))


def jackknife_error(slopes: Sequence[np.ndarray], misses: Sequence[np.ndarray], gradient: np.ndarray) -> np.ndarray:
    """The standard error of a least-squares result, from how it shifts when each part of the data is left out."""
    # The ridge makes the error of a parameter that changes nothing huge, instead of failing.
    information = sum(part.T @ part for part in slopes) + 1e-12 * np.eye(slopes[0].shape[1])
    shifts = [
        gradient @ np.linalg.solve(information - part.T @ part, part.T @ missed)
        for part, missed in zip(slopes, misses, strict=True)
    ]
    return np.asarray(np.sqrt((len(shifts) - 1) * np.var(shifts, axis=0)))
