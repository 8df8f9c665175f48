"""The `hil` fixture, for scenarios written as Python tests."""

from collections.abc import Mapping
from typing import Any

import pytest

from hil.api import Source
from hil.flight import Flight
from hil.plugin.session import Session
from hil.run.match import Match
from hil.run.station import Unfit
from hil.spec.cases import changed_case, scenario_id
from hil.spec.conditions import Role
from hil.spec.errors import InputError, Place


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
        return self._run.harness.fly_one(self._match(scenario, changes), side, trial)

    def _match(self, scenario: Source, changes: Mapping[str, Any]) -> Match:
        test = self._test
        place = Place(test.path, (test.location[1] or 0) + 1)
        try:
            case = changed_case(scenario, changes, place, self._test_id, self._run.options.vehicle)
            return self._run.harness.match(case)
        except Unfit as unfit:
            self._run.note_unfit(test, case.id, str(unfit))
            pytest.skip(str(unfit))
        except InputError as error:
            message = str(error)
        self._run.note_bad_test_input(test)
        pytest.fail(message, pytrace=False)
