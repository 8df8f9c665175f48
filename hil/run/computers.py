"""The ways to reach a flight computer: a process that we start, a board that runs already, or an object."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Sequence

from pymavlink.dialects.v20 import common as mavlink

from hil.computer.program import FlightComputer
from hil.link import protocol
from hil.link.addresses import is_stand_in, machine_id, open_port
from hil.link.framing import COMPUTER, HARNESS, Framer, Message, sender_of
from hil.link.ports import POLL, LinkError, Port, PseudoTerminal, TcpServer, UdpPort
from hil.run import process
from hil.run.match import Match
from hil.spec.rig import DEFAULT_BAUD, Rig, expanded

_AUTOPILOTS = {mavlink.MAV_AUTOPILOT_PX4: "PX4", mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: "ArduPilot"}
# A program need not say what it runs. Its own heartbeats show that it has had time to, whatever held it up.
_TIME_TO_ANSWER, _BEATS_AFTER_THAT, _LONGEST_IDENTITY = 0.5, 2, 4.0  # s, a count, s


def is_heartbeat(message: Message) -> bool:
    return bool(message.get_type() == "HEARTBEAT" and message.type != mavlink.MAV_TYPE_GCS)


def check_hil_mode(heartbeat: Message) -> None:
    if name := _AUTOPILOTS.get(heartbeat.autopilot):
        raise LinkError(f"refusing to arm: this is {name}, not a hil flight computer. Use an autopilot's rig")
    if not heartbeat.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED:
        raise LinkError("refusing to arm: its heartbeat does not say HIL mode, so real propellers may turn")


class Connection:
    on_this_host = True
    modelled_baud: int | None = None  # where the port has no speed of its own

    def __init__(self, port: Port, timeout: float) -> None:
        self.port, self.timeout = port, timeout
        self.framer = Framer(HARNESS)
        self._inbox: deque[Message] = deque()
        self._stranger: tuple[int, int] | None = None

    def greet(self) -> None:
        """Wait until it may be armed."""

    def _forget_what_waits(self) -> None:
        """It may be from the flight before, or from before a reboot."""
        deadline = time.monotonic() + POLL
        while self.read(0.0) and time.monotonic() < deadline:
            pass
        self._inbox.clear()

    def messages_in(self, data: bytes) -> list[Message]:
        """The flight computer's own. A radio, a gimbal or a router's other vehicles may share its line."""
        own = []
        for message in self.framer.unpack(data):
            if (sender := sender_of(message)) == COMPUTER:
                own.append(message)
            else:
                self._stranger = sender
        return own

    def explained(self, error: LinkError) -> LinkError:
        return error

    def check_alive(self) -> None:
        pass

    def read(self, wait: float = POLL) -> bytes:
        try:
            return self.port.read(wait)
        except LinkError as error:
            raise self.explained(error) from None

    def write(self, data: bytes, waiting: bool = True) -> None:
        try:
            (self.port.write if waiting else self.port.offer)(data)
        except LinkError as error:
            raise self.explained(error) from None

    def send(self, messages: list[Message]) -> bytes:
        self.write(data := self.framer.pack(messages))
        return data

    def wait_for(self, wanted: Callable[[Message], bool], what: str, timeout: float | None = None) -> Message:
        timeout, heard, understood = timeout or self.timeout, 0, False
        deadline = time.monotonic() + timeout
        while True:
            late = time.monotonic() > deadline  # before reading, so that an answer that waited out a stall counts
            if not self._inbox:
                if not (data := self.read()):
                    self.check_alive()
                heard += len(data)
                self._inbox.extend(self.messages_in(data))
            while self._inbox:
                understood = True
                if wanted(message := self._inbox.popleft()):
                    return message
            if late:
                raise self.silent(f"{what} within {timeout:g} s{self._instead(0 if understood else heard)}")

    def _instead(self, unread: int) -> str:
        if not unread:
            return ""
        if self._stranger:
            return "; system {}, component {} spoke, and it must be system {}, component {}".format(
                *self._stranger, *COMPUTER
            )
        return (
            f"; {unread} bytes came and none was MAVLink 2, so the baud rate is wrong, the line is noisy, "
            "or it signs its frames or speaks MAVLink 1"
        )

    def silent(self, about: str) -> LinkError:
        return LinkError(f"the flight computer sent no {about}")

    def identity(self) -> dict[str, str]:
        """What it says that it runs. That may be nothing."""
        facts: dict[str, str] = {}
        beats = 0

        def complete(message: Message) -> bool:
            nonlocal beats
            if message.get_type() == "PARAM_EXT_VALUE":
                facts[message.param_id] = message.param_value
                return bool(len(facts) >= message.param_count)
            beats += is_heartbeat(message) and time.monotonic() > asked_at + _TIME_TO_ANSWER
            return beats >= _BEATS_AFTER_THAT and not facts

        self.greet()
        self.send([protocol.identity_request()])
        asked_at = time.monotonic()
        self.wait_for(complete, "whole account of what it runs", max(self.timeout, _LONGEST_IDENTITY))
        self.on_this_host |= facts.get("machine") == machine_id()
        return facts

    def close(self) -> None:
        self.port.close()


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


class LocalComputer(Connection):
    def __init__(self, rig: Rig, command: Sequence[str]) -> None:
        use_terminal = rig.computer.port == "pty" or (rig.computer.port == "auto" and hasattr(os, "openpty"))
        port = PseudoTerminal() if use_terminal else TcpServer()
        super().__init__(port, rig.timeout)
        self.command, self.modelled_baud = command, rig.computer.baud or DEFAULT_BAUD
        self._start_timeout: float | None = rig.start_timeout
        try:
            words = [word.replace("{port}", port.address) for word in command]
            self._program = process.Program("the flight computer", words)
        except BaseException:
            port.close()
            raise

    def greet(self) -> None:
        if self._start_timeout:
            self.wait_for(is_heartbeat, "heartbeat", self._start_timeout)
            self._start_timeout = None
        self._forget_what_waits()

    def explained(self, error: LinkError) -> LinkError:
        return self._program.explained(error, self.timeout)

    def check_alive(self) -> None:
        self._program.check_alive()

    def silent(self, about: str) -> LinkError:
        return LinkError(f"{super().silent(about)}{self._program.last_words()}")

    def close(self) -> None:
        self._program.close()
        super().close()


class AttachedComputer(Connection):
    """Nothing but a heartbeat is written to it before it has shown HIL mode, unless motors are meant to turn."""

    def __init__(self, rig: Rig, baud: int | None = None, real_motors: bool = False) -> None:
        self._real_motors = real_motors
        address, baud = expanded(rig.computer.port), baud or rig.computer.baud
        super().__init__(open_port(address, baud or DEFAULT_BAUD), rig.timeout)
        self.on_this_host = is_stand_in(address)
        if self.port.kind != "serial port":
            self.modelled_baud = baud or (DEFAULT_BAUD if self.port.kind == PseudoTerminal.kind else None)
        self._where = f"on {address}" + f" at {baud or DEFAULT_BAUD} baud" * (self.port.kind == "serial port")

    def greet(self) -> None:
        self._forget_what_waits()
        if isinstance(self.port, UdpPort):  # or it would not know where to send its heartbeats
            self.send([protocol.harness_heartbeat()])
        heartbeat = self.wait_for(is_heartbeat, "heartbeat")
        if not self._real_motors:
            check_hil_mode(heartbeat)

    def silent(self, about: str) -> LinkError:
        return LinkError(f"the flight computer {self._where} sent no {about}")


class _DirectPort:
    kind = "direct"

    def __init__(self, computer: FlightComputer) -> None:
        self._computer, self._framer, self._replies = computer, Framer(COMPUTER), b""

    def read(self, wait: float = POLL) -> bytes:
        data, self._replies = self._replies, b""
        return data

    def write(self, data: bytes) -> None:
        for message in self._framer.unpack(data):
            self._replies += self._framer.pack(self._computer.handle(message))

    offer = write

    def fileno(self) -> int:
        return -1

    def close(self) -> None:
        pass


def in_this_process(computer: FlightComputer) -> Connection:
    return Connection(_DirectPort(computer), POLL)
