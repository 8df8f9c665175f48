"""A fit as text for people, or as JSON."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hil.identify.findings import Estimate, Findings
from hil.spec.errors import shown

# In the order shown.
UNITS = {
    "C_T": "N/(rad/s)²",
    "thrust_coefficient": "N/(rad/s)²",
    "command_exponent": "",
    "voltage_exponent": "",
    "C_M": "N m/(rad/s)²",
    "speed_constant": "rad/s",
    "speed_offset": "rad/s",
    "max_speed": "rad/s",
    "bandwidth": "rad/s",
    "frequency": "rad/s",
    "damping": "",
    "rate_limit": "rad/s",
    "lag": "s",
    "lag_down": "s",
    "delay": "s",
    "drag": "N s²/(rad m)",
    "drag_area": "m²",
    "inflow": "",
    **dict.fromkeys(("inertia", "inertia_x", "inertia_y", "inertia_z"), "kg m²"),
    "period": "s",
    "platform_period": "s",
}
_ALSO = {"speed_constant": (30 / math.pi, "rpm"), "max_speed": (30 / math.pi, "rpm"), "bandwidth": (1 / math.tau, "Hz")}


def _line(name: str, found: Estimate) -> str:
    scale, unit = (1000, "ms") if name in ("lag", "lag_down", "delay") else (1, UNITS[name])
    figures = 5 if found.high - found.low < 0.005 * abs(found.value) else 4
    value, low, high = (f"{scale * part:.{figures}g}" for part in found)
    also = f" = {found.value * _ALSO[name][0]:.5g} {_ALSO[name][1]}" if name in _ALSO else ""
    return f"{name:<20}{f'{value} {unit}{also}':<30}{low} to {high}"


def as_text(fit: Findings, plot: Path | None, written: Mapping[str, str], more: Mapping[str, list[str]]) -> str:
    lines = [f"{'':<20}{'value':<30}95 % interval"]
    lines += [_line(name, fit.estimates[name]) for name in UNITS if name in fit.estimates]
    sections = {
        "Undetermined": fit.gaps,
        "Readings left out": fit.omissions,
        **more,
        "Notes": fit.notes,
        "Written": [f"{key}: {value}" for key, value in written.items()],
    }
    for title, entries in sections.items():
        lines += [f"\n{title}", *(f"  {entry}" for entry in entries)] if entries else []
    return "\n".join(lines + ([f"\nPlot: {shown(plot)}"] if plot else []))


def as_data(fit: Findings, plot: Path | None, written: Mapping[str, str]) -> dict[str, Any]:
    return {
        **{name: found.value for name, found in fit.estimates.items()},
        **dict.fromkeys(fit.undetermined),
        "intervals": {name: [found.low, found.high] for name, found in fit.estimates.items()},
        "units": {name: UNITS[name] for name in fit.estimates},
        "undetermined": fit.undetermined,
        "rejected": fit.rejected,
        "notes": fit.notes,
        "plot": shown(plot) if plot else None,
        "written": written,
    }
