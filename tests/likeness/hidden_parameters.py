"""A program that gives the table in docs/likeness.md: how well ten simulated flights give away their vehicle."""

import tempfile
from pathlib import Path

from helpers import ROOT
from hil.identify.flight.study import study
from hil.logs.reading import read_log
from hil.spec.vehicle import read_vehicle
from likeness.flights import HIDDEN, hidden_flight, noisy, tracks

if __name__ == "__main__":
    x500, fits = read_vehicle("x500", ROOT)[0], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(10):
            log = noisy(read_log(hidden_flight(Path(folder) / f"{seed}.csv", seed)), seed)
            fits.append(study(x500, tracks([log], x500)).fit.estimates)
    for name, true in HIDDEN.items():
        worst = max(abs(fit[name].value / true - 1) for fit in fits)
        held = sum(fit[name].low <= true <= fit[name].high for fit in fits)
        print(f"{name}: largest error {100 * worst:.1f} %; {held} of {len(fits)} intervals held it")
