"""`hil grade`."""

import glob
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from hil.records.run import RECORD, RunRecord
from hil.report import page, summary, terminal
from hil.report.text import visible
from hil.review.flights import Window
from hil.review.limits import read_limits
from hil.review.record import scenario_record
from hil.review.sources import read_sources
from hil.spec.errors import InputError, shown
from hil.spec.units import Quantity

_RIG = {"name": "logs", "emulated": False, "clock": "recorded"}


def window_of(start: str | None, until: str | None) -> Window:
    options, time = {"--from": start, "--until": until}, Quantity("time", low=0)
    window = Window(*(time.of_option(option, text) if text else None for option, text in options.items()))
    if window.end is not None and window.end <= (window.start or 0.0):
        raise InputError("--until must be later than --from.")
    return window


def _files(names: Sequence[str]) -> Iterator[Path]:
    for name in names:
        if Path(name).is_file():
            yield Path(name)
            continue
        found = Path(name).glob("[!.]*") if Path(name).is_dir() else map(Path, glob.glob(name))
        if not (files := sorted(file for file in found if file.is_file())):
            raise InputError(f"--baseline: found no file in {name}. Check the path.")
        yield from files


def grade_files(
    files: Sequence[Path],
    baselines: Sequence[str],
    scenario: str | None,
    window: Window,
    mapping: Path | None,
    body: str | None,
    reports: Path,
    as_json: bool,
) -> int:
    case = read_limits(scenario)
    with redirect_stdout(sys.stderr):  # a metric of the user's may print
        policy, baseline = (read_sources(side, mapping, body) for side in (files, list(_files(baselines))))
        entry = scenario_record(case, policy, baseline, window)
    options = {
        "seed": 0,
        "from": window.start,
        "until": window.end,
        "mapping": mapping and shown(mapping),
        "body": body,
    }
    record = RunRecord(reports, Path.cwd(), _RIG, options)
    record.add(entry)
    record.finish([], False, page.render)
    run = record.data
    if as_json:
        print((record.folder / RECORD).read_text(encoding="utf-8"), end="")
    else:
        last = (
            f"{summary.LABELS[run['verdict']]}: {summary.headline(run)}. Report: {shown(record.folder / 'report.html')}"
        )
        blocks = ["\n".join(line for line, _ in terminal.table(run)), summary.failure_text(entry)]
        print(*filter(None, [*blocks, "\n".join(summary.notes(run)), visible(last)]), sep="\n\n")
    return int(run["verdict"] != "pass")
