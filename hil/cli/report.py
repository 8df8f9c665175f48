"""`hil report`."""

import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from hil.records.reading import BadRecord, Entry, read_record, record_file
from hil.records.run import write_atomically
from hil.report import junit, markdown, page, summary, tables
from hil.report.text import visible
from hil.spec.errors import InputError, shown, suggestion

FORMATS = ("html", "markdown", "junit", "csv", "png", "pdf")
# What drawing runs into where a record lacks a part, or has a part of the wrong kind.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, EOFError, zlib.error, OSError)


def _files(run: Entry, kind: str, folder: Path, out: Path) -> Iterator[tuple[str, bytes]]:
    if kind == "html":
        yield "report.html", page.render(run, folder, out).encode()
    elif kind == "markdown":
        yield "report.md", markdown.render(run).encode()
    elif kind == "junit":
        yield "junit.xml", junit.render(run).encode()
    elif kind == "csv":
        yield from ((f"tables/{name}", text.encode()) for name, text in tables.csv_files(run))
    else:
        from hil.report import figures

        if kind == "png":
            yield from ((f"figures/{name}", content) for name, content in figures.png_files(run))
        elif content := figures.pdf(run):
            yield "figures.pdf", content


def draw_again(path: Path, formats: Sequence[str], out: Path | None, as_json: bool) -> int:
    kinds = dict.fromkeys(kind for given in formats for kind in given.split(","))
    for kind in kinds.keys() - FORMATS:
        raise InputError(f"--format: there is no '{kind}'. {suggestion(kind, FORMATS)}")
    file = record_file(path.resolve())  # `latest` may move on to another run meanwhile
    run, out = read_record(file), out or file.parent
    try:
        files = {out / name: content for kind in kinds for name, content in _files(run, kind, file.parent, out)}
        last_line = f"{summary.LABELS[run['verdict']]}: {summary.headline(run)}, on {summary.rig_label(run['rig'])}"
    except (*_DAMAGE, jinja2.UndefinedError) as error:
        raise BadRecord(f"{shown(file)} is damaged, and cannot be drawn: {error!r}.") from None
    for target, content in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, content)
    if as_json:
        result = {"verdict": run["verdict"], "emulated": run["rig"]["emulated"], "files": list(map(str, files))}
        print(json.dumps(result))
    else:
        print("\n".join([*(f"Wrote {shown(target)}" for target in files), visible(last_line)]))
    return int(run["verdict"] != "pass")
