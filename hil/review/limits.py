"""The limits that logs are held to: a scenario's, or those of a file with little but `expect`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from hil.spec import document
from hil.spec.cases import Case, read_cases, scenario_id
from hil.spec.conditions import Bounds
from hil.spec.document import Section
from hil.spec.errors import InputError, Place
from hil.spec.expectations import Expectation, named
from hil.spec.model import Model, Time, validate
from hil.spec.scenario import Scenario
from hil.spec.vehicle import Vehicle

_UNBOUNDED = 1e6  # m; outdoors, an autopilot's target may lead it by tens of metres


class Limits(Model):
    """The part of a scenario that applies to a flight that has been flown."""

    name: str = ""
    duration: Time = 0.0
    settle: Time = 0.0
    track: Literal["pose", "attitude"] = "pose"
    bounds: Bounds = Field(default_factory=lambda: Bounds(distance=_UNBOUNDED))
    expect: Annotated[dict[str, Expectation], BeforeValidator(named)] = Field(default_factory=dict)


def _of_scenario(file: Path, choice: str) -> Case:
    cases = [case for case in read_cases(file) if case.id.endswith(choice)]
    if len(cases) != 1:
        ids = ", ".join(case.id for case in read_cases(file))
        raise InputError(f"this stands for {ids}. Put one's [value] after the file's name.", Place(file))
    (case,) = cases
    # Nobody knows who flew when in a log, so no crash is excused as the baseline's.
    return replace(case, scenario=case.scenario.model_copy(update={"events": (), "settle": case.scenario.graded_from}))


def read_limits(scenario: str | None) -> Case:
    """Of the case's scenario, only the fields of Limits may be used."""
    file, written = Path("logs"), Section(Place(Path("--scenario")))
    if scenario:
        name, bracket, value = scenario.rpartition("[") if scenario.endswith("]") else (scenario, "", "")
        file, written = Path(name), document.load(Path(name))
        if "vehicle" in written:
            return _of_scenario(file, bracket + value)
    limits = Scenario.model_construct(**dict(validate(Limits, written)))
    return Case(scenario_id(file), file, limits, Vehicle.model_construct(), {}, written, written, True)
