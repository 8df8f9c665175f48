"""`hil campaign`: its scenarios, its progress and what it prints."""

import json
import secrets
import shlex
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from hil.campaign.conduct import Plan, conduct
from hil.cli.choosing import chosen_case
from hil.records.reading import Entry
from hil.report import summary, terminal
from hil.report.text import visible
from hil.spec.cases import Case, read_cases, scenario_files
from hil.spec.errors import InputError, shown

_PROGRESS_EVERY = 5.0  # s
_INTERRUPTED = 130
_HEADER = ("checkpoint", "crashes", "misses", "error", "verdict", "behind the first", "run")


def _cases(argument: str, vehicle: str | None) -> list[Case]:
    if (path := Path(argument)).is_dir():
        return [case for file in scenario_files(path) for case in read_cases(file, vehicle)]
    return [chosen_case(argument, vehicle)] if argument.endswith("]") else read_cases(path, vehicle)


def cases_named(arguments: list[str], vehicle: str | None) -> list[Case]:
    cases: dict[str, Case] = {}
    for case in (case for argument in arguments for case in _cases(argument, vehicle)):
        if not (first := cases.setdefault(case.id, case).file).samefile(case.file):
            raise InputError(f"{shown(first)} has the same id, {case.id}. Rename one of them.", case.place())
    return list(cases.values())


class _Progress:
    def __init__(self) -> None:
        self._began = self._said = 0.0

    def __call__(self, done: int, reused: int, total: int) -> None:
        now = time.monotonic()
        self._began = self._began or now
        if now - self._said > _PROGRESS_EVERY or done == total:
            self._said, text = now, f"{done:,} of {total:,} flights"
            text += f", {reused:,} of them kept from before" * bool(reused)
            if reused < done < total:
                text += f", {timedelta(seconds=round((now - self._began) * (total - done) / (done - reused)))} to go"
            print(text, file=sys.stderr, flush=True)


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    name, verdict = f"{row['rank']}. {row['name']}", summary.LABELS[row["verdict"]] if row["run"] else "BROKEN"
    if row["trials"] is None:
        return name, "", "", "", verdict, "", row["run"] or ""
    behind = "" if row["rank"] == 1 else "surely" if row["surely_behind"] else "cannot tell"
    error = "" if row["error"] is None else f"{row['error']:.2f}×"
    return name, f"{row['crashes']:,}", f"{row['misses']:,}", error, verdict, behind, row["run"]


def _confirmation(plan: Plan, scenarios: list[str], policy: str) -> str:
    options = plan.options
    given = {"policy": policy, "baseline": options.baseline, "vehicle": options.vehicle, "trials": options.trials}
    given |= {"hil-seed": 2**16 + secrets.randbelow(2**30), "scheduler": plan.scheduler}
    return shlex.join(["hil", "campaign", *scenarios, *(f"--{key}={value}" for key, value in given.items() if value)])


def _ranking_lines(rows: list[dict[str, Any]], confirm: str | None) -> Iterator[str]:
    yield from terminal.aligned([_HEADER, *map(_cells, rows)])
    yield ""
    if trials := rows[0]["trials"]:
        yield f"Each flew the same {trials:,} trials. The error is in position and attitude, against the first's."
    yield from (f"{row['name']}: {row['problem']}" for row in rows if row["problem"])
    if close := [row["name"] for row in rows[1:] if row["surely_behind"] is False]:
        yield f"These trials cannot tell {rows[0]['name']} apart from {', '.join(close)}."
    if confirm:
        yield f"The best of many owes some of its lead to luck. Confirm it on a fresh seed: {confirm}"


def _run_lines(run: Entry, folder: str) -> Iterator[str]:
    yield from (line for line, _ in terminal.table(run))
    yield from (f"\n{summary.failure_text(entry)}" for entry in run["scenarios"] if entry["verdict"] != "pass")
    yield from ("", *summary.notes(run), f"Report: {folder}/report.html")


def run_campaign(plan: Plan, scenarios: list[str], as_json: bool) -> int:
    try:
        result, first = conduct(plan, _Progress())
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        return _INTERRUPTED
    rows = result["ranking"]
    chosen = sum(row["trials"] is not None for row in rows) > 1
    confirm = _confirmation(plan, scenarios, rows[0]["policy"]) if chosen else None
    if as_json:
        print(json.dumps({**result, "confirm": confirm}))
    else:
        lines, headline = list(_run_lines(first, rows[0]["run"])), summary.headline(first)
        if plan.checkpoints:
            lines += ["", *_ranking_lines(rows, confirm)]
            whole = result["verdict"] == first["verdict"]
            headline = f"{rows[0]['name']} is first: {headline}" if whole else "not every checkpoint flew to the end"
        print(*map(visible, lines), f"{summary.LABELS[result['verdict']]}: {visible(headline)}", sep="\n")
    return int(result["verdict"] != "pass")
