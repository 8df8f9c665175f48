"""One scenario, as a command line names it."""

import re
from pathlib import Path

from hil.run.harness import Harness
from hil.run.match import Match
from hil.run.station import Unfit
from hil.spec.cases import Case, read_cases, scenario_id
from hil.spec.errors import InputError, shown


def chosen_case(argument: str, vehicle: str | None) -> Case:
    parts = re.fullmatch(r"(.*?\.ya?ml)(\[.*\])", argument, re.IGNORECASE)
    file, variant = (Path(parts[1]), parts[2]) if parts else (Path(argument), "")
    cases = {case.id.removeprefix(scenario_id(file)): case for case in read_cases(file, vehicle)}
    if variant not in cases:
        raise InputError(f"say which scenario to fly: {', '.join(repr(shown(file) + name) for name in cases)}.")
    return cases[variant]


def chosen_match(harness: Harness, case: Case) -> Match:
    try:
        return harness.match(case)
    except Unfit as unfit:
        raise InputError(f"{unfit}. Choose another scenario.", case.place()) from None
