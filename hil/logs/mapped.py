"""Any table, through a mapping of its columns. Some headers bring their own."""

from pathlib import Path

import numpy as np

from hil.logs.airborne import flagged, inferred
from hil.logs.axes import Axes, quaternions
from hil.logs.log import Log, Recording
from hil.logs.table import Table
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.mapping import Mapping, Source, load_mapping
from hil.spec.signals import SIGNALS

_NANOBENCH = Path(__file__).with_name("nanobench.yaml")
_RANGE_SLACK = 0.01


def _find(table: Table, name: str) -> list[int]:
    if name.isdecimal() and name not in table.names:
        return [int(name) - 1] if 0 < int(name) <= len(table.names) else []
    exact = [i for i, known in enumerate(table.names) if known == name]
    # A line of units under the header ends up behind the names, in brackets.
    return exact or [i for i, known in enumerate(table.names) if known.casefold().split(" (")[0] == name.casefold()]


def _column(table: Table, name: str) -> np.ndarray:
    found = _find(table, name.removeprefix("-"))
    if len(found) != 1:
        known = [name for name in table.names if name]
        remedy = suggestion(name, known) if known and not found else f"Give its number, from 1 to {len(table.names)}."
        raise InputError(f"{'several columns are' if found else 'no column is'} '{name}'. {remedy}", Place(table.file))
    return table.numbers(found[0]) * (-1 if name.startswith("-") else 1)


def _values(table: Table, source: Source) -> np.ndarray:
    return np.array([_column(table, name) for name in source.columns])


def _signal(table: Table, mapping: Mapping, name: str, source: Source) -> np.ndarray:
    values = _values(table, source) * mapping.factor(name)
    if source.range:
        values = (values - source.range[0]) / (source.range[1] - source.range[0])
        for row in np.flatnonzero((values > 1 + _RANGE_SLACK).any(axis=0))[:1]:
            raise InputError(f"{name} is beyond full, {source.range[1]:g}. Correct its 'range'.", table.place(row))
        values = np.clip(values, 0, 1)
    if source.form:
        values = quaternions(source.form, values)
    return Axes(mapping.world, mapping.body or "flu").converted(name, values)


def read_mapped(table: Table, mapping: Mapping, format: str) -> Log:
    recording = Recording(table.file, format)
    time = _values(table, mapping.time)[0] * mapping.factor("time")
    for name, source in mapping.signals.items():
        recording.add(name, time, _signal(table, mapping, name, source))
    if mapping.airborne:
        flying = flagged(time, _values(table, mapping.airborne)[0])
        return recording.log(flying, f"the column '{mapping.airborne.columns[0]}'", mapping.reference)
    return recording.log(*inferred(recording.series), mapping.reference)


def read_recognised(table: Table) -> Log | None:
    nanobench = load_mapping(_NANOBENCH)
    if all(_find(table, name) for name in ("px", "sp_ctrltarget_x", "motor_motor_m1")):
        present = [name for name, source in nanobench.signals.items() if _find(table, source.columns[0])]
        absent = dict.fromkeys(nanobench.signals.keys() - present)
        return read_mapped(table, nanobench.model_copy(update=absent), "NanoBench table")
    return _read_own(table) if _find(table, "time [s]") and _find(table, "position_x [m]") else None


def _read_own(table: Table) -> Log:
    """As `hil fly` writes it: SI, hil's frames, and the policy's rows before the baseline's."""
    if sides := _find(table, "side"):
        side = table.cells[sides[0]]
        table = Table(table.file, table.names, table.cells[side == side.iloc[0]], table.decimal)
    recording, time = Recording(table.file, "hil flight table"), _column(table, "time [s]")
    for name, (unit, _, parts) in SIGNALS.items():
        labels = map(str, range(len(table.names))) if isinstance(parts, str) else parts
        headers = [f"{name}_{part}".rstrip("_") + f" [{unit}]" * bool(unit) for part in labels]
        found = [header for header in headers if _find(table, header)]
        if found and (isinstance(parts, str) or found == headers):
            recording.add(name, time, [_column(table, header) for header in found])
    recording.simulated = True
    return recording.log((time, np.ones(len(time), bool)), "the whole of a simulated flight", "truth")
