"""What the gate asks for: today's scenarios, vehicle and rigs, as a run would resolve them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from hil.control.policy import Learned
from hil.records.differences import conditions_hash
from hil.records.gate import Required, Terms
from hil.records.run import file_hash
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.cases import read_cases, scenario_files, scenario_id
from hil.spec.errors import InputError
from hil.spec.model import fingerprint
from hil.spec.nightly import Nightly
from hil.spec.rig import read_rig
from hil.spec.usercode import UserCode


def check_distinct(rigs: Sequence[str]) -> None:
    """Runs and references know a rig by its name alone."""
    named: dict[str, str] = {}
    for rig in rigs:
        with suppress(InputError):  # which using it says
            name = read_rig(rig)[0].name
            if named.setdefault(name, rig) != rig:
                break
    else:
        return
    raise InputError(f"the rigs {named[name]} and {rig} are both named '{name}'. Change the 'name' in one.")


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else scenario_files(path)


def requirements(policy: str, settings: Nightly, max_age: timedelta) -> Terms:
    check_distinct(settings.rigs)
    files = [file for path in settings.scenarios for file in _files(Path(path))]
    cases = [case for file in files for case in read_cases(file, settings.vehicle)]
    if twice := [name for name, count in Counter(case.id for case in cases).items() if count > 1]:
        raise InputError(f"two scenarios have the id {twice[0]}. Rename one of them, or name each folder once.")
    required: dict[str, list[Required]] = {}
    unfit: dict[str, list[str]] = {}
    rigs, behaviours, is_code = {}, {}, False
    for rig in settings.rigs:
        with Harness(Options(rig, policy, settings.baseline, settings.vehicle), flying=False) as harness:
            name = harness.rig.name
            required[name], rigs[name] = [], harness.rig.model_dump(mode="json")
            for case in cases:
                try:
                    match, inputs, vehicle = harness.match(case), case.inputs(), case.vehicle
                except Unfit as reason:
                    unfit.setdefault(f"on {name}, {reason}", []).append(case.id)
                    continue
                hashes = fingerprint(inputs), conditions_hash(inputs), match.policy.sha256, match.baseline.sha256
                entry = Required(case.id, case.scenario.trials, *hashes, vehicle.sha256, vehicle.name, inputs["expect"])
                required[name].append(entry)
                if isinstance(match.policy, Learned):
                    is_code |= isinstance(match.policy.model, UserCode)
                    behaviours[match.policy.behaviour] = match.policy.sha256
    tests = {scenario_id(f): file_hash(f) for path in settings.scenarios for f in Path(path).rglob("test_*.py")}
    return Terms(required, rigs, max_age, is_code=is_code, unfit=unfit, test_files=tests, behaviours=behaviours)
