"""`hil compare`, `hil nightly` and `hil gate`."""

import json
import secrets
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from hil.spec.errors import InputError, shown
from hil.spec.nightly import read_nightly
from hil.spec.units import Quantity

_EXIT_STATUS = {"GO": 0, "NO-GO": 1, "SIMULATION ONLY": 3}


def compare_runs(before: Path, after: Path, tolerance: str, as_json: bool) -> int:
    from hil.records.comparison import compare
    from hil.records.reading import read_record
    from hil.report.changes import lines

    allowed = Quantity("ratio", low=0, high=0.5).of_option("--tolerance", tolerance)
    comparison = compare(read_record(before), read_record(after), allowed)
    print(json.dumps(comparison) if as_json else "\n".join(lines(comparison)))
    return int(comparison["verdict"] != "no regression")


def accept_run(run: Path, given: dict[str, Any], as_json: bool) -> int:
    from hil.nightly.night import references_folder
    from hil.nightly.references import accept

    folder, record = accept(run, references_folder(read_nightly(given)))
    text = f"Accepted as the reference for {record['rig']['name']} (verdict: {record['verdict']}): {shown(folder)}"
    print(json.dumps({"reference": str(folder), "verdict": record["verdict"]}) if as_json else text)
    return 0


def fly_night(given: dict[str, Any], seed: int | None, trials: int | None, as_json: bool) -> int:
    from hil.nightly.night import fly_rig, is_quiet, prune
    from hil.nightly.requirements import check_distinct
    from hil.report.changes import lines
    from hil.report.index import write_index
    from hil.report.summary import LABELS

    settings, seed = read_nightly(given), secrets.randbelow(2**31) if seed is None else seed
    check_distinct(settings.rigs)
    nights, output = [], sys.stderr if as_json else sys.stdout
    try:
        for rig in settings.rigs:
            nights.append(night := fly_rig(settings, rig, seed, trials, output))
            said = [f"\n{night['rig']}: {LABELS[night['verdict']]} against its limits."]
            if night["comparison"]:
                said += [f"Against the reference {night['reference']}:\n", *lines(night["comparison"])]
            elif not night["trouble"]:
                said.append(
                    f"No reference has been accepted. For this run: hil nightly --accept={shown(Path(night['run']))}"
                )
            print(*said, *filter(None, [night["trouble"]]), sep="\n", file=output, flush=True)
    finally:
        if Path(settings.reports).is_dir():
            prune(settings)
            index = write_index(Path(settings.reports))
    print(json.dumps({"ok": is_quiet(nights), "seed": seed, "rigs": nights}) if as_json else f"Index: {shown(index)}")
    return int(not is_quiet(nights))


def ask_gate(
    policy: str, given: dict[str, Any], max_age: str, excused: list[str], waived: list[str], as_json: bool
) -> int:
    from hil.nightly.requirements import requirements
    from hil.records.gate import decide
    from hil.records.history import history

    settings = read_nightly(given)
    age = timedelta(seconds=Quantity("time", low=60, high=1e9).of_option("--max-age", max_age))
    runs, terms = history(Path(settings.reports), nested=True), requirements(policy, settings, age)
    for name in (name for name in excused if name not in {run["run"] for run in runs}):
        raise InputError(f"--excuse: there is no run '{name}' in {settings.reports}. Give its folder's name.")
    terms = terms._replace(
        excused=excused, needs_computer="computer" not in waived, needs_vehicle_check="vehicle" not in waived
    )
    decision = decide(runs, terms)
    if as_json:
        print(json.dumps({"policy": policy, **decision._asdict()}))
    else:
        sections = {"Against": decision.reasons, "Still needed": decision.needed, "For": decision.grounds}
        for title, entries in ((title, entries) for title, entries in sections.items() if entries):
            print(title, *(f"  {entry}" for entry in entries), "", sep="\n")
        waiver = ", with something waived or excused" * bool(decision.answer == "GO" and (excused or waived))
        print(*decision.notes, f"{decision.answer}: {policy}{waiver}", sep="\n")
    return _EXIT_STATUS[decision.answer]
