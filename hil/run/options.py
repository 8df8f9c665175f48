"""What the command line can change about a run."""

import json
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hil.spec.cases import Case, scenario_id
from hil.spec.errors import InputError, shown
from hil.spec.scenario import MAX_TRIALS
from hil.spec.trials import DEFAULT_SEED

POLICIES = "policies.json"  # in a reference's folder


@dataclass(frozen=True)
class Options:
    rig: str = "sim"
    policy: str | None = None
    baseline: str | None = None
    vehicle: str | None = None
    trials: int | None = None
    seed: int = DEFAULT_SEED
    least_trials: int | None = None
    reference: str | None = None  # the folder of an accepted run, whose policies fly in place of the scenarios'

    def __post_init__(self) -> None:
        if self.trials is not None and not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(f"--trials={self.trials} is out of range. Give 1 to {MAX_TRIALS}.")
        # An unset shell variable must not quietly grade the default controller instead.
        for name in ("rig", "policy", "baseline", "vehicle"):
            if getattr(self, name) == "":
                raise InputError(f"--{name} is empty. Give it a value, or leave the option out.")

    @cached_property
    def _accepted(self) -> dict[str, str]:
        file = Path(self.reference or "") / POLICIES
        try:
            return dict(json.loads(file.read_bytes())["policies"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{shown(file)} is missing or damaged. Accept a reference again.") from None

    def controller(self, role: str, case: Case) -> str | None:
        """The one that is named for this role. Raises KeyError for a scenario that the reference did not fly."""
        if not (self.reference and role == "policy"):
            return getattr(self, role)
        name = self._accepted[case.id]
        return str(Path(self.reference, name)) if name.endswith("/manifest.yaml") else name

    def fly_again(self, case: Case, trial: int, on_rig: bool, delay: float) -> str:
        """The command that flies one trial of this run on its own."""
        variant = case.id.removeprefix(scenario_id(case.file))
        words = ["hil", "fly", shown(case.file) + variant, f"--trial={trial}", f"--hil-seed={self.seed}"]
        words += [f"--rig={self.rig}"] * on_rig + [f"--latency={1000 * delay:g}ms"] * bool(delay)
        given = {name: getattr(self, name) for name in ("policy", "baseline", "vehicle")}
        return shlex.join(words + [f"--{name}={value}" for name, value in given.items() if value])
