"""A table of numbers, however a program or a spreadsheet saved it."""

import io
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hil.logs.layout import (
    BLANKS,
    GROUPED,
    MAX_COLUMNS,
    NUMBER,
    Layout,
    decimal_mark,
    first_rows,
    layout_of,
    split,
    words_and_unit,
    words_of,
)
from hil.logs.log import CUT_OFF
from hil.logs.parsers import contained
from hil.spec.errors import InputError, Place, shown, suggestion

MAX_BYTES = 200_000_000
MAX_CELLS = 100_000_000
_SAME_UNITS = {"°": "deg", "°/s": "deg/s", "\u03bcs": "us", "sec": "s", "gf": "g", "kgf": "kg"}
_FLAGS = {"true": "1", "false": "0"}
_AMBIGUOUS = "could have a decimal mark or a thousands separator. Save the file with decimal points only."


class Column(NamedTuple):
    number: int  # from 0
    words: str  # its name without the unit, in lower case and with single spaces
    unit: str  # from its name, or else from its cells


def _spelling(unit: str) -> str:
    unit = re.sub(r"[\s·\u22c5.-]", "", unicodedata.normalize("NFKC", unit).casefold())
    return _SAME_UNITS.get(unit, unit)


@dataclass(frozen=True)
class Table:
    file: Path
    names: list[str]  # all empty without a header
    cells: Any  # a DataFrame, indexed by line
    decimal: str | None  # None if the first rows do not show which mark the file uses
    cut: bool = False  # half a last line was left out
    typed_units: dict[int, str] = field(default_factory=dict)  # that stand in the cells, by column

    @property
    def damage(self) -> list[str]:
        return [CUT_OFF] * self.cut

    @cached_property
    def columns(self) -> list[Column]:
        described = enumerate(map(words_and_unit, self.names))
        return [Column(i, words, unit or self.typed_units.get(i, "")) for i, (words, unit) in described]

    @cached_property
    def _lookups(self) -> tuple[list[str], ...]:
        return self.names, list(map(words_of, self.names)), [column.words for column in self.columns]

    def named(self, name: str) -> list[Column]:
        """By its exact name, its number from 1, or its words in any letter case, with or without its unit."""
        if name.strip().isdecimal() and name not in self.names:
            return self.columns[int(name) - 1 : int(name)] if int(name) else []
        for known, wanted in zip(self._lookups, (name, words_of(name), words_of(name)), strict=True):
            if wanted and wanted in known:
                return [column for column in self.columns if known[column.number] == wanted]
        return []

    def column(self, name: str) -> Column:
        if len(found := self.named(name)) == 1:
            return found[0]
        known = [name for name in self.names if name]
        guessable = known and not found and not name.isdecimal()
        remedy = suggestion(name, known) if guessable else f"Give its number, from 1 to {len(self.names)}."
        raise InputError(f"{'several columns are' if found else 'no column is'} '{name}'. {remedy}", Place(self.file))

    def place(self, row: int) -> Place:
        return Place(self.file, int(self.cells.index[row]))

    def label(self, column: int) -> str:
        return f"'{self.names[column]}'" if self.names[column] else f"column {column + 1}"

    def numbers(self, column: int) -> np.ndarray:
        """A blank cell is NaN, and any other that is not a number is an error."""
        cells = self.cells[column]
        if cells.dtype.kind in "fiub":
            return _finite(cells)
        typed = cells.astype(str).fillna("").str.strip()
        text = self._without_unit(column, typed).str.lower().str.replace("\u2212", "-").replace(_FLAGS)
        mark = self.decimal or decimal_mark(text)
        decimal, other = (",", ".") if mark == "," else (".", ",")
        marks = "' \u2019\u00a0\u202f" + (other if mark else "")
        plain = text.mask(
            text.str.fullmatch(GROUPED.format(marks, decimal)), text.str.replace(f"[{marks}]", "", regex=True)
        )
        values = _finite(pd.to_numeric(plain.str.replace(other, "?").str.replace(decimal, "."), errors="coerce"))
        for row in np.flatnonzero(np.isnan(values) & ~text.isin(BLANKS))[:1]:
            number, problem = NUMBER.fullmatch(text.iloc[row]), "is not a number. Correct the cell, or empty it."
            if number and number[2]:
                problem = "is not in the unit of its column. Use one unit, and give it in the header."
            elif number and other in number[1]:
                problem = _AMBIGUOUS
            raise InputError(f"'{typed.iloc[row][:40]}' in {self.label(column)} {problem}", self.place(row))
        return values

    def _without_unit(self, column: int, cells: Any) -> Any:
        """Only the column's own unit is taken off."""
        typed = self.typed_units.get(column, "")
        if not typed or _spelling(typed) != _spelling(self.columns[column].unit):
            return cells
        bare = cells.str.replace(rf"(?i)(\d)\s*{re.escape(typed)}$", r"\1", regex=True)
        if not words_and_unit(self.names[column])[1]:
            for row in np.flatnonzero((bare == cells) & cells.str.contains(r"[1-9][\d.,]*$"))[:1]:
                problem = f"has no unit, and others have '{typed}'. Give the unit in the header."
                raise InputError(f"'{cells.iloc[row][:40]}' in {self.label(column)} {problem}", self.place(row))
        return bare


def _finite(cells: Any) -> np.ndarray:
    values = cells.to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES // 10**6} MB. Cut out the part that you need.", Place(file))
        text = file.read_text(encoding="utf-8-sig").rstrip("\0\x1a")  # a logger that loses its power leaves zeros
    except OSError as error:
        raise InputError(f"cannot read {shown(file)}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text. Save the table as CSV, in UTF-8.", Place(file, line)) from None
    if "\0" in text:
        raise InputError("this is not a text file. Save the table as CSV, in UTF-8.", Place(file))
    return text


def _require_size(file: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"hil reads up to {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise InputError(f"this has {rows:,} rows of {columns:,}, and {limits}. Cut out a part.", Place(file))


def _is_cut(file: Path, rows: str, layout: Layout) -> bool:
    """A logger that was cut off leaves half a line, whose last number may lack digits."""
    if rows.endswith("\n"):
        return False
    last = split(rows[rows.rfind("\n") + 1 :], layout.separator, file, layout.start + rows.count("\n") + 1)
    lengths = [len(cells) for cells in layout.sample[:-1] if sum(map(bool, map(NUMBER.fullmatch, cells))) > 1]
    return any(last) and len(last) < min(lengths, default=0)


def _with_numbers(cells: Any) -> np.ndarray:
    """False for blank rows, repeated headers and remarks."""
    found = np.zeros(len(cells), bool)
    for _, column in cells.items():
        if found.all():
            break
        rest = column[~found]
        is_number = rest.notna() if rest.dtype.kind in "fiu" else rest.astype(str).str.strip().str.fullmatch(NUMBER)
        found[~found] = is_number.to_numpy(bool, na_value=False)
    return found


def _table(file: Path, rows: str, layout: Layout) -> Table:
    names, start, width = layout.names, layout.start, layout.width
    _require_size(file, rows.count("\n"), width)
    decimal = decimal_mark(cell for cells in layout.sample for cell in cells)
    if layout.separator == ";" and not decimal:  # such files come from where a point sets off thousands
        for cell in (cell for cells in layout.sample for cell in cells if "." in cell and NUMBER.fullmatch(cell)):
            place = Place(file, start + rows.count("\n", 0, rows.find(cell)) + 1)
            raise InputError(
                f"'{cell}' could have a decimal point or a thousands separator. Save it with commas between its cells.",
                place,
            )
    try:
        cells = pd.read_csv(
            io.BytesIO(rows.encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(width),
            decimal=decimal or ".",
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (pd.errors.ParserError, OverflowError) as error:
        line = re.search(r"(?:line|row) (\d+)", str(error))
        message = "a row has too many cells or an unclosed quote. Correct or delete it."
        raise InputError(message, Place(file, start + int(line[1]) if line else 1)) from None
    if len(cells) < rows.count("\n") or not isinstance(cells.index, pd.RangeIndex):
        # Two stray quotes would make one cell of all the rows between them.
        odd = (number for number, line in enumerate(rows.split("\n"), 1) if line.count('"') % 2)
        raise InputError("a quote is not closed on this line. Remove it.", Place(file, start + next(odd, 1)))
    cells.index += start + 1
    if names and width > len(names) and (extra := cells.iloc[:, len(names) :].notna().any(axis=1)).any():
        message = "this row has more cells than the header has names. Check for decimal commas or missing names."
        raise InputError(message, Place(file, int(extra.idxmax())))
    cut = _is_cut(file, rows, layout)
    cells = cells.iloc[:-1] if cut else cells
    if not (kept := _with_numbers(cells[layout.numeric])).any():
        raise InputError("there are no rows of numbers below the header.", Place(file, max(start, 1)))
    return Table(file, names + [""] * (width - len(names)), cells[kept], decimal, cut, layout.typed_units())


def read_cells(file: Path, rows: str, names: list[str], separator: str, start: int) -> Table:
    """The rows of a format whose header is known, and ends on the line `start`."""
    sample = list(first_rows(rows, separator, file, start).values())
    return _table(file, rows, Layout(separator, names, start, sample, list(range(len(names)))))


def _require_whole_rows(table: Table, rows: str, layout: Layout) -> None:
    """In a row that lacks a cell, those after it would be read into the wrong columns."""
    spaced = layout.separator == " "
    last = layout.width - 1 if spaced else layout.numeric[-1]
    if not len(blank := table.cells.index[table.cells[last].isna()]):
        return
    lines = rows.split("\n")
    counts = (
        len(line.split()) if spaced else line.count(layout.separator) + 1
        for line in (lines[number - layout.start - 1] for number in blank)
    )
    short = np.fromiter(counts, int) <= last
    # Where the last reading is often blank, spreadsheets leave off the separators before it.
    if short.any() if spaced else short.all():
        remedy = "Use no space within a name, and nan for a blank" if spaced else "Complete or delete it"
        message = f"this row has fewer cells than the table has columns, so they could be in the wrong ones. {remedy}."
        raise InputError(message, Place(table.file, int(blank[short][0])))


def parse_table(file: Path, text: str) -> Table:
    layout = layout_of(file, text)
    rows = text.split("\n", layout.start)[-1] if layout.start <= text.count("\n") else ""
    table = _table(file, rows, layout)
    _require_whole_rows(table, rows, layout)
    return table


def read_table(file: Path) -> Table:
    return parse_table(file, read_text(file))


def read_parquet(file: Path) -> Table:
    """Dates and durations become seconds. An index that has a name is a column like any other."""
    from pyarrow.parquet import read_metadata  # type: ignore[import-untyped]

    with contained(file, "Parquet file"):
        size = read_metadata(file)
    _require_size(file, size.num_rows, size.num_columns)
    with contained(file, "Parquet file"):
        frame = pd.read_parquet(file)
        frame = frame.reset_index(drop=not any(frame.index.names))
    if frame.empty:
        raise InputError("this Parquet file has no rows.", Place(file))
    for name in frame.select_dtypes(["datetime", "datetimetz", "timedelta"]):
        frame[name] = (frame[name] - frame[name].min()).dt.total_seconds()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(["bool", "number"]), float))
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Table(file, list(map(str, frame.columns)), cells, ".")
