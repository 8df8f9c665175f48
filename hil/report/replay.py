"""What the page needs to play a trial: the vehicle's shape, and each side's motion."""

import numpy as np

from hil.flight import Flight
from hil.grade.tracking import Tracking
from hil.maths.vector import ZERO, Vec3
from hil.report.charts import SIDES, side_name
from hil.report.summary import Entry
from hil.spec.signals import Ending


def _rotor(rotor: Entry) -> Entry:
    """At a tilt of a, its axis is `rest` cos a + `swing` sin a."""
    rest = Vec3(*rotor["axis"]).unit()
    swing = Vec3(*rotor["tilt_axis"]).unit().cross(rest) if "tilt_axis" in rotor else ZERO
    return {"position": rotor["position"], "rest": rest, "swing": swing, "tilts": "tilt_axis" in rotor}


def _shape(vehicle: Entry) -> Entry:
    radius = vehicle["propeller"]["radius"]
    return {
        "rotors": [_rotor(rotor) for rotor in vehicle["rotors"]],
        "radius": radius,
        "reach": max(Vec3(*rotor["position"]).norm() for rotor in vehicle["rotors"]) + radius,
        "hub_offset": vehicle.get("servo", {}).get("hub_offset", 0.0),
        "feet": vehicle["feet"],
    }


def _motion(scenario: Entry, side: str, flight: Flight) -> Entry:
    series = {name: values[:, :, 0] for name, (_, values) in flight.channels.items()}
    tracking, top_speed = Tracking(flight), scenario["vehicle"]["inputs"]["motor"]["max_speed"]
    crash = f"crashed: {Ending(flight.ending[0])}" if flight.crashed[0] else ""
    return {
        "name": side_name(scenario, side),
        "colour": SIDES[side][0],
        "crash": crash,
        "time": flight.channels["position"].time,
        **{name: series[name] for name in ("position", "attitude", "position_setpoint", "attitude_setpoint")},
        "tilt": series.get("tilt", series.get("tilt_command", [])),
        "thrust": (series["rotor_speed_command"] / top_speed) ** 2 if "rotor_speed_command" in series else [],
        "errors": np.sqrt([tracking.squared("position"), tracking.squared("attitude")])[:, :, 0]
        * [[100], [180 / np.pi]],
    }


def _worst_moment(scenario: Entry, policy: Flight) -> float:
    """The crash, or the largest error that counts."""
    error = "attitude" if scenario["inputs"]["track"] == "attitude" else "position"
    time, size = policy.channels["position"].time, np.nan_to_num(Tracking(policy).squared(error)[:, 0])
    return float(time[-1 if policy.crashed[0] else (size * (time >= policy.window[0])).argmax()])


def replay_of(scenario: Entry, flights: dict[str, Flight]) -> Entry | None:
    if "policy" not in flights:
        return None
    return {
        "shape": _shape(scenario["vehicle"]["inputs"]),
        "sides": [_motion(scenario, side, flight) for side, flight in flights.items()],
        "duration": scenario["window"][1],
        "events": scenario["events"],
        "moment": _worst_moment(scenario, flights["policy"]),
    }
