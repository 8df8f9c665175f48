"""Flights as a CSV file."""

import csv
from pathlib import Path

import numpy as np

from hil.flight import Flight
from hil.spec.signals import SIGNALS


def write_csv(flights: dict[str, Flight], file: Path) -> None:
    """SI units, a row for each tick of each side."""
    header = ["side", "time [s]"]
    for name, channel in next(iter(flights.values())).channels.items():
        unit, _, parts = SIGNALS[name]
        for part in map(str, range(len(channel.values))) if isinstance(parts, str) else parts:
            header.append(f"{name}_{part}".rstrip("_") + f" [{unit}]" * bool(unit))
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(header)
        for side, flight in flights.items():
            time = flight.channels["position"].time
            table = np.concatenate([time[None], *(flight.held(name, time)[:, :, 0] for name in flight.channels)])
            writer.writerows([side, *(f"{value:.7g}" for value in row)] for row in table.T.tolist())
