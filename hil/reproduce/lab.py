"""Flies one vehicle's scenarios for the claims, each only once."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from hil.control.fit import Misbehaves, check_fit
from hil.control.policy import Controller, Learned, find_controller
from hil.flight import Flight, between
from hil.grade.measurements import Measured, measure_flight, measured_in
from hil.learn import margins
from hil.learn.recipes import recipe_for
from hil.run.batch import simulate
from hil.run.match import Match
from hil.spec import document
from hil.spec.cases import Case, cases_of
from hil.spec.errors import InputError, Place
from hil.spec.lookup import shipped_root
from hil.spec.trials import Trials
from hil.spec.vehicle import read_vehicle


@dataclass(frozen=True)
class Flown:
    name: str  # of the controller
    case: Case
    measured: Measured
    values: dict[str, np.ndarray]  # for each trial: the scenario's metrics, and those that only the papers use
    first: Flight  # one trial, for figures

    def traits(self, metric: str) -> tuple[str, float]:
        """Its kind of quantity, and its resolution."""
        entry = measured_in(self.case).get(metric)
        return (entry.traits.kind, entry.traits.resolution) if entry else ("ratio", 0.0)


def _actuator_use(flight: Flight) -> dict[str, np.ndarray]:
    time, tilts = flight.channels["tilt_command"]
    tilts, values = tilts[:, between(time, *flight.window)], {}
    for name, shares in margins.command_shares(flight, margins.PAPER_RANGES).items():
        values[f"{name}_gentle"] = (abs(shares) <= margins.GENTLE).mean(axis=0)
        values[f"{name}_rate"] = np.sqrt((shares * shares).mean(axis=0))
    if not tilts.size:  # every trial crashed before the window
        tilts = np.full((1, 1, len(flight)), np.nan)
    values |= {"mean_tilt": abs(tilts).mean(axis=(0, 1)), "tilt_variance": tilts.var(axis=1).mean(axis=0)}
    return {name: column.astype(float) for name, column in values.items()}


def flown_from(name: str, case: Case, flight: Flight, trials: Trials) -> Flown:
    measured = measure_flight(case, flight, trials.index)
    with np.errstate(all="ignore"):  # crashed trials hold garbage
        values = measured.values | (_actuator_use(flight) if case.vehicle.servo else {})
        if case.scenario.latency:
            values["ringing"] = margins.ringing(case, flight)
    return Flown(name, case, measured, values, flight.trial(0))


class Lab:
    """The shipped vehicle and scenarios, whatever the project here calls by the same names."""

    def __init__(self, vehicle: str, policy: str | None, trials: int, seed: int, out: Path) -> None:
        self.most_trials, self.seed, self.out = trials, seed, out
        file = shipped_root() / "fixtures" / "vehicles" / f"{vehicle}.yaml"
        self.recipe = recipe_for(read_vehicle(str(file), file.parent)[0], file)
        self.policy = policy or str(shipped_root() / "fixtures" / "policies" / f"{vehicle}.onnx")
        self._flown: dict[tuple[str, str, int], Flown] = {}
        self._cases: dict[str, Case] = {}
        self.controller = cache(partial(find_controller, vehicle=self.recipe.vehicle))
        self._check(self.controller(self.policy))

    def _check(self, policy: Controller) -> None:
        if not isinstance(policy, Learned):
            return
        vehicle = self.recipe.vehicle
        if not policy.manifest.fits(vehicle) or (self.recipe.attitude_only and policy.takes in ("pose", "velocity")):
            raise InputError(f"{policy.name} cannot fly the {vehicle.name} paper's experiments. Name another policy.")
        with suppress(Misbehaves):  # it will crash, and that is the finding
            check_fit(policy, vehicle)

    def case(self, scenario: str, **changes: Any) -> Case:
        """A shipped scenario, with its own draws. `changes` merge into it as those of a file that extends it do."""
        name = f"{self.recipe.vehicle.name}/{scenario}"
        file = shipped_root() / "scenarios" / f"{name}.yaml"
        if (key := f"{name} {changes}") not in self._cases:
            changed = document.from_python({"for_each": "none", **changes}, Place(file))
            self._cases[key] = cases_of(document.merged(document.load(file), changed), file, name)[0]
        return self._cases[key]

    def trials(self, case: Case, count: int | None = None) -> Trials:
        return case.trials(self.seed, range(min(count or case.scenario.trials, self.most_trials)))

    def fly(self, case: Case, name: str | None = None, count: int | None = None) -> Flown:
        """The policy, unless another controller is named, for the scenario's own number of trials unless told."""
        controller, trials = self.controller(name or self.policy), self.trials(case, count)
        key = (f"{case.id} {case.written}", controller.sha256 + controller.name, len(trials))
        if key not in self._flown:
            flight = simulate(Match(case, controller, controller), "policy", trials)
            self._flown[key] = flown_from(controller.name, case, flight, trials)
        return self._flown[key]
