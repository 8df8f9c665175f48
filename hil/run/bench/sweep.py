"""Turns the real rotor through a programme of throttles, and logs what it does."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hil.devices.bench.stand import Stand
from hil.devices.bench.talk import Report
from hil.identify.rotor import RotorLog
from hil.run.clock import WallClock
from hil.spec.bench import CHANNELS
from hil.spec.units import si_unit
from hil.spec.vehicle import Motor

_RATE = 100.0  # Hz, at which the lease is renewed
_LOWEST = 0.2  # throttle
# From the lowest throttle to the limit. It comes down by stairs too: hard braking drives current into the supply.
_SHARES = (0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1, 0.8, 0.6, 0.45, 0.6, 0.45, 0.6, 0.45, 0.2)

Hold = tuple[float, float]  # a throttle, and for how long


def time_to_settle(motor: Motor) -> float:
    return 0.35 + 8 * max(motor.mean_lag, motor.lag or 0.0, motor.lag_down or 0.0)


def programme(motor: Motor, highest: float, slowest_rate: float) -> list[Hold]:
    """At rest first and last, which is the tare."""
    hold = time_to_settle(motor) + 8 / slowest_rate
    first, *others = (min(round(_LOWEST + share * (highest - _LOWEST), 3), highest) for share in _SHARES)
    return [(0.0, hold), (first, 1.0 + hold), *((throttle, hold) for throttle in others), (0.0, 2 * hold)]


def hold(stand: Stand, holds: Sequence[Hold], reports: list[Report]) -> None:
    """Adds to `reports` as it goes, so that they outlast a stop."""
    throttles = [throttle for throttle, length in holds for _ in range(round(length * _RATE))]
    clock = WallClock(_RATE, np.inf)
    with clock.running(len(throttles)):
        for number, throttle in enumerate(throttles, start=1):
            reports += stand.exchange(throttle)
            clock.wait_until(number / _RATE)


def table_of(reports: Sequence[Report]) -> dict[str, np.ndarray]:
    """A row for each sample and each new command, from time zero. NaN is a channel that a row does not have."""
    rows = [(time, {"throttle": value}) for report in reports for time, value in report.commands]
    rows = sorted([*rows, *(sample for report in reports for sample in report.samples)], key=lambda row: row[0])
    table = {"time": np.array([time - rows[0][0] for time, _ in rows])}
    table |= {name: np.array([values.get(name, np.nan) for _, values in rows]) for name in ("throttle", *CHANNELS)}
    changes = np.isfinite(table["throttle"])
    table["throttle"] = np.r_[0.0, table["throttle"][changes]][np.cumsum(changes)]
    return {name: column for name, column in table.items() if np.isfinite(column).any()}


def log_of(table: dict[str, np.ndarray]) -> RotorLog:
    return RotorLog(table["time"], *(table.get(name) for name in RotorLog._fields[1:]))


def write_table(table: dict[str, np.ndarray], file: Path) -> None:
    kinds = {"time": "time", "throttle": "ratio", **CHANNELS}
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(f"{name} ({unit})" if (unit := si_unit(kinds[name])) else name for name in table)
        writer.writerows([f"{x:.8g}" if x == x else "" for x in row] for row in zip(*table.values(), strict=True))
