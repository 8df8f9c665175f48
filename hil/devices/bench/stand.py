"""The stand as the harness holds it: through the keeper, on a lease, and without ever waiting for the device."""

import math
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NoReturn

from hil.devices.bench.driver import LEASE
from hil.devices.bench.drivers import driver_class
from hil.devices.bench.keeper import CUT_THE_POWER, LONGEST_STOP, NOT_SEEN_TO_STOP, STOPPED
from hil.devices.bench.supervision import limits_of
from hil.devices.bench.talk import Assignment, Greeting, Halt, Line, Report, Resting, Throttle
from hil.devices.interlock import Stopped
from hil.devices.operator import Operator
from hil.spec.errors import RigError
from hil.spec.units import display

_RENEW = LEASE / 10
_TO_START = 30.0  # s for the keeper's imports, on a busy machine
_LAST_STOPS = 4


class Stand:
    """Once anything has gone wrong, every use raises Stopped, with the first cause."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._driver_class = driver_class(assignment.settings.driver)  # loaded now: there is no time when it is needed
        self._armed, self._cause, self.suspect_since = False, "", math.inf
        self._order, self._heard_at = Throttle(None, 0.0), 0.0
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._line = Line(ours)
        self._line.send(assignment)
        with theirs:
            self.keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "hil.devices.bench.keeper", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # out of reach of what is sent to our group or our terminal
            )
        try:
            greeting = self._receive(assignment.timeout + _TO_START)
        except BaseException:
            self.close()
            raise
        if not isinstance(greeting, Greeting):
            self._give_up("the stand's process did not start")
        self.emulated, self.rates, self.pace = greeting

    def _stop_from_here(self) -> str:
        """For when the keeper cannot."""
        try:
            with closing(self._driver_class(self._assignment.settings, self._assignment.address)) as driver:
                for _ in range(_LAST_STOPS):
                    driver.stop()
                    time.sleep(_RENEW)
        except RigError as error:
            return f"{CUT_THE_POWER} ({error})"
        return "Nothing could watch the motor stop: see that it has"

    def _end_keeper(self) -> str:
        """What the operator must know of how the motor was left."""
        self._line.socket.close()
        with suppress(subprocess.TimeoutExpired):
            self.keeper.wait(LONGEST_STOP + 2.0)
        self.keeper.kill()
        if (status := self.keeper.wait()) == STOPPED or not self._armed:
            return ""
        return CUT_THE_POWER if status == NOT_SEEN_TO_STOP else self._stop_from_here()

    def _give_up(self, cause: str) -> NoReturn:
        self._cause = cause
        self._cause = ". ".join(filter(None, [cause, self._end_keeper()]))
        raise Stopped(self._cause)

    def _receive(self, wait: float = 0.0) -> object:
        if self._cause:
            raise Stopped(self._cause)
        try:
            message = self._line.receive(wait)
        except EOFError:
            self.suspect_since = self._heard_at
            self._give_up("the stand's process ended")
        if isinstance(message, Halt):
            self.suspect_since = message.suspect_since
            self._give_up(message.cause)
        return message

    def limits(self) -> str:
        """In words. Raises RigError unless they match what the stand measures."""
        settings, _, model, _ = self._assignment
        if "current" in self.rates and not settings.limits.current:
            raise RigError("the stand measures current, so give bench.limits.current")
        for name in ("current", "speed"):
            if getattr(settings.limits, name) and name not in self.rates:
                raise RigError(f"the stand measures no {name}, so it cannot keep to bench.limits.{name}. Remove that")
        limits = limits_of(settings, model)
        return ", ".join(
            f"{name} {display(limits[name].high, limits[name].kind) if name in (*self.rates, 'throttle') else 'NONE'}"
            for name in ("throttle", "speed", "current")
        )

    def _arm(self, operator: Operator) -> None:
        warning = (
            f"The motor at {self._assignment.address} is about to turn, in sudden steps. Limits: {self.limits()}.\n"
            "Close the guard, clear the plane of the propeller, and keep a hand on the power switch."
        )
        permit = operator.arm(warning, self.emulated)
        self._armed = True
        self._line.send(permit)

    def make_ready(self, operator: Operator) -> None:
        """It may wait for a person, so it comes before `running`."""
        while self._receive():  # what is left of the last run of the motor, or a halt since then
            pass
        if not self._armed:
            self._arm(operator)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within it, call `exchange` several times in each lease."""
        began = time.monotonic()
        try:
            yield
        except BaseException as error:
            with suppress(Stopped):
                self.rest()
            if self._heard_at >= began and not self._cause:  # otherwise the motor was never asked to turn
                self._cause = f"the bench was stopped after {type(error).__name__}" + f": {error}" * bool(str(error))
                self._end_keeper()
            raise
        self.rest()

    def rest(self) -> None:
        """It waits for the keeper's answer, because nothing watches the keeper afterwards."""
        if self._cause or self._order.value is None:
            return
        self._order = Throttle(None, time.monotonic())
        self._line.send(self._order)
        while not isinstance(message := self._receive(_RENEW), Resting):
            if message:
                self._heard_at = time.monotonic()
            else:
                self._check_keeper(time.monotonic())

    def _check_keeper(self, now: float) -> None:
        if now - self._heard_at > LEASE:
            self.keeper.kill()
            self.suspect_since = self._heard_at
            self._give_up("the stand's process froze")

    def exchange(self, throttle: float) -> list[Report]:
        """Ask for this throttle, and take the news."""
        now, reports = time.monotonic(), []
        if self._order.value is None:
            self._heard_at = now
        elif now - self._order.time > LEASE:  # a new command could come before the keeper has noticed
            self.suspect_since = self._order.time
            self._give_up(self._cause or f"the interlock stopped the run: the harness gave no command for {LEASE:g} s")
        while isinstance(report := self._receive(), Report):
            reports.append(report)
            self._heard_at = now
        self._check_keeper(now)
        if throttle != self._order.value or now - self._order.time > _RENEW:
            self._order = Throttle(throttle, now)
            self._line.send(self._order)
        return reports

    def close(self) -> None:
        if not self._cause:
            self._cause = "the bench is closed"
            if warning := self._end_keeper():
                print(f"\n{warning}", file=sys.stderr)
