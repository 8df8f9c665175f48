"""Watches a rotor's samples for a reason to stop it."""

import math
from typing import NamedTuple

from hil.devices.bench.driver import Sample
from hil.devices.interlock import Interlock, Limit
from hil.devices.operator import Permit
from hil.spec.bench import CHANNELS, Bench
from hil.spec.vehicle import Vehicle

LEAST_THROTTLE = 0.15  # at which every motor is taken to turn
_OVERSPEED = 1.15  # of the vehicle's top speed, unless the rig gives a limit
_STALLED = 0.3  # of the speed that the throttle asks for
_AT_REST = 0.1  # of the top speed; with no brake, a propeller takes long to lose the rest
_TO_START = 1.5  # s
TO_NOTICE = 0.2  # s for which a stall or a stuck sensor must last
_FELT = 0.05  # a change of throttle that must change the speed
_RESTING_CELL = 0.02  # the weight of each sample in the load cell's zero


class Model(NamedTuple):
    """What the vehicle file says of the rotor."""

    max_speed: float
    lag: float
    thrust_coefficient: float


def model_of(vehicle: Vehicle) -> Model:
    return Model(float(vehicle.motor.max_speed), vehicle.motor.mean_lag, float(vehicle.propeller.thrust_coefficient))


def limits_of(settings: Bench, model: Model) -> dict[str, Limit]:
    given = settings.limits
    limits = {
        "throttle": Limit("ratio", given.throttle, 0.0),
        "speed": Limit("rotor speed", given.speed or _OVERSPEED * model.max_speed),
        **{f"the age of the last {channel}": Limit("time", given.sample_age) for channel in CHANNELS},
    }
    return limits | ({"current": Limit("current", given.current)} if given.current else {})


class Supervisor:
    """Its methods raise Stopped, through the interlock."""

    def __init__(self, permit: Permit, settings: Bench, model: Model, heard: dict[str, float]) -> None:
        """`heard` says when each channel last was."""
        self.interlock = Interlock(permit, limits_of(settings, model))
        self._model, self._heard = model, dict(heard)
        self._throttle, self._has_turned = 0.0, False
        self._zero: float | None = None
        self._speed, self._speed_time, self._throttle_then = 0.0, -math.inf, 0.0  # at its last change
        self._held_back = self._started = False
        self._slow_since: float | None = None
        self._deaf_since: float | None = None
        self.suspect_since = math.inf  # from when samples that were let through may be wrong

    @property
    def at_rest(self) -> bool:
        # Thrust goes with the square of speed, so its noise stands for a good deal of speed.
        return self._speed < self._model.max_speed * (_AT_REST if "speed" in self._heard else LEAST_THROTTLE)

    def command(self, throttle: float) -> None:
        self.interlock.check({"throttle": throttle})
        self._throttle, self._has_turned = throttle, self._has_turned or throttle > 0

    def check_ages(self, now: float) -> None:
        ages = {f"the age of the last {channel}": now - time for channel, time in self._heard.items()}
        if self.interlock.breach(ages):
            self.suspect_since = min(self._heard.values())
        self.interlock.check(ages)

    def _is_glitch(self, speed: float, time: float) -> bool:
        """A jump that no motor can make counts only once the next sample bears it out."""
        possible = self._model.max_speed * (_AT_REST + 2 * (time - self._heard["speed"]) / self._model.lag)
        self._held_back = abs(speed - self._speed) > possible and not self._held_back
        return self._held_back

    def _speed_for(self, thrust: float) -> float:
        if self._zero is None or not self._has_turned:
            self._zero = thrust if self._zero is None else self._zero + _RESTING_CELL * (thrust - self._zero)
        return math.sqrt(abs(thrust - self._zero) / self._model.thrust_coefficient)

    def follow(self, sample: Sample) -> Sample:
        """The sample, less a glitch."""
        values = dict(sample.values)
        if "speed" in values:
            values["speed"] = abs(values["speed"])
            if self._is_glitch(values["speed"], sample.time):
                del values["speed"]
        by_thrust = "thrust" in values and "speed" not in self._heard
        speed = self._speed_for(values["thrust"]) if by_thrust else values.get("speed", self._speed)
        if speed != self._speed:
            self._speed, self._speed_time, self._throttle_then = speed, sample.time, self._throttle
        self._heard |= {channel: sample.time for channel in values if channel in self._heard}
        return Sample(sample.time, values)

    def admit(self, sample: Sample) -> Sample:
        sample = self.follow(sample)
        self.interlock.check({name: abs(value) for name, value in sample.values.items()})
        time, driven = sample.time, self._throttle >= LEAST_THROTTLE
        slow = self._speed < _STALLED * max(self._throttle, LEAST_THROTTLE) * self._model.max_speed
        self._started = not slow or (self._started and driven)
        self._slow_since = (self._slow_since or time) if driven and slow else None
        deaf = driven and not slow and abs(self._throttle - self._throttle_then) > _FELT
        self._deaf_since = (self._deaf_since or time) if deaf else None
        if self._slow_since and time - self._slow_since > (TO_NOTICE if self._started else _TO_START):
            self.suspect_since = self._slow_since - TO_NOTICE
            self.interlock.trip(
                f"the motor {'stalled' if self._started else 'did not start'} at {self._throttle:.0%} throttle"
            )
        elif self._deaf_since and time - self._deaf_since > TO_NOTICE:
            self.suspect_since = self._speed_time
            self.interlock.trip("the reading stayed just the same while the throttle changed: its sensor is stuck")
        self.interlock.check()
        return sample
