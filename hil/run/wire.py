"""The pilot behind a port: a flight computer, spoken to in MAVLink, in lockstep."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from hil.control.chain import PilotFault
from hil.control.policy import BuiltIn, Controller
from hil.kernel.block import Block
from hil.link import protocol
from hil.link.faults import Damage, FaultyLine
from hil.link.framing import Message
from hil.link.ports import LinkError
from hil.maths.tree import builder
from hil.physics.airframe import Command
from hil.run.clock import LONGEST_TICK, Clock
from hil.run.computers import Connection
from hil.run.match import Match
from hil.run.station import Upset
from hil.run.traffic import blank_orders, traffic_of
from hil.spec.airframe import command_range, no_measurements
from hil.spec.conditions import Role
from hil.spec.signals import Measurements
from hil.spec.trials import Trials

_REFRESH = 0.1  # s between ticks that carry every signal, on a line that may lose some
_FINE_TICK = 0.001  # s, to which a link's delay is resolved
_MOST_MESSAGES = 100
_SAME_TIME = 1e-9


class Transcript(NamedTuple):
    """One flight as it crossed the wire."""

    sent: bytes  # arming first
    commands: np.ndarray  # (ticks, actuators)
    answered: np.ndarray  # (ticks,)


def expected_facts(match: Match, flying: Mapping[Role, Controller]) -> dict[str, tuple[str, str]]:
    """What the computer must report, if it reports it, and the name under which the user knows that."""
    wanted = {f"{role}_sha256": (controller.sha256, controller.name) for role, controller in flying.items()}
    wanted["vehicle_sha256"] = match.case.vehicle.sha256, match.case.vehicle.name
    if any(isinstance(controller, BuiltIn) for controller in flying.values()):
        wanted["level"] = match.entry, match.entry
    return wanted


def disagreement(reported: Mapping[str, str], expected: Mapping[str, tuple[str, str]]) -> str:
    for key, (value, name) in expected.items():
        if reported.get(key, value).lower() != value:
            what = key.removesuffix("_sha256")
            theirs, ours = (f" ({text[:12]})" * (what != key) for text in (reported[key], value))
            return (
                f"the flight computer's {what} is {reported.get(what, 'another')}{theirs}, not {name}{ours}. "
                "Give it the same files and options, and start it again"
            )
    return ""


class WirePilot:
    real_time = False

    def __init__(
        self, computer: Connection, match: Match, trial: Trials, side: Role = "policy", clock: Clock | None = None
    ) -> None:
        scenario, traffic = trial.only(match.case.scenario), traffic_of(match, side)
        delayed = scenario.link and scenario.link.delay + scenario.link.jitter > 0
        self.clock = clock or Clock(_FINE_TICK if delayed else LONGEST_TICK)
        self._computer, self._period = computer, traffic.period
        self._command = Block(command_range(match.case.vehicle)[0], 1)
        self._applied = self._command.data[0, :, 0]
        self._measurements_of = builder(no_measurements(match.case.vehicle))
        self._orders_of = builder(blank_orders(match, side))
        self._last_orders: list[float] = []
        self._writer, self._refresh_at = protocol.TickWriter(), 0.0
        self._outbox: Sequence[tuple[Message, Damage | None]] = ()
        self._lines = None
        if scenario.has_link_faults:
            self._lines = tuple(FaultyLine(scenario, int(trial.seed[0]), way) for way in ("up", "down"))
        self._reboots = deque((event.at, event.at + event.reboot.duration) for event in scenario.events if event.reboot)
        self._waking_at = 0.0  # when the computer, knowing nothing, is next told everything
        self._planned = ticks = math.ceil(scenario.duration / self._period) + 1
        self._sent, self._sent_size = bytearray(b"\xff" * (traffic.sent * (ticks + 100))), 0
        self._commands = np.full((ticks, self._command.rows), np.nan, np.float32)
        self._answered = np.full(ticks, False)
        self._awaited: dict[int, int] = {}  # the tick of each sample that was sent and is not yet answered, by stamp
        self._armed = False
        self._report = self._fault = ""  # the text of a fault so far, and once it has ended
        self.expected: Mapping[str, tuple[str, str]] = {}  # values that it must report, if any, and their names
        self.reported: dict[str, str] = {}
        self.messages: list[str] = []
        self.lost: Upset | None = None  # set if the link failed, after which the connection is of no more use

    @property
    def transcript(self) -> Transcript:
        return Transcript(bytes(self._sent[: self._sent_size]), self._commands, self._answered)

    @property
    def ticks(self) -> int:
        return int(self._answered.sum())

    def _note_sent(self, data: bytes) -> None:
        start, self._sent_size = self._sent_size, self._sent_size + len(data)
        self._sent[start : self._sent_size] = data

    def _lose(self, error: LinkError) -> None:
        self.lost = self.lost or Upset(self.clock.time, str(error))

    def prepare(self) -> None:
        def armed(message: Message) -> bool:
            if message.get_type() == "PARAM_EXT_VALUE":
                self.reported[message.param_id] = message.param_value
            return protocol.answers(message, mavlink.MAV_CMD_COMPONENT_ARM_DISARM)

        self._computer.greet()
        self._note_sent(self._computer.send([protocol.arming(True, self.real_time)]))
        self._armed = True
        if self._computer.wait_for(armed, "answer to arming").result:
            self._armed = False
            raise LinkError("the flight computer refused to arm")
        if problem := disagreement(self.reported, self.expected):
            raise LinkError(problem)

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        sensed = measurements.data[0, :, 0].tolist()
        if not time:  # until the first answer, the actuators go on as they are
            self._command.write(measurements.read().actuators)
        if (values := orders[:, 0].tolist()) != self._last_orders:
            self._orders, self._last_orders = self._orders_of(values), values
        if self._reboots and self._lines and time + _SAME_TIME >= self._reboots[0][0]:
            self._lines[0].put(time, [protocol.arming(True, self.real_time)])  # which makes it forget everything
            self._waking_at = self._reboots.popleft()[1]
        if waking := time + _SAME_TIME >= self._waking_at:
            self._writer, self._waking_at = protocol.TickWriter(), math.inf
        if (self.real_time or self._lines) and time + _SAME_TIME >= self._refresh_at:
            self._writer.refresh()
            self._refresh_at = time + _REFRESH
        messages = self._writer.messages(time, self._measurements_of(sensed), self._orders, role)
        if self._lines:
            self._lines[0].put(time, messages, sure=waking)
        else:
            self._outbox = [(message, None) for message in messages]

    def _tick_of(self, stamp: int) -> int | None:
        tick = round((stamp - protocol.EPOCH_US) * 1e-6 / self._period)
        ours = 0 <= tick < self._planned and abs(protocol.microseconds(tick * self._period) - stamp) <= 1
        return tick if ours else None

    def _outgoing(self) -> tuple[bytes, list[Message]]:
        """The bytes that are due, and the messages that are whole among them."""
        due, self._outbox = self._lines[0].take(self.clock.time) if self._lines else self._outbox, ()
        if not due:
            return b"", []
        framer = self._computer.framer
        data = b"".join(
            damage.done_to(framer.unnumbered(message)) if damage else framer.pack([message]) for message, damage in due
        )
        self._note_sent(data)
        whole = [message for message, damage in due if not damage]
        for message in whole:
            if message.get_type() == "HIL_SENSOR":
                tick = self._tick_of(message.time_usec)
                assert tick is not None
                self._awaited[message.time_usec] = tick
        return data, whole

    def _take(self, message: Message) -> int | None:
        """The tick that this answers, if it answers one."""
        kind = message.get_type()
        if kind == "ACTUATOR_OUTPUT_STATUS":
            self._fault = self._fault or self._report  # if its last chunk never came
            if (tick := self._awaited.pop(message.time_usec, None)) is not None:
                self._commands[tick], self._answered[tick] = message.actuator[: self._command.rows], True
            return tick
        if kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_CRITICAL:
            self._report = (self._report + message.text)[: protocol.LONGEST_REPORT]
            if protocol.ends_report(message):
                self._fault = self._fault or self._report or "the flight computer reported a fault"
        elif protocol.reports_loss(message):
            self._note_loss()
        elif kind == "STATUSTEXT" and len(self.messages) < _MOST_MESSAGES:
            self.messages.append(f"{self.clock.time:.2f} s: {message.text}")
        elif kind == "COMMAND_ACK" and message.result:
            raise LinkError("the flight computer refused to change mode")
        return None

    def _note_loss(self) -> None:
        raise LinkError("the line lost or damaged a message to the flight computer")

    def _check_fault(self) -> None:
        if self._fault:
            raise PilotFault(self._fault)

    def _answer_to(self, tick: int) -> Message:
        answer = self._computer.wait_for(lambda message: self._take(message) == tick or bool(self._fault), "command")
        self._check_fault()
        return answer

    def _exchange(self) -> list[tuple[int, Message]]:
        """Send what is due, and return the answers that are here now, each with its tick."""
        data, answers = self._outgoing()[0], []
        if data:
            self._computer.write(data)
        for tick in list(self._awaited.values()):
            answers.append((tick, self._answer_to(tick)))
        return answers

    def poll(self) -> Block[Command]:
        try:
            answers = self._exchange()
        except LinkError as error:
            self._lose(error)
            raise
        if self._lines:
            down, now = self._lines[1], self.clock.time
            for tick, answer in answers:
                down.put(now, [answer], drawn_at=tick * self._period)
            answers = [(0, answer) for answer, damage in down.take(now) if not damage]
        if answers:
            self._applied[:] = answers[-1][1].actuator[: self._command.rows]
        return self._command

    def _disarm(self) -> None:
        self._computer.send([protocol.arming(False)])
        self._computer.wait_for(
            lambda message: protocol.answers(message, mavlink.MAV_CMD_COMPONENT_ARM_DISARM), "answer to disarming"
        )

    def finish(self) -> None:
        if self._armed and not self.lost:
            try:
                self._disarm()
            except LinkError as error:
                self._lose(error)
        self._armed = False
