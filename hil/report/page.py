"""report.html: one file that works offline."""

import base64
import os
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hil.flight.packing import pack
from hil.report import besides, charts
from hil.report.html import fill, packed_plotly
from hil.report.replay import replay_of
from hil.report.summary import Entry
from hil.report.text import file_stem, overview
from hil.report.traces import worst_flights

_STEP = 1e-4  # of the units on the axes
_MOST_FLIGHTS = 20  # listed for a scenario, so that the page does not grow with its trials
_LARGEST_PICTURE = 500_000  # bytes


def _plain(tree: Any) -> Any:
    if is_dataclass(tree):
        return {key: _plain(value) for key, value in vars(tree).items()}
    return [_plain(value) for value in tree] if isinstance(tree, list) else tree


def _inline(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _envelopes(run: Entry) -> Iterator[str]:
    for envelope in run["envelopes"]:
        from hil.report.envelope_figure import envelope_png  # Matplotlib is slow to import

        yield _inline(envelope_png(envelope))


class _Drawings:
    """Gathers what the page's script draws. The template names each by its number."""

    def __init__(self) -> None:
        self.all: list[Any] = []

    def add(self, drawing: Any) -> int:
        self.all.append(_plain(drawing))
        return len(self.all) - 1

    def packed(self) -> str:
        return pack({"drawings": self.all, "markers": charts.MARKERS}, _STEP)


class _Files:
    """Those that a record names, if they are still there, and only from within the run's folder."""

    def __init__(self, run_folder: Path | None, page_folder: Path | None) -> None:
        self._folder = run_folder and run_folder.resolve()
        self._page_folder = page_folder.resolve() if page_folder else self._folder

    def _found(self, name: str) -> Path | None:
        if not self._folder:
            return None
        file = Path(os.path.realpath(self._folder / name))
        return file if file.is_relative_to(self._folder) and os.path.isfile(file) else None

    def link(self, name: str) -> str:
        file = self._found(name)
        return f"./{quote(Path(os.path.relpath(file, self._page_folder)).as_posix())}" if file else ""

    def picture(self, name: str) -> str:
        file = self._found(name)
        if not file or file.suffix != ".png" or file.stat().st_size > _LARGEST_PICTURE:
            return ""
        return _inline(file.read_bytes())


def render(record: Entry, run_folder: Path | None = None, page_folder: Path | None = None) -> str:
    """With the run's folder, the page also leads to the files in it. `page_folder` is where else it will lie."""
    run = overview(record)
    return fill(
        "page.html",
        run=run,
        besides=besides,
        charts=charts,
        envelopes=_envelopes(run),
        file_stem=file_stem,
        MOST_FLIGHTS=_MOST_FLIGHTS,
        worst_flights=worst_flights,
        replay_of=replay_of,
        drawings=_Drawings(),
        files=_Files(run_folder, page_folder),
        packed_plotly=packed_plotly,
    )
