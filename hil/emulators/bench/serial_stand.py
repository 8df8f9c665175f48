"""A sketch on an Arduino. Like most, it holds its last throttle for ever."""

import re
import time

from hil.devices.bench.driver import EMULATOR_NAME, Sample
from hil.emulators.bench.rotor import EmulatedRotor
from hil.link.ports import Port
from hil.spec.bench import THROTTLE, Bench, split_line

_BANNER_EVERY = 0.2  # s
_LONGEST_COMMAND = 200


class SerialEmulator:
    def __init__(self, settings: Bench, rotor: EmulatedRotor, port: Port) -> None:
        self._settings, self._rotor, self._port = settings, rotor, port
        self._texts, self._columns = split_line(settings.serial.line)
        self._command = re.compile(
            r"(-?\d{1,10})".join(map(re.escape, settings.serial.command.strip().split(THROTTLE)))
        )
        self._banner_due, self._unfinished = 0.0, b""

    def _line(self, sample: Sample) -> str:
        values = {**sample.values, "time": sample.time, "_": 0.0}
        numbers = [f"{values[name] / scale:.{15 if name == 'time' else 6}g}" for name, scale in self._columns]
        return "".join(text + number for text, number in zip(self._texts, [*numbers, ""], strict=True))

    def _obey(self, line: str) -> None:
        if line == self._settings.stop_line.strip():
            self._rotor.command(0.0)
        elif found := self._command.fullmatch(line):
            self._rotor.command(self._settings.throttle(int(found[1])))

    def serve_once(self) -> None:
        *heard, rest = (self._unfinished + self._port.read(self._rotor.until_next_sample())).split(b"\n")
        self._unfinished, lines = rest[-_LONGEST_COMMAND:], [self._line(sample) for sample in self._rotor.samples()]
        if self._rotor.has("unplugged"):
            return
        for line in heard:
            self._obey(line.decode(errors="replace").strip())
        if time.monotonic() >= self._banner_due:
            self._banner_due = time.monotonic() + _BANNER_EVERY
            lines.append(EMULATOR_NAME)
        if lines:
            self._port.offer("".join(f"{line}\r\n" for line in lines).encode())
