"""The ranges of one or two fields in which a controller still passes."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hil.explore.fields import THRUST_GAIN, Range, with_values
from hil.explore.probe import Probe
from hil.grade.excess import CRASH, excesses
from hil.grade.measurements import Measured
from hil.run.margins import with_thrust_gain
from hil.run.match import SIDES, Match
from hil.run.options import Options
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import canonical_path
from hil.spec.trials import Distribution, Trials, draw, is_shared, joined
from hil.spec.units import si_unit

_SPLIT = 5  # parts into which a gap between a pass and a failure is cut, in each round

Point = tuple[float, ...]


class Outcome(NamedTuple):
    passes: bool
    failed: float  # the share of trials
    nearness: float  # the worst trial's value as a share of its limit
    cause: str


def _outcome(case: Case, by_limit: dict[str, np.ndarray]) -> Outcome:
    missed = {name: float((values > 0).mean()) for name, values in by_limit.items()}
    rates = {name: getattr(case.scenario.expect.get(name), "pass_rate", None) or 1.0 for name in missed}
    rates["crashes"] = 1.0
    broken = [name for name in missed if missed[name] > 1 - rates[name]]
    worst = np.max(list(by_limit.values()), axis=0)
    cause = max(broken, key=lambda name: by_limit[name].max(), default="")
    return Outcome(not broken, float((worst > 0).mean()), float(np.clip(1 + worst.max(), 0, CRASH)), cause)


class Survey:
    """Every point flies the same trials, so that neighbours differ only by the fields."""

    def __init__(self, probe: Probe, match: Match, fields: Sequence[Range], options: Options, count: int) -> None:
        self._probe, self._fields, self._options, self.count = probe, fields, options, count
        self._match = replace(match, case=with_values(match.case, {f: f.high for f in fields}, options.vehicle))
        self.outcomes: dict[Role, dict[Point, Outcome]] = {side: {} for side in SIDES}

    def _trials(self, case: Case, point: Point) -> Trials:
        values = {field.path: value for field, value in zip(self._fields, point, strict=True)}
        gain = values.pop(THRUST_GAIN, None)
        fixed = {
            canonical_path(path): Distribution("choice", (v,)) for path, v in values.items() if not is_shared(path)
        }
        trials = draw(case.scenario, case.varied | fixed, case.id, self._options.seed, range(self.count))
        return trials if gain is None else with_thrust_gain(case, trials, np.full(self.count, gain))

    def visit(self, wanted: Sequence[tuple[Role, Point]]) -> None:
        groups: dict[tuple[Role, tuple[tuple[Range, float], ...]], list[Point]] = defaultdict(list)
        for side, point in wanted:
            shared = tuple(pair for pair in zip(self._fields, point, strict=True) if is_shared(pair[0].path))
            groups[side, shared].append(point)
        orders = []
        for (side, shared), points in groups.items():
            case = with_values(self._match.case, dict(shared), self._options.vehicle) if shared else self._match.case
            trials = joined([self._trials(case, point) for point in points])
            # Each chunk then holds every point, so that all are alike and one compiled program serves them.
            mixed = np.arange(len(trials)).reshape(len(points), -1).T.ravel()
            orders.append((replace(self._match, case=case), side, trials.take(mixed)))
        flown: list[Measured] = self._probe.fly(orders)
        for (match, side, _), points, measured in zip(orders, groups.values(), flown, strict=True):
            by_limit = excesses(match.case, measured)
            for i, point in enumerate(points):
                own = {name: values[i :: len(points)] for name, values in by_limit.items()}
                self.outcomes[side][point] = _outcome(match.case, own)

    def rows(self, side: Role) -> Iterator[list[tuple[Point, Outcome]]]:
        """Along the first field, for each value of the second."""
        ordered = sorted(self.outcomes[side].items(), key=lambda entry: entry[0][::-1])
        return (list(row) for _, row in itertools.groupby(ordered, key=lambda entry: entry[0][1:]))

    def gaps(self, side: Role) -> Iterator[Point]:
        for row in self.rows(side):
            for (near, before), (far, after) in itertools.pairwise(row):
                if before.passes != after.passes:
                    yield from ((x, *near[1:]) for x in np.linspace(near[0], far[0], _SPLIT + 1)[1:-1].tolist())


def _spans(row: list[tuple[Point, Outcome]]) -> Iterator[dict[str, Any]]:
    """Each run of passing points, with what lies beyond each end."""

    def edge(beyond: list[tuple[Point, Outcome]]) -> dict[str, Any] | None:
        if not beyond:
            return None
        failing = itertools.takewhile(lambda entry: not entry[1].passes, beyond)
        every = next((point[0] for point, outcome in failing if outcome.failed == 1), None)
        return {"fails_at": beyond[0][0][0], "cause": beyond[0][1].cause, "all_fail_at": every}

    for passes, run in itertools.groupby(range(len(row)), key=lambda i: row[i][1].passes):
        if passes:
            first, *_, last = 2 * list(run)
            ends = {"low": list(row[first][0]), "high": list(row[last][0])}
            yield {**ends, "below": edge(row[:first][::-1]), "above": edge(row[last + 1 :])}


def scan_sizes(fields: int, points: int | None) -> list[int]:
    return [points or 21] if fields == 1 else [points or 11, points or 6]


def envelope(
    probe: Probe, match: Match, fields: Sequence[Range], options: Options, points: int | None
) -> dict[str, Any]:
    """Its entry in the run record. The whole range is scanned, because failure need not be monotonic."""
    survey = Survey(probe, match, fields, options, options.trials or match.case.scenario.trials)
    sizes, rounds = scan_sizes(len(fields), points), 2 if len(fields) == 1 else 1
    grid = list(
        itertools.product(*(np.linspace(f.low, f.high, n).tolist() for f, n in zip(fields, sizes, strict=True)))
    )
    survey.visit([(side, point) for side in SIDES for point in grid])
    for _ in range(rounds):
        survey.visit([(side, point) for side in SIDES for point in survey.gaps(side)])
    spans = {side: [span for row in survey.rows(side) for span in _spans(row)] for side in SIDES}

    def pick(point: list[float]) -> float | list[float]:
        return point[0] if len(point) == 1 else point

    return {
        "scenario": match.case.id,
        "names": {side: getattr(match, side).name for side in SIDES},
        "fields": [{**field._asdict(), "unit": si_unit(field.kind)} for field in fields],
        "passes": {side: [[pick(span["low"]), pick(span["high"])] for span in spans[side]] for side in SIDES},
        "spans": spans,
        "trials": survey.count,
        "left_out": [name for name, entry in match.case.scenario.expect.items() if entry.is_margin],
        "step": (fields[0].high - fields[0].low) / (sizes[0] - 1),
        "flights": probe.flights,
        "points": {
            side: [{"at": list(point), **outcome._asdict()} for row in survey.rows(side) for point, outcome in row]
            for side in SIDES
        },
    }
