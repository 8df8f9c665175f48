"""One log, measured as one trial."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hil.flight import Channel, Flight
from hil.grade.measurements import Measured, measured_in, own_metric
from hil.grade.metrics import Request, measure
from hil.grade.summaries import spread_of
from hil.grade.tracking import Tracking
from hil.logs.alignment import Alignment
from hil.logs.log import CUT_OFF, Log, Span
from hil.review.evidence import Evidence, Reset, evidence_for, of_signal
from hil.review.mishaps import AFTERMATH, Crash, crashes, failed_climb
from hil.spec.cases import Case
from hil.spec.expectations import Expectation
from hil.spec.signals import Ending

_SLACK = 0.05  # s


class Window(NamedTuple):
    """Chosen by the user, on the log's clock. An end that is not given is that of the airborne part."""

    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class Source:
    log: Log
    sha256: str
    capture: Log | None = None
    alignment: Alignment | None = None


@dataclass(frozen=True)
class Reviewed:
    source: Source
    graded: list[Span]  # empty if there was no flight
    measured: Measured
    gradable: set[str]  # the metrics for which it has data
    doubts: dict[str, str]  # why a metric is not gradable, or cannot pass
    fragment: str  # why nothing can pass
    failed_climb: str
    other_crashes: list[Crash]  # outside the graded time


def _clipped(spans: list[Span], start: float, end: float) -> list[Span]:
    return [(max(a, start), min(b, end)) for a, b in spans if min(b, end) > max(a, start)]


def graded_time(log: Log, window: Window) -> list[Span]:
    if window.start is not None and window.end is not None:
        return [(window.start, window.end)]
    return _clipped(log.airborne, window.start or 0.0, math.inf if window.end is None else window.end)


def _fragment(log: Log, graded: list[Span], window: Window, duration: float) -> str:
    if not graded:
        return f"not gradable: it holds no flight in the chosen time, judged by {log.airborne_from}"
    chosen = window.end is not None and window.end <= log.flight.window[1] + _SLACK
    # Loggers that lose their power often stop in mid-message. The user may vouch that nothing came after.
    if log.damage and not (log.damage == CUT_OFF and chosen and not log.ends_in_flight):
        landed = log.damage == CUT_OFF and not log.ends_in_flight
        return f"DAMAGED: {log.damage}" + ". It has landed by then: if no flight followed, give --until" * landed
    if log.ends_in_flight and not chosen:
        return "it ends in the air, so the rest of the flight is unknown"
    if log.airborne and not _clipped(log.airborne, graded[0][0], graded[-1][1]):
        return "the vehicle was on the ground for all of the chosen time"
    length = graded[-1][1] - graded[0][0]
    if not chosen and graded[-1][1] >= log.flight.window[1] - _SLACK and length < duration - _SLACK:
        return f"it ends in the air after {length:.3g} s of the scenario's {duration:g} s"
    return ""


def _value(case: Case, name: str, entry: Expectation, log: Log, graded: list[Span]) -> tuple[float | None, str]:
    """None if it is not gradable. The scenario's times count from the start of the graded time."""
    if not graded:
        return None, "it holds no flight"
    zero, last = graded[0][0], graded[-1][1]
    start = zero + (case.scenario.settle if entry.start is None else entry.start)
    end = last if entry.until is None else zero + entry.until
    if end > last + _SLACK or not (spans := _clipped(graded, start, end)):
        return None, f"its {last - zero:.3g} s of flight do not cover this metric's window"
    if entry.own:
        poses = [name for name in ("position", "attitude") if name in log.flight.channels]
        seen = [of_signal(log, signal, slice(None), spans, against_setpoint=False) for signal in poses]
        doubts = [text for each in seen for text in (each.doubt, *(reset.text for reset in each.resets))]
        (value,), problem = own_metric(log.flight, case.own_code(name), (start, end))
        return float(value), problem or next(filter(None, doubts), "")
    found = evidence_for(log, entry.metric, spans)
    request, doubt = Request(entry.metric, start, end, entry.within), next((e.doubt for e in found if e.doubt), "")
    if not (values := [measure(Tracking(each.flight), request)[0] for each in found if each.flight]):
        return None, doubt
    value, resets = float(np.max(values)), [reset for each in found for reset in each.resets]
    return value, doubt or ("" if not resets or _holds_despite(resets, entry, value) else resets[0].text)


def _holds_despite(resets: list[Reset], entry: Expectation, value: float) -> bool:
    """Whether an error's limit would hold with each jump added to all of the time before it."""
    if entry.max is None or entry.min is not None or entry.vs_baseline:
        return False
    hidden = sum(reset.size * (reset.share_before**0.5 if entry.metric.endswith("_rms") else 1) for reset in resets)
    return entry.metric.endswith(("_rms", "_max", "_steady")) and value + hidden <= entry.max


def reported(case: Case, logs: list[Log], window: Window) -> dict[str, Expectation]:
    """Height alone stands in where a log has no whole position error, as in an altitude mode."""

    def gives(log: Log, metric: str) -> bool:
        return evidence_for(log, metric, graded_time(log, window))[0].flight is not None

    entries = measured_in(case)
    if "position_rms" in entries and any(not gives(log, "position_rms") and gives(log, "z_rms") for log in logs):
        entries.setdefault("z_rms", Expectation.model_construct(metric="z_rms"))
    return entries


def _from_zero(evidence: Evidence, zero: float) -> Flight | None:
    if not evidence.flight:
        return None
    channels = {name: Channel(time - zero, values) for name, (time, values) in evidence.flight.channels.items()}
    return replace(evidence.flight, channels=channels)


def review(
    case: Case, entries: dict[str, Expectation], source: Source, index: int, window: Window, longest: float
) -> Reviewed:
    """`longest` is the graded time of the longest of the logs that share a plot."""
    log, graded = source.log, graded_time(source.log, window)
    start, end = (graded[0][0], graded[-1][1]) if graded else (0.0, -math.inf)
    found = sorted(crashes(log, case.scenario))
    inside = [crash for crash in found if start <= crash.time <= end + AFTERMATH * (window.end is None)]
    crash = inside[0] if inside else Crash(end, Ending.COMPLETED)
    results = {
        name: (float(bool(inside)), "") if entry.metric == "crashes" else _value(case, name, entry, log, graded)
        for name, entry in entries.items()
    }
    wrecked = any(crash.ending != Ending.OUT_OF_BOUNDS for crash in inside)  # a real flight goes on beyond its bounds
    values = {
        name: np.array([np.nan if value is None or (wrecked and entries[name].metric != "crashes") else value])
        for name, (value, _) in results.items()
    }
    flights = {name: _from_zero(of_signal(log, name, slice(None), graded), start) for name in ("position", "attitude")}
    spreads = {name: spread_of(Tracking(flight), name, longest) for name, flight in flights.items() if flight}
    doubts = {name: doubt for name, (_, doubt) in results.items() if doubt}
    problems = {name: doubt for name, doubt in doubts.items() if entries[name].own}
    ended = np.array([index]), np.array([crash.ending]), np.array([max(crash.time - start, 1e-3)])
    return Reviewed(
        source,
        graded,
        Measured(*ended, values, crash.cause, problems, spreads, {}, None, {}),
        {name for name, (value, _) in results.items() if value is not None},
        doubts,
        _fragment(log, graded, window, case.scenario.duration),
        failed_climb(log, graded),
        [crash for crash in found if crash not in inside],
    )
