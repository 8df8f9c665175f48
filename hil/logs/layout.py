"""How a table is laid out in a text file, judged from its first lines: separator, header, units and decimal mark."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hil.spec.errors import InputError, Place

MAX_COLUMNS = 10_000
MAX_LINE = 1_000_000  # characters
_SAMPLE = 300  # lines
_SEPARATORS = ("\t", ";", "|", ",", " ")
_UNITS = r"[m\u00b5\u03bcun]?s|sec|rpm|(?:rad|deg|°|m)(?:/s)?|%|k?gf?|m?n(?:\W?m)?|[cm]m|m?[va]"
_UNIT = re.compile(rf"[(\[](?![\d.,]+[)\]]).*[)\]]|{_UNITS}", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*)[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+)[\s_/]([mμun]?s|sec|rpm|rad|deg|k?gf?|m?nm?|[cm]?m|m?v|%)")
_NAMES_THAT_ARE_UNITS = {r"rpm ?\d*": "rpm", "millis": "ms", "micros": "us"}

BLANKS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf")
NUMBER = re.compile(rf"([-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(?:e[-+]?\d+ ?)?)({_UNITS})?", re.IGNORECASE)
GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+(?:[{}]\d*)?"  # with the marks for thousands, and for decimals

Rows = dict[int, list[str]]  # cells by line, counted from 0


class Layout(NamedTuple):
    separator: str
    names: list[str]  # empty without a header
    start: int  # how many lines stand above the rows
    sample: list[list[str]]  # the first rows
    numeric: list[int]  # the columns that hold numbers

    @property
    def width(self) -> int:
        return max(map(len, [self.names, *self.sample]))

    def typed_units(self) -> dict[int, str]:
        """For each column, the first unit that stands beside a number."""
        cells = (numbered for row in reversed(self.sample) for numbered in enumerate(row))
        return {i: found[2] for i, cell in cells if (found := NUMBER.fullmatch(cell)) and found[2]}


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def words_and_unit(name: str) -> tuple[str, str]:
    name = unicodedata.normalize("NFKC", name).strip()
    if parts := _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name.casefold()):
        return words_of(parts[1]), parts[2].strip()
    implied = [unit for pattern, unit in _NAMES_THAT_ARE_UNITS.items() if re.fullmatch(pattern, words_of(name))]
    return words_of(name), "".join(implied)


def split(line: str, separator: str, file: Path, number: int) -> list[str]:
    """The cells of the line with that number, from 1."""
    if len(line) > MAX_LINE:
        raise InputError(f"this line is over {MAX_LINE:,} characters long. Is this a table?", Place(file, number))
    line = line.strip().replace("\t", " ") if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"this is no row of a table: {error}.", Place(file, number)) from None
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"this row has over {MAX_COLUMNS:,} cells. Export fewer columns.", Place(file, number))
    return [cell.strip() for cell in cells]


def first_rows(text: str, separator: str, file: Path, above: int = 0) -> Rows:
    """Those that have something in them. `above` lines of the file stand before the text."""
    lines = text[: 2 * MAX_LINE].split("\n", _SAMPLE)
    whole = lines[:_SAMPLE] if len(lines) > _SAMPLE or len(text) <= 2 * MAX_LINE else lines[:-1] or lines
    return {i: cells for i, line in enumerate(whole) if any(cells := split(line, separator, file, above + i + 1))}


def _is_text(cell: str) -> bool:
    return cell.lower() not in BLANKS and not NUMBER.fullmatch(cell)


def _numeric_columns(rows: Rows, separator: str) -> list[int]:
    """Empty unless the separator makes a table of the rows."""
    counted = [cells for cells in rows.values() if any(map(NUMBER.fullmatch, cells))]
    later = counted[len(counted) // 2 :]  # surely past any title
    if 2 * sum(len(cells) > 1 for cells in later) <= len(later):
        return []
    columns = [[cells[i] for cells in later if i < len(cells)] for i in range(max(map(len, later)))]
    numeric = [
        i for i, cells in enumerate(columns) if sum(map(bool, map(NUMBER.fullmatch, cells))) > sum(map(_is_text, cells))
    ]
    # Any sentence splits at its spaces, so such a table must be mostly numbers.
    return numeric if len(numeric) > max(1, len(columns) / 2 if separator == " " else 0) else []


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    return name if not unit or re.search(rf"[\W_]{re.escape(unit)}[)\]]?$", name, re.IGNORECASE) else f"{name} ({unit})"


def _rejoined(cells: list[str]) -> list[str]:
    """A header that was split at its spaces, less a comment mark, and with each unit in brackets back on its name."""
    names: list[str] = []
    for cell in cells[not cells[0].strip("#%") :]:
        if names and cell.startswith(("(", "[")) and not names[-1].endswith((")", "]")):
            names[-1] += f" {cell}"
        else:
            names.append(cell)
    return names


def _header(rows: Rows, numeric: list[int], separator: str) -> tuple[list[str], int]:
    """The columns' names, with the units from a line below them, and the line on which the data start."""
    names: list[str] = []
    most, start = max(2, len(numeric) // 2 + 1), 0
    for line, row in rows.items():
        cells = _rejoined(row) if separator == " " else row
        above_numbers = [cells[i] for i in numeric if i < len(cells) and cells[i].lower() not in BLANKS]
        words = [cell for cell in above_numbers if _is_text(cell)]
        if not words and len(above_numbers) > 1:
            return names, start if names else line
        if names and words and 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words):
            names, start = list(map(_with_unit, names, cells + [""] * len(names))), line + 1
        elif len(words) >= most:
            names, most, start = [cells[0].lstrip("#% "), *cells[1:]], len(words), line + 1
    return names, start


def layout_of(file: Path, text: str) -> Layout:
    for separator in _SEPARATORS:
        if separator in text and (numeric := _numeric_columns(rows := first_rows(text, separator, file), separator)):
            names, start = _header(rows, numeric, separator)
            return Layout(separator, names, start, [cells for line, cells in rows.items() if line >= start], numeric)
    raise InputError("found no rows of numbers in two or more columns. Save the table as CSV.", Place(file))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """None unless some number shows it: the mark in 1,250 could also set off thousands."""
    votes = {".": 0, ",": 0}
    for number in (found[1].strip() for found in map(NUMBER.fullmatch, cells) if found):
        marks = re.findall("[.,]", number)
        if marks and (len(set(marks)) == 2 or not re.fullmatch(GROUPED.format(marks[-1], "?"), number)):
            votes[marks[-1]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
