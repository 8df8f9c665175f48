"""Scenario files as pytest collectors, and their cases as tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from hil.plugin.session import Session
from hil.run.match import Match
from hil.run.station import Unfit
from hil.spec.cases import read_cases
from hil.spec.errors import InputError


class ScenarioFile(pytest.File):
    def __init__(self, *, run: Session, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run = run

    def collect(self) -> Iterator["ScenarioItem"]:
        try:
            yield from [self._item(case) for case in read_cases(self.path, self.run.options.vehicle)]
        except InputError as error:
            if self.run.note_bad_input(str(error)):
                raise self.CollectError(str(error)) from None

    def _item(self, case: Any) -> "ScenarioItem":
        self.run.claim_id(case)
        match: Match | Unfit
        try:
            match = self.run.harness.match(case)
        except Unfit as unfit:
            match = unfit
        return ScenarioItem.from_parent(self, name=case.id, run=self.run, match=match)


class ScenarioItem(pytest.Item):
    def __init__(self, *, run: Session, match: Match | Unfit, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run, self.match = run, match
        self.unfit = str(match) if isinstance(match, Unfit) else None

    def runtest(self) -> None:
        assert isinstance(self.match, Match)
        self.run.check(self, self.match)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class RotorItem(pytest.Item):
    """On a bench, the rotor is measured before anything flies with it."""

    unfit = None

    def __init__(self, *, run: Session, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run = run

    def runtest(self) -> None:
        self.run.check_rotor(self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
