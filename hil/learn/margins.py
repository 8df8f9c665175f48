"""What a policy and a tuned baseline must both keep to: a delay margin, and gentle commands."""

import math
from typing import Any

import numpy as np

from hil.flight import Flight, between
from hil.learn.conditions import case_for
from hil.learn.recipes import Recipe
from hil.spec.cases import Case

DELAY_MARGIN = 0.04  # s, beyond the vehicle's own
RINGING = 0.1  # of a knock: a loop that has more left when the flight ends is not stable
GENTLE = 0.2  # of a command's range
GENTLE_SHARE = 0.95
PAPER_RANGES = {"tilt_command": 6.0, "rotor_speed_command": 10_000 * math.pi / 30}  # per second

_KNOCK = {"rates": 0.5, "velocity": 0.2}  # rad/s and m/s, on every axis


def ranges_of(recipe: Recipe) -> dict[str, float]:
    """How fast the vehicle's policy may change each command. One that commands a torque has no such range."""
    if recipe.vehicle.servo:
        return PAPER_RANGES
    output = recipe.interface()["outputs"][0]
    return {"rotor_speed_command": output["scale"]} if output["command"] == "rotor_speed_rate" else {}


def command_shares(flight: Flight, ranges: dict[str, float]) -> dict[str, np.ndarray]:
    """Each command's rate of change over its range, as (samples, trials). It is infinite in a trial that crashed."""
    shares = {}
    for name, full in ranges.items():
        time, commands = flight.channels[name]
        rates = np.diff(commands[:, between(time, *flight.window)], axis=1) / float(time[1] - time[0])
        if not rates.size:  # every trial crashed before the window
            rates = np.zeros(len(flight))
        shares[name] = np.where(flight.crashed, np.inf, rates.reshape(-1, len(flight)) / full)
    return shares


def _holding(name: str, recipe: Recipe, **keys: Any) -> Case:
    varied: dict[str, Any] = {} if recipe.nominal.leans else {"setpoint.0.roll": {"choice": [0, "55 deg"]}}
    if recipe.vehicle.tank and "tank" not in keys:
        keys["tank"], varied["tank.fill"] = {}, {"choice": [0, 0.5, 1]}
    return case_for(
        recipe.vehicle_file,
        name,
        track="attitude" if recipe.attitude_only else "pose",
        setpoint=[{"position": [0, 0, 50], "roll": 0}],
        bounds={"distance": 40 if recipe.attitude_only else 5},
        vary=varied,
        **keys,
    )


def holding_case(recipe: Recipe) -> Case:
    """Still air, so that the limit on commands asks no more of a baseline than of a policy."""
    return _holding("holding", recipe, duration=3, settle=1.5)


def knock_case(recipe: Recipe, **keys: Any) -> Case:
    knock = {name: [size] * 3 for name, size in _KNOCK.items()}
    return _holding("knock", recipe, duration=8, settle=7, latency=DELAY_MARGIN, initial=knock, **keys)


def ringing(case: Case, flight: Flight) -> np.ndarray:
    """For each trial of a `knock_case`, the share of the knock that is left at the end. Infinite after a crash."""
    if flight.crashed.all():
        return np.full(len(flight), np.inf)
    left = []
    for name in ["rates"] if case.scenario.track == "attitude" else _KNOCK:
        time, values = flight.channels[name]
        with np.errstate(all="ignore"):
            left.append(np.sqrt((values[:, between(time, *flight.window)] ** 2).mean(axis=(0, 1))) / _KNOCK[name])
    return np.where(flight.crashed, np.inf, np.max(left, axis=0))
