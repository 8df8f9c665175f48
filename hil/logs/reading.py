"""Any recorded flight, by what its file holds."""

from pathlib import Path

from hil.logs.log import Log
from hil.logs.mapped import read_mapped, read_recognised
from hil.logs.table import read_table
from hil.spec.errors import InputError, Place
from hil.spec.mapping import load_mapping


def read_log(file: Path, mapping: Path | None = None) -> Log:
    table = read_table(file)
    if mapping:
        return read_mapped(table, load_mapping(mapping), "table")
    if log := read_recognised(table):
        return log
    raise InputError("say what this table's columns hold, with --mapping=FILE.yaml.", Place(file))
