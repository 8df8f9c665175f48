"""`hil fly`."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

from hil.cli.choosing import chosen_case, chosen_match
from hil.flight.table import write_csv
from hil.grade.checks import absolute_checks
from hil.grade.measurements import measured_in
from hil.grade.outcome import overall
from hil.report.summary import LABELS
from hil.report.terminal import aligned
from hil.report.trial import write_plot
from hil.run.harness import Harness
from hil.run.match import SIDES
from hil.run.options import Options
from hil.spec.errors import shown
from hil.spec.signals import Ending
from hil.spec.units import Quantity, display, si_unit


def fly_trial(argument: str, trial: int, options: Options, latency: str, out: Path, as_json: bool) -> int:
    delay = Quantity("time", low=0, high=1).of_option("--latency", latency)
    case, trials = chosen_case(argument, options.vehicle), range(trial, trial + 1)
    with Harness(options) as harness:
        match = replace(chosen_match(harness, case), delays=dict.fromkeys(SIDES, delay))
        whole = {side: harness.fly(match, side, trials) for side in SIDES}
        measured = {side: harness.measure(match, flight, trials) for side, flight in whole.items()}
        diagnosis = harness.diagnose(match, measured["policy"])

    flights = {str(side): flight.trial(0) for side, flight in whole.items()}
    endings = {
        side: f"{flight.fault or Ending(flight.ending[0])}"
        + f" after {flight.end_time[0]:.2f} s" * bool(flight.crashed[0])
        for side, flight in flights.items()
    }
    titles = {side: f"{side}: {getattr(match, side).name}, {ending}"[:75] for side, ending in endings.items()}
    out.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "_", f"{case.id}-{case.vehicle.name}-{match.policy.name}-{trial}")
    plot, table = out / f"{stem}.png", out / f"{stem}.csv"
    write_plot(flights, titles, f"{case.id} on {case.vehicle.name}, trial {trial}, seed {options.seed}", plot)
    write_csv(flights, table)

    checks = list(absolute_checks(case, measured["policy"], by_rate=False))
    verdict = overall(check.verdict for check in checks)
    kinds = {name: entry.traits.kind for name, entry in measured_in(case).items() if not entry.is_margin}
    values = {name: {side: float(measured[side].values[name][0]) for side in SIDES} for name in kinds}
    if as_json:
        metrics = {
            name: {"unit": si_unit(kinds[name]), **{side: None if math.isnan(x) else x for side, x in pair.items()}}
            for name, pair in values.items()
        }
        result = {
            "id": case.id,
            "trial": trial,
            "within_limits": verdict == "pass",
            "endings": endings,
            "metrics": metrics,
            "diagnosis": diagnosis,
        }
        print(json.dumps({**result, "plot": str(plot), "csv": str(table)}))
    else:
        rows: list[tuple[str, ...]] = [(f"{case.id}, trial {trial}", match.policy.name, match.baseline.name)]
        rows += [
            (name, *("-" if math.isnan(x) else display(x, kinds[name]) for x in pair.values()))
            for name, pair in values.items()
        ]
        lines = aligned(rows) + [f"baseline: {endings['baseline']}"] * bool(flights["baseline"].crashed[0])
        lines += [
            f"{c.place}: {LABELS[c.verdict]}: {c.name}: wanted {c.limit}; {c.measured}"
            for c in checks
            if c.verdict != "pass"
        ]
        print("\n".join([*lines, *diagnosis, f"Wrote {shown(plot)} and {shown(table)}"]))
    return int(verdict != "pass")
