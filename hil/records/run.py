"""A run's folder and its run.json, kept up to date so that an interrupted run loses nothing."""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hil.grade.outcome import Verdict, overall
from hil.records.provenance import provenance
from hil.spec.errors import InputError, shown

FORMAT = 1
RECORD = "run.json"
_SAVING_SHARE = 0.1  # of the run's time, at most, once the record has grown large
_QUICK_SAVE = 0.1  # s


def write_atomically(file: Path, content: bytes) -> None:
    """A kill, a full disk or a second writer leaves the file whole."""
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, file)
    finally:
        partial.unlink(missing_ok=True)


def file_hash(file: Path) -> str | None:
    return hashlib.sha256(file.read_bytes()).hexdigest() if os.path.isfile(file) else None


def new_run_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def verdict_of(run: dict[str, Any]) -> Verdict:
    verdicts = [entry["verdict"] for entry in (*run["scenarios"], *run["errors"], *run["fits"])]
    verdicts += ["fail" for search in run["searches"] if search["find"]]
    # A bench that names scenarios has not passed on the check of its rotor alone.
    unflown = (run["rig"].get("bench") or {}).get("scenarios") and not run["scenarios"]
    return overall(verdicts if run["complete"] and not unflown else [*verdicts, "inconclusive"])


class RunRecord:
    def __init__(
        self, reports: Path, project: Path, rig: dict[str, Any], options: dict[str, Any], name: str | None = None
    ) -> None:
        started = datetime.now(UTC)
        self.folder, self._project = reports / (name or new_run_name()), project
        self.data: dict[str, Any] = {
            "format": FORMAT,
            "verdict": "inconclusive",
            "complete": False,
            "started": started.isoformat(timespec="seconds"),
            "rig": rig,
            "seed": options["seed"],
            "options": options,
            **provenance(project),
            "errors": [],
            "not_flown": [],
            "unfit": {},
            "operator": [],
            "fits": [],
            "envelopes": [],
            "searches": [],
            "scenarios": [],
        }
        self._texts: dict[int, str] = {}
        self._next_save = 0.0
        try:
            self.folder.mkdir(parents=True, exist_ok=bool(name) and not (self.folder / RECORD).exists())
            self.save()
            self._point_latest_here()
        except OSError as error:
            raise InputError(
                f"cannot write to {shown(reports)}: {error.strerror}. Choose another --hil-reports."
            ) from None

    def add(self, scenario: dict[str, Any]) -> None:
        self.data["scenarios"].append(scenario)
        self._texts[id(scenario)] = json.dumps(scenario, allow_nan=False, ensure_ascii=False)
        first_failure = scenario["verdict"] == "fail" and self.data["verdict"] != "fail"  # which a kill must not lose
        if first_failure or time.monotonic() >= self._next_save:
            self.save()

    def finish(self, not_flown: list[str], interrupted: bool, page: Callable[[dict[str, Any]], str]) -> None:
        self.data.update(complete=not (not_flown or interrupted), not_flown=not_flown)
        self.save()
        write_atomically(self.folder / "report.html", page(self.data).encode())
        if not (self.folder.parent / "latest").is_symlink():
            self._point_latest_here()

    def save(self) -> None:
        began, data = time.monotonic(), self.data
        data["scenarios"].sort(key=lambda scenario: scenario["id"])
        data["verdict"] = verdict_of(data)
        self._identify_failed_tests()
        head = json.dumps(
            {key: value for key, value in data.items() if key != "scenarios"}, indent=1, ensure_ascii=False
        )
        scenarios = ",\n".join(self._texts[id(scenario)] for scenario in data["scenarios"])
        text = f'{head[:-2]},\n "scenarios": [\n{scenarios}\n]}}\n'
        write_atomically(self.folder / RECORD, text.encode(errors="replace"))
        spent = time.monotonic() - began
        self._next_save = began + spent / _SAVING_SHARE if spent > _QUICK_SAVE else 0.0

    def _identify_failed_tests(self) -> None:
        """So that the gate can tell whether a test still asks the same. Its message starts with pytest's id for it."""
        for error in self.data["errors"]:
            file = error["message"].partition("::")[0]
            if error["verdict"] == "fail" and file.endswith(".py") and "test" not in error:
                error["test"] = {"file": shown(self._project / file), "sha256": file_hash(self._project / file)}

    def _point_latest_here(self) -> None:
        latest, link = self.folder.parent / "latest", self.folder.with_name(f".{self.folder.name}.link")
        try:
            link.symlink_to(self.folder.name, target_is_directory=True)
            os.replace(link, latest)
        except OSError:  # no links on this file system, or `latest` is a copy already
            link.unlink(missing_ok=True)
            (latest / "report.html").unlink(missing_ok=True)
            shutil.copytree(self.folder, latest, dirs_exist_ok=True)
