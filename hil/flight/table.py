"""Flights and other tables as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hil.flight import Flight

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}"
    # A spreadsheet would run such a name, and reads it as text after an apostrophe.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_STARTS_A_FORMULA) else value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return stream.getvalue()


def flights_csv(flights: dict[str, Flight]) -> str:
    """SI units, a row for each tick of each side. A channel that one side lacks is left empty there."""
    tables = {side: flight.columns() for side, flight in flights.items()}
    units = {name: column.unit for table in tables.values() for name, column in table.items()}

    def rows() -> Iterator[Sequence[object]]:
        for side, table in tables.items():
            blank = [None] * len(table["time"].values)
            columns = (table[name].values.tolist() if name in table else blank for name in units)
            yield from ((side, *row) for row in zip(*columns, strict=True))

    return csv_text(["side", *(name + f" [{unit}]" * bool(unit) for name, unit in units.items())], rows())


def write_csv(flights: dict[str, Flight], file: Path) -> None:
    file.write_text(flights_csv(flights), encoding="utf-8", newline="")
