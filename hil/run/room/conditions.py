"""Which scenarios a room can stage, and what its operator must do for one."""

import math
from typing import Any

import numpy as np

from hil.maths.vector import Vec3
from hil.run.match import Match
from hil.spec.conditions import Initial, Liquid
from hil.spec.room import Vicon
from hil.spec.scenario import Scenario
from hil.spec.setpoints import Reference
from hil.spec.units import display

MARGIN = 0.2  # m that a setpoint keeps from the bounds
_TILT_MARGIN = math.radians(5)
_UNMEASURED = ("oscillation", "energy", "force_efficiency", "touchdown_speed")
_SETTABLE = ("setpoint", "payload", "fan", "tank")


def _out_of_limits(scenario: Scenario, leans: bool, room: Vicon) -> str:
    path = Reference(scenario.setpoint, leans).at(np.arange(0, scenario.duration, 0.02))
    for axis, values, low, high in zip("xyz", path.position_world, room.bounds.low, room.bounds.high, strict=True):
        if values.min() < low + MARGIN * (axis != "z") or values.max() > high - MARGIN:
            return f"its path comes within {display(MARGIN, 'length')} of the room's bounds in {axis}"
    tilt = float(np.arccos(np.clip(path.attitude.matrix().z.z, -1, 1)).max())
    if tilt > room.limits.tilt - _TILT_MARGIN:
        return (
            f"it tilts by {display(tilt, 'angle')}, too near the room's limit of {display(room.limits.tilt, 'angle')}"
        )
    if (speed := float(path.velocity_world.norm().max())) > 0.9 * room.limits.speed:
        return f"it flies at {display(speed, 'speed')}, too near the room's limit"
    return ""


def why_not(match: Match, room: Vicon, trials: Scenario) -> str:
    """Empty if the room can do it. `trials` is the scenario with the values of every trial."""
    case, scenario = match.case, match.case.scenario
    actions = {event.action for event in scenario.events} - {"engage"}
    unsettable = [path for path in case.varied if not path.startswith(_SETTABLE)]
    unmeasured = [entry.metric for entry in scenario.expect.values() if entry.metric in _UNMEASURED]
    reasons = {
        "a room has no wind": scenario.wind,
        "nobody can put up a wall in the room": scenario.wall,
        "this room has no fan": scenario.fan and not room.fan,
        f"nobody can stage a timed '{min(actions, default='')}' in a real flight": actions,
        "a real link cannot be given faults or latency": scenario.link or scenario.latency,
        "a real flight starts from a hover": dict(scenario.initial) != dict(Initial()),
        "the room does its own landing": scenario.land,
        "the vehicle would drift out of the room": scenario.track == "attitude",
        "the real vehicle cannot be changed as 'actual' or 'battery' says": scenario.actual.sha256
        != case.vehicle.sha256
        or scenario.battery,
        "the tank cannot be drained or frozen on cue": scenario.tank
        and (scenario.tank.drain or scenario.tank.slosh is False),
        f"nobody can vary {min(unsettable, default='')}": unsettable,
        f"motion capture does not measure {min(unmeasured, default='')}": unmeasured,
    }
    reason = next((reason for reason, applies in reasons.items() if applies), "")
    return reason or _out_of_limits(trials, match.nominal("policy").leans, room)


def _lengths(vector: Vec3) -> str:
    return f"[{', '.join(display(part, 'length') for part in vector)}]"


def tasks(scenario: Scenario) -> dict[str, str]:
    """By the part of the set-up that each one sets."""
    payload, fan, tank = scenario.payload, scenario.fan, scenario.actual.tank
    said = {"payload": "Take off any payload.", "fan": "Switch off any fan."}
    if payload:
        place = f"{_lengths(payload.offset)} (forward, left, up) from the vehicle's origin"
        said["payload"] = f"Attach {display(payload.mass, 'mass')}, and nothing else, at {place}."
    if fan:
        direction = ", ".join(f"{part:.2g}" for part in fan.direction.unit())
        said["fan"] = (
            f"Start the fan at {_lengths(fan.position)}, blowing along [{direction}] at {display(fan.speed, 'speed')}."
        )
    if tank:
        said["tank"] = f"Fill the tank to {1000 * tank.capacity * (scenario.tank or Liquid()).fill:.3g} L."
    return said


def for_emulator(scenario: Scenario) -> dict[str, Any]:
    return scenario.model_dump(mode="json", include={"payload", "fan", "tank"}, exclude_none=True)
