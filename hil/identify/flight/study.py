"""The fit to all flights, and the predictions of each by a fit that has not seen it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.identify.flight.fit import FlightFit, fit_flights, pieces_of
from hil.identify.flight.model import Hover
from hil.identify.flight.parameters import voltage_exponent_of
from hil.identify.flight.prediction import Prediction, predict
from hil.identify.flight.track import Track
from hil.spec.errors import InputError
from hil.spec.vehicle import Vehicle


class Study(NamedTuple):
    flights: list[str]
    fit: FlightFit
    held_out: dict[str, Prediction]


def _halves(track: Track) -> list[Track]:
    middle = int(np.median(np.concatenate(track.stretches)))
    first = [range(part.start, min(part.stop, middle)) for part in track.stretches]
    second = [range(max(part.start, middle), part.stop) for part in track.stretches]
    return [
        replace(track, name=f"{track.name}, {which} half", stretches=stretches)
        for which, stretches in (("first", first), ("second", second))
    ]


def hover_of(tracks: list[Track]) -> Hover:
    voltages = [track.mean("voltage") for track in tracks if "voltage" in track.signals]
    speed = np.mean([track.mean("rotor_speed_command") for track in tracks])
    return Hover(float(speed), float(np.mean(voltages or [1.0])))


def _with_sound_voltages(vehicle: Vehicle, tracks: list[Track]) -> list[Track]:
    if all("voltage" in track.signals and track.mean("voltage") > 0 for track in tracks):
        return tracks
    if voltage_exponent_of(vehicle):
        raise InputError(
            f"the thrust of {vehicle.name} depends on its battery, and a log has no voltage. "
            "Log it, or fit a file with 'battery: none'."
        )
    return [
        replace(one, signals={name: values for name, values in one.signals.items() if name != "voltage"})
        for one in tracks
    ]


def study(vehicle: Vehicle, tracks: list[Track]) -> Study:
    tracks = _with_sound_voltages(vehicle, tracks)
    hover = hover_of(tracks)
    fit = fit_flights(vehicle, hover, pieces_of(tracks))
    fit.notes.append(
        "A flight shows only forces per mass and torques per inertia. The values hold for the file's mass, rotor "
        "positions and motor.max_speed, and inertia_z for its propeller.torque_ratio: measure those on the ground."
    )
    if "voltage" in tracks[0].signals and not vehicle.battery:
        fit.notes.append(f"The file has no battery, so the thrust is that at the flights' mean, {hover.voltage:.3g} V.")
    parts, held_out = tracks if len(tracks) > 1 else _halves(tracks[0]), {}
    for part in parts:
        others = [other for other in parts if other is not part]
        try:
            seen = hover_of(others)
            fitted = fit_flights(vehicle, seen, pieces_of(others))
            held_out[part.name] = predict(vehicle, seen, part, {"fitted": fitted.values, "unfitted": fitted.in_file})
        except InputError as error:
            fit.notes.append(f"{part.name} could not be held out: {error.message}")
    return Study([track.name for track in tracks], fit, held_out)
