"""One graded scenario, as its entry in the run record."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hil.control.policy import Learned, Onboard
from hil.grade import checks
from hil.grade.measurements import Measured, measured_in
from hil.grade.outcome import Check, overall
from hil.grade.statistics import Comparison, failure_rate_below
from hil.grade.timing import BIN_EDGES, KINDS, Timing, timing_checks, too_slow
from hil.run.attempts import REPLAY_TOLERANCE, Attempt, WireResult
from hil.run.match import SIDES, Match
from hil.run.options import Options
from hil.run.plots import WorstPair, numbers, plots_of
from hil.run.station import Mismatch
from hil.spec.conditions import Role
from hil.spec.document import Section, canonical_path, place_of, split_path
from hil.spec.errors import shown
from hil.spec.model import fingerprint, value_at
from hil.spec.rig import Rig
from hil.spec.signals import Ending
from hil.spec.units import display, si_unit


class Graded(NamedTuple):
    match: Match
    trials: int
    seen: dict[Role, Measured]  # whatever was flown
    wired: list[Role]  # the sides of which every trial crossed the wire
    wire: WireResult
    trouble: str  # why the batch did not finish
    twin: dict[Role, Measured]  # the same trials in the simulator, if they were flown for real
    worst: WorstPair | None

    @property
    def sides(self) -> dict[Role, Measured]:
        """Those of which every trial was flown."""
        return {side: measured for side, measured in self.seen.items() if len(measured.index) == self.trials}


def _replay_check(match: Match, attempt: Attempt, mismatch: Mismatch, place: str) -> Check:
    share, tick, actuator, ticks = mismatch
    limit = f"commands that match a local replay of {match.policy.name} to {REPLAY_TOLERANCE:g} of their range"
    text = f"they differ by {share:.2g} at most, over {ticks} ticks"
    if share > REPLAY_TOLERANCE:
        text = f"actuator {actuator} differs by {share:.2g} at {tick * match.nominal('policy').dt:.2f} s. "
        text += "The computer runs other weights or other code, or the policy is not deterministic."
    return Check("replay", "replay", "fail" if share > REPLAY_TOLERANCE else "pass", place, limit, text, attempt.trial)


def _flight_checks(graded: Graded, place: str) -> Iterator[Check]:
    """Of the policy's flights over the wire, where they are not judged together as its trials."""
    match, together = graded.match, "policy" in graded.wired and "policy" in graded.sides
    for attempt in (attempt for attempt in graded.wire.attempts if attempt.side == "policy"):
        yield from attempt.standing
        if not (attempt.spoiled or together):
            yield from checks.absolute_checks(match.case, attempt.measured, by_rate=False)
        if (mismatch := attempt.wire.mismatch) and mismatch.ticks:
            check = _replay_check(match, attempt, mismatch, place)
            yield from [check] * (check.verdict == "fail" or not attempt.spoiled)


def _timed(graded: Graded, limits: dict[str, float]) -> list[tuple[int, Timing]]:
    """The policy's flights that count, and any spoiled one that was too slow all the same."""
    return [
        (attempt.trial, timing)
        for attempt in graded.wire.attempts
        if attempt.side == "policy" and (timing := attempt.wire.timing)
        if not attempt.spoiled or too_slow(timing, limits)
    ]


def _timing_checks(timed: list[tuple[int, Timing]], limits: dict[str, float], place: str) -> Iterator[Check]:
    for check in timing_checks(timed, limits, place):
        worst, limit = max(timing.values[check.name] for _, timing in timed), limits[check.name]
        yield replace(check, margin=float(1 - worst / limit) if limit else None)


def _timing_entries(timed: list[tuple[int, Timing]], limits: dict[str, float]) -> dict[str, Any]:
    nothing = {"baseline": None, "ratio": None, "tie": False, "interval": None}
    return {
        name: {
            "unit": si_unit(kind),
            "kind": kind,
            "policy": numbers(max(timing.values[name] for _, timing in timed)),
            **nothing,
            "source": "wire",
            "limit": limits[name],
        }
        for name, kind in (KINDS if timed else {}).items()
    }


def _histograms(timed: list[tuple[int, Timing]]) -> dict[str, Any]:
    histograms = {}
    for name in timed[0][1].histograms:
        counts = np.sum([timing.histograms[name] for _, timing in timed], axis=0)
        first, last = np.flatnonzero(counts)[[0, -1]]
        histograms[name] = {
            "edges": numbers(BIN_EDGES[first : last + 2], 4),
            "counts": counts[first : last + 1].tolist(),
        }
    return histograms


def _wire_entry(attempt: Attempt, run_folder: Path | None) -> dict[str, Any]:
    wire, measured = attempt.wire, attempt.measured
    return {
        "side": attempt.side,
        "trial": attempt.trial,
        "transport": wire.transport,
        "ticks": wire.ticks,
        "replay_error": numbers(wire.mismatch.share) if wire.mismatch else None,
        "ending": Ending(measured.ending[0]).name.lower(),
        "metrics": {name: numbers(values[0]) for name, values in measured.values.items()},
        "timing": {name: numbers(value) for name, value in wire.timing.values.items()} if wire.timing else None,
        "spoiled": attempt.spoiled and {"at": numbers(attempt.spoiled.time), "cause": attempt.spoiled.cause},
        "disturbed": wire.doubt and wire.doubt.cause,
        "reported": dict(wire.reported),
        "messages": list(wire.messages),
        "files": [file.relative_to(run_folder).as_posix() for file in wire.files if run_folder],
    }


def _check_entry(check: Check, graded: Graded, options: Options) -> dict[str, Any]:
    entry, case = asdict(check), graded.match.case
    if check.trial is not None and check.verdict != "pass" and check.kind != "timing":
        drawn = case.trials(options.seed, range(check.trial, check.trial + 1)).values
        entry["varied"] = {
            path: display(drawn[canonical_path(path)][0], value_at(case.scenario, split_path(path)).quantity.kind)
            for path in case.varied
        }
        again = options.fly_again(case, check.trial, bool(graded.wired), graded.match.delays.get("policy", 0.0))
        entry["again"] = again
    return entry


def _metric_entry(name: str, kind: str, graded: Graded, compared: Comparison | None) -> dict[str, Any]:
    bounded = compared and compared.low is not None and compared.high is not None
    return {
        "unit": si_unit(kind),
        "kind": kind,
        **{side: numbers(measured.values[name].mean(), 12) for side, measured in graded.sides.items()},
        "ratio": compared.ratio if compared else None,
        "tie": bool(compared and compared.tie),
        "interval": [compared.low, compared.high] if compared and bounded else None,
        "source": "wire" if "policy" in graded.wired else "batch",
    }


def _controller_entry(match: Match, side: Role) -> dict[str, Any]:
    controller = getattr(match, side)
    learned = isinstance(controller, Learned)
    return {
        "name": controller.name,
        "kind": controller.kind if isinstance(controller, Onboard) else "policy" if learned else "classical",
        "sha256": controller.sha256,
        "behaviour": controller.behaviour if learned else None,
        "rate": 1 / match.nominal(side).dt,
        "added_delay": match.delays.get(side, 0.0),
        "stages": match.stage_names(side),
        "manifest": controller.manifest.model_dump(mode="json", exclude={"examples"}, exclude_unset=True)
        if learned
        else None,
    }


def _twin_entry(twin: dict[Role, Measured]) -> dict[str, Any]:
    return {
        "crashes": {side: int(measured.crashed.sum()) for side, measured in twin.items()},
        "metrics": {
            name: {side: numbers(measured.values[name].mean(), 12) for side, measured in twin.items()}
            for name in twin["policy"].values
        },
    }


def scenario_record(
    graded: Graded, options: Options, rig: Rig, rig_written: Section, section: str, run_folder: Path | None
) -> dict[str, Any]:
    """`section` is the part of the rig file that describes the far end of the wire."""
    match, count, wire = graded.match, graded.trials, graded.wire
    case, scenario, place = match.case, match.case.scenario, str(rig_written.place)
    found, compared = [], {}
    if wire.trouble:
        wanted = f"the {'flight computer' if section == 'computer' else section} answers"
        found.append(Check("rig", "rig", "rig_error", place, wanted, wire.trouble, source="wire"))
    if graded.trouble:
        found.append(Check("rig", "rig", "rig_error", place, "every trial is flown and measured", graded.trouble))
    judged = list(checks.absolute_checks(case, graded.sides["policy"])) if "policy" in graded.sides else []
    sides = {side: graded.sides[side] for side in SIDES} if len(graded.sides) == len(SIDES) else {}
    if sides:
        compared = checks.comparisons(case, sides["policy"], sides["baseline"])
        judged += checks.baseline_checks(case, sides["policy"], sides["baseline"], compared)
    found += [replace(check, source="wire") if "policy" in graded.wired else check for check in judged]
    found += [replace(check, source="wire") for check in _flight_checks(graded, str(place_of(rig_written, [section])))]
    limits = rig.timing.at(match.nominal("policy").dt)
    timed = _timed(graded, limits)
    found += _timing_checks(timed, limits, str(place_of(rig_written, ["timing"])))
    # Whatever else was said, a scenario that lacks trials does not pass.
    verdict = overall([*(check.verdict for check in found), "pass" if sides else "rig_error"])
    crashes = {side: int(measured.crashed.sum()) for side, measured in graded.seen.items()}
    flown = len(graded.seen["policy"].index) if "policy" in graded.seen else 0
    inputs = case.inputs()
    vehicle = case.vehicle.model_dump(mode="json", exclude_none=True)
    metrics = measured_in(case) if sides else {}
    endings = {ending.value: ending.name.lower() for ending in Ending}  # one text for a million trials
    return {
        "id": case.id,
        "name": scenario.name,
        "file": shown(case.file),
        "verdict": verdict,
        "trials": flown,
        "crashes": crashes.get("policy", 0),
        "baseline_crashes": crashes.get("baseline", 0),
        "crash_rate_below": failure_rate_below(crashes["policy"], count) if sides else None,
        "metrics": {
            **{
                name: _metric_entry(name, entry.traits.kind, graded, compared.get(name))
                for name, entry in metrics.items()
            },
            **{name: entry for name, entry in _timing_entries(timed, limits).items() if name not in metrics},
        },
        "checks": [_check_entry(check, graded, options) for check in found],
        "diagnosis": [],
        "wire": [_wire_entry(attempt, run_folder) for attempt in wire.attempts],
        **({"measured_rotor": dict(match.factors)} if match.factors else {}),
        "policy": _controller_entry(match, "policy"),
        "baseline": _controller_entry(match, "baseline"),
        "vehicle": {
            "name": case.vehicle.name,
            "note": case.vehicle.note,
            "sha256": case.vehicle.sha256,
            "inputs": vehicle,
        },
        "sha256": fingerprint(inputs),
        "inputs": inputs,
        "window": [float(scenario.graded_from), float(scenario.duration)],
        "events": [[float(event.at), event.action] for event in scenario.events],
        "per_trial": {
            side: {
                "ending": [endings[code] for code in measured.ending.tolist()],
                "metrics": {name: numbers(values) for name, values in measured.values.items()},
            }
            for side, measured in sides.items()
        },
        "twin": _twin_entry(graded.twin) if graded.twin else None,
        "plots": {
            **plots_of({side: graded.seen[side] for side in SIDES if side in graded.seen}, graded.twin, graded.worst),
            **({"timing": _histograms(timed)} if timed else {}),
        },
    }
