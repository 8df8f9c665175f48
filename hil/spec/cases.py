"""From a scenario file to the cases that it stands for, each with its vehicle and its id."""

import itertools
import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hil.spec import document
from hil.spec.document import Items, Section
from hil.spec.errors import InputError, Place, shown
from hil.spec.lookup import SUFFIXES
from hil.spec.model import field_error, lower_if_among, validate
from hil.spec.scenario import Scenario
from hil.spec.sources import sources_hash
from hil.spec.trials import Distribution, Trials, distribution, draw
from hil.spec.usercode import UserCode
from hil.spec.vehicle import Vehicle, read_vehicle

ANY_VEHICLE = "any"
DEFAULT_VEHICLE = "x500"
MAX_EXPANSIONS = 1000
MAX_EXPANDED_VALUES = 1_000_000
_OF_CONTROLLERS = ("control_rate", "policy", "baseline", "controllers")  # in a vehicle file


@dataclass(frozen=True)
class Case:
    id: str
    file: Path
    scenario: Scenario
    vehicle: Vehicle  # nominal: all that controllers are told
    varied: dict[str, Distribution]
    written: Section
    vehicle_written: Section
    on_chosen_vehicle: bool  # False if the user chose a vehicle, and this is for another

    def trials(self, seed: int, indices: range) -> Trials:
        return draw(self.scenario, self.varied, self.id, seed, indices)

    def inputs(self) -> dict[str, Any]:
        """The scenario with everything resolved, as plain data."""
        inputs = self.scenario.model_dump(mode="json", by_alias=True, exclude_none=True)
        inputs["vary"] = {path: {spread.shape: list(spread.parameters)} for path, spread in self.varied.items()}
        for name, expectation in self.scenario.expect.items():
            if expectation.own and (file := self.own_code(name).file):
                inputs["expect"][name]["code"] = sources_hash(file)
        return inputs

    def own_code(self, name: str) -> UserCode:
        place = self.place("expect", name, "metric")
        return UserCode(self.scenario.expect[name].metric, place.file.parent.absolute(), place)

    def place(self, *path: str | int) -> Place:
        return document.place_of(self.written, path)


def scenario_id(file: Path) -> str:
    """The path below the nearest folder named `scenarios`, so that moving a project changes no draw."""
    parts = file.absolute().with_suffix("").parts
    below = itertools.takewhile(lambda part: part != "scenarios", reversed(parts[:-1]))
    return "/".join([*reversed(list(below)), parts[-1]]) if "scenarios" in parts[:-1] else parts[-1]


def scenario_files(folder: Path) -> list[Path]:
    """Through linked folders too, as pytest collects them."""
    found = (Path(root, name) for root, _, names in os.walk(folder, followlinks=True) for name in names)
    if not (files := sorted(file for file in found if file.suffix.lower() in SUFFIXES and file.name[0] not in "_.")):
        raise InputError(f"there are no scenarios in {shown(folder)}. Name their folder or files.")
    return files


def read_cases(file: Path, vehicle: str | None = None) -> list[Case]:
    return cases_of(document.load(file), file, scenario_id(file), vehicle)


def changed_case(
    scenario: str | Path | Mapping[str, Any], changes: Mapping[str, Any], place: Place, name: str, vehicle: str | None
) -> Case:
    """From Python code at `place`: a file relative to it, or a dict that is given the id `name`."""
    if isinstance(scenario, Mapping):
        file, written = place.file, document.from_python(scenario, place)
    else:
        # The id seeds the draws, so a file keeps its own under any changes, and variants stay paired.
        file = place.file.parent / scenario
        name, written = scenario_id(file), document.load(file, place)
    written = document.merged(written, document.from_python(changes, place)) if changes else written
    case, *others = cases_of(written, file, name, vehicle)
    if others:
        raise InputError("this is several scenarios. Pass for_each=None, and one of its values at a time.", place)
    return case


def cases_of(written: Section, file: Path, base_id: str, vehicle: str | None = None) -> list[Case]:
    """`vehicle` flies scenarios for any vehicle, and replaces a vehicle of the same name."""
    cases = [_case(variant, file, base_id + label, vehicle) for label, variant in _expanded(written)]
    if len({case.id for case in cases}) < len(cases):
        raise field_error(written, ["for_each"], "a value is listed twice. Remove one.")
    return cases


def _label(value: Any) -> str:
    if isinstance(value, dict | list):
        return "_".join(map(_label, value.values() if isinstance(value, dict) else value))
    return "".join(str(value).split())


def _check_set_once(written: Section) -> None:
    """The later of two would win, and the report would still name the earlier."""
    seen: dict[str, str] = {}
    for section in ("for_each", "vary"):
        entries = written.get(section)
        for path, entry in entries.items() if isinstance(entries, Section) else ():
            if entry == "none":
                continue
            if (canonical := document.canonical_path(path)) in seen:
                raise field_error(written, [section, path], f"'{seen[canonical]}' sets this already. Remove one.")
            seen[canonical] = section


def _size(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(_size, parts))


def _expanded(written: Section) -> list[tuple[str, Section]]:
    _check_set_once(written)
    lists = written.get("for_each", "none")
    if lists == "none":
        return [("", written.without("for_each"))]
    if not (isinstance(lists, Section) and lists and all(isinstance(v, Items) and v for v in lists.values())):
        raise field_error(written, ["for_each"], "give fields with lists of values, as in {tank.fill: [0 %, 50 %]}.")
    count = math.prod(map(len, lists.values()))
    if count > MAX_EXPANSIONS:
        raise field_error(written, ["for_each"], f"this makes more than {MAX_EXPANSIONS} scenarios. Use 'vary'.")
    largest = _size(written.without("for_each")) + sum(max(map(_size, values)) for values in lists.values())
    if count * largest > MAX_EXPANDED_VALUES:
        message = f"these scenarios hold more than {MAX_EXPANDED_VALUES} values together. Make fewer."
        raise field_error(written, ["for_each"], message)
    variants = []
    for choice in itertools.product(*(zip(values, values.places, strict=True) for values in lists.values())):
        variant = written.without("for_each")
        for path, (value, place) in zip(lists, choice, strict=True):
            variant = document.with_entry(variant, document.split_path(path), value, place)
        variants.append((f"[{'-'.join(_label(value) for value, _ in choice)}]", variant))
    return variants


def _vehicle(written: Section, file: Path, chosen: str | None) -> tuple[Vehicle, Section, bool]:
    name = written.get("vehicle")
    if not isinstance(name, str) or name == "none":
        validate(Scenario, written)  # names the misspelt, missing or misshapen key
    assert isinstance(name, str)
    given = read_vehicle(chosen, file.parent) if chosen else None
    name = lower_if_among(name, [ANY_VEHICLE])
    if given and name == ANY_VEHICLE:
        return *given, True
    own = read_vehicle(DEFAULT_VEHICLE if name == ANY_VEHICLE else name, file.parent, written.places["vehicle"])
    return (*given, True) if given and given[0].name == own[0].name else (*own, not given)


def _case(written: Section, file: Path, case_id: str, chosen: str | None) -> Case:
    vehicle, vehicle_written, wanted = _vehicle(written, file, chosen)
    changes = written.get("actual", Section(written.place))
    for key in _OF_CONTROLLERS:
        if isinstance(changes, Section) and key in changes:
            message = "controllers are not told of 'actual', so this would do nothing. Put it in a vehicle file."
            raise field_error(written, ["actual", key], message)
    actual = document.merged(vehicle_written, changes) if isinstance(changes, Section) else changes
    whole = written.without()
    whole.put("actual", vehicle_written if actual == "none" else actual, written.places.get("actual", written.place))
    scales = vehicle.scales()
    scenario = validate(Scenario, whole, scales)
    if _layout(scenario.actual) != _layout(vehicle):
        raise InputError(
            "actual: this adds or removes a rotor, servo, tank or AHRS. Write another vehicle file for that.",
            whole.places["actual"],
        )
    varied = {}
    for path, spread in scenario.vary.items():
        try:
            if spread != "none":
                varied[path] = distribution(scenario, path, spread, scales)
        except ValueError as error:
            raise field_error(written, ["vary", path], str(error)) from None
    _check_feels_the_air(scenario, varied, written)
    return Case(case_id, file, scenario, vehicle, varied, written, vehicle_written, wanted)


def _check_feels_the_air(scenario: Scenario, varied: Collection[str], written: Section) -> None:
    """With no drag, any vehicle would pass in any wind."""
    flown, wind = scenario.actual, scenario.wind
    if "drag_area" in flown.model_fields_set or "drag" in flown.propeller.model_fields_set:
        return
    blowing = {
        "wind": wind and (wind.speed or wind.turbulence or any(path.startswith("wind.") for path in varied)),
        "fan": scenario.fan,
        "events": any(event.gust for event in scenario.events),
    }
    for key in filter(blowing.get, blowing):
        remedy = "Give it 'drag_area' or 'propeller.drag': about 0.05 m2 and 8e-5 for a 2 kg quad."
        raise field_error(written, [key], f"{flown.name} has no drag, so moving air would not push it. {remedy}")


def _layout(vehicle: Vehicle) -> list[bool]:
    return [bool(part) for part in (vehicle.tank, vehicle.sensors.ahrs, *(r.tilt_axis for r in vehicle.rotors))]
