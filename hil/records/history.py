"""Every run in a reports folder, in brief. Each brief is kept beside its record, so that a long history is quick."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hil import __version__
from hil.records.differences import conditions_hash
from hil.records.reading import BadRecord, Entry, read_record
from hil.records.run import RECORD, write_atomically
from hil.spec.errors import shown
from hil.spec.rig import OWN_PORTS

NIGHT = "night.json"
REFLOWN = "reference"  # the folder, within a night's, of the reference policy's run
_BRIEF = "brief.json"
_BRIEF_FORMAT = 2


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


def brief_of(folder: Path) -> Entry:
    """With `damage` alone, if the record cannot be trusted."""
    stamp = _stamp(folder)
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (kept := json.loads((folder / _BRIEF).read_bytes()))["stamp"] == stamp:
            return dict(kept["brief"])
    try:
        brief = _brief(folder)
    except BadRecord as error:
        return {"damage": str(error)}
    with suppress(OSError):  # it is only a short cut
        write_atomically(folder / _BRIEF, json.dumps({"stamp": stamp, "brief": brief}).encode())
    return brief


def _run_folders(reports: Path) -> Iterator[Path]:
    for folder in sorted(reports.glob("[!.]*/")):
        # One whose record has gone may have held a failure. `latest` is a link or a copy.
        if folder.name != "latest" and any((folder / name).exists() for name in (RECORD, _BRIEF, "report.html")):
            yield folder


def history(reports: Path, with_reflown: bool = False) -> list[Entry]:
    """Oldest first, each with its folder as `run`."""
    folders = list(_run_folders(reports))
    folders += [folder / REFLOWN for folder in folders if with_reflown and (folder / REFLOWN / RECORD).exists()]
    briefs = [{"run": folder.relative_to(reports).as_posix(), **brief_of(folder)} for folder in folders]
    return sorted(briefs, key=lambda brief: brief.get("started", ""))
