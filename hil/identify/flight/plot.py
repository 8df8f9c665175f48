"""The fitted accelerations beside the recorded ones, and how each prediction's error grows."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hil.identify.figures import margins, save
from hil.identify.flight.parameters import AXES
from hil.identify.flight.prediction import GIVEN, Prediction
from hil.identify.flight.study import Study
from hil.identify.flight.track import TICK

_COLOURS = ("#0b63c5", "#146c36", "#b3261e")
_MOST_FLIGHTS = 6


def _errors(axes: Axes, prediction: Prediction) -> None:
    ahead = TICK * np.arange(1, len(prediction.guess))
    axes.semilogy(ahead, 1000 * prediction.guess[1:], color="black", label="constant velocity")
    for (key, given), colour in zip(GIVEN.items(), _COLOURS, strict=True):
        axes.semilogy(ahead, 1000 * prediction.errors[key]["fitted"][1:], color=colour, label=given.label)
        axes.semilogy(ahead, 1000 * prediction.errors[key]["unfitted"][1:], "--", color=colour, linewidth=0.8)
    axes.set(xlabel="time ahead (s); dashed is the unfitted file", ylabel="position error, RMS (mm)", ylim=(0.1, 1e5))
    axes.minorticks_off()  # they would take a third of the time to draw
    axes.grid(alpha=0.3)


def write_plot(study: Study, file: Path) -> None:
    flights, held_out = study.flights[:_MOST_FLIGHTS], [*study.held_out.items()][:_MOST_FLIGHTS]
    figure = Figure(figsize=(max(12, 5 * len(flights)), 13))
    figure.subplots_adjust(**margins(figure, top=0.7))
    rows = figure.add_gridspec(2, height_ratios=[2.8, 1], hspace=0.16)
    grid = (
        rows[0]
        .subgridspec(len(AXES), len(flights), hspace=0.12, wspace=0.05)
        .subplots(sharex="col", sharey="row", squeeze=False)
    )
    figure.suptitle("Accelerations less their constants, and the share of each that the best fit explains", y=0.99)
    source, times, recorded, modelled = study.fit.curves
    for number, (name, column) in enumerate(zip(flights, grid.T, strict=True)):
        own = source == number
        for row, (axes, axis) in enumerate(zip(column, AXES, strict=True)):
            for label, values, colour in (
                ("recorded", recorded, _COLOURS[0]),
                ("fitted, or the file's", modelled, "black"),
            ):
                if lines := axes.plot(times[:, own], values[row][:, own], color=colour, linewidth=0.8):
                    lines[0].set_label(label if row == 0 else "")
            unit, share = "m/s²" if row < 3 else "rad/s²", study.fit.explained[axis]
            axes.set(ylabel=f"{axis} ({unit})\nbest fit: {100 * share:.0f} %", xlabel="time (s)")
            axes.label_outer()
        column[0].set_title(name, parse_math=False)
    for number, (name, prediction) in enumerate(held_out):
        _errors(axes := figure.add_subplot(rows[1].subgridspec(1, len(held_out))[number]), prediction)
        axes.set_title(f"held out: {name}", parse_math=False)
    save(figure, file)
