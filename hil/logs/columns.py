"""Which of a table's columns holds which quantity, and in what unit."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.logs.table import Table
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.units import UNITS, Quantity

_BRACKETED = re.compile(r"(.*)[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+)[\s_/]([mμun]?s|sec|rpm|rad|deg|k?gf?|m?nm?|m?v|%)")
_NAMES_THAT_ARE_UNITS = {r"rpm ?\d*": "rpm", "millis": "ms", "micros": "us"}
_WEIGHTS = {"g": "gf", "kg": "kgf", "lb": "lbf", "oz": "ozf"}  # scales say mass for force
_JITTER = 0.1  # s by which a logger's stamps may be out of order

TIME = r"t|time|timestamp|elapsed( time)?|millis|micros"


class Column(NamedTuple):
    number: int  # from 0
    words: str  # its name without the unit, in lower case and with single spaces
    unit: str


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _described(number: int, name: str) -> Column:
    name = unicodedata.normalize("NFKC", name).strip()
    if parts := _BRACKETED.fullmatch(name) or _SUFFIXED.fullmatch(name.casefold()):
        return Column(number, _words(parts[1]), parts[2].strip())
    implied = [unit for pattern, unit in _NAMES_THAT_ARE_UNITS.items() if re.fullmatch(pattern, _words(name))]
    return Column(number, _words(name), "".join(implied))


@dataclass(frozen=True)
class Columns:
    table: Table
    usual: Mapping[str, str]  # for each quantity, a pattern for the words that name it
    chosen: Mapping[str, list[Column]]  # by the user

    @classmethod
    def of(cls, table: Table, usual: Mapping[str, str], choices: Iterable[str]) -> "Columns":
        """Each choice is QUANTITY=COLUMN[,COLUMN...][:UNIT], or QUANTITY=none."""
        chosen: dict[str, list[Column]] = {}
        for choice in choices:
            quantity, _, names = (part.strip() for part in choice.partition("="))
            if not names:
                raise InputError(f"--column={choice} names no column. Write it like --column=time=1:ms.")
            if quantity.lower() not in usual:
                raise InputError(f"--column={choice}: there is no quantity '{quantity}'. {suggestion(quantity, usual)}")
            chosen.setdefault(quantity.lower(), []).extend([] if names.lower() == "none" else _picked(table, names))
        numbers = [column.number for columns in chosen.values() for column in columns]
        for twice in {number for number in numbers if numbers.count(number) > 1}:
            raise InputError(
                f"--column names {table.label(twice)} twice. Give each quantity its own.", Place(table.file)
            )
        return cls(table, usual, chosen)

    def candidates(self, quantity: str) -> list[Column]:
        if quantity in self.chosen:
            return self.chosen[quantity]
        taken = {column.number for columns in self.chosen.values() for column in columns}
        described = (_described(*named) for named in enumerate(self.table.names) if named[0] not in taken)
        return [column for column in described if re.fullmatch(self.usual[quantity], column.words)]

    def in_use(self, columns: Sequence[Column]) -> list[Column]:
        """Stands write blanks or zeros for a sensor that they lack."""
        return [column for column in columns if np.nan_to_num(self.table.numbers(column.number)).any()]

    def one(self, quantity: str) -> Column | None:
        columns = self.in_use(self.candidates(quantity))
        if len(columns) > 1:
            raise self.ambiguous(quantity, columns)
        return columns[0] if columns else None

    def required(self, quantity: str) -> Column:
        if column := self.one(quantity):
            return column
        raise self.missing(quantity)

    def missing(self, quantity: str) -> InputError:
        names = ", ".join(f"{i + 1} '{name}'" for i, name in enumerate(self.table.names[:40]) if name)
        known = f"Its columns are {names}" if names else f"It has {len(self.table.names)} columns and no header"
        message = f"found no {quantity} readings. {known}. Say which with --column={quantity}=COLUMN:UNIT."
        return InputError(message, Place(self.table.file))

    def ambiguous(self, quantity: str, columns: Sequence[Column], detail: str = "") -> InputError:
        names = " and ".join(f"{self.table.label(column.number)}" for column in columns)
        remedy = f"Choose one, as in --column={quantity}={columns[0].number + 1}."
        return InputError(f"{names} could each be the {quantity}{detail}. {remedy}", Place(self.table.file))

    def unit_needed(self, quantity: str, column: Column, units: Iterable[str]) -> InputError:
        problem = f"is in '{column.unit}', which is no unit of {quantity}" if column.unit else "has no unit"
        remedy = f"Give one with --column={quantity}={column.number + 1}:UNIT, of: {', '.join(units)}."
        return InputError(f"{self.table.label(column.number)} {problem}. {remedy}", Place(self.table.file))

    def in_si(self, quantity: str, column: Column, kind: str) -> np.ndarray:
        unit = _WEIGHTS.get(column.unit.lower(), column.unit) if kind == "force" else column.unit
        try:
            factor = Quantity(kind).parse("1 " + (re.sub(r"[\u22c5.-]", " ", unit).strip() or "?"))
        except ValueError:
            raise self.unit_needed(quantity, column, UNITS[kind]) from None
        return self.table.numbers(column.number) * float(factor)

    def time(self, column: Column) -> np.ndarray:
        """From the first row that has one."""
        time = self.in_si("time", column, "time")
        latest = np.fmax.accumulate(time)
        for row in np.flatnonzero(time < latest - _JITTER)[:1]:
            raise InputError("the time goes backwards here. Keep one run to a file, in order.", self.table.place(row))
        return np.where(np.isfinite(time), latest - np.nanmin(time), np.nan)


def _named(table: Table, name: str) -> list[Column]:
    columns = [_described(*named) for named in enumerate(table.names)]
    if name.strip().isdecimal():
        return [column for column in columns if column.number + 1 == int(name)]
    whole = [column for column in columns if _words(table.names[column.number]) == _words(name) != ""]
    return whole or [column for column in columns if column.words == _words(name) != ""]


def _picked(table: Table, text: str) -> list[Column]:
    names, _, unit = text.rpartition(":") if ":" in text else (text, "", "")
    picked = []
    for name in [names] if "," in names and _named(table, names) else names.split(","):
        columns = _named(table, name)
        if len(columns) != 1:
            known = [name for name in table.names if name]
            remedy = suggestion(name, known) if known and not columns and not name.isdecimal() else ""
            raise InputError(
                f"{'several columns are' if columns else 'no column is'} '{name}'. "
                + (remedy or f"Give its number, from 1 to {len(table.names)}."),
                Place(table.file),
            )
        picked.append(columns[0]._replace(unit=unit.strip() or columns[0].unit))
    return picked
