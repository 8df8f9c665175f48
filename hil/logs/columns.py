"""Which of a table's columns holds which quantity, and in what unit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hil.logs.table import Column, Table
from hil.spec.errors import InputError, Place, suggestion
from hil.spec.units import UNITS, Quantity

_WEIGHTS = {"g": "gf", "kg": "kgf", "lb": "lbf", "oz": "ozf"}  # scales say mass for force
_JITTER = 0.1  # s by which a logger's stamps may be out of order

TIME = r"t|time|timestamp|elapsed( time)?|millis|micros"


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
        free = (column for column in self.table.columns if column.number not in taken)
        return [column for column in free if re.fullmatch(self.usual[quantity], column.words)]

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


def _picked(table: Table, text: str) -> list[Column]:
    names, _, unit = text.rpartition(":") if ":" in text else (text, "", "")
    columns = map(table.column, [names] if "," in names and table.named(names) else names.split(","))
    return [column._replace(unit=unit.strip() or column.unit) for column in columns]
