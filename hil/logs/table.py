"""A table of numbers in a text file, however a program or a spreadsheet saved it."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hil.logs.log import CUT_OFF
from hil.logs.parsers import contained
from hil.spec.errors import InputError, Place, shown

MAX_BYTES = 200_000_000
_SAMPLE = 300  # lines, from which the layout is judged
_SEPARATORS = ("\t", ";", "|", ",", " ")
_BLANKS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf")
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+(?:[{}]\d*)?"
_UNIT = re.compile(r"[(\[].*[)\]]|[mµμun]?s|rpm|rad(/s)?|deg|°|%|k?gf?|m?n\W?m?|[cm]?m|m?[va]", re.IGNORECASE)
_BAD_ROW = "a row has too many cells or an unclosed quote. Correct or delete it."

Rows = dict[int, list[str]]  # cells by line, counted from 0


@dataclass(frozen=True)
class Table:
    file: Path
    names: list[str]  # all empty without a header
    cells: Any  # a DataFrame, indexed by line
    decimal: str | None  # None if no number shows which mark the file uses
    cut: bool = False  # half a last line was left out

    @property
    def damage(self) -> list[str]:
        return [CUT_OFF] * self.cut

    def place(self, row: int) -> Place:
        return Place(self.file, int(self.cells.index[row]))

    def label(self, column: int) -> str:
        return f"'{self.names[column]}'" if self.names[column] else f"column {column + 1}"

    def numbers(self, column: int) -> np.ndarray:
        """A blank cell is NaN, and any other that is not a number is an error."""
        cells = self.cells[column]
        if cells.dtype.kind in "fiu":
            return _finite(cells)
        text = cells.fillna("").astype(str).str.strip().str.replace("\u2212", "-")
        decimal, other = (",", ".") if self.decimal == "," else (".", ",")
        marks = "' \u2019\u00a0\u202f" + (other if self.decimal else "")
        plain = text.mask(
            text.str.fullmatch(_GROUPED.format(marks, decimal)), text.str.replace(f"[{marks}]", "", regex=True)
        )
        values = _finite(pd.to_numeric(plain.str.replace(other, "?").str.replace(decimal, "."), errors="coerce"))
        for row in np.flatnonzero(np.isnan(values) & ~text.str.lower().isin(_BLANKS))[:1]:
            cell = text.iloc[row]
            problem = (
                "could have a decimal mark or a thousands separator. Save the file with decimal points only."
                if _NUMBER.fullmatch(cell) and other in cell
                else "is not a number. Correct the cell, or empty it."
            )
            raise InputError(f"'{cell[:40]}' in {self.label(column)} {problem}", self.place(row))
        return values


def _finite(cells: Any) -> np.ndarray:
    values = cells.to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than {MAX_BYTES // 10**6} MB. Cut out the part that you need.", Place(file))
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {shown(file)}: {error.strerror}. Check the path.") from None
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text.rstrip("\0"):
        raise InputError("this is not a text file. Save the table as CSV, in UTF-8.", Place(file))
    text = text.rstrip("\0\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split(line: str, separator: str) -> list[str]:
    line = line.strip().replace("\t", " ") if separator == " " else line
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_text(cell: str) -> bool:
    return cell.lower() not in _BLANKS and not _NUMBER.fullmatch(cell)


def _later(rows: Rows) -> list[list[str]]:
    """Rows that are surely past any title."""
    return list(rows.values())[len(rows) // 2 :]


def _layout(lines: list[str], file: Path) -> tuple[str, Rows, list[int]]:
    """The separator, the rows that have something in them, and the columns that hold numbers."""
    for separator in _SEPARATORS:
        rows = {i: cells for i, line in enumerate(lines) if any(cells := split(line, separator))}
        counted = {i: cells for i, cells in rows.items() if any(map(_NUMBER.fullmatch, cells))}
        later = _later(counted)
        if 2 * sum(len(cells) > 1 for cells in later) <= len(later):
            continue
        columns = [[cells[i] for cells in later if i < len(cells)] for i in range(max(map(len, later)))]
        numeric = [
            i
            for i, cells in enumerate(columns)
            if sum(map(bool, map(_NUMBER.fullmatch, cells))) > sum(map(_is_text, cells))
        ]
        # Any sentence splits at its spaces, so such a table must be mostly numbers.
        if len(numeric) > max(1, len(columns) / 2 if separator == " " else 0):
            return separator, rows, numeric
    raise InputError("found no rows of numbers in two or more columns. Save the table as CSV.", Place(file))


def _ends_with_unit(name: str, unit: str) -> bool:
    return bool(re.search(rf"[\W_]{re.escape(unit)}[)\]]?$", name, re.IGNORECASE))


def _header(rows: Rows, numeric: list[int]) -> tuple[list[str], int]:
    """The columns' names, with the units from a line below them, and the line on which the data start."""
    names: list[str] = []
    most, start = max(2, len(numeric) // 2 + 1), 0
    for line, cells in rows.items():
        above_numbers = [cells[i] for i in numeric if i < len(cells) and cells[i].lower() not in _BLANKS]
        words = [cell for cell in above_numbers if _is_text(cell)]
        if not words and len(above_numbers) > 1:
            return names, start if names else line
        if names and words and 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words):
            units = [cell.strip("()[]-") for cell in cells] + [""] * len(names)
            names, start = (
                [
                    f"{name} ({unit})" if unit and not _ends_with_unit(name, unit) else name
                    for name, unit in zip(names, units, strict=False)
                ],
                line + 1,
            )
        elif len(words) >= most:
            names, most, start = [cells[0].lstrip("#% "), *cells[1:]], len(words), line + 1
    return names, start


def _decimal_mark(rows: list[list[str]]) -> str | None:
    votes = {".": 0, ",": 0}
    for cell in (cell for cells in rows for cell in cells if _NUMBER.fullmatch(cell)):
        marks = re.findall("[.,]", cell)
        if marks and (len(set(marks)) == 2 or not re.fullmatch(_GROUPED.format(marks[-1], "?"), cell)):
            votes[marks[-1]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _is_cut(text: str, separator: str, rows: list[list[str]]) -> bool:
    """A logger that was cut off leaves half a line, whose last number may lack digits."""
    last = split(text[text.rfind("\n") + 1 :], separator)
    return not text.endswith("\n") and len(last) < min(map(len, rows[:-1]), default=0)


def _table(
    file: Path, text: str, names: list[str], separator: str, start: int, sample: list[list[str]], numeric: list[int]
) -> Table:
    """`text` is the rows alone, which have `start` lines above them."""
    width, decimal = max(map(len, [names, *sample])), _decimal_mark(sample)
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            decimal=decimal or ".",
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        line = re.search(r"(?:line|row) (\d+)", str(error))
        raise InputError(_BAD_ROW, Place(file, start + int(line[1]) if line else 1)) from None
    cells.index += start + 1
    if names and width > len(names) and (extra := cells.iloc[:, len(names) :].notna().any(axis=1)).any():
        message = "this row has more cells than the header has names. Check for decimal commas or missing names."
        raise InputError(message, Place(file, int(extra.idxmax())))
    cut = _is_cut(text, separator, sample)
    cells = cells.iloc[:-1] if cut else cells
    return Table(file, names + [""] * (width - len(names)), cells[_with_numbers(cells[numeric])], decimal, cut)


def read_cells(file: Path, text: str, names: list[str], separator: str, start: int) -> Table:
    """The rows of a format whose header is known, and whose first cell is always a number."""
    sample = [cells for line in _first_lines(text) if any(cells := split(line, separator))]
    if not sample:
        raise InputError("there are no rows below the header.", Place(file, start))
    return _table(file, text, names, separator, start, sample, [0])


def _first_lines(text: str) -> list[str]:
    return text[: 2000 * _SAMPLE].split("\n")[:_SAMPLE]


def parse_table(file: Path, text: str) -> Table:
    separator, rows, numeric = _layout(_first_lines(text), file)
    names, start = _header(rows, numeric)
    sample = [cells for line, cells in rows.items() if line >= start]
    return _table(file, text.split("\n", start)[-1], names, separator, start, sample, numeric)


def read_table(file: Path) -> Table:
    return parse_table(file, read_text(file))


def read_parquet(file: Path) -> Table:
    """Dates and durations become seconds. An index that has a name is a column like any other."""
    with contained(file, "Parquet file"):
        frame = pd.read_parquet(file)
    frame = frame.reset_index(drop=not any(frame.index.names))
    for name in frame.select_dtypes(["datetime", "datetimetz", "timedelta"]):
        frame[name] = (frame[name] - frame[name].min()).dt.total_seconds()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(["bool", "number"]), float))
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return Table(file, list(map(str, frame.columns)), cells, ".")


def _with_numbers(cells: Any) -> np.ndarray:
    """False for blank rows, repeated headers and remarks."""
    found = np.zeros(len(cells), bool)
    for _, column in cells.items():
        if found.all():
            break
        is_number = (
            column.notna() if column.dtype.kind in "fiu" else column.astype(str).str.strip().str.fullmatch(_NUMBER)
        )
        found |= is_number.to_numpy(bool, na_value=False)
    return found
