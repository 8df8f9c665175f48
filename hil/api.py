"""hil for scripts and notebooks. These names are public; everything else in the package may change."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from hil.flight import Flight
from hil.records.reading import read_record
from hil.report.tables import metrics_frame, trials_frame
from hil.report.traces import worst_flights
from hil.run.harness import Harness
from hil.run.match import Match
from hil.run.options import Options
from hil.run.station import Unfit
from hil.spec.cases import changed_case
from hil.spec.conditions import Role
from hil.spec.errors import InputError, Place, RigError
from hil.spec.trials import DEFAULT_SEED

__all__ = [
    "Flight",
    "InputError",
    "Lab",
    "RigError",
    "Unfit",
    "metrics_frame",
    "read_record",
    "trials_frame",
    "worst_flights",
]

Source = str | Path | Mapping[str, Any]


class Lab:
    """Flies scenarios as pytest does with these options, and records nothing. Close it, or use `with`.

    A scenario is a file, or a dict with a file's keys. Keywords change it.
    """

    def __init__(
        self,
        *,
        rig: str | Path = "sim",
        policy: str | Path | None = None,
        baseline: str | Path | None = None,
        vehicle: str | Path | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        policy, baseline, vehicle = (None if name is None else str(name) for name in (policy, baseline, vehicle))
        self._harness = Harness(Options(str(rig), policy, baseline, vehicle, seed=seed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._harness.close()

    def grade(self, scenario: Source, **changes: Any) -> dict[str, Any]:
        """Its entry of run.json, whatever the verdict."""
        return self._harness.grade(self._match(scenario, changes))

    def fly(self, scenario: Source, trial: int = 0, side: Role = "policy", **changes: Any) -> Flight:
        return self._harness.fly_one(self._match(scenario, changes), side, trial)

    def _match(self, scenario: Source, changes: Mapping[str, Any]) -> Match:
        here = Place(Path.cwd() / "<python>")
        return self._harness.match(changed_case(scenario, changes, here, "python", self._harness.options.vehicle))
