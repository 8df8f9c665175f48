"""`hil inspect`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from hil.report.summary import counted
from hil.report.terminal import aligned
from hil.report.text import visible
from hil.review.inspection import Entry, inspect

_MOST_LISTED = 6


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:_MOST_LISTED]) + f" and {len(items) - _MOST_LISTED} more" * (len(items) > _MOST_LISTED)


def _spans(spans: Sequence[Sequence[float]]) -> str:
    return _some([f"{start:.2f} to {end:.2f} s" for start, end in spans])


def _by_reason(reasons: dict[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        yield f"  {', '.join(metric for metric in reasons if reasons[metric] == reason)}: {reason}"


def _signal_row(name: str, signal: Entry) -> tuple[str, ...]:
    rate = f"{signal['rate']:.4g} Hz" if signal["rate"] else "-"
    gaps = f"{counted(len(signal['gaps']), 'gap')} of up to {signal['longest_interval']:.2g} s" * bool(signal["gaps"])
    blank = f"{signal['blank_samples']} blank in some axis" * bool(signal["blank_samples"])
    return f"  {name}", counted(signal["samples"], "sample"), rate, ", ".join(filter(None, (gaps, blank)))


def _lines(found: Entry) -> Iterator[str]:
    length = f", {found['duration']:.2f} s" if found["duration"] is not None else ""
    yield f"{found['file']}: {found['format']}{length}{', simulated' * found.get('simulated', False)}"
    yield from [f"DAMAGED: {found['damage']}. What follows is its intact part."] * bool(found["damage"])
    if "needs" in found:
        yield f"{counted(found['rows'], 'row')}. Not gradable yet: {found['needs']}"
        return
    yield from (f"{name.capitalize()}: {fact}" for name, fact in found["facts"].items())
    yield f"Pose: {found['reference']}"
    yield from aligned([_signal_row(*named) for named in found["signals"].items()])
    said = {
        "Bodies": _some([f"{name} ({frames} frames occluded)" for name, frames in found["bodies"].items()]),
        "Occlusions": _spans(found["occlusions"]),
        "Flips": _spans(found["flips"]),
        "Estimator resets": _some([f"{at:.2f} s" for at in found["resets"]]),
        "Alarms": _some([f"{what} at {at:.2f} s" for at, what in found["crashes"]]),
        "Airborne": f"{_spans(found['airborne']) or 'never'}, judged by {found['airborne_from']}"
        + ". It ends in the air." * found["ends_in_flight"],
        "Gradable": ", ".join(found["gradable"]) or "nothing",
    }
    yield from (f"{label}: {text}" for label, text in said.items() if text)
    for label, key in (("Too incomplete to pass:", "partial"), ("Not gradable:", "not_gradable")):
        yield from [label, *_by_reason(found[key])] if found[key] else []


def inspect_file(file: Path, mapping: Path | None, body: str | None, as_json: bool) -> int:
    found = inspect(file, mapping, body)
    print(json.dumps(found, allow_nan=False) if as_json else visible("\n".join(_lines(found))))
    return int(bool(found["damage"]))
