"""Every run in a reports folder, in brief. Each brief is kept beside its record, so that a long history is quick."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic_core import from_json, to_json

from hil import __version__
from hil.records.differences import conditions_hash
from hil.records.reading import BadRecord, Entry, read_record
from hil.records.run import RECORD, file_hash
from hil.spec.errors import shown
from hil.spec.rig import OWN_PORTS

NIGHT = "night.json"
REFLOWN = "reference"  # the folder, within a night's, of the reference policy's run
_BRIEF = "brief.json"
_BRIEF_FORMAT = 4
_NO_NIGHT = {"night": None}


def _on_real_computer(scenario: Entry, rig: Entry) -> bool:
    real = (
        rig["clock"] == "wall" and not rig["emulated"] and rig.get("computer", {}).get("port", "auto") not in OWN_PORTS
    )
    flights = [flight for flight in scenario["wire"] if flight.get("side") == "policy" and not flight.get("spoiled")]
    hashes = {flight.get("reported", {}).get("policy_sha256") for flight in flights}
    # With no hash, the replay has shown what it runs.
    return bool(real and flights and hashes <= {scenario["policy"]["sha256"], None})


def _scenario_brief(scenario: Entry, rig: Entry) -> Entry:
    open_checks = [check for check in scenario["checks"] if check["verdict"] != "pass"]
    return {
        **{key: scenario[key] for key in ("id", "verdict", "trials", "sha256")},
        **{
            side: {key: scenario[side][key] for key in ("name", "sha256")} for side in ("policy", "baseline", "vehicle")
        },
        "behaviour": scenario["policy"].get("behaviour"),
        "file": scenario.get("file"),
        "conditions": conditions_hash(scenario["inputs"]),
        "missed": list(dict.fromkeys(c["name"] for c in open_checks if c["verdict"] == scenario["verdict"])),
        "open": [
            {"kind": c["kind"], "expectation": scenario["inputs"]["expect"].get(c["name"])}
            for c in open_checks
            if c["verdict"] == scenario["verdict"]
        ],
        **({"expect": scenario["inputs"]["expect"]} if "::" in scenario["id"] else {}),
        "all_wired": any(m.get("source") == "wire" and "limit" not in m for m in scenario["metrics"].values()),
        "on_real_computer": _on_real_computer(scenario, rig),
        "metrics": {name: [metric["policy"], metric["kind"]] for name, metric in scenario["metrics"].items()},
    }


def _fit_brief(fit: Entry) -> Entry:
    unchecked = [name for name, value in fit.get("values", {}).items() if value.get("tolerance") is None]
    return {**{key: fit[key] for key in ("id", "verdict", "vehicle")}, "unchecked": unchecked}


def _night(folder: Path) -> Entry | None:
    nothing: Entry = {"verdict": "no reference", "regressions": [], "vanished": [], "loosened": []}
    try:
        kept = json.loads((folder / NIGHT).read_bytes())
        night = {key: (kept["comparison"] or nothing)[key] for key in nothing} | {
            "trouble": kept["trouble"],
            "compared": bool(kept["comparison"]),
        }
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        raise BadRecord(f"{shown(folder / NIGHT)} is damaged.") from None
    return night | {"verdict": "cannot tell"} if night["trouble"] and not night["regressions"] else night


def _brief(folder: Path) -> Entry:
    run = read_record(folder)
    return {
        **{key: run[key] for key in ("verdict", "complete", "started", "seed", "commit", "rig")},
        "hil": run["versions"].get("hil"),
        "night": _night(folder),
        "errors": [{**error, "message": error["message"].partition("\n")[0]} for error in run["errors"]],
        "fits": [_fit_brief(fit) for fit in run["fits"]],
        "finds": [{key: search[key] for key in ("scenario", "policy")} for search in run["searches"] if search["find"]],
        "scenarios": [_scenario_brief(scenario, run["rig"]) for scenario in run["scenarios"]],
    }


def _stamp(folder: Path) -> list[object]:
    stamp: list[object] = [_BRIEF_FORMAT, __version__]
    for name in (RECORD, NIGHT):
        with suppress(OSError):
            status = os.stat(folder / name)
            stamp += [name, status.st_size, status.st_mtime_ns]
    return stamp


def _contents(folder: Path) -> list[object]:
    """Slower than the stamp, but it survives a copy."""
    return [_BRIEF_FORMAT, __version__, *(file_hash(folder / name) for name in (RECORD, NIGHT))]


def brief_of(folder: Path) -> Entry:
    """With `damage` alone, if the record cannot be trusted."""
    stamp, contents, brief = _stamp(folder), None, None
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (kept := from_json((folder / _BRIEF).read_bytes()))["stamp"] == stamp:
            return dict(kept["brief"])
        if kept["contents"] == (contents := _contents(folder)):
            brief = dict(kept["brief"])
    try:
        with suppress(OSError):  # which reading it says
            contents = contents or _contents(folder)
        brief = brief or _brief(folder)
    except BadRecord as error:
        return {"damage": str(error)}
    with suppress(OSError, ValueError):  # it is only a short cut, and one that is cut short is made again
        (folder / _BRIEF).write_bytes(to_json({"stamp": stamp, "contents": contents, "brief": brief}))
    return brief


def _is_run(folder: Path) -> bool:
    """One whose record has gone may have held a failure."""
    return any(os.path.exists(folder / name) for name in (RECORD, _BRIEF, "report.html"))


def _run_folders(reports: Path, nested: bool) -> Iterator[Path]:
    for folder in sorted(reports.glob("[!.]*/")):
        if folder.is_symlink() and folder.resolve().parent == reports.resolve():
            continue  # as `latest` is
        if _is_run(folder):
            yield folder
        if nested and (folder / RECORD).exists():
            yield from filter(_is_run, [folder / REFLOWN])
        elif nested and not reports.resolve().is_relative_to(folder.resolve()):
            yield from _run_folders(folder, nested)


def history(reports: Path, nested: bool = False) -> list[Entry]:
    """Oldest first, each with its folder as `run`. `nested` adds the runs in folders further down."""
    briefs = {folder.relative_to(reports).as_posix(): brief_of(folder) for folder in _run_folders(reports, nested)}
    # These may be copies of other runs, or all that was fetched of a run on another machine.
    copies = {name: briefs.pop(name) for name in list(briefs) if name == "latest" or "/" in name}
    for name, copy in copies.items():
        if not any(
            b.get("started") == copy.get("started") and b | _NO_NIGHT == copy | _NO_NIGHT for b in briefs.values()
        ):
            briefs[name] = copy
    return sorted(({"run": name, **brief} for name, brief in briefs.items()), key=lambda run: run.get("started", ""))
