"""A numeric field of a scenario with a range for it, and the scenario with that field set."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hil.maths.vector import Vec3
from hil.spec import document
from hil.spec.cases import Case, cases_of
from hil.spec.document import Section, canonical_path, split_path
from hil.spec.errors import InputError
from hil.spec.model import value_at
from hil.spec.units import UNITS, Measure, Quantity, display, si_unit

THRUST_GAIN = "thrust_gain"  # not in a file: it multiplies every rotor's thrust
MARGINS = {"delay": "latency=0..200ms", "gain": f"{THRUST_GAIN}=0.4..2"}
_GAIN = Quantity("ratio", low=0.05, high=5)


class Range(NamedTuple):
    path: str  # as it was typed
    low: float
    high: float
    kind: str

    def text(self, value: float) -> str:
        return display(value, self.kind)


def _written(value: float, kind: str) -> str | float:
    return float(f"{value:.6g}") if not si_unit(kind) else f"{value:.6g} {si_unit(kind)}"


def _set(case: Case, written: Section, path: str, value: Any) -> Section:
    steps, place = split_path(path), case.place()
    for section in (steps[:depth] for depth in range(1, len(steps))):
        if _at(written, section) == "none":  # which is the same as leaving it out
            written = document.with_entry(written, section, Section(place), place)
    # A list in `actual` replaces the vehicle's, so the whole of it must be there.
    inherited = _at(case.vehicle_written, steps[1:2]) if steps[0] == "actual" else None
    if isinstance(inherited, list) and _at(written, steps[:2]) is None:
        written = document.with_entry(written, steps[:2], inherited, place)
    try:
        parent = value_at(case.scenario, steps[:-1])
    except ValueError:
        parent = None
    if isinstance(parent, Vec3) and not isinstance(_at(written, steps[:-1]), list):
        whole = [_written(part, part.quantity.kind) for part in parent]
        written = document.with_entry(written, steps[:-1], document.from_python(whole, place), place)
    return document.with_entry(written, steps, value, place)


def _at(node: Any, steps: list[str | int]) -> Any:
    for step in steps:
        try:
            node = node[step]
        except (LookupError, TypeError):
            return None
    return node


def rewritten(case: Case, texts: Mapping[str, Any]) -> Section:
    """The scenario's file with these fields set, and no longer varied."""
    written = case.written
    for path, value in texts.items():
        written = _set(case, written, path, value)
    fixed = [path for path in case.scenario.vary if canonical_path(path) in map(canonical_path, texts)]
    if fixed:
        written = document.with_entry(written, ["vary"], written["vary"].without(*fixed), case.place("vary"))
    return written


def with_fields(case: Case, texts: Mapping[str, Any], vehicle: str | None) -> Case:
    """Read again as a file would be, so that whatever is impossible is refused. The draws stay the same."""
    return cases_of(rewritten(case, texts), case.file, case.id, vehicle)[0]


def with_values(case: Case, values: Mapping[Range, float], vehicle: str | None) -> Case:
    texts = {field.path: _written(value, field.kind) for field, value in values.items() if field.path != THRUST_GAIN}
    return with_fields(case, texts, vehicle)


def with_defaults(case: Case, ranges: Sequence[Range], vehicle: str | None) -> Case:
    """A field in a section that the scenario lacks, such as a payload's mass, starts from the least that it may be."""
    missing = {}
    for field in ranges:
        try:
            value_at(case.scenario, split_path(field.path))
        except ValueError:
            missing[field] = min(max(0.0, field.low), field.high)
    return with_values(case, missing, vehicle) if missing else case


def parse_range(case: Case, text: str, vehicle: str | None) -> Range:
    """FIELD=LOW..HIGH. A unit after the second number serves both."""
    parts = re.fullmatch(r"\s*([\w.]+)\s*=\s*(.*?[^.])\s*\.\.\s*(.+?)\s*", text)
    if not parts:
        raise InputError(f"--vary={text}: write FIELD=LOW..HIGH, as in fan.speed=0..15 or latency=0..100ms.")
    path, low, high = parts.groups()
    if re.fullmatch(r"[-+\d.eE]+", low) and (unit := re.fullmatch(r"[-+\d.]+(?:[eE][-+]?\d+)?\s*([^\d+.]\S*)", high)):
        low = f"{low} {unit[1]}"
    if path.partition(".")[0] in ("expect", "vary", "trials", "for_each"):
        raise InputError(f"--vary={text}: this is not a condition of the flight.")
    try:
        if path == THRUST_GAIN:
            ends: list[Any] = [_GAIN.parse(end) for end in (low, high)]
        else:
            ends = [value_at(with_fields(case, {path: end}, vehicle).scenario, split_path(path)) for end in (low, high)]
    except (InputError, ValueError) as error:
        message = str(getattr(error, "message", error))
        if "'key: value'" in message:
            message = f"this is a section. Name a number in it, as in {path}.speed or {path}.mass."
        raise InputError(f"--vary={text}: {message}") from None
    if not all(isinstance(end, Measure) and end.quantity.kind in UNITS for end in ends):
        raise InputError(f"--vary={text}: this is not a single number. For a vector, name a part, such as .x.")
    if ends[0] >= ends[1]:
        raise InputError(f"--vary={text}: the range is empty. Put the lower value first.")
    return Range(path, float(ends[0]), float(ends[1]), ends[0].quantity.kind)
