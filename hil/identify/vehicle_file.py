"""Puts what a fit found into a vehicle file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from hil.identify.findings import Findings
from hil.identify.flight.parameters import PATHS
from hil.identify.rewrite import with_value
from hil.records.run import write_atomically
from hil.spec import document
from hil.spec.errors import InputError, Place, shown, suggestion
from hil.spec.model import validate
from hil.spec.vehicle import FlyableVehicle, Response, Vehicle, read_vehicle

# By dotted path. `none` takes a key back, which works for one that is inherited too.
Changes = dict[str, str]
_BOM = "\ufeff"


def _written(value: float, unit: str = "") -> str:
    return f"{value:.5g} {unit}".strip()


def _response(section: str, fit: Findings, present: Response | None) -> Changes:
    found = {name: estimate.value for name, estimate in fit.estimates.items()}
    if "frequency" in found and "damping" in found:
        new = {"frequency": _written(found["frequency"], "rad/s"), "damping": _written(found["damping"])}
        other_order = "lag", "lag_down"
    elif "lag" in found:
        new = {lag: _written(1000 * found[lag], "ms") for lag in ("lag", "lag_down") if lag in found}
        other_order = ("frequency", "damping")
    else:
        return {}
    dropped = {key: "none" for key in other_order if getattr(present, key, None) is not None}
    return {f"{section}.{key}": value for key, value in (new | dropped).items()}


def _rotor(fit: Findings, vehicle: Vehicle) -> Changes:
    changes: Changes = {}
    if thrust := fit.estimates.get("C_T"):
        changes["propeller.thrust_coefficient"] = _written(thrust.value)
        if torque := fit.estimates.get("C_M"):
            changes["propeller.torque_ratio"] = _written(torque.value / thrust.value, "m")
    if speed := fit.estimates.get("max_speed"):
        changes["motor.max_speed"] = _written(speed.value, "rad/s")
    return changes | _response("motor", fit, vehicle.motor)


def _servo(fit: Findings, vehicle: Vehicle) -> Changes:
    if not vehicle.servo:
        raise InputError(f"{vehicle.name} has no servo. Add its 'servo' section and the rotors' tilt_axis first.")
    changes = _response("servo", fit, vehicle.servo)
    if limit := fit.estimates.get("rate_limit"):
        changes["servo.rate_limit"] = _written(limit.value, "rad/s")
    return changes


def _flight(fit: Findings, vehicle: Vehicle) -> Changes:
    """A flight is fitted with the file's own order of response, so no key is taken back."""
    units = {"lag": "s", "lag_down": "s", "frequency": "rad/s"}
    found = {name: estimate.value for name, estimate in fit.estimates.items() if name in PATHS}
    return {PATHS[name]: _written(value, units.get(name, "")) for name, value in found.items()}


def _changes(part: str, fit: Findings, vehicle: Vehicle) -> Changes:
    if part.startswith("inertia."):
        return {part: _written(moment.value)} if (moment := fit.estimates.get("inertia")) else {}
    return {"rotor": _rotor, "servo": _servo, "flight": _flight}[part](fit, vehicle)


def _as_yaml(value: Any) -> str:
    return f"[{', '.join(value)}]" if isinstance(value, list) else value


def update_vehicle(file: Path, part: str, fit: Findings, keep: Collection[str] = ()) -> Changes:
    """`part` is rotor, servo, flight, or inertia.x, y or z.

    Changes this file only, never one that it extends, and only if the vehicle stays valid.
    """
    if not file.is_file():
        raise InputError(f"there is no file {shown(file)}. Give the path of a vehicle file.")
    vehicle, whole = read_vehicle(str(file.absolute()), file.parent)
    changes, place = _changes(part, fit, vehicle), Place(file)
    for key in keep:
        if key not in changes:
            raise InputError(f"--keep={key} is not among the values to write. {suggestion(key, changes)}")
    changes = {key: value for key, value in changes.items() if key not in keep}
    if not changes:
        raise InputError("the fit determined nothing that a vehicle file holds, so nothing was written.", place)

    original = file.read_bytes().decode()
    text = original.removeprefix(_BOM)
    own = document.parse(text, file)
    for key, value in changes.items():
        path = document.split_path(key)
        entry: Any = value
        if isinstance(path[-1], int) and not isinstance(own.get(str(path[0])), list):
            # A list replaces the one that it inherits, so all of it is written.
            entry = document.with_entry(whole[str(path[0])], path[1:], value, place)
            path = path[:1]
        own, whole = (document.with_entry(tree, path, entry, place) for tree in (own, whole))
        text = with_value(text, path, _as_yaml(entry))
    try:
        validate(FlyableVehicle, whole)
    except InputError as error:
        values = ", ".join(f"{key}: {value}" for key, value in changes.items())
        raise InputError(
            f"nothing was written, because with {values} it would be invalid. {error.message}", place
        ) from None
    if not _reads_as(text, own, file):
        raise InputError("nothing was written: an anchor shares these values with others. Write them out.", place)
    target = file.resolve()
    mode = target.stat().st_mode
    write_atomically(target, (_BOM * original.startswith(_BOM) + text).encode())
    target.chmod(mode)
    return changes


def _reads_as(text: str, expected: document.Section, file: Path) -> bool:
    try:
        return document.parse(text, file) == expected
    except InputError:
        return False
