"""What every thrust stand can do."""

import math
from typing import NamedTuple, Protocol

LEASE = 0.25  # s for which a command holds unless it is repeated
EMULATOR_NAME = "hil bench emulator"  # by which one says what it is
BITS_PER_BYTE = 10
_DRIFT = 0.01  # between two clocks, at most: an Arduino's resonator is off by 0.5 %


class Sample(NamedTuple):
    time: float  # time.monotonic()
    values: dict[str, float]  # by channel, in SI; only those that are new


class Driver(Protocol):
    """Making one opens the port, and sends nothing. Every method may raise LinkError, and none waits for long."""

    emulated: bool  # the peer has said that it is hil's emulator
    pace: float  # the least time between commands, so that a stop never waits in a queue

    def read(self, wait: float) -> list[Sample]: ...

    def enable(self) -> None:
        """Once the rig is armed, and the stand has been heard."""

    def drive(self, throttle: float) -> None: ...

    def stop(self) -> None:
        """As firmly as the device allows, whether or not it has been heard."""

    def close(self) -> None: ...


class DeviceClock:
    """A device's stamps in our time, by the sample that came quickest. One that waited in a buffer then looks old."""

    def __init__(self) -> None:
        self._offset, self._last = math.inf, 0.0

    def local(self, stamp: float, arrival: float) -> float:
        self._offset = min(self._offset + _DRIFT * (arrival - self._last), arrival - stamp)
        self._last = arrival
        return stamp + self._offset
