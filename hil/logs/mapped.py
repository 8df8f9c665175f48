"""Any table, through a mapping of its columns. Some headers bring their own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hil.logs.airborne import flagged, inferred
from hil.logs.axes import Axes, quaternions
from hil.logs.log import Log, Recording, Unmapped
from hil.logs.table import Table
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.mapping import Mapping, Source, load_mapping
from hil.spec.signals import SIGNALS

_NANOBENCH = Path(__file__).with_name("nanobench.yaml")
_RANGE_SLACK = 0.01
_TICK = 0.1  # s, at most, by which two controllers' last ticks differ

_EXAMPLE = """    world: enu
    body: flu
    time: {columns: t, unit: s}
    position: {columns: [x, y, z], unit: m}
    attitude: {columns: [qx, qy, qz, qw], form: xyzw}
    position_setpoint: {columns: [x_ref, y_ref, z_ref], unit: m}"""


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


def _own_rows(values: np.ndarray) -> np.ndarray:
    """A signal that is slower than the table is blank between its samples, which is no occlusion."""
    filled = ~np.isnan(values).all(axis=0)
    slower = 2 * (filled[:-1] & ~filled[1:]).sum() > filled.sum()
    return np.asarray(filled if slower else np.ones_like(filled))


def _read_mapped(table: Table, mapping: Mapping, format: str) -> Log:
    recording = Recording(table.file, format)
    recording.damage += table.damage
    time = _values(table, mapping.time)[0] * mapping.factor("time")
    for name, source in mapping.signals.items():
        values = _signal(table, mapping, name, source)
        rows = _own_rows(values)
        recording.add(name, time[rows], values[:, rows])
    if mapping.airborne:
        flying = flagged(time, _values(table, mapping.airborne)[0])
        return recording.log(flying, f"the column '{mapping.airborne.columns[0]}'", mapping.reference)
    return recording.log(*inferred(recording.series), mapping.reference)


def read_any(table: Table, mapping_file: Path | None) -> Log:
    """A mapping that is meant for another of the files leaves a table with a known header alone."""
    is_nanobench = all(_find(table, name) for name in ("px", "sp_ctrltarget_x", "motor_motor_m1"))
    is_own = all(_find(table, name) for name in ("time [s]", "position_x [m]", "attitude_w"))
    if mapping_file:
        mapping = load_mapping(mapping_file)
        named = (name for source in (mapping.time, *mapping.signals.values()) for name in source.columns)
        if not (is_nanobench or is_own) or all(_find(table, name.removeprefix("-")) for name in named):
            return _read_mapped(table, mapping, "table")
    if is_nanobench:
        nanobench = load_mapping(_NANOBENCH)
        present = [name for name, source in nanobench.signals.items() if _find(table, source.columns[0])]
        absent = dict.fromkeys(nanobench.signals.keys() - present)
        return _read_mapped(table, nanobench.model_copy(update=absent), "NanoBench table")
    if is_own:
        return _read_own(table)
    names = ", ".join(name or str(i + 1) for i, name in enumerate(table.names[:60]))
    ask = "hil does not guess a table's units and frames. Give --mapping=FILE.yaml, like this:"
    raise Unmapped(f"{ask}\n{_EXAMPLE}\nIts columns are {names}.", table)


def _read_own(table: Table) -> Log:
    """As `hil fly` writes it: SI, hil's frames, and the policy's rows before the baseline's."""
    longest = np.nanmax(_column(table, "time [s]"))
    if sides := _find(table, "side"):
        side = table.cells[sides[0]]
        table = replace(table, cells=table.cells[side == side.iloc[0]])
    recording, time = Recording(table.file, "hil flight table"), _column(table, "time [s]")
    for name, (unit, _, parts) in SIGNALS.items():
        labels = map(str, range(len(table.names))) if isinstance(parts, str) else parts
        headers = [f"{name}_{part}".rstrip("_") + f" [{unit}]" * bool(unit) for part in labels]
        found = [header for header in headers if _find(table, header)]
        if found and (isinstance(parts, str) or found == headers):
            recording.add(name, time, [_column(table, header) for header in found])
    recording.simulated = True
    recording.damage += ["it stops before the baseline's flight does, as after a crash"] * bool(
        np.nanmax(time) < longest - _TICK
    )
    recording.damage += table.damage
    return recording.log((time, np.ones(len(time), bool)), "the whole of a simulated flight", "truth")
