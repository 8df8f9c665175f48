"""One graded scenario, as its entry in the run record."""

import hashlib
import json
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from hil.control.policy import Learned
from hil.grade import checks
from hil.grade.measurements import Measured, measured_in
from hil.grade.outcome import Check, overall
from hil.grade.statistics import Comparison, failure_rate_below
from hil.run.batch import Match
from hil.run.jobs import Mismatch
from hil.run.options import Options
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.document import canonical_path, split_path
from hil.spec.errors import shown
from hil.spec.model import value_at
from hil.spec.signals import Ending
from hil.spec.units import display, si_unit

REPLAY_TOLERANCE = 1e-4  # of each command's range


class WireFlight(NamedTuple):
    measured: Measured
    mismatch: Mismatch
    ticks: int
    transport: str
    place: str  # of the computer, in the rig file
    cut_short: bool  # by the rig


def _numbers(values: Any, figures: int = 7) -> Any:
    """For JSON, which has no NaN."""
    array = np.asarray(values, float)
    if array.ndim > 1:
        return [_numbers(row, figures) for row in array]
    listed = [float(f"{x:.{figures}g}") if x - x == 0 else None for x in np.atleast_1d(array).tolist()]
    return listed if array.ndim else listed[0]


def _wire_checks(match: Match, flight: WireFlight) -> list[Check]:
    found = list(checks.absolute_checks(match.case, flight.measured, by_rate=False))
    if flight.cut_short and flight.measured.ending[0] == Ending.PILOT_FAULT:
        found = []  # the rig ended this flight; a crash from before that would stand
    share, tick, actuator = flight.mismatch
    limit = f"commands that match a local replay of {match.policy.name} to {REPLAY_TOLERANCE:g} of their range"
    text = f"they differ by {share:.2g} at most, over {flight.ticks} ticks"
    if share > REPLAY_TOLERANCE:
        text = f"actuator {actuator} differs by {share:.2g} at {tick * match.nominal('policy').dt:.2f} s. "
        text += "The computer runs other weights or other code, or the policy is not deterministic."
    if flight.ticks:
        verdict: Any = "fail" if share > REPLAY_TOLERANCE else "pass"
        found.append(Check("replay", "replay", verdict, flight.place, limit, text, int(flight.measured.index[0])))
    return [replace(check, source="wire") for check in found]


def _check_entry(check: Check, case: Case, options: Options) -> dict[str, Any]:
    entry = asdict(check)
    if check.trial is not None and check.verdict != "pass":
        drawn = case.trials(options.seed, range(check.trial, check.trial + 1)).values
        entry["varied"] = {
            path: display(drawn[canonical_path(path)][0], value_at(case.scenario, split_path(path)).quantity.kind)
            for path in case.varied
        }
        entry["again"] = options.fly_again(case, check.trial)
    return entry


def _metric_entry(name: str, kind: str, sides: dict[Role, Measured], compared: Comparison | None) -> dict[str, Any]:
    bounded = compared and compared.low is not None and compared.high is not None
    return {
        "unit": si_unit(kind),
        "kind": kind,
        **{side: _numbers(measured.values[name].mean(), 12) for side, measured in sides.items()},
        "ratio": compared.ratio if compared else None,
        "tie": bool(compared and compared.tie),
        "interval": [compared.low, compared.high] if compared and bounded else None,
    }


def _controller_entry(match: Match, side: Role) -> dict[str, Any]:
    controller = getattr(match, side)
    learned = isinstance(controller, Learned)
    return {
        "name": controller.name,
        "kind": "policy" if learned else "classical",
        "sha256": controller.sha256,
        "rate": 1 / match.nominal(side).dt,
        "stages": match.stage_names(side),
        "manifest": controller.manifest.model_dump(mode="json", exclude={"examples"}, exclude_unset=True)
        if learned
        else None,
    }


def _plots(sides: dict[Role, Measured]) -> dict[str, Any]:
    plots: dict[str, Any] = {"spreads": {}}
    for side, measured in sides.items():
        for error, spread in measured.spreads.items():
            mean = np.where(spread.trials > 0, spread.total / np.maximum(spread.trials, 1), np.nan)
            series = {"time": spread.time, "mean": mean, "low": spread.low, "high": spread.high}
            plots["spreads"].setdefault(error, {})[side] = {key: _numbers(value, 4) for key, value in series.items()}
    if sides and (worst := sides["policy"].worst):
        errors = {name: _numbers(parts, 4) for name, parts in worst.errors.items()}
        plots["worst"] = {"trial": worst.trial, "time": _numbers(worst.time, 6), **errors}
    return plots


def _hash(inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def scenario_record(
    match: Match, options: Options, count: int, sides: dict[Role, Measured], wire: list[WireFlight], errors: list[Check]
) -> dict[str, Any]:
    """`sides` is empty if the rig could not finish the batch."""
    case, scenario = match.case, match.case.scenario
    found, compared = list(errors), {}
    if sides:
        compared = checks.comparisons(case, sides["policy"], sides["baseline"])
        found += checks.absolute_checks(case, sides["policy"])
        found += checks.baseline_checks(case, sides["policy"], sides["baseline"], compared)
    found += [check for flight in wire for check in _wire_checks(match, flight)]
    verdict = overall(check.verdict for check in found)
    crashes = {side: int(measured.crashed.sum()) for side, measured in sides.items()}
    inputs = scenario.model_dump(mode="json", by_alias=True, exclude_none=True)
    inputs["vary"] = {path: {spread.shape: list(spread.parameters)} for path, spread in case.varied.items()}
    vehicle = case.vehicle.model_dump(mode="json", exclude_none=True)
    metrics = measured_in(case) if sides else {}
    return {
        "id": case.id,
        "name": scenario.name,
        "file": shown(case.file),
        "verdict": verdict,
        "trials": count if sides else 0,
        "crashes": crashes.get("policy", 0),
        "baseline_crashes": crashes.get("baseline", 0),
        "crash_rate_below": failure_rate_below(crashes["policy"], count) if sides else None,
        "metrics": {
            name: _metric_entry(name, entry.traits.kind, sides, compared.get(name)) for name, entry in metrics.items()
        },
        "checks": [_check_entry(check, case, options) for check in found],
        "wire": [
            {
                "trial": int(flight.measured.index[0]),
                "transport": flight.transport,
                "ticks": flight.ticks,
                "replay_error": _numbers(flight.mismatch.share),
                "ending": Ending(flight.measured.ending[0]).name.lower(),
                "metrics": {name: _numbers(values[0]) for name, values in flight.measured.values.items()},
            }
            for flight in wire
        ],
        "policy": _controller_entry(match, "policy"),
        "baseline": _controller_entry(match, "baseline"),
        "vehicle": {"name": case.vehicle.name, "note": case.vehicle.note, "sha256": _hash(vehicle), "inputs": vehicle},
        "sha256": _hash(inputs),
        "inputs": inputs,
        "window": [float(scenario.graded_from), float(scenario.duration)],
        "events": [[float(event.at), event.action] for event in scenario.events],
        "per_trial": {
            side: {
                "ending": [Ending(code).name.lower() for code in measured.ending.tolist()],
                "metrics": {name: _numbers(values) for name, values in measured.values.items()},
            }
            for side, measured in sides.items()
        },
        "plots": _plots(sides),
    }
