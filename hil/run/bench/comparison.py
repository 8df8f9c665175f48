"""Sets a rotor's fit against the vehicle file."""

from collections.abc import Iterator
from typing import Any

from hil.grade.outcome import Check, Verdict
from hil.identify.rotor import LOADS, RotorFit
from hil.spec.bench import Bench, rotor_values
from hil.spec.document import Section, place_of
from hil.spec.units import display
from hil.spec.vehicle import Vehicle

_UNITS = {"C_T": "N/(rad/s)²", "C_M": "N m/(rad/s)²", "speed_constant": "rad/s", "max_speed": "rad/s"}
_IN_THE_FILE = {
    "C_T": "propeller.thrust_coefficient",
    "C_M": "propeller.torque_ratio",
    "speed_constant": "motor.max_speed",
    "max_speed": "motor.max_speed",
    "lag": "motor.lag",
    "lag_down": "motor.lag_down",
    "delay": "delay",
}


def _shown(name: str, value: float) -> str:
    return f"{value:.4g} {_UNITS[name]}" if name in _UNITS else display(value, "time")


def _margin(name: str, expected: float, settings: Bench) -> float:
    return float(getattr(settings.tolerances, name) * (1.0 if name == "delay" else expected))


def value_entries(fit: RotorFit | None, vehicle: Vehicle, settings: Bench) -> dict[str, dict[str, Any]]:
    """A tolerance is in the value's own unit, and null for one that the rig leaves unchecked."""
    entries = {}
    for name, expected in rotor_values(vehicle).items():
        found = fit.estimates.get(name) if fit else None
        entries[name] = {
            "unit": _UNITS.get(name, "s"),
            "measured": found and float(found.value),
            "interval": found and [float(found.low), float(found.high)],
            "expected": expected,
            "tolerance": None if name in settings.unchecked else _margin(name, expected, settings),
        }
    return entries


def _range_check(name: str, fit: RotorFit, place: str) -> Iterator[Check]:
    """The fit goes on without bad levels, and then says nothing of the speeds that they were at."""
    used = fit.curves[LOADS[name]].used
    if used.speed.max() < 0.98 * (
        top := max(part.speed.max(initial=0) for curve in fit.curves.values() for part in curve)
    ):
        seen = f"its readings are good only up to {used.speed.max():.0f} of {top:.0f} rad/s. "
        seen += "It may be saturated: lower bench.limits.throttle, or fit a larger one"
        yield Check(
            name, "rig", "rig_error", place, f"the {LOADS[name]} cell reads over the whole sweep", seen, source="wire"
        )


def rotor_checks(
    fit: RotorFit, vehicle: Vehicle, vehicle_written: Section, settings: Bench, place: str
) -> Iterator[Check]:
    for name, expected in rotor_values(vehicle).items():
        if name in settings.unchecked:
            continue
        margin, line = _margin(name, expected, settings), str(place_of(vehicle_written, _IN_THE_FILE[name].split(".")))
        within = display(getattr(settings.tolerances, name), "time" if name == "delay" else "ratio")
        limit = f"within {within} of {_shown(name, expected)}"
        verdict: Verdict = "inconclusive"
        if found := fit.estimates.get(name):
            verdict = found.against(expected, margin)
            seen = f"{_shown(name, found.value)}, between {_shown(name, found.low)} and {_shown(name, found.high)}"
        else:
            seen = f"not measured: {fit.undetermined[name]} If this stand cannot, list it under bench.unchecked."
        yield Check(name, "max", verdict, line, limit, seen, source="wire")
        if found and name in LOADS:
            yield from _range_check(name, fit, place)


def factors_of(fit: RotorFit, vehicle: Vehicle, settings: Bench) -> dict[str, float]:
    """What turns the vehicle file's rotors into the one that was measured, by field path."""
    expected = rotor_values(vehicle)
    known = [name for name in ("C_T", "C_M", "max_speed", "lag", "lag_down") if name not in settings.unchecked]
    ratios = {name: fit.estimates[name].value / expected[name] for name in known if name in fit.estimates}
    if "C_M" in ratios:  # the file has the torque as a share of the thrust
        ratios["C_M"] /= ratios.get("C_T", 1.0)
    factors = {_IN_THE_FILE[name]: ratio for name, ratio in ratios.items()}
    if not vehicle.motor.lag_down and (lags := [factors.pop(f"motor.{n}") for n in ("lag", "lag_down") if n in ratios]):
        mean = sum(lags) / len(lags)
        factors |= {"motor.lag": mean} if vehicle.motor.lag else {"motor.frequency": 1 / mean}
    return {f"actual.{path}": float(factor) for path, factor in factors.items()}


def notes_of(fit: RotorFit | None, settings: Bench) -> list[str]:
    notes = [f"The rig leaves unchecked: {', '.join(settings.unchecked)}."] * bool(settings.unchecked)
    if fit:
        faults = {reason: count for reason, count in fit.rejected.items() if "not steady" not in reason}
        notes += [*fit.notes, *(f"Left out {count} readings of {reason}." for reason, count in faults.items())]
    return notes
