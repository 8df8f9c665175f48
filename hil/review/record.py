"""Graded logs, as an entry in the run record."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from hil.flight.packing import pack
from hil.grade.outcome import overall
from hil.grade.statistics import Comparison, failure_rate_below
from hil.logs.log import latest
from hil.maths.rotation import Quat
from hil.review.flights import Reviewed, Source, Window, graded_time, reported, review
from hil.review.judging import comparisons, judge, together
from hil.review.limits import Limits
from hil.review.sources import identity, refuse_repeats
from hil.run.plots import numbers, plots_of
from hil.spec.cases import Case
from hil.spec.conditions import Role
from hil.spec.errors import shown
from hil.spec.expectations import Expectation
from hil.spec.model import fingerprint
from hil.spec.signals import Ending
from hil.spec.units import display, si_unit

Entry = dict[str, Any]

_TRACK_POINTS = 1500
_MOST_TRACKS = 4
_TRACK_STEP = 1e-4  # s, m or rad


def _notes(flight: Reviewed) -> Iterator[str]:
    log, capture, found = flight.source.log, flight.source.capture, flight.source.alignment
    if flight.graded:
        seconds, start, end = sum(b - a for a, b in flight.graded), flight.graded[0][0], flight.graded[-1][1]
        yield f"graded for {seconds:.1f} s, from {start:.1f} s to {end:.1f} s of its {log.format}."
    if capture and found:
        offset = f"{found.offset:.4f} s ± {display(2 * found.offset_error, 'time', 2)}"
        yield (
            f"The truth is {capture.file.name}, which starts at {offset} and is turned by "
            f"{display(found.heading, 'angle')}. The estimate was {display(found.residual, 'length')} RMS from it, "
            "besides any constant error, which cannot be told from a difference of frames."
        )
        yield from ["The attitude is still the vehicle's own estimate."] * (found.mounting is None)
    elif log.flight.reference == "estimate":
        yield "This grades the vehicle's own estimate, not where it truly was."
    else:
        yield f"Its pose is {'the truth' if log.flight.reference == 'truth' else 'from motion capture'}."
    yield from ["The flight was simulated."] * log.simulated
    yield from [f"{len(log.flips)} flips of the tracker are left out."] * bool(log.flips)
    for name, doubt in flight.doubts.items():
        yield f"{name} is {'partial' if name in flight.gradable else 'not gradable'}: {doubt}."
    for crash in flight.other_crashes[:1]:
        yield f"It CRASHED outside the graded time, at {crash.time:.1f} s: {crash.cause or str(crash.ending)}."


def _log_entry(flight: Reviewed) -> Entry:
    source, log = flight.source, flight.source.log
    return {
        "file": shown(log.file),
        "sha256": source.sha256,
        "format": log.format,
        "reference": log.flight.reference,
        "simulated": log.simulated,
        "damage": log.damage,
        "graded": flight.graded,
        "capture": source.capture and shown(source.capture.file),
        "alignment": source.alignment and source.alignment._asdict(),
        "notes": " ".join(_notes(flight)),
    }


def _track(flight: Reviewed) -> Entry:
    """Pose and setpoint over the graded time, on the log's clock, and blank where the log is."""
    channels, track = flight.source.log.flight.channels, {}
    start, end = flight.graded[0][0], flight.graded[-1][1]
    time = np.linspace(start, end, _TRACK_POINTS, endpoint=False)
    for name in channels.keys() & {"position", "position_setpoint", "attitude", "attitude_setpoint"}:
        values = latest((channels[name].time, channels[name].values[:, :, 0]), time)
        track[name] = np.array(Quat(*values).euler()) if name.startswith("attitude") else values
    return {"name": flight.source.log.file.name, "time": time, "channels": dict(sorted(track.items()))}


def _metric_entry(name: str, entry: Expectation, sides: dict[Role, list[Reviewed]], found: Comparison | None) -> Entry:
    means = {side: numbers(together(flights).values[name].mean(), 12) for side, flights in sides.items()}
    return {
        "unit": si_unit(entry.traits.kind),
        "kind": entry.traits.kind,
        **({"policy": None, "baseline": None} | means),
        "ratio": found and found.ratio,
        "tie": bool(found and found.tie),
        "interval": [found.low, found.high] if found and found.low is not None and found.high is not None else None,
        "source": "log",
    }


def _side_entry(sources: Sequence[Source]) -> Entry:
    more = f" and {len(sources) - 1} more" * (len(sources) > 1)
    name = sources[0].log.file.name + more if sources else "no baseline"
    return {"name": name, "kind": "log", "added_delay": 0.0, "sha256": identity(sources) if sources else ""}


def scenario_record(case: Case, policy: Sequence[Source], baseline: Sequence[Source], window: Window) -> Entry:
    refuse_repeats([*policy, *baseline])
    logs = [source.log for source in (*policy, *baseline)]
    longest = max((spans[-1][1] - spans[0][0] for log in logs if (spans := graded_time(log, window))), default=1.0)
    given: dict[Role, Sequence[Source]] = {"policy": policy, "baseline": baseline}
    with np.errstate(all="ignore"):  # blanks are NaN
        entries = reported(case, logs, window)
        sides = {
            side: [review(case, entries, source, i, window, longest) for i, source in enumerate(sources)]
            for side, sources in given.items()
            if sources
        }
        ours, theirs = sides["policy"], sides.get("baseline", [])
        compared = comparisons(entries, ours, theirs)
        found = list(judge(case, ours, theirs, compared))
        doubtful_first = sorted(ours, key=lambda one: not (one.measured.crashed[0] or one.failed_climb or one.doubts))
        tracks = [_track(flight) for flight in doubtful_first if flight.graded][:_MOST_TRACKS]
    measured = {side: together(flights) for side, flights in sides.items()}
    crashes = {side: int(each.crashed.sum()) for side, each in measured.items()}
    inputs = case.scenario.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(Limits.model_fields))
    return {
        "id": case.id,
        "name": case.scenario.name,
        "file": shown(case.file) if case.written else None,
        "verdict": overall(check.verdict for check in found),
        "trials": len(ours),
        "crashes": crashes["policy"],
        "baseline_crashes": crashes.get("baseline", 0),
        "crash_rate_below": failure_rate_below(crashes["policy"], len(ours)) if len(ours) > 1 else None,
        "metrics": {name: _metric_entry(name, entry, sides, compared.get(name)) for name, entry in entries.items()},
        "checks": [asdict(check) | {"source": "log"} for check in found],
        "wire": [],
        "logs": {side: list(map(_log_entry, flights)) for side, flights in sides.items()},
        **{side: _side_entry(sources) for side, sources in given.items()},
        "vehicle": {"name": "as logged", "note": "", "sha256": ""},
        "sha256": fingerprint(inputs),
        "inputs": inputs,
        "window": [min(float(case.scenario.settle), longest), math.ceil(longest * 100) / 100],
        "events": [],
        "per_trial": {
            side: {
                "ending": [Ending(code).name.lower() for code in each.ending],
                "metrics": {name: numbers(values) for name, values in each.values.items()},
            }
            for side, each in measured.items()
        },
        "twin": None,
        "plots": {**plots_of(measured, {}, None), "tracks": pack(tracks, _TRACK_STEP)},
    }
