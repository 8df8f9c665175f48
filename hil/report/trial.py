"""One trial, policy beside baseline, as a plot."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hil.flight import Flight
from hil.maths.rotation import Quat

_AXES = ("#b3261e", "#146c36", "#0b63c5")


def _series(flight: Flight, name: str) -> np.ndarray:
    values = flight.channels[name].values[:, :, 0]
    if name.startswith("attitude"):
        return np.degrees(np.array(Quat(*values).euler()))
    return values * {"rotor_speed_command": 30 / math.pi, "tilt_command": 180 / math.pi}.get(name, 1.0)


def write_plot(flights: dict[str, Flight], titles: dict[str, str], heading: str, file: Path) -> None:
    first = next(iter(flights.values()))
    panels = {
        "position_error": ("position error (cm)", "xyz"),
        "position": ("position (m)", "xyz"),
        "attitude": ("attitude (deg)", ("roll", "pitch", "yaw")),
        "rotor_speed_command": ("rotor commands (rpm)", ()),
        **({"tilt_command": ("tilt commands (deg)", ())} if "tilt_command" in first.channels else {}),
    }
    figure = Figure(figsize=(12, 2.1 * len(panels) + 0.8), layout="constrained")
    figure.suptitle(heading, parse_math=False)
    grid = figure.subplots(len(panels), len(flights), sharex=True, sharey="row", squeeze=False)
    for column, (side, flight) in zip(grid.T, flights.items(), strict=True):
        time = flight.channels["position"].time
        for axes, (name, (label, parts)) in zip(column, panels.items(), strict=True):
            if name == "position_error":
                values = 100 * (_series(flight, "position") - _series(flight, "position_setpoint"))
            else:
                values = _series(flight, name)
            for i, line in enumerate(values):
                axes.plot(time, line, linewidth=1, **({"color": _AXES[i], "label": parts[i]} if parts else {}))
            if f"{name}_setpoint" in flight.channels:
                for line, colour in zip(_series(flight, f"{name}_setpoint"), _AXES, strict=True):
                    axes.plot(time, line, "--", color=colour, linewidth=0.8)
            axes.axvspan(0, flight.window[0], color="0.93", zorder=0)
            for at, _ in flight.events:
                axes.axvline(at, color="0.4", linestyle=":", linewidth=1)
            axes.set(ylabel=label, xlim=(0, flight.window[1]))
            axes.label_outer()
            axes.grid(alpha=0.3)
            if parts and axes.get_subplotspec().is_last_col():  # beside the plot, where it hides no line
                axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
        column[0].set_title(titles[side], parse_math=False)
        column[-1].set_xlabel("time (s); dashed is the setpoint, dotted an event, grey not graded")
    figure.savefig(file, dpi=110)
