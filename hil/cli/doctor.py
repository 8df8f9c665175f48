"""`hil doctor`."""

import json
from collections.abc import Iterator

from hil.run.examination import of_host
from hil.run.harness import Harness
from hil.run.lock import RigInUse
from hil.run.options import Options
from hil.run.station import Finding, Unfit
from hil.spec.cases import read_cases
from hil.spec.document import place_of
from hil.spec.lookup import shipped_root
from hil.spec.rig import read_rig
from hil.spec.vehicle import read_vehicle


def _vehicle_of(rig_name: str) -> str | None:
    rig, written = read_rig(rig_name)
    if not (stand := rig.vicon or rig.bench):
        return None
    place = place_of(written, ["vicon" if rig.vicon else "bench", "vehicle"])
    return str(read_vehicle(stand.vehicle, place.file.parent, place)[1].place.file.absolute())


def _findings(options: Options) -> Iterator[Finding]:
    try:
        harness = Harness(options)
    except RigInUse as error:
        yield Finding("lock", False, error.message)
        return
    with harness:
        yield Finding("lock", True, "no other run is using it")
        (case,) = read_cases(shipped_root() / "scenarios/any/hover.yaml", options.vehicle or _vehicle_of(options.rig))
        try:
            match = harness.casting.match(case, harness.station)
        except Unfit as unfit:
            yield Finding("policy", False, str(unfit), "Name its vehicle with --vehicle.")
            return
        try:
            match = harness.station.introduce(match)
        except Unfit as unfit:
            yield Finding("vehicle", False, str(unfit), "Name that vehicle with --vehicle.")
            return
        yield from harness.station.examine(match)
        if harness.rig.real_time:
            yield of_host(harness.rig)


def examine_rig(options: Options, as_json: bool) -> int:
    findings = []
    for finding in _findings(options):
        findings.append(finding)
        if not as_json:
            print(f"{'ok     ' if finding.ok else 'PROBLEM'}  {finding.subject}: {finding.seen}", flush=True)
            print(f"         {finding.advice}\n" * bool(finding.advice), end="")
    ok = all(finding.ok for finding in findings)
    if as_json:
        print(json.dumps({"ok": ok, "findings": [finding._asdict() for finding in findings]}))
    return int(not ok)
