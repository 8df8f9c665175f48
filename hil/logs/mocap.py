"""Motion-capture exports: Vicon's Tracker and Nexus, and OptiTrack's Motive."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hil.logs.airborne import inferred
from hil.logs.axes import Axes, quaternions
from hil.logs.layout import NUMBER, first_rows
from hil.logs.log import Log, Recording
from hil.logs.table import Table, read_cells
from hil.maths.rotation import from_euler
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.mapping import in_si

_SECTIONS = ("objects", "segments", "trajectories")  # of a Vicon file, the most useful first
_AFTER_FIRST_CELL = r"""["']?[ ]*([,;\t])"""
_VICON = re.compile(rf"""^["' ]*Frame{_AFTER_FIRST_CELL}["' ]*Sub Frame""", re.MULTILINE | re.IGNORECASE)
_MOTIVE = re.compile(rf"""^["' ]*Format Version{_AFTER_FIRST_CELL}""", re.MULTILINE | re.IGNORECASE)
_NEXUS = re.compile(r"""["' ]*[a-z ]+["',;\t ]*\n""", re.IGNORECASE)  # a first section may be long, and have no frames
_FILLED = re.compile(r"""[^\s"',;]""")
_HEAD = 4000  # characters, within which a file says what it is
_MOST_SECTIONS = 20
_MOTIVE_UNITS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}


class _Body(NamedTuple):
    position: Callable[[], np.ndarray]
    attitude: Callable[[], np.ndarray] | None  # a marker has none


class _Section(NamedTuple):
    lines: list[int]  # of the header's rows, from 1
    header: list[list[str]]  # its name, rate, bodies, axes and units
    rows: str
    separator: str

    @property
    def name(self) -> str:
        return self.header[0][0].lower()


def is_capture(text: str) -> bool:
    return bool(
        _MOTIVE.search(text, 0, _HEAD) or _VICON.search(text, 0, len(text) if _NEXUS.match(text) else 50 * _HEAD)
    )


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


def _padded(rows: Iterable[list[str]]) -> list[list[str]]:
    width = max(map(len, rows := list(rows)))
    return [row + [""] * (width - len(row)) for row in rows]


def _lines_above(text: str, at: int, count: int) -> int:
    """Where the line starts that is so many above `at`, blank ones aside."""
    while count and at:
        end, at = at, text.rfind("\n", 0, at - 1) + 1
        count -= bool(_FILLED.search(text, at, end))
    return at


def _vicon_sections(file: Path, text: str) -> Iterator[_Section]:
    found = list(islice(_VICON.finditer(text), _MOST_SECTIONS))
    starts = [_lines_above(text, one.start(), 3) for one in found]
    for one, (start, end) in zip(found, pairwise([*starts, len(text)]), strict=True):
        section, above = text[start:end], text.count("\n", 0, start)
        header = dict(islice(first_rows(section, one[1], file, above).items(), 5))
        if len(header) < 5 or [*header.values()][3][0].lower() != "frame" or NUMBER.fullmatch(header[min(header)][0]):
            place = Place(file, text.count("\n", 0, one.start()) + 1)
            raise InputError("a Vicon export has five header lines, and this should be the fourth.", place)
        rows = "".join(section.split("\n", max(header) + 1)[max(header) + 1 :])
        yield _Section([above + line + 1 for line in header], _padded(header.values()), rows, one[1])


def _vicon(file: Path, text: str) -> tuple[Table, np.ndarray, dict[str, _Body]]:
    sections = [section for section in _vicon_sections(file, text) if section.name in _SECTIONS]
    if not sections:
        raise InputError("this Vicon export has no Objects, Segments or Trajectories. Export one.", Place(file))
    best, *others = sorted(sections, key=lambda one: _SECTIONS.index(one.name))
    for again in (other for other in others if other.name == best.name):
        raise InputError("a second trial begins here. Keep one to a file.", Place(file, again.lines[0]))
    lines, (_, rate, names, axes, units), rows, separator = best
    table, place = read_cells(file, rows, axes, separator, lines[-1]), Place(file, lines[-1])

    def body(columns: dict[str, int]) -> _Body:
        def attitude() -> np.ndarray:
            if not columns.keys() >= {"RX", "RY", "RZ"}:
                raise InputError("a column of this body's rotation is missing. Export it again.", place)
            turn = [columns[axis] for axis in ("RX", "RY", "RZ", "RW") if axis in columns]
            if len(turn) == 4:
                return quaternions("xyzw", [table.numbers(i) for i in turn])
            return quaternions("rotation_vector", _columns(table, turn, units, "angle", place))

        where = [columns.get(f"T{axis}", columns.get(axis, 0)) for axis in "XYZ"]
        turns = columns.keys() & {"RX", "RY", "RZ"}
        return _Body(lambda: _columns(table, where, units, "length", place), attitude if turns else None)

    starts, bodies = [i for i, cell in enumerate(names) if cell], {}
    for start, end in zip(starts, [*starts[1:], len(axes)], strict=False):
        columns = {axes[i].upper(): i for i in reversed(range(start, end))}
        if columns.keys() >= {"TX", "TY", "TZ"} or columns.keys() >= {"X", "Y", "Z"}:
            label = re.sub(r"^Global Angle (\(.*?\) )?", "", names[start])
            bodies[re.sub(r"^(.*):\1$", r"\1", label)] = body(columns)
    return table, table.numbers(0) / _number(rate[0], "the frame rate", Place(file, lines[1])), bodies


def _motive(file: Path, text: str, found: re.Match[str]) -> tuple[Table, np.ndarray, dict[str, _Body]]:
    skipped, text = text.count("\n", 0, found.start()), text[found.start() :]
    rows, place = dict(islice(first_rows(text, found[1], file, skipped).items(), 12)), Place(file, skipped + 1)
    header = _padded(rows.values())
    settings = dict(zip(map(str.lower, header[0][::2]), map(str.lower, header[0][1::2]), strict=False))
    last = next((i for i, row in enumerate(header) if row[0].lower() == "frame"), 0)
    described, above = header[1:last], list(rows)[last] + 1
    if len(described) < 3:
        raise InputError("this Motive export lacks the header lines that name its columns. Export it with them.", place)
    if settings.get("length units") not in _MOTIVE_UNITS or settings.get("coordinate space", "global") != "global":
        raise InputError("export this with Length Units given, and in the Global coordinate space.", place)
    kinds, names, quantities, axes = described[0], described[1], described[-1], header[last]
    table = read_cells(file, "".join(text.split("\n", above)[above:]), axes, found[1], skipped + above)
    units = [_MOTIVE_UNITS[settings["length units"]]] * len(axes)
    groups: dict[tuple[str, str], dict[str, int]] = {}
    for i in range(2, len(axes)):
        groups.setdefault((kinds[i].lower(), names[i]), {})[f"{quantities[i]} {axes[i]}".lower()] = i

    def body(columns: dict[str, int]) -> _Body:
        def attitude() -> np.ndarray:
            turn = {axis: table.numbers(columns[key]) for axis in "xyzw" if (key := f"rotation {axis}") in columns}
            if not turn.keys() >= set("xyz"):
                raise InputError("a column of this body's rotation is missing. Export it again.", place)
            if "w" in turn:
                return quaternions("xyzw", list(turn.values()))
            if sorted(order := settings.get("rotation type", "")) != list("xyz"):
                raise InputError("export this with quaternions as its Rotation Type.", place)
            # Each turn is about the body's axis as the ones before left it.
            a, b, c = (from_euler(*(np.radians(turn[axis]) * (axis == one) for one in "xyz")) for axis in order)
            return np.array(a @ b @ c)

        where = [columns[f"position {axis}"] for axis in "xyz"]
        turns = any(key.startswith("rotation") for key in columns)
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
