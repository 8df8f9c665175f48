"""`hil shadow`."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from hil.control.policy import Controller, Learned
from hil.flight.table import csv_text
from hil.identify.blame import blaming
from hil.identify.flight.motors import Motors, with_speed_commands
from hil.likeness.plots import write_overlay
from hil.likeness.shadow import feed_of, shadow
from hil.logs.reading import read_log
from hil.report.terminal import aligned
from hil.run.casting import check_controllable
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.workers import WorkerLost
from hil.spec.document import Section, place_of
from hil.spec.errors import InputError, shown
from hil.spec.vehicle import Vehicle, read_vehicle

_FOR_PEOPLE = {"rad/s": (30 / math.pi, "rpm"), "rad": (180 / math.pi, "deg")}


def _controller(harness: Harness, vehicle: Vehicle, written: Section) -> Controller:
    chosen = harness.options.policy
    found = harness.casting.find(chosen or vehicle.policy, vehicle, None if chosen else place_of(written, ["policy"]))
    if isinstance(found, Learned):
        if not found.manifest.fits(vehicle):
            raise InputError(f"{found.name} is not for {vehicle.name}. Check 'vehicles'.", found.written.place)
        harness.casting.check(found, vehicle)
    return found


def _compared(name: str, unit: str, sent: np.ndarray, own: np.ndarray) -> dict[str, Any]:
    return {
        "name": name,
        "unit": unit,
        "mean_sent": float(sent.mean()),
        "mean_difference": float(np.mean(own - sent)),
        "rms_difference": float(np.sqrt(np.mean((own - sent) ** 2))),
        "correlation": float(np.corrcoef(sent, own)[0, 1]) if np.ptp(sent) and np.ptp(own) else None,
    }


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    scale, unit = _FOR_PEOPLE[entry["unit"]]
    figures = (f"{scale * entry[key]:.1f} {unit}" for key in ("mean_sent", "mean_difference", "rms_difference"))
    return entry["name"], *figures, "-" if entry["correlation"] is None else f"{entry['correlation']:.2f}"


def shadow_log(
    file: Path, mapping: Path | None, name: str, policy: str | None, motors: Motors, out: Path, as_json: bool
) -> int:
    (vehicle, written), log = read_vehicle(name, Path.cwd()), read_log(file, mapping)
    check_controllable(vehicle, written)
    with Harness(Options(policy=policy), flying=False) as harness:
        controller = _controller(harness, vehicle, written)
        with blaming(file):
            feed = feed_of(with_speed_commands(log, vehicle, motors), vehicle, controller)
        try:
            own, fault = harness.workers.submit(shadow, vehicle, controller, feed).result()
        except WorkerLost as lost:
            raise InputError(f"{controller.name} {lost}. Fix it.") from None

    units = {f"rotor_{number}": "rad/s" for number in range(len(vehicle.rotors))}
    units |= {f"tilt_{number}": "rad" for number, rotor in enumerate(vehicle.rotors) if rotor.tilt_axis}
    out.mkdir(parents=True, exist_ok=True)
    plot, table = out / f"{file.stem}.png", out / f"{file.stem}-shadow.csv"
    heading = f"{controller.name} in the shadow of {file.name}" + f": {fault}" * bool(fault)
    scales = np.array([[_FOR_PEOPLE[unit][0]] for unit in units.values()])
    labels = [f"{actuator} ({_FOR_PEOPLE[unit][1]})" for actuator, unit in units.items()]
    write_overlay(heading[:130], feed.time, labels, {"sent": feed.sent * scales, "policy": own * scales}, plot)
    header = [f"{side}_{actuator} [{unit}]" for side in ("sent", "policy") for actuator, unit in units.items()]
    rows = np.vstack([np.vstack([feed.time, feed.sent])[:, : own.shape[1]], own]).T
    table.write_text(csv_text(["time [s]", *header], rows.tolist()), encoding="utf-8", newline="")

    actuators = [] if fault else [*map(_compared, units, units.values(), feed.sent, own)]
    window = feed.time[[0, -1]].tolist()
    if as_json:
        facts = {"policy": controller.name, "fault": fault or None, "window": window, "damage": log.damage or None}
        print(json.dumps({**facts, "actuators": actuators, "plot": shown(plot), "csv": shown(table)}))
    else:
        lines = [heading, f"From {window[0]:.2f} s to {window[1]:.2f} s of the log."]
        titles = ("", "mean sent", "policy less sent", "RMS difference", "correlation")
        lines += aligned([titles, *map(_row, actuators)]) if actuators else []
        lines += [f"The log is damaged: {log.damage}."] * bool(log.damage)
        print("\n".join([*lines, f"Wrote {shown(plot)} and {shown(table)}"]))
    return int(bool(fault))
