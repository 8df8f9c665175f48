"""Fair baselines: a law's gains, tuned on the conditions that the policy trains on and under the same limits."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hil.control.gains import Gains, gains_of
from hil.control.nominal import Nominal
from hil.grade.metrics import Request, measure
from hil.grade.tracking import Tracking
from hil.kernel.block import Block
from hil.kernel.native import Native
from hil.kernel.trace import shape_of
from hil.learn import margins
from hil.learn.conditions import EPISODE
from hil.learn.episode import Carried, Episode, Fixed
from hil.learn.population import by_lane, fly_population, stages_of
from hil.learn.recipes import Recipe
from hil.learn.search import Found, Judged, Knob, search
from hil.maths.scalar import Scalar, maximum, where
from hil.maths.tree import map_leaves
from hil.maths.vector import Vec3
from hil.spec.cases import Case
from hil.spec.trials import Trials

OVERSHOOT = 0.02
STEP_GENERATIONS = 60
_SETTLE = 2.0  # s of each episode that are not scored
_CRASH = 10.0  # m or rad: the error of an episode that crashed
_MARGIN_TRIALS = 8

_OUTER = {"indi": ("position", "velocity", "force_filter"), "pid": ("position", "velocity", "velocity_integral")}
_INNER = {
    "indi": ("attitude", "rate", "torque_filter"),
    "pid": ("attitude", "rate", "rate_integral", "rate_derivative"),
}
LAWS = tuple(_INNER)


def knobs_of(law: str, attitude_only: bool) -> list[Knob]:
    """Roll and pitch move together. Where only the attitude is scored, nothing could tune the outer loops."""
    inner = [Knob(gain, axes) for gain in _INNER[law] for axes in ("xy", "z")]
    return [*(Knob(gain) for gain in _OUTER[law] if not attitude_only), *inner, Knob("lead")]


class Episodes:
    """Flies `size` tunings on the same training episodes, as one compiled batch."""

    def __init__(self, recipe: Recipe, law: str, size: int, count: int, seed: int) -> None:
        nominal = Nominal(recipe.vehicle, recipe.vehicle.control_rate)
        episode = Episode(nominal, lambda gains: stages_of(law, gains, nominal), recipe.attitude_only, 0)
        drawn = recipe.conditions.draw(seed, count, 1 / nominal.dt)
        self._count, self._scored = count, slice(int(recipe.attitude_only), 2)
        self._ticks = round((EPISODE - _SETTLE) / nominal.dt)

        def tick(fixed: Fixed, gains: Gains, carried: Carried, totals: tuple[Scalar, ...]) -> tuple[Any, ...]:
            carried, _, outcome = episode.advance(fixed._replace(gains=gains), carried, ())
            away = outcome.truth.position - outcome.setpoint.position_world
            turned = (outcome.setpoint.attitude.inverse() @ outcome.truth.attitude).rotation_vector()
            late = carried.time > _SETTLE
            squares = (total + where(late, e.dot(e), 0.0) for total, e in zip(totals, (away, turned), strict=False))
            return carried, (*squares, maximum(totals[2], outcome.ending))

        def begin(fixed: Fixed, gains: Gains) -> tuple[Any, ...]:
            return episode.begin(fixed._replace(gains=gains))[0], (0.0, 0.0, 0.0)

        self._gains = Block(gains_of(law, nominal)[1], size * count)
        given: list[Block[Any]] = [Block(map_leaves(lambda x: np.tile(x, size), drawn), size * count), self._gains]
        self._kept: list[Block[Any]] = [Block(shape, size * count) for shape in shape_of(begin, *given)]
        self._begin = Native(begin, given, self._kept)
        self._fly = Native(tick, [*given, *self._kept], self._kept, round(EPISODE / nominal.dt))

    def error(self, population: Sequence[Gains]) -> np.ndarray:
        """The geometric mean of the episodes' RMS errors, so that a quiet one counts as much as a rough one."""
        self._gains.write(by_lane(population, self._count))
        self._begin()
        self._fly()
        totals = self._kept[1].read_table().astype(float)
        errors = np.sqrt(totals[self._scored] / self._ticks)
        errors = np.where((totals[2] == 0) & np.isfinite(errors), errors, _CRASH)
        return np.exp(np.log(errors + 1e-9).reshape(len(errors), len(population), -1).mean(axis=(0, 2)))


def _ringing(case: Case, law: str, population: Sequence[Gains], seed: int) -> np.ndarray:
    flight = fly_population(case, case.trials(seed, range(_MARGIN_TRIALS)), law, population)
    return margins.ringing(case, flight).reshape(len(population), -1).max(axis=1) / margins.RINGING


def _commands(case: Case, ranges: dict[str, float], law: str, population: Sequence[Gains], seed: int) -> dict[str, Any]:
    if not ranges:
        return {}
    flight = fly_population(case, case.trials(seed, range(_MARGIN_TRIALS)), law, population)
    return {
        name: np.quantile(
            abs(shares).reshape(len(shares), len(population), -1), margins.GENTLE_SHARE, axis=(0, 2), method="higher"
        )
        / margins.GENTLE
        for name, shares in margins.command_shares(flight, ranges).items()
    }


def tune(
    recipe: Recipe,
    law: str,
    seed: int = 0,
    generations: int = 120,
    size: int = 24,
    episodes: int = 64,
    progress: Callable[[Found | None], None] = lambda best: None,
) -> Found:
    flown = Episodes(recipe, law, size, episodes, seed)
    knock, holding, ranges = margins.knock_case(recipe), margins.holding_case(recipe), margins.ranges_of(recipe)

    def judge(population: list[Gains]) -> Judged:
        limits = {"ringing": _ringing(knock, law, population, seed)}
        return Judged(flown.error(population), limits | _commands(holding, ranges, law, population, seed))

    _, start = gains_of(law, Nominal(recipe.vehicle, recipe.vehicle.control_rate))
    return search(judge, start, knobs_of(law, recipe.attitude_only), size, generations, seed, progress=progress)


def fastest_pid(
    recipe: Recipe, step: Case, trials: Trials, seed: int = 0, generations: int = STEP_GENERATIONS, size: int = 24
) -> Found:
    """The PID that settles soonest, on average, after the roll step of `step`, and overshoots by under 2 % in every
    one of `trials`. It need only keep the delay margin at that step's own fill."""
    assert step.scenario.tank
    knock = margins.knock_case(recipe, tank={"fill": float(step.scenario.tank.fill)})
    window = (step.scenario.graded_from, step.scenario.duration)
    within = step.scenario.expect["settling_time"].within

    def judge(population: list[Gains]) -> Judged:
        tracking = Tracking(fly_population(step, trials, "pid", population))
        settling, overshoot = (
            measure(tracking, Request(metric, *window, within)).reshape(len(population), -1)
            for metric in ("settling_time", "overshoot")
        )
        limits = {
            "overshoot": overshoot.max(axis=1) / OVERSHOOT,
            "settled": np.where(np.isnan(settling).any(axis=1), math.e, 0.0),
            "ringing": _ringing(knock, "pid", population, seed),
        }
        return Judged(np.nan_to_num(settling, nan=window[1] - window[0]).mean(axis=1), limits)

    _, start = gains_of("pid", Nominal(step.vehicle, step.vehicle.control_rate))
    # Gentler, for the delay, and with the integrator and the lead on: the search is slow to find that they matter.
    start = start._replace(
        attitude=start.attitude * Vec3(0.85, 0.85, 1.0),
        rate=start.rate * Vec3(0.6, 0.6, 1.0),
        rate_integral=(start.rate * 3.0)._replace(z=start.rate_integral.z),
        lead=1.5,
    )
    knobs = [knob for knob in knobs_of("pid", attitude_only=True) if knob.axes != "z"]
    return search(judge, start, knobs, size, generations, seed, spread=0.2, slower=0.0)
