"""Fits the simulator's own actuator model, behind a delay, to measured steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from hil.identify.findings import Estimate, Findings, Undetermined, jackknife_error, student
from hil.identify.steps import Step
from hil.maths.scalar import Scalar
from hil.physics.actuator import Actuator, Moving, first_order, follow, second_order
from hil.spec.units import display

_TICKS = 200
_NUDGE = 1e-4
_SLOWEST = 2.0  # s
_WORST_MISFIT = 0.05  # of a step's size, beyond the noise
TOO_VAGUE = "the steps are too few, noisy or unlike each other. Log more of them."

# Any of lag, lag_down, frequency, damping and rate_limit, as in a vehicle file, and delay.
Parameters = Mapping[str, float]


def _actuator(given: Mapping[str, np.ndarray], dt: Scalar) -> Actuator:
    limit = given.get("rate_limit", np.inf)
    if "frequency" in given:
        return Actuator(second_order(given["frequency"], given["damping"], dt), -np.inf, np.inf, limit)
    lags = [given[name] for name in ("lag", "lag_down") if name in given]
    return Actuator(first_order(lags[0], lags[-1], dt), -np.inf, np.inf, limit)


def _progress(steps: list[Step], trials: list[Parameters]) -> list[np.ndarray]:
    """For each step, the model's share of the way at its readings, as [trial, reading]."""
    given = {name: np.array([[trial[name]] for trial in trials]) for name in trials[0]}
    sizes = np.array([step.size for step in steps])
    # Ticks start short, because a rate limit can set in within a millisecond. Each step has a clock of its own.
    clock = np.outer(np.linspace(0, 1, _TICKS + 1) ** 2, [step.time[-1] for step in steps])
    path = np.zeros((_TICKS + 1, len(trials), len(steps)))
    state = Moving(path[0], path[0])
    lengths = np.diff(clock, axis=0)
    actuator = _actuator(given, lengths[:, None])
    for tick, (dt, *gains) in enumerate(zip(lengths, *actuator.response, strict=True), 1):
        state, _ = follow(actuator._replace(response=type(actuator.response)(*gains)), state, sizes, dt)
        path[tick] = state.value
    path /= sizes
    return [
        np.array([np.interp(step.time - trial["delay"], clock[:, i], path[:, j, i]) for j, trial in enumerate(trials)])
        for i, step in enumerate(steps)
    ]


def _residuals(steps: list[Step], trials: list[Parameters]) -> np.ndarray:
    """As [trial, reading]. Each step's start and size are solved for, so that a gain or an offset does no harm."""
    parts = []
    for step, progress in zip(steps, _progress(steps, trials), strict=True):
        shape, measured = progress - progress.mean(axis=1, keepdims=True), step.value - step.value.mean()
        size = shape @ measured / (np.sum(shape**2, axis=1) + 1e-12)
        parts.append(size[:, None] * shape - measured)
    return np.hstack(parts)


@dataclass(frozen=True)
class Response:
    steps: list[Step]
    parameters: Parameters
    residuals: np.ndarray
    slopes: np.ndarray  # of the residuals, by each parameter

    @classmethod
    def fit(cls, steps: list[Step], guess: Parameters, fixed: Parameters | None = None) -> Self:
        rise = float(np.median([step.rise for step in steps]))
        units = np.array([rise if name == "delay" else value for name, value in guess.items()])
        # The optimiser judges convergence in absolute terms.
        size = np.median([abs(step.size) for step in steps])
        latest: dict[bytes, np.ndarray] = {}

        def named(scaled: np.ndarray) -> Parameters:
            return dict(zip(guess, map(float, scaled * units), strict=True))

        def residuals(scaled: np.ndarray) -> np.ndarray:
            # A batch costs no more than one run, so the slopes come with it.
            rows = [scaled, *(scaled + _NUDGE * np.eye(len(units)))]
            batch = _residuals(steps, [{**named(row), **(fixed or {})} for row in rows]) / size
            latest[scaled.tobytes()] = (batch[1:] - batch[0]).T / _NUDGE
            return batch[0]

        bounds = [0.0 if name == "delay" else 0.02 for name in guess], 50.0
        start = np.array(list(guess.values())) / units
        best = least_squares(residuals, start, lambda x: latest[x.tobytes()], bounds, ftol=1e-6, xtol=1e-5, max_nfev=40)
        return cls(steps, named(best.x), best.fun * size, best.jac * size / units)

    def by_step(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([len(step.time) for step in self.steps])[:-1])

    def curves(self) -> list[np.ndarray]:
        return [step.value + misses for step, misses in zip(self.steps, self.by_step(self.residuals), strict=True)]

    @property
    def _variance(self) -> float:
        """Of one reading, raised by as much as neighbouring residuals are alike."""
        total = max(self.residuals @ self.residuals, 1e-300)
        alike = np.clip(self.residuals[1:] @ self.residuals[:-1] / total, 0, 0.98)
        freedom = max(len(self.residuals) - 2 * len(self.steps) - len(self.parameters), 1)
        return float(total / freedom * (1 + alike) / (1 - alike))

    def clearly_beats(self, simpler: "Response", visible: float = 0.002) -> bool:
        """By more than chance, and by a difference between the curves of `visible` times a step."""
        gain = simpler.residuals @ simpler.residuals - self.residuals @ self.residuals
        least = len(self.residuals) * (visible * np.median([abs(step.size) for step in self.steps])) ** 2
        return bool(gain > max(20 * self._variance, least))

    def estimate(self, of: Callable[[Parameters], float]) -> Estimate:
        """The wider of what the noise allows, and what the differences between steps do."""
        value = of(self.parameters)
        gradient = np.array(
            [(of({**self.parameters, name: x + 1e-7}) - value) / 1e-7 for name, x in self.parameters.items()]
        )
        norms = np.linalg.norm(self.slopes, axis=0) + 1e-300
        slopes, gradient = self.slopes / norms, gradient / norms
        # The ridge makes the interval of a parameter that changes nothing huge, instead of failing.
        information = slopes.T @ slopes + 1e-12 * np.eye(len(norms))
        variance = self._variance * gradient @ np.linalg.solve(information, gradient)
        margin = student(len(self.residuals) / 4) * np.sqrt(variance)
        if (count := len(self.steps)) >= 4:
            error = jackknife_error(self.by_step(slopes), self.by_step(self.residuals), gradient)
            margin = max(margin, student(count - 1) * error)
        return Estimate.around(value, margin)

    def misfits(self) -> np.ndarray:
        """For each step, the error that noise does not explain, as a share of its size."""
        excess = [max(np.mean(part**2) - np.mean(np.diff(part) ** 2) / 2, 0) for part in self.by_step(self.residuals)]
        return np.sqrt(excess) / [abs(step.size) for step in self.steps]

    def without_odd_steps(self, name: str, findings: Findings) -> Self:
        """Refitted without steps unlike the others, such as one in which the sensor froze."""
        response = self
        for _ in range(3):
            misfits = response.misfits()
            odd = misfits > max(3 * np.median(misfits), 0.02, 0.5 * misfits.max())
            if not odd.any():
                break
            findings.reject(
                f"{name}: in a step unlike the others", sum(len(response.steps[i].time) for i in np.flatnonzero(odd))
            )
            response = self.fit([response.steps[i] for i in np.flatnonzero(~odd)], response.parameters)
        return response

    def require_resolved(self, quickest: float, name: str) -> None:
        """`quickest` is the shortest time constant that was fitted."""
        period = float(np.median([step.period for step in self.steps]))
        if period > quickest:
            every = f"only every {display(period, 'time')}" if np.isfinite(period) else "too seldom"
            raise Undetermined(f"the {name} is sampled {every} to show so quick a response. Log faster.")
        if quickest > _SLOWEST:
            raise Undetermined(
                f"the {name} seems to take {display(quickest, 'time')} to respond. Check the time's unit."
            )
        if np.median(self.misfits()) > _WORST_MISFIT:
            raise Undetermined(
                f"the {name} does not respond as the model does. Check the sensor, and use smaller steps."
            )

    def report(self, findings: Findings) -> None:
        for name in self.parameters:
            found = self.estimate(itemgetter(name))
            if name == "delay":
                findings.estimates[name] = found._replace(low=max(found.low, 0.0))
            else:
                findings.accept(name, found, TOO_VAGUE)


def first_order_guess(steps: list[Step]) -> Parameters:
    rise = float(np.median([step.rise for step in steps]))
    directions = {"lag" if step.size > 0 else "lag_down" for step in steps}
    return {**dict.fromkeys(sorted(directions), 0.6 * rise), "delay": 0.3 * rise}


def second_order_guess(steps: list[Step]) -> Parameters:
    rise = min(step.rise for step in steps)
    return {"frequency": 3 / rise, "damping": 0.8, "delay": 0.2 * rise}
