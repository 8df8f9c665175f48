"""Flights in which nothing is uncertain: exact vehicles, perfect sensors and commands fixed in advance."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from helpers import NO_NOISE, NO_VARIATION, make_case, make_match
from hil.kernel.block import Block
from hil.maths.tree import map_leaves, rebuild
from hil.run.batch import simulate
from hil.spec import document
from hil.spec.airframe import command_range
from hil.spec.model import validate
from hil.spec.vehicle import Vehicle

HIGH = [{"at": 0, "position": [0, 0, 50]}]  # clear of ground effect
X500_HOVER = (2.064 * 9.81 / (4 * 8.54858e-6)) ** 0.5
NO_AIR = {"drag_area": 0, "propeller": {"drag": 0, "inflow": 0}}
_EXACT = {"variation": NO_VARIATION, "delay": 0, "sensors": {**NO_NOISE, "mocap": {**NO_NOISE["mocap"], "latency": 0}}}


def merged(base, *others):
    for other in others:
        base = {
            **base,
            **{k: merged(base[k], v) if k in base and isinstance(v, dict) else v for k, v in other.items()},
        }
    return base


def exact_case(*vehicle_changes, **scenario):
    """No variation, noise or delay unless a change brings it back. The controllers are told every change."""
    actual = merged(_EXACT, *vehicle_changes)
    of_controllers = {key: actual.pop(key) for key in ("control_rate", "controllers") if key in actual}
    case = make_case(**{"setpoint": HIGH, "bounds": {"distance": 1000}, "actual": actual, **scenario})
    told = document.from_python(actual | of_controllers, case.place())
    return replace(case, vehicle=validate(Vehicle, document.merged(case.vehicle_written, told), case.vehicle.scales()))


class Script:
    """A pilot that sends `commands(time)`, speeds then tilts, and keeps what the sensors told it."""

    def __init__(self, vehicle, commands, count):
        self._commands, self._block = commands, Block(command_range(vehicle)[0], count)
        self._sensed = []

    def prepare(self):
        pass

    def send(self, time, measurements, orders, role):
        self._sensed.append(measurements.read())
        values = self._commands(time) if callable(self._commands) else self._commands
        rows = values if np.ndim(values) else [values] * self._block.rows
        self._block.write(rebuild(self._block.shape, rows))

    def poll(self):
        return self._block

    def finish(self):
        pass

    @property
    def sensed(self):
        """Measurements whose leaves are (commands, trials)."""
        return map_leaves(lambda *samples: np.array(samples, float), *self._sensed)


def fly_script(case, commands, trials=range(1), seed=1, **options):
    """The flight, and what the sensors said during it."""
    pilot = Script(case.vehicle, commands, len(trials))
    return simulate(make_match(case, "pid"), "policy", case.trials(seed, trials), pilot, **options), pilot.sensed


def series(flight, name, trial=0):
    """A channel of one trial, as (ticks, parts)."""
    return flight.channels[name].values[:, :, trial].T.astype(float)


def times(flight):
    return flight.channels["position"].time


def attitudes(flight, trial=0):
    return Rotation.from_quat(series(flight, "attitude", trial), scalar_first=True)
