"""The pilot behind a port: a flight computer in a process of its own, spoken to in MAVLink."""

import os
import re
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from hil.control.chain import PilotFault
from hil.control.stack import lookaheads_of
from hil.kernel.block import Block
from hil.link import protocol
from hil.link.framing import HARNESS, Framer, Message
from hil.link.ports import LinkError, LoopbackServer, PseudoTerminal
from hil.maths.tree import rebuild
from hil.physics.airframe import Command
from hil.run import process
from hil.run.batch import Match
from hil.spec.airframe import command_range
from hil.spec.conditions import Role
from hil.spec.rig import Rig
from hil.spec.signals import Measurements, Orders, Preview, Setpoint

_LONGEST_EXIT = 5.0  # s


def computer_command(rig: Rig, match: Match, policy_argument: str) -> tuple[str, ...]:
    """With {port} still to be filled in."""
    vehicle = str(match.case.vehicle_written.place.file.absolute())
    if rig.computer.command:
        known = {
            "vehicle": vehicle,
            "policy": policy_argument,
            "baseline": match.baseline.argument,
            "level": match.entry,
        }
        return tuple(
            re.sub(r"{(\w+)}", lambda name: known.get(name[1], name[0]), word) for word in rig.computer.command
        )
    return (
        *process.python_module("hil"),
        "computer",
        "--port={port}",
        f"--vehicle={vehicle}",
        f"--policy={policy_argument}",
        f"--level={match.entry}",
        *[f"--baseline={match.baseline.argument}"] * ("baseline" in match.flying("policy")),
        "--exit-with-parent",
    )


class LocalComputer:
    def __init__(self, rig: Rig, command: Sequence[str]) -> None:
        self.rig, self.command = rig, command
        use_terminal = rig.computer.port == "pty" or (rig.computer.port == "auto" and hasattr(os, "openpty"))
        self.port = PseudoTerminal() if use_terminal else LoopbackServer()
        self._console = tempfile.TemporaryFile()  # noqa: SIM115
        self._framer, self._ready = Framer(HARNESS), False
        self._inbox: deque[Message] = deque()
        try:
            words = [word.replace("{port}", self.port.address) for word in command]
            self._process = process.Child(words, self._console, self._console)
        except OSError as error:
            self._release()
            raise LinkError(f"cannot start {command[0]}: {error.strerror}") from None

    def send(self, messages: list[Message]) -> bytes:
        if not self._ready:
            self.wait_for(lambda message: message.get_type() == "HEARTBEAT", "heartbeat", self.rig.start_timeout)
            self._ready = True
        data = self._framer.pack(messages)
        try:
            self.port.write(data)
        except LinkError as error:
            raise self._broken(error) from None
        return data

    def wait_for(self, wanted: Callable[[Message], bool], what: str, timeout: float) -> Message:
        deadline = time.monotonic() + timeout
        while True:
            late = time.monotonic() > deadline  # before reading, so that an answer that waited out a stall counts
            if not self._inbox:
                self._inbox.extend(self._framer.unpack(self._read()))
            while self._inbox:
                if wanted(message := self._inbox.popleft()):
                    return message
            if late:
                raise LinkError(f"the flight computer sent no {what} within {timeout:g} s{self._last_words()}")

    def _read(self) -> bytes:
        try:
            data = self.port.read()
        except LinkError as error:
            raise self._broken(error) from None
        if not data and self._process.poll() is not None:
            raise self._exited()
        return data

    def _broken(self, error: LinkError) -> LinkError:
        """A dying process closes its socket first, and its exit status says more."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(min(self.rig.timeout, _LONGEST_EXIT))
            return self._exited()
        return LinkError(f"{error}{self._last_words()}")

    def _exited(self) -> LinkError:
        status = self._process.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return LinkError(f"the flight computer {how}{self._last_words()}")

    def _last_words(self) -> str:
        self._console.seek(max(self._console.seek(0, os.SEEK_END) - 1000, 0))
        lines = self._console.read().decode(errors="replace").strip().splitlines()
        return f"; it last printed: {lines[-1]}" if lines else ""

    def _release(self) -> None:
        self.port.close()
        self._console.close()

    def close(self) -> None:
        self._process.close()
        self._release()


class Transcript(NamedTuple):
    """One flight as it crossed the wire: the bytes of each tick, arming first, and each answer."""

    sent: list[bytes]
    commands: list[Sequence[float]]


def _answers_arming(message: Message) -> bool:
    return bool(message.get_type() == "COMMAND_ACK" and message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM)


class WirePilot:
    def __init__(self, computer: LocalComputer, match: Match) -> None:
        self._computer = computer
        self._command = Block(command_range(match.case.vehicle)[0], 1)
        self._orders = Orders(Setpoint(), (Preview(),) * len(lookaheads_of(*match.flying("policy").values())), 0.0)
        self._last_orders: list[float] = []
        self._writer = protocol.TickWriter()
        self.transcript = Transcript([], [])
        self._stamp, self._report = 0, ""
        self.lost = ""  # why the link failed, if it did

    def prepare(self) -> None:
        sent = self._computer.send([protocol.arming(True)])
        if self._computer.wait_for(_answers_arming, "answer to arming", self._computer.rig.timeout).result:
            raise LinkError("the flight computer refused to arm")
        self.transcript.sent.append(sent)

    def send(self, time: float, measurements: Block[Measurements], orders: np.ndarray, role: Role) -> None:
        sensed = rebuild(measurements.shape, measurements.data[0, :, 0].tolist())
        if (values := orders[:, 0].tolist()) != self._last_orders:
            self._orders, self._last_orders = rebuild(self._orders, values), values
        self._stamp = protocol.microseconds(time)
        self._unsent = self._writer.messages(time, sensed, self._orders, role)

    def _is_answer(self, message: Message) -> bool:
        kind = message.get_type()
        if kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_CRITICAL:
            self._report += message.text
            if protocol.ends_report(message):
                raise PilotFault(self._report or "the flight computer reported a fault")
        if protocol.reports_loss(message):
            raise LinkError("the line lost or damaged a message to the flight computer")
        if kind == "COMMAND_ACK" and message.result:
            raise LinkError("the flight computer refused to change mode")
        return bool(kind == "ACTUATOR_OUTPUT_STATUS" and message.time_usec == self._stamp)

    def poll(self) -> Block[Command]:
        try:
            self.transcript.sent.append(self._computer.send(self._unsent))
            answer = self._computer.wait_for(self._is_answer, "command", self._computer.rig.timeout)
        except LinkError as error:
            # Stopping as for a fault keeps the flight so far; `lost` says that the rig is to blame.
            self.lost = str(error)
            raise PilotFault(self.lost) from None
        self.transcript.commands.append(answer.actuator[: self._command.rows])
        self._command.data[0, :, 0] = self.transcript.commands[-1]
        return self._command

    def finish(self) -> None:
        if self.lost or not self.transcript.sent:
            return
        try:
            self._computer.send([protocol.arming(False)])
            self._computer.wait_for(_answers_arming, "answer to disarming", self._computer.rig.timeout)
        except LinkError as error:
            self.lost = str(error)
