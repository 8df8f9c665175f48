"""`hil grade` beside each format's parser alone, and on a log of ten times the length. Times are CPU time."""

import contextlib
import io
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from pymavlink import DFReader, mavutil
from pyulog import ULog

from benchmarks import log_files
from benchmarks.table import Row
from hil.cli.logs_grade import grade_files
from hil.review.flights import Window

_LIMITS = "expect: {position_rms: {max: 20 cm}, position_max: {max: 20 cm}, attitude_rms: {max: 3 deg}}"
_RATE = 100.0  # Hz
_TINY, _SHORT, _LONG = 6.0, 120.0, 1200.0  # s
_REPEATS = 3
_ENOUGH = 3.0  # s, after which a timing is not repeated


def _every_message(reader: object) -> None:
    while reader.recv_msg():
        pass
    reader.close()


_FORMATS = {
    "ULog": ("ulg", log_files.write_ulog, "pyulog", lambda file: ULog(str(file))),
    "DataFlash": (
        "bin",
        log_files.write_dataflash,
        "pymavlink",
        lambda f: _every_message(DFReader.DFReader_binary(str(f))),
    ),
    "tlog": ("tlog", log_files.write_tlog, "pymavlink", lambda file: _every_message(mavutil.mavlogfile(str(file)))),
    "CSV": ("csv", log_files.write_table, "pandas", pd.read_csv),
    "Parquet": ("parquet", log_files.write_table, "pandas", pd.read_parquet),
}


def _seconds(work: Callable[[], object]) -> float:
    times = []
    while len(times) < _REPEATS and sum(times) < _ENOUGH:
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def _peak(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _grade(file: Path) -> None:
    folder = file.parent
    with contextlib.redirect_stdout(io.StringIO()):
        limits, mapping = str(folder / "limits.yaml"), folder / "mapping.yaml"
        code = grade_files([file], [], limits, Window(), mapping, None, folder / "reports", as_json=False)
    assert code == 0, f"{file.name} did not pass"


def _rows(name: str, folder: Path) -> Iterator[Row]:
    suffix, write, parser, parse = _FORMATS[name]
    tiny, short, long = (
        write(folder / f"{duration:g}.{suffix}", log_files.flown(duration, _RATE))
        for duration in (_TINY, _SHORT, _LONG)
    )
    fixed, brief, whole = (_seconds(partial(_grade, file)) for file in (tiny, short, long))
    alone = _seconds(partial(parse, long))
    what = f"Grading {_LONG / 60:g} minutes of {name} ({long.stat().st_size / 1e6:.0f} MB), less start-up"
    ratio = (whole - fixed) / alone
    yield Row(what, f"{whole - fixed:.2f} s, {ratio:.2f}× {parser}'s {alone:.2f} s", "at most 1.5×", ratio <= 1.5)
    growth = whole / brief, _peak(partial(_grade, long)) / _peak(partial(_grade, short))
    measured = f"{growth[0]:.1f}× the time, {growth[1]:.1f}× the memory"
    yield Row(f"Ten times as much {name}", measured, "at most about 10×", max(growth) <= 11)


def logs() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "limits.yaml").write_text(_LIMITS)
        (folder / "mapping.yaml").write_text(log_files.MAPPING)
        for format in _FORMATS:
            yield from _rows(format, folder)
