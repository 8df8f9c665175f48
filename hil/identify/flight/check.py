"""Whether the vehicle file, as it was given, matches the flights: an entry for a run record."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from hil.grade.outcome import Check, overall
from hil.identify.flight.fit import FlightFit
from hil.identify.flight.parameters import INERTIAS, PATHS, RESPONSE
from hil.identify.summary import UNITS
from hil.logs.log import Log
from hil.spec.document import Section, place_of, split_path
from hil.spec.errors import InputError, shown, suggestion
from hil.spec.units import display
from hil.spec.vehicle import Vehicle

# As shares of the file's value.
TOLERANCES = {"thrust_coefficient": 0.1, **dict.fromkeys(RESPONSE, 0.3), **dict.fromkeys(INERTIAS, 0.2)}
_AS_ON_THE_BENCH = {"thrust_coefficient": "C_T"}  # the gate looks for this name


def require_optional(unchecked: Collection[str]) -> None:
    optional = [*RESPONSE, *INERTIAS]
    for name in set(unchecked) - set(optional):
        raise InputError(f"--unchecked={name} cannot be left out. {suggestion(name, optional)}")


def fit_entry(
    fit: FlightFit, vehicle: Vehicle, written: Section, logs: Sequence[Log], unchecked: Collection[str]
) -> dict[str, Any]:
    values, checks = {}, []
    for name in filter(fit.in_file.__contains__, TOLERANCES):
        expected, found, label = fit.in_file[name], fit.estimates.get(name), _AS_ON_THE_BENCH.get(name, name)
        margin = TOLERANCES[name] * expected
        values[label] = {
            "unit": UNITS[name],
            "measured": found and found.value,
            "interval": found and [found.low, found.high],
            "expected": expected,
            "tolerance": None if name in unchecked else margin,
        }
        if name in unchecked:
            continue
        place = str(place_of(written, split_path(PATHS[name])))
        limit = f"within {display(TOLERANCES[name], 'ratio')} of {expected:.4g} {UNITS[name]}".strip()
        if found:
            seen = f"{found.value:.4g}, between {found.low:.4g} and {found.high:.4g}"
            checks.append(Check(label, "max", found.against(expected, margin), place, limit, seen))
        else:
            checks.append(Check(label, "max", "inconclusive", place, limit, f"not measured: {fit.undetermined[name]}"))
    checks += [
        Check("log", "rig", "inconclusive", shown(log.file), "the log is whole", log.damage)
        for log in logs
        if log.damage
    ]
    notes = [f"From {', '.join(shown(log.file) for log in logs)}.", *fit.notes]
    return {
        "id": f"flights/{vehicle.name}",
        "kind": "flight model",
        "verdict": overall(check.verdict for check in checks),
        "vehicle": {"name": vehicle.name, "sha256": vehicle.sha256},
        "values": values,
        "checks": [asdict(check) for check in checks],
        "notes": notes + [f"Left unchecked: {', '.join(unchecked)}."] * bool(unchecked),
        "files": [],
    }
