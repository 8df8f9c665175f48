"""`hil check`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from hil.control.policy import MODELS, Learned
from hil.run.casting import Casting, check_controllable
from hil.run.match import Match
from hil.run.options import Options
from hil.run.station import Unfit
from hil.run.workers import Workers
from hil.spec import document, nightly
from hil.spec.cases import ANY_VEHICLE, DEFAULT_VEHICLE, Case, read_cases
from hil.spec.errors import InputError, shown
from hil.spec.lookup import SUFFIXES, files_in
from hil.spec.model import validate
from hil.spec.rig import read_rig
from hil.spec.units import display
from hil.spec.usercode import names_code
from hil.spec.vehicle import read_vehicle

# The keys that tell what kind of file this is. Any other is taken for a scenario.
_TELLING_KEYS = {
    "vehicle": {"mass", "rotors", "propeller", "motor"},
    "policy": {"inputs", "outputs", "model"},
    "rig": {"computer", "wire_trials", "timeout", "start_timeout", "clock", "timing", "firmware", "bench", "vicon"},
}


class _Checker:
    """As much of a harness as the rig calls for: the simulator is slow to import, and `sim` rules nothing out."""

    def __init__(self, options: Options, cleanup: ExitStack) -> None:
        self.options, (rig, _) = options, read_rig(options.rig)
        self.match: Callable[[Case], Match]
        if rig.real_time or rig.firmware or rig.computer.policy:
            from hil.run.harness import Harness

            harness = cleanup.enter_context(Harness(options, flying=False))
            self.casting, self.match = harness.casting, harness.match
        else:
            self.casting = Casting(options, cleanup.enter_context(closing(Workers(rig, 1, forked=True))))
            self.match = partial(self.casting.match, station=None)


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("[!_.]*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in SUFFIXES + MODELS and not hidden:
                yield file


def _file_of(vehicle_name: str) -> str:
    """A manifest goes by the `name` in a vehicle's file, which need not be the file's own."""
    known = files_in("fixtures/vehicles", Path.cwd())
    if vehicle_name == ANY_VEHICLE or vehicle_name.lower() in known:
        return DEFAULT_VEHICLE if vehicle_name == ANY_VEHICLE else vehicle_name
    named = {str(document.load_named(files[0])["name"]).lower(): stem for stem, files in known.items()}
    return named.get(vehicle_name.lower(), vehicle_name)


def _policy(name: str, checker: _Checker) -> str:
    chosen = checker.options.vehicle
    policy = checker.casting.find(name, read_vehicle(chosen or DEFAULT_VEHICLE, Path.cwd())[0], None)
    assert isinstance(policy, Learned)
    manifest, said = policy.manifest, []
    for vehicle_name in [chosen] if chosen else manifest.vehicles:
        place = None if chosen else document.place_of(policy.written, ["vehicles"])
        vehicle, _ = read_vehicle(chosen or _file_of(vehicle_name), Path.cwd(), place)
        if not manifest.fits(vehicle):
            remedy = f"Check 'vehicles', which goes by a vehicle file's 'name', as in [{vehicle.name}]."
            raise InputError(f"{policy.name} is not for {vehicle.name}. {remedy}", policy.written.place)
        checker.casting.check(policy, vehicle)
        said.append(
            f"{manifest.observation_size(vehicle)} inputs and {manifest.action_size(vehicle)} outputs on {vehicle.name}"
        )
    said.append(f"{len(manifest.examples)} examples replayed")
    return f"policy from {manifest.takes} to {manifest.gives}: {'; '.join(said)}"


def _scenarios(file: Path, checker: _Checker) -> str:
    said = []
    for case in read_cases(file, checker.options.vehicle):
        try:
            match = checker.match(case)
            for controller in (match.policy, match.baseline):
                if isinstance(controller, Learned):
                    checker.casting.check_once(controller, case)
            said.append(f"{case.id} on {case.vehicle.name}, {match.policy.name} against {match.baseline.name}")
        except Unfit as unfit:
            said.append(f"{case.id} would be deselected: {unfit}")
    return "; ".join(said)


def _check(file: Path, checker: _Checker) -> str:
    if file.suffix.lower() in MODELS or names_code(str(file)):
        return _policy(str(file), checker)
    written = document.load(file)
    if file.name.lower() in nightly.FILES:
        return f"nightly runs on {', '.join(validate(nightly.Nightly, written).rigs)}"
    kind = next(
        (kind for kind, keys in _TELLING_KEYS.items() if keys & set(written) and "setpoint" not in written), None
    )
    if kind == "policy":
        beside = [model for model in map(file.with_suffix, MODELS) if model.is_file() and "model" not in written]
        return _policy(str(beside[0] if beside else file), checker)
    if kind == "rig":
        return f"rig {read_rig(str(file))[0].name}"
    if kind == "vehicle":
        vehicle, written = read_vehicle(str(file), file.parent)
        check_controllable(vehicle, written)
        lift = vehicle.max_thrust * len(vehicle.rotors) / vehicle.scales()["force"]["weight"]
        size = f"{display(vehicle.mass, 'mass')}, {display(vehicle.span, 'length')} wide"
        return f"vehicle {vehicle.name}: {size}, thrust {lift:.2f} times its weight"
    return _scenarios(file, checker)


def check_files(paths: list[Path], options: Options, as_json: bool) -> int:
    fine, errors = {}, []
    with ExitStack() as cleanup:
        checker = _Checker(options, cleanup)
        for file in _files(paths):
            try:
                fine[shown(file)] = _check(file, checker)
            except InputError as error:
                errors.append(str(error))
    errors = list(dict.fromkeys(errors)) or ["there is nothing to check there. Name a file, or a folder of them."] * (
        not fine
    )
    if as_json:
        print(json.dumps({"ok": not errors, "files": fine, "errors": errors}))
    else:
        print("".join(f"ok  {file}: {text}\n" for file, text in fine.items()), end="", flush=True)
        print("".join(f"{error}\n" for error in errors), end="", file=sys.stderr)
    return 2 if errors else 0
