"""The flights that a record keeps."""

import numpy as np

from hil.flight import Channel, Flight
from hil.flight.packing import unpack
from hil.report.summary import Entry
from hil.spec.signals import Ending


def _flight(scenario: Entry, stored: Entry) -> Flight:
    channels = unpack(stored["channels"])
    time = channels.pop("time")
    return Flight(
        {name: Channel(time, values[:, :, None]) for name, values in channels.items()},
        (scenario["window"][0], scenario["window"][1]),
        np.array([Ending[stored["ending"].upper()]]),
        np.array([stored["end_time"]], float),
        limits={},
        events=tuple((at, action) for at, action in scenario["events"]),
        reference=stored["reference"],
    )


def worst_flights(scenario: Entry) -> dict[str, Flight]:
    """The policy's worst trial and the baseline on the same one, by side. Empty if nothing flew."""
    stored = scenario["plots"].get("replay", {}).get("flights", {})
    flights = {side: _flight(scenario, flight) for side, flight in stored.items()}
    return {side: flight for side, flight in flights.items() if len(flight.channels["position"].time)}
