"""A whole campaign: from its entrants to a run record for each, and their ranking."""

import json
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hil.campaign import ranking
from hil.campaign.crew import crew_of
from hil.campaign.entrants import Entrant, checkpoints, entrant
from hil.campaign.flying import Flown, Flying, Progress, trials_of
from hil.campaign.parts import Parts
from hil.grade.outcome import overall
from hil.records.provenance import provenance
from hil.records.reading import Entry
from hil.records.run import RunRecord, write_atomically
from hil.report.page import render
from hil.run.attempts import WireResult
from hil.run.harness import Harness
from hil.run.match import SIDES
from hil.run.options import Options
from hil.run.plots import worst_pair
from hil.run.result import Graded, scenario_record
from hil.run.workers import available_cores
from hil.spec.cases import Case
from hil.spec.document import Section
from hil.spec.errors import Place, shown

_WORK = "campaigns"  # in the reports folder
_RANKING = "ranking.json"  # in the folder of the first's run


class Plan(NamedTuple):
    cases: Sequence[Case]
    options: Options
    reports: Path
    checkpoints: Path | None = None
    scheduler: str | None = None
    workers: int | None = None


class Outcome(NamedTuple):
    summary: dict[str, Any]
    first: Entry  # the run record of the best


def _graded(
    harness: Harness, who: Entrant, policies: Iterator[Flown], baselines: dict[str, Flown]
) -> tuple[list[Entry], ranking.Standing]:
    entries, scores, no_wire = [], [], WireResult()
    for orders in who.orders:
        flown = dict(zip(SIDES, (next(policies), baselines[orders["baseline"].key]), strict=True))
        match, count = orders["policy"].match, trials_of(orders["policy"], who.options)
        seen = {side: each.measured for side, each in flown.items() if each.measured}
        worst = worst_pair(seen, no_wire, flown["baseline"].batch.baseline_trace)
        graded = Graded(
            match, count, seen, [], no_wire, flown["policy"].trouble or flown["baseline"].trouble, {}, worst
        )
        # Only checks of the wire would point into the rig's file, so trouble is placed at the scenario.
        unwritten = Section(Place(match.case.file))
        entries.append(scenario_record(graded, who.options, harness.rig, unwritten, harness.station.section, None))
        scores += [ranking.scores_of(match.case, seen["policy"])] if "policy" in seen else []
    whole = ranking.joined(scores) if len(scores) == len(entries) else None
    return entries, ranking.Standing(who.name, overall(entry["verdict"] for entry in entries), whole)


def _recorded(harness: Harness, who: Entrant, entries: list[Entry], reports: Path) -> RunRecord:
    record = RunRecord(reports, Path.cwd(), harness.rig_entry(), asdict(who.options))
    record.data["unfit"] = who.unfit
    for entry in entries:
        record.add(entry)
    record.finish([], False, partial(render, run_folder=record.folder))
    return record


def _trouble(entries: list[Entry]) -> str:
    checks = ((entry["id"], check) for entry in entries for check in entry["checks"])
    return next((f"{name}: {check['measured']}" for name, check in checks if check["kind"] == "rig"), "")


def _entrants(harness: Harness, plan: Plan) -> list[Entrant]:
    if plan.checkpoints:
        return checkpoints(harness, plan.cases, plan.checkpoints, plan.reports / _WORK / "manifests")
    return [entrant(harness, plan.cases, plan.options.policy or "each scenario's policy", plan.options)]


def conduct(plan: Plan, progress: Progress = lambda done, reused, total: None) -> Outcome:
    parts = Parts(plan.reports / _WORK / "parts", plan.options.seed, provenance(Path.cwd())["versions"])
    with (
        Harness(plan.options, plan.workers or available_cores(), flying=False) as harness,
        tempfile.TemporaryFile() as spool,
    ):
        harness.rig = harness.rig.model_copy(update={"name": "batch", "wire_trials": 0})
        with (
            closing(crew_of(harness, plan.scheduler)) as crew,
            closing(Flying(crew, parts, plan.options, harness.rig.retries)) as flying,
        ):
            entrants = {who.name: who for who in _entrants(harness, plan)}
            pairs = [orders for who in entrants.values() for orders in who.orders]
            shared = {pair["baseline"].key: pair["baseline"] for pair in pairs}
            orders = [*shared.values(), *(pair["policy"] for pair in pairs)]
            flown = flying.fly(orders, progress)
            baselines = {key: next(flown) for key in shared}
            standings, offsets, troubles = [], {}, {}
            for who in (who for who in entrants.values() if not who.broken):
                entries, standing = _graded(harness, who, flown, baselines)
                standings.append(standing)
                offsets[who.name], troubles[who.name] = spool.tell(), _trouble(entries)
                pickle.dump(entries, spool)  # they wait on disk, so that many checkpoints take no more memory than one
                del entries
        rows = ranking.ranked(
            [*standings, *(ranking.Standing(w.name, "rig_error", None) for w in entrants.values() if w.broken)]
        )
        for row in reversed(rows):  # the best is written last, so that `latest` leads to it
            who = entrants[row["name"]]
            row |= {"problem": who.broken or troubles[who.name] or None, "policy": who.options.policy, "run": None}
            if not who.broken:
                spool.seek(offsets[who.name])
                record = _recorded(harness, who, pickle.load(spool), plan.reports)
                row["run"] = shown(record.folder)
    unfinished = any(troubles.values())
    verdict = overall([record.data["verdict"], "rig_error" if unfinished else "pass"])
    summary = {"verdict": verdict, "seed": plan.options.seed, "ranking": rows}
    write_atomically(record.folder / _RANKING, json.dumps(summary, indent=1).encode())
    if not unfinished:
        parts.discard(orders)
    return Outcome(summary, record.data)
