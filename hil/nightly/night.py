"""One night: each rig on fresh seeds, the reference on the same, and the index."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from hil.devices.operator import UNATTENDED
from hil.grade.statistics import clean_trials_needed
from hil.nightly import references
from hil.records.comparison import compare
from hil.records.history import NIGHT, REFLOWN, history
from hil.records.reading import Entry, read_record
from hil.records.run import RECORD, RunRecord, new_run_name, write_atomically
from hil.report.page import render
from hil.run.options import Options
from hil.spec.errors import InputError
from hil.spec.nightly import Nightly
from hil.spec.rig import OWN_PORTS

TRIALS = clean_trials_needed(0.99)
_TRACES = ("flights", "report.html", f"{REFLOWN}/flights", f"{REFLOWN}/report.html")


def references_folder(settings: Nightly) -> Path:
    return Path(settings.references or Path(settings.reports) / "references")


def _pytest(settings: Nightly, options: Options, folder: Path, output: IO[str] | int) -> str:
    """Returns its complaint, unless it exits with 0."""
    given = {name: value for name, value in asdict(options).items() if value is not None}
    words = [f"--hil-{name.replace('_', '-')}={value}" for name, value in given.items()]
    words += [f"--hil-reports={folder.parent}", f"--hil-run={folder.name}", "-q", "--", *settings.scenarios]
    environment = {**os.environ, UNATTENDED: "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *words],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
    )
    sys.stderr.write(complaint := done.stderr.decode(errors="replace"))
    return (complaint.strip() or f"pytest exited with status {done.returncode}") if done.returncode else ""


def _record_failure(folder: Path, options: Options, message: str) -> None:
    """Or the index would go on showing the night before."""
    rig = {"name": Path(options.rig).stem, "emulated": False, "clock": "none"}
    record = RunRecord(folder.parent, Path.cwd(), rig, asdict(options), folder.name)
    record.data["errors"].append({"verdict": "rig_error", "message": message})
    record.finish([], False, render)


def _can_refly(rig: Entry) -> bool:
    """Only in lockstep do two runs meet the same delays, and only a local computer can be given another policy."""
    local = rig.get("computer", {}).get("port") in OWN_PORTS and not rig["computer"].get("policy")
    return bool(local and rig["clock"] == "lockstep" and not rig.get("firmware"))


def fly_rig(settings: Nightly, rig: str, seed: int, trials: int | None, output: IO[str]) -> Entry:
    folder = Path(settings.reports).absolute() / new_run_name()
    shared = {"rig": rig, "baseline": settings.baseline, "vehicle": settings.vehicle, "seed": seed, "trials": trials}
    options = Options(policy=settings.policy, least_trials=TRIALS, **shared)  # type: ignore[arg-type]
    # If this process is killed, what is left must not look like a quiet night.
    folder.mkdir(parents=True)
    unfinished = {"reference": None, "comparison": None, "trouble": "the night was stopped before its comparison"}
    write_atomically(folder / NIGHT, json.dumps(unfinished).encode())
    complaint = _pytest(settings, options, folder, output)
    if not (folder / RECORD).exists():
        _record_failure(folder, options, complaint or "pytest flew nothing")
    run = read_record(folder)
    night: Entry = {"reference": None, "comparison": None, "trouble": None}
    try:
        if reference := references.current(references_folder(settings), run["rig"]["name"]):
            reflown = None
            if run["scenarios"] and _can_refly(run["rig"]):
                again = replace(options, policy=None, reference=str(reference.folder))
                _pytest(settings, again, folder / REFLOWN, subprocess.DEVNULL)
                (folder / "latest").unlink(missing_ok=True)
                reflown = read_record(folder / REFLOWN)
            comparison = compare(reference.run, run, settings.tolerance, reflown)
            night = {"reference": reference.folder.name, "comparison": comparison, "trouble": None}
            if reflown and reflown["errors"] and not reflown["scenarios"]:
                raise InputError(f"the reference could not be flown: {reflown['errors'][0]['message']}")
        elif any(
            other["rig"]["name"] == run["rig"]["name"] and other["night"]["compared"]
            for other in history(folder.parent)
            if other.get("night")
        ):
            raise InputError(f"earlier nights had a reference, and {references_folder(settings)} has none. Restore it.")
    except InputError as error:
        night["trouble"] = str(error)
    if complaint and run["verdict"] == "pass":  # as when a test that flies nothing fails
        night["trouble"] = night["trouble"] or f"every scenario passed, but {complaint}"
    write_atomically(folder / NIGHT, json.dumps(night).encode())
    return {"rig": run["rig"]["name"], "run": str(folder), "verdict": run["verdict"], **night}


def is_quiet(nights: Sequence[Entry]) -> bool:
    return all(
        night["verdict"] == "pass"
        and not night["trouble"]
        and (night["comparison"] or {}).get("verdict") in (None, "no regression")
        for night in nights
    )


def prune(settings: Nightly) -> None:
    """Only what a night left and a record can do without. A run by hand may have been a real flight."""
    reports, now = Path(settings.reports), datetime.now(UTC)
    for run in history(reports):
        if run.get("night") and (now - datetime.fromisoformat(run["started"])).total_seconds() > settings.keep_traces:
            for trace in (reports / run["run"] / name for name in _TRACES):
                if trace.is_dir():
                    shutil.rmtree(trace)
                else:
                    trace.unlink(missing_ok=True)
