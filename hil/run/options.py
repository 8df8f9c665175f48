"""What the command line can change about a run."""

import shlex
from dataclasses import dataclass

from hil.spec.cases import Case, scenario_id
from hil.spec.errors import InputError, shown
from hil.spec.scenario import MAX_TRIALS
from hil.spec.trials import DEFAULT_SEED


@dataclass(frozen=True)
class Options:
    rig: str = "sim"
    policy: str | None = None
    baseline: str | None = None
    vehicle: str | None = None
    trials: int | None = None
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        if self.trials is not None and not 1 <= self.trials <= MAX_TRIALS:
            raise InputError(f"--trials={self.trials} is out of range. Give 1 to {MAX_TRIALS}.")
        # An unset shell variable must not quietly grade the default controller instead.
        for name in ("rig", "policy", "baseline", "vehicle"):
            if getattr(self, name) == "":
                raise InputError(f"--{name} is empty. Give it a value, or leave the option out.")

    def fly_again(self, case: Case, trial: int, on_rig: bool, delay: float) -> str:
        """The command that flies one trial of this run on its own."""
        variant = case.id.removeprefix(scenario_id(case.file))
        words = ["hil", "fly", shown(case.file) + variant, f"--trial={trial}", f"--hil-seed={self.seed}"]
        words += [f"--rig={self.rig}"] * on_rig + [f"--latency={1000 * delay:g}ms"] * bool(delay)
        given = {name: getattr(self, name) for name in ("policy", "baseline", "vehicle")}
        return shlex.join(words + [f"--{name}={value}" for name, value in given.items() if value])
