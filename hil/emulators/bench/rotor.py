"""The motor, the propeller and the sensors around them."""

import math
import random
import threading
import time
from collections import deque
from contextlib import suppress
from typing import IO

from hil.devices.bench.driver import Sample
from hil.maths.vector import ZERO
from hil.physics.actuator import Moving, follow
from hil.physics.battery import NOMINAL_CELL_VOLTAGE, supply
from hil.physics.rotor import loads, place
from hil.spec.airframe import airframe_of
from hil.spec.bench import Emulation, Fault
from hil.spec.model import value_at, with_value
from hil.spec.vehicle import Vehicle

_STEP = 0.0005  # s
_CELLS, _EFFICIENCY = 4, 0.8
_SAG = 0.03  # of the voltage, at full power
# As shares of the reading at full speed.
_NOISE = {"speed": 0.001, "thrust": 0.005, "torque": 0.01, "voltage": 0.001, "current": 0.005}
_FALSE_ZERO = {"thrust": 0.04, "torque": -0.06}
_SATURATED, _SPIKE = 0.6, 40.0
_SPIKES = 0.02  # of the readings


def hidden_vehicle(vehicle: Vehicle, options: Emulation) -> Vehicle:
    """No real rotor is just what its file says."""
    factors = {
        "propeller.thrust_coefficient": 1.015 * options.propeller,
        "propeller.torque_ratio": 0.96,
        "motor.max_speed": 0.985,
        "motor.lag": 1.06 * options.lag,
        "motor.lag_down": 0.95 * options.lag,
        "motor.frequency": 0.97 / options.lag,
    }
    for path, factor in factors.items():
        with suppress(ValueError):  # a motor has either lags or a frequency
            vehicle = with_value(vehicle, path.split("."), factor * value_at(vehicle, path.split(".")))
    return vehicle.model_copy(update={"delay": 0.9 * vehicle.delay + options.latency})


class EmulatedRotor:
    """It keeps to the wall clock by catching up whenever it is asked, so a late caller does not change its motion."""

    def __init__(self, vehicle: Vehicle, options: Emulation, log: IO[str] | None) -> None:
        self.vehicle, self._options, self._log = hidden_vehicle(vehicle, options), options, log
        frame = airframe_of(self.vehicle, (), _STEP)
        self._motor, self._propeller = frame.motor, frame.propeller
        self._rotor = frame.rotors[0]._replace(
            axis=None, position=ZERO, thrust_coefficient=self.vehicle.propeller.thrust_coefficient
        )
        self._lock, self._random = threading.Lock(), random.Random(1)
        self._speed, self._target, self._expires = Moving(0.0, 0.0), 0.0, math.inf
        self._on_the_way: deque[tuple[float, float]] = deque()
        self._time = self._next_sample = time.monotonic()
        self._fault_from, self._last_speed = math.inf, 0.0
        self._open_circuit, self._resistance = NOMINAL_CELL_VOLTAGE * _CELLS, 0.0
        self._full = self._truth(self.vehicle.motor.max_speed)
        self._resistance = _SAG * self._open_circuit / self._full["current"]

    def has(self, fault: Fault) -> bool:
        return self._options.fault == fault and self._time >= self._fault_from

    def _take(self, now: float, throttle: float, source: str) -> None:
        motor = self.vehicle.motor
        speed = motor.min_speed + min(throttle, 1.0) * (motor.max_speed - motor.min_speed) if throttle > 0 else 0.0
        self._on_the_way.append((now + self.vehicle.delay, speed))
        if speed:
            self._fault_from = min(self._fault_from, now + self._options.fault_after)
        if self._log:
            print(f"{now:.6f},{throttle:.4f},{source}", file=self._log, flush=True)

    def command(self, throttle: float, lasting: float = math.inf, source: str = "command") -> None:
        with self._lock:
            now = time.monotonic()
            self._expires = now + lasting
            self._take(now, throttle, source)

    def _truth(self, speed: float) -> dict[str, float]:
        found = loads(self._rotor, self._propeller, place(self._rotor, None), Moving(speed, 0.0), ZERO, ZERO)
        voltage, current, _ = supply(self._open_circuit, self._resistance, found.shaft_power / _EFFICIENCY)
        torque = found.wrench.torque.z
        return {"speed": speed, "thrust": found.thrust, "torque": torque, "voltage": voltage, "current": current}

    def _measure(self) -> dict[str, float]:
        values, full = self._truth(self._speed.value), self._full
        for name in values:
            values[name] += full[name] * (self._random.gauss(0, _NOISE[name]) + _FALSE_ZERO.get(name, 0))
        if self.has("saturation"):
            values["thrust"] = min(values["thrust"], _SATURATED * full["thrust"])
        for name in _FALSE_ZERO if self.has("spikes") else ():
            if self._random.random() < _SPIKES:
                values[name] = _SPIKE * full[name]
        if not self.has("frozen_speed"):
            self._last_speed = max(values["speed"], 0.0) if self._speed.value > 0.01 * full["speed"] else 0.0
        return values | {"speed": self._last_speed}

    def samples(self) -> list[Sample]:
        """Those taken since the last call."""
        taken, now = [], time.monotonic()
        with self._lock:
            while self._time + _STEP <= now:
                if self._time >= self._expires:
                    self._take(self._expires, 0.0, "timeout")
                    self._expires = math.inf
                while self._on_the_way and self._on_the_way[0][0] <= self._time + _STEP / 2:
                    self._target = self._on_the_way.popleft()[1]
                self._speed, _ = follow(self._motor, self._speed, 0.0 if self.has("stall") else self._target, _STEP)
                self._time += _STEP
                if self._time >= self._next_sample - _STEP / 2:
                    self._next_sample += 1 / self._options.rate
                    taken.append(Sample(self._time, self._measure()))
        return [] if self.has("unplugged") else taken

    def until_next_sample(self) -> float:
        return min(max(self._next_sample - time.monotonic(), 0.1 * _STEP), 0.01)
