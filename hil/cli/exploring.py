"""`hil envelope` and `hil search`. Each is a run of its own: the scenario as written, and then what was explored."""

import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from hil.cli.choosing import chosen_case, chosen_match
from hil.explore import fields
from hil.records.run import RunRecord, write_atomically
from hil.report.explored import envelope_lines, search_lines
from hil.report.page import render
from hil.report.summary import failure_text
from hil.run.harness import Harness
from hil.run.match import Match
from hil.run.options import Options
from hil.spec.cases import Case
from hil.spec.errors import InputError, shown
from hil.spec.scenario import MAX_TRIALS
from hil.spec.trials import is_shared

_PROGRESS_EVERY = 5.0  # s


@contextmanager
def _run(case: Case, options: Options, reports: Path, anyway: bool) -> Iterator[tuple[Harness, Match, RunRecord]]:
    with Harness(options) as harness:
        harness.rig = harness.rig.model_copy(update={"name": "batch", "wire_trials": 0})
        match = chosen_match(harness, case)
        result = harness.grade(match)
        record = RunRecord(reports, Path.cwd(), harness.rig_entry(), asdict(options))
        record.add(result)  # a failure too, or the gate would never hear of it
        try:
            if result["verdict"] in ("fail", "rig_error") and not anyway:
                advice = f"{case.id} fails already as it is written. Fix that first, or add --anyway."
                raise InputError(f"{failure_text(result)}\n\n{advice}")
            yield harness, match, record
        except BaseException:
            record.finish([], True, render)
            raise
        record.finish([], False, render)


def find_envelope(
    scenario: str, ranges: list[str], points: int | None, options: Options, reports: Path, anyway: bool, as_json: bool
) -> int:
    from hil.explore.envelope import envelope, scan_sizes
    from hil.explore.probe import Probe

    case = chosen_case(scenario, options.vehicle)
    varied = [fields.parse_range(case, text, options.vehicle) for text in ranges]
    if not 1 <= len({field.path for field in varied}) == len(varied) <= 2:
        raise InputError("give one or two different fields, as in --vary=fan.speed=0..15 or --margin=delay.")
    if (flights := math.prod(scan_sizes(len(varied), points)) * (options.trials or case.scenario.trials)) > MAX_TRIALS:
        raise InputError(f"that is {flights:,} flights, and the most is {MAX_TRIALS:,}. Lower --points or --trials.")
    fields.with_values(case, {field: field.high for field in varied}, options.vehicle)
    with _run(case, options, reports, anyway) as (harness, match, record):
        found = envelope(Probe(harness.workers), match, varied, options, points)
        record.data["envelopes"].append(found)
    from hil.report.envelope_figure import envelope_png

    write_atomically(plot := record.folder / "envelope.png", envelope_png(found))
    if as_json:
        print(json.dumps({**found, "sentences": envelope_lines(found), "plot": str(plot)}))
    else:
        print(*envelope_lines(found), f"Wrote {shown(plot)} and report.html", sep="\n")
    return 0


def find_failures(
    scenario: str,
    ranges: list[str],
    budget: int,
    with_variation: bool,
    out: Path | None,
    options: Options,
    reports: Path,
    anyway: bool,
    as_json: bool,
) -> int:
    from hil.explore.finds import Goal, search
    from hil.explore.space import Space

    case, said = chosen_case(scenario, options.vehicle), time.monotonic()
    extra = [fields.parse_range(case, text, options.vehicle) for text in ranges]
    for field in (field for field in extra if is_shared(field.path) or field.path == fields.THRUST_GAIN):
        raise InputError(f"--vary: a search cannot vary {field.path}. Use hil envelope for it.")
    searched = fields.with_defaults(case, extra, options.vehicle)
    if not (space := Space(searched, extra, with_variation)).parameters:
        raise InputError("nothing in this scenario varies. Give it a 'vary' section, or add --vary=FIELD=LOW..HIGH.")

    def progress(done: int, total: int) -> None:
        nonlocal said
        if time.monotonic() - said > _PROGRESS_EVERY:
            said = time.monotonic()
            print(f"{done} of {total} flights, and nothing yet", file=sys.stderr)

    compared = any(entry.vs_baseline for entry in case.scenario.expect.values())
    goals: list[Goal] = ["limits", "baseline"] if compared else ["limits"]
    with _run(case, options, reports, anyway) as (harness, match, record):
        for goal in goals:
            folder = out or record.folder / "scenarios"
            entry = search(harness, replace(match, case=searched), space, goal, budget // len(goals), folder, progress)
            record.data["searches"].append(entry)
            print("" if as_json else "\n".join([*search_lines(entry), ""]), end="", flush=True)
    searches = record.data["searches"]
    found = any(entry["find"] for entry in searches)
    print(
        json.dumps({"found": found, "searches": searches}) if as_json else f"Wrote {shown(record.folder)}/report.html"
    )
    return int(found)
