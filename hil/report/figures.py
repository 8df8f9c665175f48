"""The page's charts through Matplotlib, as PNG and PDF."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from hil.report import charts, summary
from hil.report.charts import Chart, IntervalChart, Line
from hil.report.summary import LABELS, Entry
from hil.report.text import file_stem, overview, shortened
from hil.report.traces import worst_flights

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "lines.scale_dashes": False,
    "legend.handlelength": 3,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "pdf.fonttype": 42,
}
_WIDTH = 11.0  # inches


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        yield


def _plain_log_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e4 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _line(axes: Axes, line: Line) -> None:
    (colour, dashes), steps = line.style, "steps-post" if line.stepped else "default"
    axes.plot(line.x, line.y, color=colour, dashes=dashes, linewidth=1.1, label=line.name, drawstyle=steps)
    if line.band:
        axes.fill_between(line.x, *line.band, color=colour, alpha=0.15, linewidth=0)


def _chart(cell: SubFigure, chart: Chart) -> None:
    column = cell.subplots(len(chart.panels), sharex=True, squeeze=False)[:, 0]
    cell.suptitle(chart.title, fontweight="bold", fontsize="medium")
    for axes, panel in zip(column, chart.panels, strict=True):
        for line in panel.lines:
            _line(axes, line)
        for mark in chart.marks:
            axes.axvline(mark.at, color="0.3", linestyle=":", linewidth=1)
        if chart.window:
            axes.axvspan(0, chart.window[0], color="0.93", zorder=0)
            axes.set_xlim(0, chart.window[1])
        if chart.logarithmic:
            axes.set(xscale="log", yscale="log", ylim=(0.5, None))
            _plain_log_ticks(axes.xaxis)
            _plain_log_ticks(axes.yaxis)
        axes.set_ylabel(panel.label)
    top = column[0]
    top.set_zorder(1)  # a mark's text may reach into the panel below
    for at, text, after in chart.marks:
        look = {"rotation": 90, "va": "top", "ha": "left" if after else "right", "size": "small", "in_layout": False}
        top.text(at, 0.97, text, look, transform=top.get_xaxis_transform())
    abreast = 8 if all(len(line.name) < 3 for line in chart.panels[0].lines) else 2
    top.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=abreast, fontsize="small", borderaxespad=0)
    column[-1].set_xlabel(chart.x_label)


def _intervals(chart: IntervalChart, title: str) -> Figure:
    figure = Figure(figsize=(_WIDTH, 1.7 + 0.2 * len(chart.rows)), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots()
    axes.set(xscale="log" if chart.logarithmic else "linear", xlim=chart.span, ylim=(len(chart.rows) - 0.4, -0.6))
    axes.axvline(chart.neutral, color="0.5", linewidth=1)
    for verdict, (name, colour, _, symbol) in charts.MARKERS.items():
        rows = {y: row for y, row in enumerate(chart.rows) if row.verdict == verdict}
        if shown := {y: row.value for y, row in rows.items() if row.value is not None}:
            axes.plot(list(shown.values()), list(shown), symbol, color=colour, markersize=5, label=name)
        for y, row in rows.items():
            if row.high is None:
                axes.text(0.01, y, row.text, transform=axes.get_yaxis_transform(), va="center", color=colour)
            else:
                axes.hlines(y, chart.span[0] if row.low is None else row.low, row.high, color=colour)
    if limits := [(limit, y) for y, row in enumerate(chart.rows) for limit in row.limits]:
        axes.plot(*np.transpose(limits), "|", color="black", markersize=11, markeredgewidth=2, label="limit")
    axes.set_yticks(range(len(chart.rows)), [f"{row.subject}  {row.metric}".strip() for row in chart.rows])
    axes.set_xlabel(chart.x_label)
    if chart.logarithmic:
        _plain_log_ticks(axes.xaxis)
    figure.legend(loc="outside lower right", ncols=6)
    return figure


def _sheet(drawn: list[Chart], title: str) -> Figure:
    rows = math.ceil(len(drawn) / 2)
    figure = Figure(figsize=(_WIDTH, 0.6 + 3.4 * rows), layout="constrained")
    figure.suptitle(title)
    for cell, chart in zip(figure.subfigures(rows, 2, squeeze=False).flat, drawn, strict=False):
        _chart(cell, chart)
    return figure


def _figures(run: Entry) -> Iterator[tuple[str, Figure]]:
    # A figure travels without its page, so each one says its verdict and its rig.
    rig = f"rig {shortened(summary.rig_label(run['rig']), 60)}, seed {run['seed']}"
    if ratios := charts.ratios(run):
        yield "ratios", _intervals(ratios, f"{LABELS[run['verdict']]}: {summary.headline(run)}\n{rig}")
    for entry in (*run["fits"], *run["scenarios"]):
        stem, title = file_stem(entry["id"]), f"{LABELS[entry['verdict']]}: {shortened(entry['id'], 90)}\n{rig}"
        if "values" in entry:
            if deviations := charts.fit_deviations(entry):
                yield stem, _intervals(deviations, title)
        elif drawn := [*charts.of_all_trials(entry), *charts.of_worst_trial(entry, worst_flights(entry))]:
            yield stem, _sheet(drawn, title)


def png_files(record: Entry) -> Iterator[tuple[str, bytes]]:
    with _styled():
        for stem, figure in _figures(overview(record)):
            figure.savefig(content := io.BytesIO(), format="png")
            yield f"{stem}.png", content.getvalue()


def pdf(record: Entry) -> bytes:
    """A page for each figure. Empty if nothing flew."""
    with _styled(), PdfPages(content := io.BytesIO()) as pages:
        for _, figure in _figures(overview(record)):
            pages.savefig(figure)
    return content.getvalue()
