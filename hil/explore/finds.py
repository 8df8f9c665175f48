"""From a search to scenario files that fail."""

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from ruamel.yaml import YAML

from hil.explore.fields import Range, rewritten
from hil.explore.probe import Probe
from hil.explore.search import hunt, shrink, weights
from hil.explore.space import Space
from hil.grade.excess import excess, losses
from hil.grade.statistics import MIN_PAIRS
from hil.records.run import write_atomically
from hil.run.harness import Harness
from hil.run.match import Match
from hil.spec.cases import Case, read_cases
from hil.spec.document import split_path
from hil.spec.errors import shown
from hil.spec.model import value_at
from hil.spec.units import display

Goal = Literal["limits", "baseline"]

_NOISES = 8  # on which a point must fail, on the whole, for the failure to be its own and not the noise's
_CLEAR_LOSS = 0.1  # beyond a `vs_baseline` limit, so that a scenario's trials can tell
_CONFIRMED = 2  # candidates from each batch, at most
_STEPS_BACK = (0.0, 0.25, 1.0)  # towards the point as it was found, if the shrunk one does not fail as a file
_FLUKE_TRIALS = 299


class Search:
    def __init__(self, harness: Harness, match: Match, space: Space, goal: Goal) -> None:
        self._harness, self._match, self._space, self._goal = harness, match, space, goal
        self.probe, self._noise = Probe(harness.workers), _NOISES
        self.nearest = -1.0
        self._fluke: np.ndarray | None = None

    def _score(self, points: np.ndarray, noise: range) -> np.ndarray:
        match, trials = self._match, self._space.trials(points, self._harness.options.seed, noise)
        if self._goal == "limits":
            (flown,) = self.probe.fly([(match, "policy", trials)])
            return np.asarray(
                np.quantile(excess(match.case, flown).reshape(-1, len(noise)), 0.5, axis=1, method="higher")
            )
        policy, baseline = self.probe.fly([(match, "policy", trials), (match, "baseline", trials)])
        return np.asarray(np.max(list(losses(match.case, policy, baseline, len(noise)).values()), axis=0) - _CLEAR_LOSS)

    def steady(self, points: np.ndarray) -> np.ndarray:
        return self._score(points, range(_NOISES))

    def _screened(self, points: np.ndarray) -> np.ndarray:
        """One flight each. Those that fail in it count only for what they do on other noise."""
        self._noise += 1
        scores = self._score(points, range(self._noise, self._noise + 1))
        if len(failed := np.argsort(-scores)[: (scores > 0).sum()]):
            self._fluke = points[failed[0]] if self._goal == "limits" else None
            again = self.steady(points[failed[:_CONFIRMED]])
            scores[failed], scores[failed[:_CONFIRMED]] = min(again.min(), 0.0), again
        return scores

    def first_failure(self, budget: int, seed: int, progress: Callable[[int, int], None]) -> np.ndarray | None:
        """One that fails whatever the noise, or failing that, one that broke a limit once."""
        for points, scores in hunt(self._space, self._screened, seed):
            if scores.max() > 0:
                return np.asarray(points[scores.argmax()])
            self.nearest = max(self.nearest, float(scores.max()))
            progress(self.probe.flights, budget)
            if self.probe.flights >= budget:
                break
        return self._fluke


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def scenario_text(match: Match, space: Space, point: np.ndarray, trials: int) -> str:
    """It stands alone: nothing in it varies, and it names its files from anywhere."""
    case, texts = match.case, {}
    for (field, _, _), value in zip(space.parameters, point.tolist(), strict=True):
        if value != value_at(case.scenario, split_path(field.path)) or field.path in case.varied:
            texts[field.path] = display(value, field.kind, figures=4)
    written = _plain(rewritten(case, texts))
    for key in ("vary", "for_each"):
        written.pop(key, None)
    if isinstance(written.get("initial"), dict):
        written["initial"].pop("attitude", None)
    actual = written["actual"] if isinstance(written.get("actual"), dict) else {}
    written["actual"] = {**actual, "variation": dict.fromkeys(("mass", "inertia", "thrust", "center_of_mass"), 0)}
    for name, expectation in case.scenario.expect.items():
        if expectation.own:
            written["expect"][name]["metric"] = case.own_code(name).from_anywhere
    vehicle = case.vehicle_written.place.file
    written["vehicle"] = (
        vehicle.stem if vehicle.parent.parts[-2:] == ("fixtures", "vehicles") else str(vehicle.absolute())
    )
    written |= {"name": f"Found in {case.id}", "trials": trials, "policy": match.policy.argument}
    written["baseline"] = match.baseline.argument
    yaml, stream = YAML(), io.StringIO()
    yaml.default_flow_style, yaml.width = None, 120
    yaml.dump(written, stream)
    return stream.getvalue()


def _confirmed(
    harness: Harness, match: Match, space: Space, points: Sequence[np.ndarray], trials: int, file: Path
) -> tuple[np.ndarray, dict[str, Any]]:
    """Writes the first of these whose file fails when it is flown as any scenario is, or else the last."""
    file.parent.mkdir(parents=True, exist_ok=True)
    for point in points:
        write_atomically(file, scenario_text(match, space, point, trials).encode())
        (case,) = read_cases(file)
        if (result := harness.grade(Match(case, match.policy, match.baseline)))["verdict"] == "fail":
            break
    return point, result


def _departure(field: Range, value: float, nominal: float, without: float | None) -> dict[str, Any]:
    return {**field._asdict(), "value": value, "nominal": nominal, "excess_without": without}


def _free_file(folder: Path, case: Case, goal: Goal) -> Path:
    stem = re.sub(r"[^\w-]+", "_", case.id).strip("_")[:80]
    files = (folder / f"{stem}_{goal}{f'_{number}' * (number > 1)}.yaml" for number in range(1, 10**6))
    return next(file for file in files if not file.exists())


def search(
    harness: Harness,
    match: Match,
    space: Space,
    goal: Goal,
    budget: int,
    folder: Path,
    progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """Its entry in the run record. These flights are chosen to fail, so none of them says how often that happens."""
    hunter, case = Search(harness, match, space, goal), match.case
    point = hunter.first_failure(budget, harness.options.seed, progress)
    entry = {
        "scenario": case.id,
        "goal": goal,
        "policy": {"name": match.policy.name, "sha256": match.policy.sha256},
        "parameters": len(space.parameters),
        "flights": hunter.probe.flights,
        "nearest": 1 + hunter.nearest,
        "find": None,
    }
    if point is None:
        return entry
    steady = bool(hunter.steady(point[None])[0] > 0)
    small = shrink(space, hunter.steady, point) if steady else point
    # Only what still departs is moved back out, until the last resort.
    kept = np.where(small != space.nominal, point, small)
    points = [space.snapped(small + share * (kept - small)) for share in _STEPS_BACK] + [point] if steady else [point]
    trials, file = max(case.scenario.trials, MIN_PAIRS if steady else _FLUKE_TRIALS), _free_file(folder, case, goal)
    point, result = _confirmed(harness, match, space, points, trials, file)
    departures = [
        _departure(space.parameters[i].field, float(point[i]), float(space.nominal[i]), without)
        for i, without in weights(space, hunter.steady, point).items()
    ]
    missed = [
        {key: c[key] for key in ("name", "limit", "measured")}
        for c in result["checks"]
        if c["verdict"] == "fail" and c["source"] == "batch"
    ]
    return entry | {
        "find": {"file": shown(file), "verdict": result["verdict"], "departures": departures, "missed": missed}
    }
