"""The pilot behind a port when nothing waits for it: a late command is late in the physics too."""

from collections import deque
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from hil.grade.timing import Timing, TimingLog, shares_of, timing_of
from hil.link import protocol
from hil.link.framing import Message, frame_size, next_sequence
from hil.link.ports import LinkError
from hil.run.clock import HostStall, WallClock
from hil.run.computers import Connection, check_hil_mode, is_heartbeat
from hil.run.match import Match
from hil.run.station import Upset
from hil.run.traffic import BITS_PER_BYTE
from hil.run.wire import WirePilot
from hil.spec.rig import Rig
from hil.spec.trials import Trials
from hil.spec.units import display

_SUSPICIOUS_SILENCE = 0.05  # s
_ASK_AGAIN = 1.0  # s
_MOST_DISTURBED = 0.05  # the share of deadlines that the host may cause to be missed


class RealTimePilot(WirePilot):
    real_time = True
    clock: WallClock

    def __init__(self, computer: Connection, match: Match, trial: Trials, rig: Rig) -> None:
        super().__init__(computer, match, trial, clock=WallClock(rig.rate, rig.longest_stall))
        self.clock.listen = self._listen
        self._rig, self._log = rig, TimingLog.blank(self._planned)
        self._byte_time = BITS_PER_BYTE / computer.modelled_baud if computer.modelled_baud else 0.0
        self._heard: deque[tuple[bytes, float, float]] = deque()  # with when, and how late the harness then was
        self._on_the_line: deque[tuple[int, Message]] = deque()
        self._unconfirmed: deque[float] = deque()  # when each command that is not yet answered was sent
        self._awaited_since: float | None = None
        self._expected: int | None = None
        self._losses = self._gaps = self._noise = 0
        self._first_loss = np.inf

    def _listen(self, wait: float) -> None:
        try:
            data = self._computer.read(wait)
        except LinkError as error:
            self._lose(error)
            raise
        if data:
            now = self.clock.now()
            self._heard.append((data, now, max(now - self.clock.time, 0.0)))

    def _first_unanswered(self) -> float:
        """When the silence at the end began."""
        last = np.flatnonzero(self._answered)[-1:]
        waiting = self._log.due[last[0] + 1 if len(last) else 0 :]
        return float(np.nanmin(waiting, initial=self.clock.time))

    def _lose(self, error: LinkError) -> None:
        self.lost = self.lost or Upset(self._first_unanswered(), str(error))

    def _note_loss(self) -> None:
        self._losses += 1
        self._first_loss = min(self._first_loss, self._first_unanswered())

    def _transmit(self) -> None:
        data, whole = self._outgoing()
        if not data:
            return
        self._computer.write(data, waiting=False)
        log, due = self._log, self.clock.time
        late = self.clock.now() - due
        for message in whole:
            kind = message.get_type()
            if kind == "COMMAND_LONG":
                self._unconfirmed.append(due)
            elif kind == "HIL_SENSOR":
                tick = self._awaited[message.time_usec]
                log.due[tick], log.harness_delay[tick], log.wire[tick] = due, late, len(data) * self._byte_time
                if self._awaited_since is None:
                    self._awaited_since = due

    def _digest(self, message: Message, when: float, late: float) -> None:
        kind, log, sequence = message.get_type(), self._log, message.get_seq()
        self._gaps += self._expected is not None and sequence != self._expected
        self._expected = next_sequence(sequence)
        if kind == "DEBUG_VECT":
            if message.name == protocol.TIMING and (tick := self._tick_of(message.time_usec)) is not None:
                log.inference[tick], log.withheld[tick] = protocol.reported_timing(message)
        elif kind == "HEARTBEAT" and is_heartbeat(message):
            if not (message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED or self._report):
                raise LinkError("the flight computer rebooted in flight: its heartbeat says that it is not armed")
            check_hil_mode(message)
        elif (tick := self._take(message)) is not None:
            # The bytes went at once, so the time that they would have taken both ways is made up here.
            log.wire[tick] += frame_size(message) * self._byte_time
            log.usable[tick] = when + log.wire[tick]
            log.harness_delay[tick] += late
            self._on_the_line.append((tick, message))
            self._awaited_since = None
        elif kind == "COMMAND_ACK" and self._unconfirmed:
            self._unconfirmed.popleft()

    def _digest_heard(self) -> None:
        while self._heard:
            data, when, late = self._heard.popleft()
            messages = self._computer.messages_in(data)
            self._noise = 0 if messages else self._noise + len(data)
            for message in messages:
                self._digest(message, when, late)

    def _silence(self) -> LinkError:
        noise = f"; {self._noise} bytes of noise came" * bool(self._noise)
        return self._computer.silent(f"command within {self._rig.timeout:g} s{noise}")

    def _exchange(self) -> list[tuple[int, Message]]:
        self._transmit()
        now, answers = self.clock.time, []
        if self.clock.behind:  # so it has had no time to listen
            self._listen(0.0)
        self._digest_heard()
        self._check_fault()
        while self._on_the_line and self._log.usable[self._on_the_line[0][0]] <= now:
            answers.append(self._on_the_line.popleft())
        if self._awaited_since is not None and now - self._awaited_since > _SUSPICIOUS_SILENCE:
            self._computer.check_alive()
            if now - self._awaited_since > self._rig.timeout:
                raise self._silence()
        return answers

    def _disarm(self) -> None:
        """Answers that are still to come are timed too: they tell a slow computer from a stalled one."""
        asked_at, deadline = -np.inf, self.clock.now() + self._rig.timeout
        while True:
            now = self.clock.now()
            if now - asked_at > _ASK_AGAIN:  # a line that is full or noisy may lose it
                self._computer.write(self._computer.framer.pack([protocol.arming(False)]), waiting=False)
                asked_at = now
            if data := self._computer.read():
                # However late the harness was when the flight ended, it was for these answers too.
                self._heard.append((data, self.clock.now(), self.clock.stall.length if self.clock.stall else 0.0))
            for data, when, late in (self._heard.popleft() for _ in range(len(self._heard))):
                for message in self._computer.messages_in(data):
                    if protocol.answers(message, mavlink.MAV_CMD_COMPONENT_ARM_DISARM):
                        return
                    self._digest(message, when, late)
            self._computer.check_alive()
            if now > deadline:
                raise self._silence()

    def review(self) -> "Review":
        """After the flight."""
        log, period = self._log, self._period
        unanswered = np.isfinite(log.due) & ~self._answered
        if self.lost:
            unanswered &= log.due < self.lost.time
        # With no sign that the line lost anything, the computer chose not to answer.
        lossy = bool(self._losses or self._gaps)
        lost = max(int(unanswered.sum()), self._losses) if lossy else 0
        first_hole = min(self._first_loss, float(log.due[unanswered].min(initial=np.inf)))
        upsets = [self.lost] if self.lost else []
        doubts: list[Upset] = []
        if stall := self.clock.stall:
            upsets.append(Upset(stall.time, str(stall), passing=True))
        if self._unconfirmed and not upsets:
            upsets.append(Upset(self._unconfirmed[0], "a change of mode was never answered", passing=True))
        if lost:
            cause = f"the line lost or damaged {lost} frame{'s' * (lost != 1)}: check the cable and the baud rate"
            (upsets if lost / self._planned > self._rig.timing.lost_frames else doubts).append(
                Upset(first_hole, cause, passing=True)
            )
        if not np.isfinite(log.usable).any():
            upsets.append(self.lost or Upset(0.0, "the flight computer answered no sample"))
            return Review(None, min(upsets), None, first_hole)

        shares = shares_of(log, period, self._computer.on_this_host)
        stalled = np.flatnonzero(shares.host > self._rig.longest_stall)
        if len(stalled) and not stall:
            first = stalled[0]
            upsets.append(Upset(shares.due[first], str(HostStall(0.0, shares.host[first])), passing=True))
        disturbed = shares.due[(shares.own <= period) & (shares.own + shares.host > period)]
        if len(disturbed):
            cause = f"the host made {len(disturbed)} of {len(shares.due)} commands late, by up to "
            cause += display(shares.host.max(), "time")
            too_many = len(disturbed) > _MOST_DISTURBED * self._planned and not upsets
            (upsets if too_many else doubts).append(Upset(disturbed[0], cause, passing=True))
        ticks = self._planned - 1 if upsets else int(np.isfinite(log.due).sum())
        timing = timing_of(shares, period, ticks, 0 if lossy else int(unanswered.sum()), lost)
        return Review(timing, min(upsets, default=None), min(doubts, default=None), first_hole)


class Review(NamedTuple):
    timing: Timing | None
    upset: Upset | None
    doubt: Upset | None
    replayable_until: float  # from here on, the harness does not know what the computer saw
