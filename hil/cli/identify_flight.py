"""`hil identify flight`."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hil.identify import summary
from hil.identify.commands import Output
from hil.identify.flight import report
from hil.identify.flight.check import fit_entry, require_optional
from hil.identify.flight.motors import Motors
from hil.identify.flight.sources import tracks_of
from hil.identify.flight.study import study
from hil.identify.flight.variation import variation_text
from hil.identify.vehicle_file import update_vehicle
from hil.logs.reading import read_log
from hil.records.run import RunRecord, write_atomically
from hil.spec.errors import InputError, shown
from hil.spec.vehicle import Vehicle, read_vehicle


class Checking(NamedTuple):
    reports: Path
    unchecked: list[str]


def _record(entry: dict[str, Any], simulated: bool, plot: Path | None, reports: Path) -> Path:
    from hil.report.page import render
    from hil.run.options import Options

    rig = {"name": "flight logs", "emulated": simulated, "clock": "none"}
    record = RunRecord(reports, Path.cwd(), rig, asdict(Options(rig=str(rig["name"]))))
    if plot:
        (record.folder / plot.name).write_bytes(plot.read_bytes())
    record.data["fits"].append({**entry, "files": [plot.name] if plot else []})
    record.finish([], False, partial(render, run_folder=record.folder))
    return record.folder


def _require_same(target: Path, vehicle: Vehicle) -> None:
    """Each value holds only beside the others that the fit assumed."""
    if not target.is_file():
        raise InputError(f"there is no file {shown(target)}. Give the path of a vehicle file.")
    other = read_vehicle(str(target.absolute()), target.parent)[0]
    if other.model_copy(update={"name": vehicle.name, "note": vehicle.note}).sha256 != vehicle.sha256:
        raise InputError(
            f"{shown(target)} differs from {vehicle.name}. Fit the file that is written: --vehicle={target}"
        )


def identify_flights(
    files: list[Path],
    name: str,
    mapping: Path | None,
    motors: Motors,
    vary: Path | None,
    checking: Checking | None,
    output: Output,
) -> int:
    vehicle, vehicle_written = read_vehicle(name, Path.cwd())
    require_optional(checking.unchecked if checking else [])
    if output.vehicle:
        _require_same(output.vehicle, vehicle)
    if vary and vary.exists():
        raise InputError(f"{shown(vary)} exists. Remove it, or give --vary another name.")
    logs = [read_log(file, mapping) for file in files]
    found = study(vehicle, tracks_of(logs, vehicle, motors))
    fit, simulated = found.fit, any(log.simulated for log in logs)
    fit.notes += [
        f"{shown(log.file)} is damaged, and only its intact part is used: {log.damage}." for log in logs if log.damage
    ]
    fit.notes += [
        f"{shown(log.file)} is SIMULATED, so it says nothing of a real vehicle." for log in logs if log.simulated
    ]

    if plot := output.plots and output.plots / f"{files[0].stem}.png":
        from hil.identify.flight.plot import write_plot

        write_plot(found, plot)
    written = update_vehicle(output.vehicle, "flight", fit, output.keep) if output.vehicle else {}
    if vary:
        vary.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(vary, variation_text(fit).encode())
    sections = {
        "Position error on flights kept out of the fit, RMS in mm: fitted (unfitted)": [
            *report.prediction_lines(found)
        ],
        "Variation": [shown(vary)] if vary else [],
    }
    more = {**report.as_data(found), "simulated": simulated, "vary": vary and shown(vary), "verdict": None, "run": None}
    if checking:
        entry = fit_entry(fit, vehicle, vehicle_written, logs, checking.unchecked)
        more |= {"verdict": entry["verdict"], "run": shown(_record(entry, simulated, plot, checking.reports))}
        sections[f"The file of {vehicle.name} as given: {entry['verdict'].upper()}{' (EMULATED)' * simulated}"] = [
            *("{place}: {verdict}: {name}: wanted {limit}; {measured}".format(**check) for check in entry["checks"]),
            f"Recorded in {more['run']}",
        ]
    if output.as_json:
        print(json.dumps(summary.as_data(fit, plot, written) | more, allow_nan=False))
    else:
        print(summary.as_text(fit, plot, written, sections))
    return int(more["verdict"] not in (None, "pass"))
