"""The logs that a user names, as tracks of one vehicle."""

from pathlib import Path

import numpy as np

from hil.identify.blame import blaming
from hil.identify.flight.motors import Motors, with_speed_commands
from hil.identify.flight.track import Track, track_of
from hil.logs.log import Log
from hil.spec.errors import InputError, shown
from hil.spec.vehicle import Vehicle


def _require_dry(log: Log, vehicle: Vehicle) -> None:
    liquid = log.flight.channels.get("tank_liquid")
    if vehicle.tank and (liquid is None or np.any(liquid.values > 0)):
        raise InputError("a fit needs an empty tank, and the log does not show one. If it was, use 'tank: none'.")


def _name(file: Path, logs: list[Log]) -> str:
    return file.stem if sum(log.file.stem == file.stem for log in logs) == 1 else shown(file)


def tracks_of(logs: list[Log], vehicle: Vehicle, motors: Motors) -> list[Track]:
    tracks: list[Track] = []
    for log in logs:
        with blaming(log.file):
            _require_dry(log, vehicle)
            track = track_of(_name(log.file, logs), with_speed_commands(log, vehicle, motors), vehicle)
            for other in tracks:
                if np.array_equal(other.signals["position"], track.signals["position"]):
                    raise InputError(f"this is {other.name} again, so neither could be held out. Name it once.")
        tracks.append(track)
    return tracks
