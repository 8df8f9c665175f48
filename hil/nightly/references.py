"""An accepted run, kept with copies of its policies so that they can be flown again."""

import getpass
import json
import os
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hil.control.policy import Learned, find_controller
from hil.records.reading import Entry, read_record, record_file
from hil.records.run import RECORD
from hil.run.harness import Harness
from hil.run.options import POLICIES, Options
from hil.run.watchdog import Watchdog
from hil.spec.cases import read_cases
from hil.spec.errors import InputError, shown
from hil.spec.usercode import UserCode
from hil.spec.vehicle import Vehicle


class Reference(NamedTuple):
    folder: Path
    run: Entry


def copy_policy(watchdog: Watchdog, policy: Learned, vehicle: Vehicle, folder: Path) -> None:
    """A job, since it may run the user's code. The copy is named by `folder/manifest.yaml`."""
    files = [file.absolute() for file in policy.files()]
    root = Path(os.path.commonpath([file.parent for file in files]))
    for file in files:
        (copy := folder / "files" / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    model = f"files/{files[0].relative_to(root).as_posix()}"
    model += f":{policy.model.name}" if isinstance(policy.model, UserCode) else ""
    manifest = folder / "manifest.yaml"
    manifest.write_text(json.dumps({**policy.written, "model": model}, indent=1), encoding="utf-8")
    if find_controller(str(manifest), vehicle).sha256 != policy.sha256:
        raise InputError(
            f"a copy of {policy.name} is not the same policy. Export it to ONNX, and accept a run of that."
        )


def _copy_policies(run: Entry, folder: Path) -> dict[str, str]:
    """What to fly in each scenario, as it is named from `folder`."""
    given, policies = {key: run["options"][key] for key in ("policy", "baseline", "vehicle")}, {}
    flown = [s for s in run["scenarios"] if s["policy"]["kind"] in ("policy", "classical") and "::" not in s["id"]]
    with Harness(Options(**given), flying=False) as harness:
        for scenario in flown:
            cases = {case.id: case for case in read_cases(Path(scenario["file"]), given["vehicle"])}
            policy = harness.match(cases[scenario["id"]]).policy if scenario["id"] in cases else None
            if not policy or policy.sha256 != scenario["policy"]["sha256"]:
                raise InputError(
                    f"the policy of {scenario['id']} has changed since that run. Fly it again, and accept that."
                )
            policies[scenario["id"]] = policy.name
            if isinstance(policy, Learned):
                if not (copy := folder / policy.sha256[:16]).exists():
                    harness.workers.submit(copy_policy, policy, cases[scenario["id"]].vehicle, copy).result()
                policies[scenario["id"]] = f"{copy.name}/manifest.yaml"
    return policies


def accept(path: Path, references: Path) -> Reference:
    run = read_record(path)
    if not (run["complete"] and run["scenarios"] and all(scenario["per_trial"] for scenario in run["scenarios"])):
        raise InputError(f"{shown(path)} did not fly all its scenarios to the end. Accept a run that did.")
    references.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=references) as scratch:
        (folder := Path(scratch).absolute() / "new").mkdir()
        accepted = {"at": datetime.now(UTC).isoformat(timespec="seconds"), "by": getpass.getuser()}
        kept = {"accepted": accepted, "rig": run["rig"]["name"], "policies": _copy_policies(run, folder)}
        (folder / POLICIES).write_text(json.dumps(kept, indent=1), encoding="utf-8")
        shutil.copyfile(record_file(path), folder / RECORD)
        number = 1 + max((int(other.name[:4]) for other in references.glob("[0-9]" * 4 + "-*")), default=0)
        return Reference(folder.rename(references / f"{number:04d}-{record_file(path).resolve().parent.name}"), run)


def current(references: Path, rig: str) -> Reference | None:
    """The one accepted last for this rig. A damaged one is an error, and never a reason to use an older one."""
    for folder in sorted(references.glob("[0-9]" * 4 + "-*"), reverse=True):
        if (run := read_record(folder))["rig"]["name"] == rig:
            return Reference(folder, run)
    return None
