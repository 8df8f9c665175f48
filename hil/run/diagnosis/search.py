"""Looks for edits to a manifest by the policy's reflexes, and believes only those with which it then hovers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.control.policy import Learned
from hil.run.batch import simulate
from hil.run.diagnosis.reflexes import HEADINGS, Reflexes
from hil.run.diagnosis.suspects import Edits, edited, other_history, reordered, suspects, unlikeliness
from hil.run.match import Match
from hil.spec import document
from hil.spec.cases import Case, cases_of
from hil.spec.trials import DEFAULT_SEED

_CALM_HOVER = {
    "duration": "6 s",
    "setpoint": [{"position": [0, 0, "3 m + 2 span"], "yaw": 0}],
    "initial": {"offset": ["10 cm", "-10 cm", "10 cm"]},
    "bounds": {"distance": "2 m + 2 span"},
    "actual": {"variation": dict.fromkeys(("mass", "inertia", "thrust", "center_of_mass"), 0)},
    "expect": {"position_max": {"max": "30 cm + 0.3 span"}},
}
_BEAM, _DEPTH = 4, 5
_PATIENCE = 2 * _BEAM  # candidates flown from the first that hovers, which may do so by two wrongs
_COST_OF_AN_EDIT, _COST_OF_AN_ORDER = 0.1, 0.3  # of a score of up to 12
_GOOD_ENOUGH, CONVINCING = 0.03, 0.1  # m


class Mended(NamedTuple):
    edits: Edits
    errors: np.ndarray  # at each heading
    badness: float


class Search:
    def __init__(self, case: Case, policy: Learned, alive: Callable[[], None]) -> None:
        self._policy, self._alive = policy, alive
        vehicle = case.vehicle_written.place
        written = document.from_python({"vehicle": str(vehicle.file.absolute()), **_CALM_HOVER}, case.place())
        (self._hover,) = cases_of(written, case.file, "calm hover")
        self._reflexes = Reflexes(case.vehicle, policy.rate)

    def _with(self, edits: Edits) -> Learned:
        return replace(self._policy, manifest=edited(self._policy.manifest, edits))

    def errors(self, edits: Edits) -> np.ndarray:
        """From the setpoint in the second half of a hover, at each heading. Infinite if it is lost."""
        policy, trials = self._with(edits), self._hover.trials(DEFAULT_SEED, range(len(HEADINGS)))
        trials = replace(trials, values={**trials.values, "setpoint.0.yaw": np.array(HEADINGS)})
        self._alive()
        flight = simulate(Match(self._hover, policy, policy), "policy", trials)
        off = np.linalg.norm(flight.channels["position"].values - flight.channels["position_setpoint"].values, axis=0)
        furthest, limit = off[len(off) // 2 :].max(axis=0), self._hover.scenario.expect["position_max"].max
        return np.where(flight.crashed | ~(furthest <= limit), np.inf, furthest)

    def _scored(self, edits: Edits) -> tuple[float, Edits]:
        """With the actuators in their best order."""
        self._alive()
        score, swaps = self._reflexes.score(self._with(edits))
        score -= _COST_OF_AN_EDIT * unlikeliness(self._policy.manifest, edits)
        for slot, (gain, goes_to) in swaps.items():
            if gain > _COST_OF_AN_ORDER and (order := reordered(self._policy.manifest, slot, goes_to)):
                score, edits = score + gain - _COST_OF_AN_ORDER, {**edits, **order}
        return score, edits

    def _candidates(self) -> Iterator[Edits]:
        """The best with one mistake mended, then with two, and so on, because one mistake can hide another."""
        moves, seen = list(suspects(self._policy.manifest)), {"[]"}
        beam: list[Edits] = [{}]
        yield self._scored({})[1]
        for depth in range(_DEPTH):
            grown = ({**edits, **move} for edits in beam for move in moves)
            new = {key: edits for edits in grown if (key := str(sorted(edits.items()))) not in seen}
            seen |= set(new)
            ranked = sorted(((*self._scored(edits), edits) for edits in new.values()), key=lambda entry: -entry[0])
            # Reflexes can mislead, so every single mistake gets its flight.
            yield from (ordered for _, ordered, _ in ranked[: _BEAM if depth else None])
            beam = [edits for _, _, edits in ranked[:_BEAM]]

    def _tried(self, edits: Edits) -> Mended:
        """Each edit must earn its place by a clearly better hover, or by a hover at another heading."""
        errors, mistakes = self.errors(edits), unlikeliness(self._policy.manifest, edits)
        return Mended(edits, errors, (errors.min() + _GOOD_ENOUGH) * 1.5**mistakes * 3 ** np.isinf(errors).sum())

    def _without_idle(self, mended: Mended) -> Mended:
        following = {spot for spot in mended.edits if spot.cause == "motor order" and spot.path[:1] == ("inputs",)}
        for idle in filter(None, [following, *({spot} for spot in mended.edits)]):
            fewer = {spot: values for spot, values in mended.edits.items() if spot not in idle}
            tried = self._tried(fewer)
            # Another scale may merely happen to trim the vehicle better.
            needless = all(spot.cause == "scale" for spot in idle) and np.isfinite(tried.errors).any()
            if needless or tried.badness < mended.badness:
                return self._without_idle(tried)
        return mended

    def mend(self) -> Mended | None:
        history, best, patience = other_history(self._policy.manifest), self._tried({}), _PATIENCE
        for found in self._candidates():
            for edits in filter(None, [found, *[{**found, **history}] * bool(history)]):
                best = min(best, self._tried(edits), key=lambda mended: mended.badness)
            if not (patience := patience - bool(best.errors.min() < CONVINCING or len(best.edits) == 1)):
                break
        return self._without_idle(best) if best.edits else None

    def oddities(self) -> list[str]:
        return self._reflexes.oddities(self._policy)
