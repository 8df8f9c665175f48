"""An autopilot's MAVLink link, and what has been heard on it."""

import math
import struct

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages
from hil.link.framing import HARNESS, Framer, Message, is_for, sender_of
from hil.link.ports import Port

_MOST_TEXTS, _LONGEST_TEXT = 2000, 1000
_MOST_DATAGRAMS = 1000  # at one go, so that a flood cannot hold up the loop
_PAYLOAD = slice(10, -2)  # of a frame
_ESTIMATES = {"LOCAL_POSITION_NED": ("x", "y", "z"), "ATTITUDE": ("roll", "yaw")}


class GroundStation:
    """Hears only the first autopilot that sends a heartbeat."""

    def __init__(self, port: Port, integers_as_bytes: bool) -> None:
        self.port, self._integers_as_bytes = port, integers_as_bytes
        self._framer = Framer(HARNESS)
        self.time = 0.0  # the firmware's
        self.address: messages.Address = (0, 0)
        self.latest: dict[str, Message] = {}  # by type
        self.results: dict[int, int] = {}  # by command
        self.texts: list[tuple[float, str]] = []
        self.parameters: dict[str, float] = {}
        self.parameter_types: dict[str, int] = {}
        self.parameters_listed: set[int] = set()
        self.bytes_heard = self.pings_answered = 0

    def send(self, *sent: Message) -> None:
        self.port.write(self._framer.pack(sent))

    def command(self, number: int, *arguments: float) -> None:
        self.results.pop(number, None)
        self.send(messages.command(self.address, number, *arguments))

    def listen(self, wait: float = 0.0) -> None:
        """Takes in all that has come, or waits for something to."""
        for _ in range(_MOST_DATAGRAMS if self.port.kind == "UDP" else 1):  # a stream gives all that it has at once
            if not (data := self.port.read(wait)):
                return
            self.bytes_heard += len(data)
            for message in self._framer.unpack(data):
                self.hear(message)
            wait = 0.0

    def hear(self, message: Message) -> None:
        kind, sender = message.get_type(), sender_of(message)
        if self.address == (0, 0) and kind == "HEARTBEAT" and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID:
            self.address = sender
        if kind == "STATUSTEXT" and self.address in (sender, (0, 0)):
            self._hear_text(message)
        # Before it has an address, a sender of (0, 0) would match.
        if sender != self.address or sender == (0, 0):
            return
        if not all(math.isfinite(getattr(message, part)) for part in _ESTIMATES.get(kind, ())):
            return
        self.latest[kind] = message
        if kind == "COMMAND_ACK" and is_for(message, HARNESS) and message.result != mavlink.MAV_RESULT_IN_PROGRESS:
            self.results[message.command] = message.result
        elif kind == "PING" and message.target_system == HARNESS[0]:
            self.pings_answered = message.seq
        elif kind == "PARAM_VALUE" and not message.param_id.startswith("_"):
            self._hear_parameter(message)

    def _hear_text(self, message: Message) -> None:
        if message.chunk_seq and self.texts:
            time, beginning = self.texts[-1]
            self.texts[-1] = time, (beginning + message.text.rstrip("\t"))[:_LONGEST_TEXT]
        else:
            self.texts.append((self.time, message.text.rstrip("\t")))
            del self.texts[_MOST_TEXTS // 2 : -_MOST_TEXTS // 2]

    def _hear_parameter(self, message: Message) -> None:
        value = message.param_value
        if self._integers_as_bytes and message.param_type != mavlink.MAV_PARAM_TYPE_REAL32:
            # From the frame, because some integers are NaNs as floats, and those do not survive.
            (value,) = struct.unpack_from("<i", message.get_msgbuf()[_PAYLOAD].ljust(4, b"\0"))
        self.parameters[message.param_id], self.parameter_types[message.param_id] = value, message.param_type
        if message.param_index < message.param_count:
            self.parameters_listed.add(message.param_index)

    @property
    def armed(self) -> bool:
        beat = self.latest.get("HEARTBEAT")
        return bool(beat and beat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
