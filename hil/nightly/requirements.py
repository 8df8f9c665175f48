"""What the gate asks for: today's scenarios, vehicle and rigs, as a run would resolve them."""

from contextlib import suppress
from pathlib import Path

from hil.control.policy import Learned
from hil.records.differences import substance_hash
from hil.records.gate import Required
from hil.records.reading import Entry
from hil.run.harness import Harness
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.cases import read_cases, scenario_files
from hil.spec.model import fingerprint
from hil.spec.nightly import Nightly
from hil.spec.usercode import UserCode


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else scenario_files(path)


def requirements(policy: str, settings: Nightly) -> tuple[dict[str, list[Required]], dict[str, Entry], bool]:
    """By rig: its scenarios, and its settings. And whether the policy is Python, which no hash pins down."""
    cases = [
        case
        for path in settings.scenarios
        for file in _files(Path(path))
        for case in read_cases(file, settings.vehicle)
    ]
    required: dict[str, list[Required]] = {}
    rigs, is_code = {}, False
    for rig in settings.rigs:
        with Harness(Options(rig, policy, settings.baseline, settings.vehicle), flying=False) as harness:
            name = harness.rig.name
            required[name], rigs[name] = [], harness.rig.model_dump(mode="json")
            for case in cases:
                with suppress(Unfit):
                    match, inputs, vehicle = harness.match(case), case.inputs(), case.vehicle
                    hashes = fingerprint(inputs), substance_hash(inputs), match.policy.sha256, match.baseline.sha256
                    required[name].append(
                        Required(case.id, case.scenario.trials, *hashes, vehicle.sha256, vehicle.name)
                    )
                    is_code |= isinstance(match.policy, Learned) and isinstance(match.policy.model, UserCode)
    return required, rigs, is_code
