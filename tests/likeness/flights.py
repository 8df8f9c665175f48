"""Simulated flights whose true vehicle is known, and the real ones."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import NO_VARIATION, ROOT, fly, make_case
from hil.flight import Channel
from hil.flight.table import write_csv
from hil.identify.flight.motors import Motors
from hil.identify.flight.sources import tracks_of
from hil.logs.reading import read_log

HIDDEN = {
    "thrust_coefficient": 1.0e-5,
    "lag": 0.03,
    "lag_down": 0.045,
    "drag": 1.3e-4,
    "inertia_x": 0.03,
    "inertia_y": 0.02,
    "inertia_z": 0.038,
}
AS_HIDDEN = {
    "propeller": {"thrust_coefficient": HIDDEN["thrust_coefficient"], "drag": HIDDEN["drag"]},
    "motor": {"lag": HIDDEN["lag"], "lag_down": HIDDEN["lag_down"]},
    "inertia": [HIDDEN[f"inertia_{axis}"] for axis in "xyz"],
}


def lively(seed=0, duration=20):
    random = np.random.default_rng(seed)
    return [
        {
            "at": at,
            "position": [*random.uniform(-1.5, 1.5, 2), random.uniform(3, 5)],
            "yaw": f"{random.uniform(-40, 40)} deg",
        }
        for at in range(duration)
    ]


def simulated(file, actual=None, policy="pid", seed=0, duration=20, **changes):
    """The x500 unless told otherwise, flown into hil's own CSV."""
    actual = {"variation": NO_VARIATION, **(actual or {})}
    case = make_case(**{"setpoint": lively(seed, duration), "duration": duration, "actual": actual, **changes})
    flight = fly(case, policy, seed=seed)
    assert not flight.crashed[0]
    write_csv({"policy": flight.trial(0)}, file)
    return file


def hidden_flight(file, seed=0):
    """Its rotors are unequal and its centre of mass is off, as a real one's are."""
    return simulated(file, {**AS_HIDDEN, "variation": {"mass": 0, "inertia": 0}}, seed=seed)


def with_channels(log, **channels):
    """None removes one."""
    merged = {**log.flight.channels, **channels}
    return replace(log, flight=replace(log.flight, channels={k: v for k, v in merged.items() if v is not None}))


def noisy(log, seed=0):
    random, channels = np.random.default_rng(seed), log.flight.channels
    deviations = {"position": 0.001, "velocity": 0.005, "rates": 0.01}
    return with_channels(
        log,
        **{
            name: Channel(channels[name].time, random.normal(channels[name].values, deviation))
            for name, deviation in deviations.items()
        },
    )


def tracks(logs, vehicle, motors=None):
    return tracks_of(logs, vehicle, motors or Motors())


def real(name):
    file = ROOT.parent / "shared" / "data" / "flights" / f"nanobench_{name}.csv"
    if not file.is_file():
        pytest.skip("the NanoBench flights are not beside this checkout")
    return read_log(file)
