"""A home-made stand that prints lines of numbers, and takes a line for the throttle."""

import math
import re
import time

from hil.devices.bench.driver import BITS_PER_BYTE, EMULATOR_NAME, DeviceClock, Sample
from hil.link.addresses import open_port
from hil.link.ports import LinkError
from hil.spec.bench import THROTTLE, Bench, split_line

_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_LONGEST_LINE = 500
_MOST_UNREAD = 30  # lines in a row, which leaves room for a banner


def _spaced_freely(text: str) -> str:
    return r"\s*".join(["", *map(re.escape, "".join(text.split())), ""]) if text.strip() else r"\s+" * bool(text)


class LineReader:
    def __init__(self, line: str) -> None:
        texts, self._columns = split_line(line.strip())
        fields = [r"(\S*?)" if column.name == "_" else _NUMBER for column in self._columns]
        pattern = "".join(_spaced_freely(text) + field for text, field in zip(texts, [*fields, ""], strict=True))
        self._pattern = re.compile(pattern, re.IGNORECASE | re.ASCII)

    def values(self, line: str) -> dict[str, float] | None:
        if len(line) > _LONGEST_LINE or not (found := self._pattern.fullmatch(line.strip())):
            return None
        pairs = zip(self._columns, found.groups(), strict=True)
        values = {name: scale * float(text) for (name, scale), text in pairs if name != "_"}
        return values if all(map(math.isfinite, values.values())) else None


class SerialStand:
    def __init__(self, settings: Bench, address: str) -> None:
        self._settings, self._reader, self._clock = settings, LineReader(settings.serial.line), DeviceClock()
        self._port = open_port(address, settings.baud)
        self._unfinished: bytes | None = None  # None until a line ends: the first may lack its start
        self._unread = 0
        self.emulated = False
        self.pace = 2 * len(self._command(1.0)) * BITS_PER_BYTE / settings.baud

    def _lines(self, data: bytes) -> list[str]:
        *lines, rest = re.split(rb"[\r\n]", (self._unfinished or b"") + data)
        if self._unfinished is None and not lines:
            return []
        whole, self._unfinished = lines[self._unfinished is None :], rest[: _LONGEST_LINE + 1]
        return [line.decode(errors="replace") for line in whole if line.strip()]

    def read(self, wait: float) -> list[Sample]:
        lines, samples = self._lines(self._port.read(wait)), []
        now = time.monotonic()
        for line in lines:
            if line == EMULATOR_NAME:
                self.emulated = True
            elif values := self._reader.values(line):
                self._unread = 0
                samples.append(Sample(self._clock.local(values.pop("time", now), now), values))
            elif (unread := self._unread + 1) <= _MOST_UNREAD:
                self._unread = unread
            else:
                raise LinkError(
                    f"the stand prints {line[:80]!r}, which is not '{self._settings.serial.line}'. "
                    "Check bench.serial.line and bench.baud"
                )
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
