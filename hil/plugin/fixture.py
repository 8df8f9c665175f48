"""The `hil` fixture, for scenarios written as Python tests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from hil.flight import Flight
from hil.plugin.session import Session
from hil.run.match import Match
from hil.run.station import Unfit
from hil.spec import document
from hil.spec.cases import cases_of, scenario_id
from hil.spec.conditions import Role
from hil.spec.errors import InputError, Place

Source = str | Path | Mapping[str, Any]


class Hil:
    """A scenario is a file, relative to the test's own, or a dict with a file's keys. Keywords change it."""

    def __init__(self, run: Session, test: pytest.Item) -> None:
        self._run, self._test = run, test
        self._test_id = f"{scenario_id(test.path)}::{test.name}"

    def check(self, scenario: Source, **changes: Any) -> dict[str, Any]:
        """Grade it, add it to the run's record, and fail the test unless it passes."""
        own = bool(changes) or isinstance(scenario, Mapping)
        return self._run.check(self._test, self._match(scenario, changes), self._test_id if own else None)

    def grade(self, scenario: Source, **changes: Any) -> dict[str, Any]:
        """Its entry of run.json, whatever the verdict. The run's record does not include it."""
        return self._run.harness.grade(self._match(scenario, changes))

    def fly(self, scenario: Source, trial: int = 0, side: Role = "policy", **changes: Any) -> Flight:
        if side not in ("policy", "baseline") or trial < 0:
            raise ValueError(f"side is 'policy' or 'baseline' and trials count from 0, not {side!r} and {trial}")
        return self._run.harness.fly(self._match(scenario, changes), side, range(trial, trial + 1)).trial(0)

    def _match(self, scenario: Source, changes: Mapping[str, Any]) -> Match:
        test = self._test
        place = Place(test.path, (test.location[1] or 0) + 1)
        try:
            if isinstance(scenario, Mapping):
                file, written = test.path, document.from_python(scenario, place)
            else:
                file = test.path.parent / scenario
                written = document.load(file, place)
            # The id seeds the draws, so a file keeps its own under any changes, and variants stay paired.
            name = self._test_id if file == test.path else scenario_id(file)
            written = document.merged(written, document.from_python(changes, place)) if changes else written
            case, *others = cases_of(written, file, name, self._run.options.vehicle)
            if others:
                raise InputError("this is several scenarios. Use pytest.mark.parametrize in place of for_each.", place)
            return self._run.harness.match(case)
        except Unfit as unfit:
            self._run.note_unfit(test, name, str(unfit))
            pytest.skip(str(unfit))
        except InputError as error:
            message = str(error)
        self._run.note_bad_test_input(test)
        pytest.fail(message, pytrace=False)
