"""The process that owns the stand's port. It outlives the harness for as long as it takes to stop the motor."""

import gc
import math
import os
import signal
import socket
import sys
import time
from collections import Counter
from contextlib import suppress

from hil.devices.bench.driver import LEASE, Driver
from hil.devices.bench.drivers import driver_class
from hil.devices.bench.supervision import Supervisor
from hil.devices.bench.talk import Assignment, Greeting, Halt, Line, Report, Resting, Throttle
from hil.devices.operator import Permit
from hil.link.ports import LinkError, is_pseudo_terminal
from hil.link.priority import HARNESS_PRIORITY, set_priority
from hil.spec.errors import RigError

STOPPED, NOT_SEEN_TO_STOP = 0, 3  # exit statuses
CUT_THE_POWER = "THE MOTOR WAS NOT SEEN TO STOP: CUT ITS POWER"
LONGEST_STOP = 5.0  # s
_LONGEST_COAST = 20.0  # s
_REPEAT = LEASE / 5
_BUSY_WAIT, _IDLE_WAIT = 0.001, 0.02  # s
_LISTEN = 0.6  # s, to learn what the stand measures
_SEEN_AT_REST = 0.15  # s


class Keeper:
    def __init__(self, line: Line, assignment: Assignment) -> None:
        self._line, self._assignment = line, assignment
        self._driver = self._open()
        self._heard: dict[str, float] = {}
        self._supervisor: Supervisor | None = None  # once it is armed
        self._signalled = ""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
            signal.signal(number, self._note_signal)

    def _open(self) -> Driver:
        return driver_class(self._assignment.settings.driver)(self._assignment.settings, self._assignment.address)

    def _note_signal(self, number: int, frame: object) -> None:
        """It raises nothing, so that no signal can cut the stopping short."""
        self._signalled = signal.Signals(number).name

    def _receive(self) -> object:
        if self._signalled:
            raise RigError(f"the stand's process got {self._signalled}")
        return self._line.receive()

    def _listen(self, wait: float = _BUSY_WAIT) -> list[str]:
        samples = self._driver.read(wait)
        self._heard |= {channel: sample.time for sample in samples for channel in sample.values}
        return [channel for sample in samples for channel in sample.values]

    def _greet(self) -> Permit:
        deadline = time.monotonic() + self._assignment.timeout
        while not self._listen():
            self._receive()
            if time.monotonic() > deadline:
                raise LinkError(f"no sample came from {self._assignment.address} in {self._assignment.timeout:g} s")
        counts, deadline = Counter[str](), time.monotonic() + _LISTEN
        while time.monotonic() < deadline:
            counts.update(self._listen())
        self._heard = {channel: self._heard[channel] for channel in counts}
        if not counts.keys() & {"speed", "thrust"}:
            raise LinkError(f"{self._assignment.address} sends neither speed nor thrust")
        rates = {channel: count / _LISTEN for channel, count in counts.items()}
        self._line.send(Greeting(self._driver.emulated, rates, self._driver.pace))
        while not isinstance(permit := self._receive(), Permit):
            self._listen(_IDLE_WAIT)
        return permit

    def _serve(self, supervisor: Supervisor) -> None:
        order, sent, sent_at, reported_at = Throttle(None, 0.0), 0.0, -math.inf, 0.0
        answered = 0.0
        while True:
            while isinstance(newer := self._receive(), Throttle):
                supervisor.command(newer.value or 0.0)
                order = newer
            now, leased, throttle = time.monotonic(), order.value is not None, order.value or 0.0
            if leased and now - order.time > LEASE:
                supervisor.interlock.trip(f"the harness gave no command for {LEASE:g} s")
            if not (leased or supervisor.at_rest) and now - order.time > _LONGEST_COAST:
                supervisor.interlock.trip("the motor turns with no throttle")
            supervisor.interlock.check()
            commands = []
            active = leased or not supervisor.at_rest
            if (throttle != sent and now - sent_at >= self._driver.pace) or (active and now - sent_at >= _REPEAT):
                self._driver.drive(throttle)
                commands += [(now, throttle)] * (throttle != sent)
                sent, sent_at = throttle, now
            if not (leased or sent) and order.time > answered:
                self._line.send(Resting())
                answered = order.time
            samples = [supervisor.admit(one) for one in self._driver.read(_BUSY_WAIT if active else _IDLE_WAIT)]
            if active:
                supervisor.check_ages(now)
            if leased and (commands or samples or now - reported_at >= _REPEAT):
                self._line.send(Report(commands, samples))
                reported_at = now

    def _stop(self, supervisor: Supervisor) -> bool:
        """Again and again, through a port that is opened afresh if need be, until the rotor is seen at rest."""
        deadline, resting_since = time.monotonic() + LONGEST_STOP, math.inf
        while (now := time.monotonic()) < deadline:
            try:
                self._driver.stop()
                while time.monotonic() < now + _REPEAT:
                    for sample in self._driver.read(_BUSY_WAIT):
                        supervisor.follow(sample)
                        if not supervisor.at_rest:
                            resting_since = math.inf
                        elif sample.time >= now and sample.values.keys() & {"speed", "thrust"}:
                            resting_since = min(resting_since, sample.time)
                            if sample.time - resting_since >= _SEEN_AT_REST:
                                return True
            except Exception:  # whatever went wrong, the next stop must still go out
                if self._assignment.settings.starts_emulator:  # which has ended with the harness
                    return True
                time.sleep(_REPEAT)
                self._reopen()
        return False

    def _reopen(self) -> None:
        if is_pseudo_terminal(self._assignment.address):  # once that has closed, its name goes to someone else
            return
        with suppress(Exception):
            self._driver.close()
        with suppress(Exception):
            self._driver = self._open()

    def run(self) -> int:
        settings, _, model, _ = self._assignment
        set_priority(HARNESS_PRIORITY + 10)
        try:
            self._supervisor = Supervisor(self._greet(), settings, model, self._heard)
            gc.freeze()
            self._driver.enable()
            self._serve(self._supervisor)
        except EOFError:
            pass
        except Exception as error:
            suspect_since = self._supervisor.suspect_since if self._supervisor else math.inf
            cause = str(error) if isinstance(error, RigError) else f"the stand's process failed: {error!r}"
            self._line.send(Halt(cause, min(suspect_since, time.monotonic() - LEASE)))
        stopped = not self._supervisor or self._stop(self._supervisor)
        return STOPPED if stopped else NOT_SEEN_TO_STOP


def main() -> int:
    line = Line(socket.socket(fileno=int(sys.argv[1])))
    try:
        status = Keeper(line, line.receive(wait=10.0)).run()
    except RigError as error:
        line.send(Halt(str(error), math.inf))
        return STOPPED
    if status == NOT_SEEN_TO_STOP:  # there may be no harness left to say it
        with suppress(OSError):
            os.write(2, f"\n{CUT_THE_POWER}\n".encode())
    return status


if __name__ == "__main__":
    os._exit(main())  # no library's thread may keep it alive
