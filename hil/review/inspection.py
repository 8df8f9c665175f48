"""What a recorded file holds, as plain data in SI."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from hil.flight import Channel
from hil.logs.glitches import gaps
from hil.logs.log import Log, Unmapped, spans
from hil.logs.reading import read_log
from hil.review.evidence import Evidence, evidence_for
from hil.spec.errors import InputError, shown
from hil.spec.expectations import MARGINS, METRICS
from hil.spec.signals import SIGNALS

Entry = dict[str, Any]

_NO_FLIGHT = Evidence(None, "it holds no flight")
_YEARS_2001_TO_2096 = (1e9, 4e9)  # s since 1970; no other unit gives such a date


def _rate(time: np.ndarray) -> float | None:
    """Between gaps."""
    lost = gaps(time)
    length = time[-1] - time[0] - sum(end - start for start, end in lost)
    return float((len(time) - 1 - len(lost)) / length) if length > 0 else None


def _signal(name: str, channel: Channel) -> Entry:
    time, blank = channel.time, np.isnan(channel.values).any(axis=(0, 2))
    return {
        "unit": SIGNALS[name].unit,
        "samples": len(time),
        "rate": _rate(time),
        "longest_interval": float(np.diff(time).max(initial=0)),
        "gaps": gaps(time),
        "blank_samples": int(blank.sum()),
        "blanks": spans(time, blank),
    }


def _gradable(log: Log) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The metrics that it gives, why some of those cannot pass, and why it lacks the others."""
    given: list[str] = []
    doubts: dict[str, str] = {}
    lacking: dict[str, str] = {}
    for metric in (
        name for name in METRICS if name not in (*MARGINS, "crashes") and not re.search("_(max|steady)", name)
    ):
        flight, doubt, _ = evidence_for(log, metric, log.airborne)[0] if log.airborne else _NO_FLIGHT
        given += [metric] * bool(flight)
        if doubt:
            (doubts if flight else lacking)[metric] = doubt
    return given, doubts, lacking


def _of_log(log: Log) -> Entry:
    signals = {name: _signal(name, channel) for name, channel in log.flight.channels.items()}
    pose = signals.get("position") or next(iter(signals.values()))
    given, doubts, lacking = _gradable(log)
    return {
        "format": log.format,
        "duration": log.duration,
        "rate": pose["rate"],
        "reference": log.flight.reference,
        "simulated": log.simulated,
        "damage": log.damage,
        "facts": log.facts,
        "bodies": log.bodies,
        "signals": signals,
        "occlusions": pose["blanks"] if log.flight.reference == "motion capture" else [],
        "flips": log.flips,
        "resets": log.resets,
        "crashes": log.crashes,
        "airborne": log.airborne,
        "airborne_from": log.airborne_from,
        "ends_in_flight": log.ends_in_flight,
        "gradable": given,
        "partial": doubts,
        "not_gradable": lacking,
    }


def _times_of(unmapped: Unmapped) -> np.ndarray:
    """If a column is called the time, and has a unit or holds dates."""
    from hil.logs.columns import TIME, Columns  # brings pandas, which an autopilot's log does not need

    columns = Columns.of(unmapped.table, {"time": TIME}, [])
    try:
        column = columns.required("time")
        for unit in () if column.unit else ("s", "ms", "us", "ns"):
            first = np.nanmin(columns.in_si("time", column._replace(unit=unit), "time"))
            column = column._replace(unit=unit) if np.searchsorted(_YEARS_2001_TO_2096, first) == 1 else column
        time = columns.time(column)
    except InputError:
        return np.empty(0)
    return np.asarray(time[np.isfinite(time)])


def inspect(file: Path, mapping: Path | None = None, body: str | None = None) -> Entry:
    try:
        with np.errstate(all="ignore"):
            return {"file": shown(file), **_of_log(read_log(file, mapping, body))}
    except Unmapped as unmapped:
        table, time = unmapped.table, _times_of(unmapped)
        return {
            "file": shown(file),
            "format": "table",
            "duration": float(time[-1]) if len(time) else None,
            "rate": _rate(time) if len(time) else None,
            "rows": len(table.cells),
            "columns": table.names,
            "damage": "; ".join(table.damage),
            "gradable": [],
            "needs": unmapped.message,
        }
