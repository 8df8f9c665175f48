"""A recorded flight, and over it what the simulator or a policy made of it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hil.identify.figures import margins, save

_STYLES = ({"color": "#0b63c5"}, {"color": "#b3261e"}, {"color": "black", "linestyle": "--"})


def write_overlay(
    heading: str, time: np.ndarray, labels: Sequence[str], lines: dict[str, np.ndarray], file: Path
) -> None:
    """A panel for each label. Each of the `lines` is (panels, times), and may lack the last of either."""
    figure = Figure(figsize=(12, 1.6 * len(labels) + 0.8))
    figure.suptitle(heading, y=1 - 0.15 / figure.get_figheight(), parse_math=False)
    column = figure.subplots(len(labels), sharex=True, squeeze=False, gridspec_kw=margins(figure, top=0.5))[:, 0]
    for (name, rows), style in zip(lines.items(), _STYLES, strict=False):
        for axes, row in zip(column, rows, strict=False):
            axes.plot(time[: len(row)], row, linewidth=0.9, label=name if axes is column[0] else None, **style)
    for axes, label in zip(column, labels, strict=True):
        axes.set_ylabel(label)
        axes.grid(alpha=0.3)
    column[-1].set_xlabel("time in the log (s)")
    save(figure, file)
