"""Motion-capture exports: Vicon's Tracker and Nexus, and OptiTrack's Motive."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hil.logs.airborne import inferred
from hil.logs.axes import Axes, quaternions
from hil.logs.log import Log, Recording
from hil.logs.table import Table, read_cells, split
from hil.maths.rotation import from_euler
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.mapping import in_si

_SECTIONS = ("objects", "segments", "trajectories")  # of a Vicon file, the most useful first
_AFTER_FIRST_CELL = r"""["']?[ ]*([,;\t])"""
_VICON = re.compile(rf"""^["' ]*Frame{_AFTER_FIRST_CELL}["' ]*Sub Frame""", re.MULTILINE | re.IGNORECASE)
_MOTIVE = re.compile(rf"""^["' ]*Format Version{_AFTER_FIRST_CELL}""", re.MULTILINE | re.IGNORECASE)
_END_OF_SECTION = re.compile(r"""\n["' ]*[^\W\d_]""")
_HEAD = 4000  # characters, within which a file says what it is
_MOTIVE_UNITS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}


class _Body(NamedTuple):
    position: Callable[[], np.ndarray]
    attitude: Callable[[], np.ndarray] | None  # a marker has none


def is_capture(text: str) -> bool:
    first = text[:_HEAD].lstrip("\"' ").partition("\n")[0].rstrip("\"',;\t ").lower()
    return bool(_MOTIVE.search(text, 0, _HEAD) or _VICON.search(text, 0, len(text) if first.isalpha() else 50 * _HEAD))


def _number(cell: str, what: str, place: Place) -> float:
    try:
        if 0 < (value := float(cell.replace(",", "."))) < np.inf:
            return value
    except ValueError:
        pass
    raise InputError(f"expected {what} here, and found '{cell[:40]}'.", place)


def _columns(table: Table, numbers: list[int], units: list[str], kind: str, place: Place) -> np.ndarray:
    try:
        return np.array([table.numbers(i) * in_si(units[i], kind) for i in numbers])
    except ValueError as error:
        raise InputError(str(error), place) from None


def _padded(lines: list[str], separator: str) -> list[list[str]]:
    rows = [split(line, separator) for line in lines]
    return [row + [""] * (max(map(len, rows)) - len(row)) for row in rows]


def _vicon_sections(file: Path, text: str) -> Iterator[tuple[str, int, list[list[str]], str, str]]:
    """Each one's name, first line, five lines of header, rows and separator."""
    for found in _VICON.finditer(text):
        before = text[: found.start()].split("\n")[:-1]
        after = text[found.start() :].split("\n", 2)
        if len(before) < 3 or len(after) < 3:
            raise InputError(
                "a Vicon export has five header lines, and this is the fourth.", Place(file, len(before) + 1)
            )
        header, end = _padded(before[-3:] + after[:2], found[1]), _END_OF_SECTION.search(after[2])
        yield header[0][0].lower(), len(before) - 2, header, after[2][: end.start() + 1] if end else after[2], found[1]


def _vicon(file: Path, text: str) -> tuple[Table, np.ndarray, dict[str, _Body]]:
    sections = [section for section in _vicon_sections(file, text) if section[0] in _SECTIONS]
    if not sections:
        raise InputError("this Vicon export has no Objects, Segments or Trajectories. Export one.", Place(file))
    _, line, (_, rate, names, axes, units), rows, separator = min(sections, key=lambda s: _SECTIONS.index(s[0]))
    table, place = read_cells(file, rows, axes, separator, line + 4), Place(file, line + 4)

    def body(columns: dict[str, int]) -> _Body:
        def attitude() -> np.ndarray:
            turn = [columns[axis] for axis in ("RX", "RY", "RZ", "RW") if axis in columns]
            if len(turn) == 4:
                return quaternions("xyzw", [table.numbers(i) for i in turn])
            return quaternions("rotation_vector", _columns(table, turn, units, "angle", place))

        where = [columns.get(f"T{axis}", columns.get(axis, 0)) for axis in "XYZ"]
        turns = columns.keys() >= {"RX", "RY", "RZ"}
        return _Body(lambda: _columns(table, where, units, "length", place), attitude if turns else None)

    starts, bodies = [i for i, cell in enumerate(names) if cell], {}
    for start, end in zip(starts, [*starts[1:], len(axes)], strict=False):
        columns = {axes[i].upper(): i for i in reversed(range(start, end))}
        if columns.keys() >= {"TX", "TY", "TZ"} or columns.keys() >= {"X", "Y", "Z"}:
            label = re.sub(r"^Global Angle (\(.*?\) )?", "", names[start])
            bodies[re.sub(r"^(.*):\1$", r"\1", label)] = body(columns)
    return table, table.numbers(0) / _number(rate[0], "the frame rate", Place(file, line + 1)), bodies


def _motive(file: Path, text: str, found: re.Match[str]) -> tuple[Table, np.ndarray, dict[str, _Body]]:
    skipped, lines = text.count("\n", 0, found.start()), text[found.start() :].split("\n", 12)
    header, place = _padded(lines[:12], found[1]), Place(file, skipped + 1)
    settings = dict(zip(map(str.lower, header[0][::2]), map(str.lower, header[0][1::2]), strict=False))
    last = next((i for i, row in enumerate(header) if row[0].lower() == "frame"), 0)
    described = [row for row in header[1:last] if any(row)]
    if len(described) < 3:
        raise InputError("this Motive export lacks the header lines that name its columns. Export it with them.", place)
    if settings.get("length units") not in _MOTIVE_UNITS or settings.get("coordinate space", "global") != "global":
        raise InputError("export this with Length Units given, and in the Global coordinate space.", place)
    kinds, names, quantities, axes = described[0], described[1], described[-1], header[last]
    table = read_cells(file, "\n".join(lines[last + 1 :]), axes, found[1], skipped + last + 1)
    units = [_MOTIVE_UNITS[settings["length units"]]] * len(axes)
    groups: dict[tuple[str, str], dict[str, int]] = {}
    for i in range(2, len(axes)):
        groups.setdefault((kinds[i].lower(), names[i]), {})[f"{quantities[i]} {axes[i]}".lower()] = i

    def body(columns: dict[str, int]) -> _Body:
        def attitude() -> np.ndarray:
            turn = {axis: table.numbers(columns[key]) for axis in "xyzw" if (key := f"rotation {axis}") in columns}
            if "w" in turn:
                return quaternions("xyzw", list(turn.values()))
            if sorted(order := settings.get("rotation type", "")) != list("xyz"):
                raise InputError("export this with quaternions as its Rotation Type.", place)
            a, b, c = (from_euler(*(np.radians(turn[axis]) * (axis == one) for one in "xyz")) for axis in order)
            return np.array(a @ b @ c)

        where, turns = (
            [columns[f"position {axis}"] for axis in "xyz"],
            all(f"rotation {axis}" in columns for axis in "xyz"),
        )
        return _Body(lambda: _columns(table, where, units, "length", place), attitude if turns else None)

    placed = {key: columns for key, columns in groups.items() if columns.keys() >= {f"position {a}" for a in "xyz"}}
    wanted = "rigid body" if any(kind == "rigid body" for kind, _ in placed) else "marker"
    return table, table.numbers(1), {name: body(columns) for (kind, name), columns in placed.items() if kind == wanted}


def read_capture(file: Path, text: str, chosen: str | None) -> Log:
    """Of the chosen body, or else the first."""
    if motive := _MOTIVE.search(text, 0, _HEAD):
        format, axes, (table, time, bodies) = "OptiTrack export", Axes("y_up", "y_up"), _motive(file, text, motive)
    else:
        format, axes, (table, time, bodies) = "Vicon export", Axes("z_up", "flu"), _vicon(file, text)
    if not bodies:
        raise InputError(f"this {format} has no body or marker with a position.", Place(file))
    if chosen and chosen not in bodies:
        raise InputError(f"--body: there is no '{chosen}'. {suggestion(chosen, bodies)}", Place(file))
    occluded = {name: int(np.isnan(body.position()).any(axis=0).sum()) for name, body in bodies.items()}
    name = chosen or next((name for name in bodies if occluded[name] < len(time)), next(iter(bodies)))
    recording, body = Recording(file, format), bodies[name]
    recording.damage += table.damage
    recording.facts["body"] = name
    recording.add("position", time, axes.converted("position", body.position()))
    if body.attitude:
        recording.add("attitude", time, axes.converted("attitude", body.attitude()))
    return replace(recording.log(*inferred(recording.series), "motion capture"), bodies=occluded)
