"""`hil replay`."""

import json
import os
from pathlib import Path

import numpy as np

from hil.cli.choosing import chosen_case, chosen_match
from hil.flight.table import csv_text
from hil.identify.blame import blaming
from hil.identify.flight.track import sampled
from hil.likeness.plots import write_overlay
from hil.likeness.scenario import excerpt_of, rms, scenario_text
from hil.logs.reading import read_log
from hil.maths.rotation import Quat
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.errors import InputError, shown
from hil.spec.signals import Ending
from hil.spec.units import display
from hil.spec.vehicle import read_vehicle

_PANELS = ("x (m)", "y (m)", "z (m)", "roll (deg)", "pitch (deg)", "yaw (deg)")


def _panels(position: np.ndarray, attitude: np.ndarray) -> np.ndarray:
    return np.vstack([position, np.degrees(np.unwrap(np.array(Quat(*attitude).euler())))])


def replay_log(
    file: Path, mapping: Path | None, name: str, policy: str | None, scenario: Path | None, out: Path, as_json: bool
) -> int:
    if scenario and scenario.exists():
        raise InputError(f"{shown(scenario)} exists. Remove it, or give --scenario another name.")
    vehicle, log = read_vehicle(name, Path.cwd())[0], read_log(file, mapping)
    scenario = scenario or out / f"{file.stem}.yaml"
    with blaming(file):
        excerpt = excerpt_of(log, vehicle)
        text = scenario_text(log, excerpt, os.path.relpath(name, scenario.parent) if Path(name).is_file() else name)
    for folder in (out, scenario.parent):
        folder.mkdir(parents=True, exist_ok=True)
    scenario.write_text(text, encoding="utf-8")

    with Harness(Options(policy=policy)) as harness:
        try:
            match = chosen_match(harness, chosen_case(str(scenario), None))
        except InputError:
            scenario.unlink()  # or it would stand in the way of the corrected command
            raise
        flight = harness.fly(match, "policy", range(1)).trial(0)
    time = excerpt.time[excerpt.time <= flight.end_time[0] + 1e-6] if flight.crashed[0] else excerpt.time
    position, attitude = (sampled(flight, signal, time) for signal in ("position", "attitude"))
    ending = flight.fault or str(Ending(flight.ending[0]))
    whole = not flight.crashed[0]  # a part of a flight has no figures to compare
    figures = {
        "recorded_position_rms": excerpt.tracking_error,
        "simulated_position_rms": rms(position - excerpt.setpoint) if whole else None,
        "gap_rms": rms(position - excerpt.position) if whole else None,
    }

    plot, table = out / f"{file.stem}.png", out / f"{file.stem}-overlay.csv"
    lines = {"recorded": _panels(excerpt.position, excerpt.attitude), "simulated": _panels(position, attitude)}
    heading = f"{file.name}, and {match.policy.name} on the simulated {vehicle.name}: {ending}"
    write_overlay(heading[:130], excerpt.start + excerpt.time, _PANELS, lines | {"setpoint": excerpt.setpoint}, plot)
    columns = {"setpoint": excerpt.setpoint, "recorded": excerpt.position, "simulated": position}
    header = ["time [s]", *(f"{side}_{axis} [m]" for side in columns for axis in "xyz")]
    rows = np.vstack([excerpt.start + time, *(values[:, : len(time)] for values in columns.values())]).T
    table.write_text(csv_text(header, rows.tolist()), encoding="utf-8", newline="")

    window = [excerpt.start, excerpt.start + float(excerpt.time[-1])]
    files = {"scenario": shown(scenario), "plot": shown(plot), "csv": shown(table)}
    if as_json:
        facts = {"policy": match.policy.name, "ending": ending, "window": window, "damage": log.damage or None}
        print(json.dumps(facts | figures | files))
    else:
        labels = ("recorded, from its setpoint", "simulated, from its setpoint", "simulated, from recorded")
        print(f"{heading}\nFrom {window[0]:.2f} s to {window[1]:.2f} s of the log. RMS distance:")
        for label, value in zip(labels, figures.values(), strict=True):
            print(f"  {label:<32}{'-' if value is None else display(value, 'length')}")
        print(f"The log is damaged: {log.damage}.\n" * bool(log.damage) + f"Wrote {', '.join(files.values())}")
    return int(not whole)
