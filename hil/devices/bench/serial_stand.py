"""A home-made stand that prints lines of numbers, and takes a line for the throttle."""

import math
import time

from hil.devices.bench.driver import BITS_PER_BYTE, EMULATOR_NAME, DeviceClock, Sample
from hil.devices.bench.lines import LineReader, Lines
from hil.link.addresses import open_port
from hil.link.ports import LinkError
from hil.spec.bench import THROTTLE, Bench

_MOST_UNREAD = 30  # lines in a row, which leaves room for a banner


class SerialStand:
    def __init__(self, settings: Bench, address: str) -> None:
        self._settings, self._lines, self._reader = settings, Lines(), LineReader(settings.serial.line)
        self._port = open_port(address, settings.baud)
        self._clock, self._stamp = DeviceClock(), -math.inf
        self._unread = 0
        self.emulated = False
        self.pace = 2 * len(self._command(1.0)) * BITS_PER_BYTE / settings.baud

    def _sample(self, values: dict[str, float], now: float) -> Sample:
        if (stamp := values.pop("time", now)) < self._stamp:  # micros() starts again every 72 minutes
            self._clock = DeviceClock()
        self._stamp = stamp
        return Sample(self._clock.local(stamp, now), values)

    def read(self, wait: float) -> list[Sample]:
        lines, samples = self._lines.feed(self._port.read(wait)), []
        now = time.monotonic()
        for line in lines:
            if line == EMULATOR_NAME:
                self.emulated = True
                continue
            try:
                samples.append(self._sample(self._reader.values(line), now))
                self._unread = 0
            except ValueError as problem:
                self._unread += 1
                if self._unread > _MOST_UNREAD:
                    raise LinkError(f"the stand prints {line[:80]!r}, {problem}") from None
        return samples

    def _command(self, throttle: float) -> bytes:
        return f"{self._settings.serial.command.replace(THROTTLE, str(self._settings.signal(throttle)))}\n".encode()

    def enable(self) -> None:
        pass

    def drive(self, throttle: float) -> None:
        self._port.offer(self._command(throttle))

    def stop(self) -> None:
        # The first newline ends any command that was cut short, whose digits would run into these.
        self._port.offer(b"\n" + self._command(0.0) + f"{self._settings.stop_line}\n".encode())

    def close(self) -> None:
        self._port.close()
