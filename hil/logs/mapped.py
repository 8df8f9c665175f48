"""Any table, through a mapping of its columns. Some headers bring their own."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil.logs.airborne import flagged, inferred
from hil.logs.axes import Axes, quaternions
from hil.logs.log import Log, Recording, Unmapped
from hil.logs.table import Table
from hil.spec.errors import InputError, Place
from hil.spec.mapping import Mapping, Source, in_si, load_mapping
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


def _require_unit(table: Table, name: str, signal: str, mapping: Mapping) -> None:
    """A column that is given by its number is taken as the mapping says, whatever its header does."""
    column, kind = table.column(name), mapping.kind(signal)
    if not kind or name.isdecimal():
        return
    try:
        stated = in_si(column.unit, kind)
    except ValueError:
        return  # it has none, or its name only happens to end like one
    if not math.isclose(stated, mapping.factor(signal)):
        raise InputError(
            f"{table.label(column.number)} is in {column.unit}, and the mapping says {getattr(mapping, signal).unit}. "
            f"Correct the mapping, or give the column as {column.number + 1} if its header is wrong.",
            Place(table.file),
        )


def _column(table: Table, name: str) -> np.ndarray:
    return table.numbers(table.column(name.removeprefix("-")).number) * (-1 if name.startswith("-") else 1)


def _in_si(table: Table, mapping: Mapping, signal: str) -> np.ndarray:
    names = getattr(mapping, signal).columns
    for name in names:
        _require_unit(table, name.removeprefix("-"), signal, mapping)
    return np.array([_column(table, name) for name in names]) * mapping.factor(signal)


def _signal(table: Table, mapping: Mapping, name: str, source: Source) -> np.ndarray:
    values = _in_si(table, mapping, name)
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
    time = _in_si(table, mapping, "time")[0]
    for name, source in mapping.signals.items():
        values = _signal(table, mapping, name, source)
        rows = _own_rows(values)
        recording.add(name, time[rows], values[:, rows])
    if mapping.airborne:
        flying = flagged(time, _column(table, mapping.airborne.columns[0]))
        return recording.log(flying, f"the column '{mapping.airborne.columns[0]}'", mapping.reference)
    return recording.log(*inferred(recording.series), mapping.reference)


def read_any(table: Table, mapping_file: Path | None) -> Log:
    """A mapping that is meant for another of the files leaves a table with a known header alone."""
    is_nanobench = all(map(table.named, ("px", "sp_ctrltarget_x", "motor_motor_m1")))
    is_own = {"time [s]", "position_x [m]", "attitude_w"} <= set(map(str.casefold, table.names))
    if mapping_file:
        mapping = load_mapping(mapping_file)
        named = (name for source in (mapping.time, *mapping.signals.values()) for name in source.columns)
        if not (is_nanobench or is_own) or all(table.named(name.removeprefix("-")) for name in named):
            return _read_mapped(table, mapping, "table")
    if is_nanobench:
        nanobench = load_mapping(_NANOBENCH)
        present = [name for name, source in nanobench.signals.items() if table.named(source.columns[0])]
        absent = dict.fromkeys(nanobench.signals.keys() - present)
        return _read_mapped(table, nanobench.model_copy(update=absent), "NanoBench table")
    if is_own:
        return _read_own(table)
    names = ", ".join(name or str(i + 1) for i, name in enumerate(table.names[:60]))
    ask = "hil does not guess a table's units and frames. Give --mapping=FILE.yaml, like this:"
    raise Unmapped(f"{ask}\n{_EXAMPLE}\nIts columns are {names}.", table)


def _read_own(table: Table) -> Log:
    """As `hil fly` writes it: SI, hil's frames, and the policy's rows before the baseline's."""
    longest = np.fmax.reduce(_column(table, "time [s]"))
    if sides := table.named("side"):
        side = table.cells[sides[0].number].astype(str).str.strip().str.lower()
        for row in np.flatnonzero(~side.isin(("policy", "baseline")))[:1]:
            raise InputError("this row's side is neither policy nor baseline. Correct or delete it.", table.place(row))
        table = replace(table, cells=table.cells[side == ("policy" if side.eq("policy").any() else "baseline")])
    recording, time = Recording(table.file, "hil flight table"), _column(table, "time [s]")
    present = set(map(str.casefold, table.names))
    for name, (unit, _, parts) in SIGNALS.items():
        labels = map(str, range(len(table.names))) if isinstance(parts, str) else parts
        headers = [f"{name}_{part}".rstrip("_") + f" [{unit}]" * bool(unit) for part in labels]
        found = [header for header in headers if header.casefold() in present]
        if found and (isinstance(parts, str) or found == headers):
            recording.add(name, time, [_column(table, header) for header in found])
    recording.simulated = True
    recording.damage += ["it stops before the baseline's flight does, as after a crash"] * bool(
        np.fmax.reduce(time) < longest - _TICK
    )
    recording.damage += table.damage
    return recording.log((time, np.ones(len(time), bool)), "the whole of a simulated flight", "truth")
