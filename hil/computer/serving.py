"""The flight computer behind a port."""

import gc
import time

from hil.computer.program import FlightComputer
from hil.computer.stopwatch import Stopwatch
from hil.link import protocol
from hil.link.framing import COMPUTER, Framer, Message
from hil.link.ports import LinkError, Port, TcpServer
from hil.link.priority import COMPUTER_PRIORITY, set_priority

_HEARTBEAT_PERIOD = 1.0


def _replies(computer: FlightComputer, message: Message, stopwatch: Stopwatch) -> list[Message]:
    real_time = computer.real_time
    if real_time and message.get_type() == "HIL_SENSOR":
        stopwatch.start()
        return [*computer.handle(message), protocol.timing_report(message.time_usec, *stopwatch.stop())]
    replies = computer.handle(message)
    if computer.real_time != real_time:
        set_priority(COMPUTER_PRIORITY * computer.real_time)
    return replies


def serve(computer: FlightComputer, port: Port) -> None:
    """Until the port closes, which raises LinkError. One that listens waits for the next harness."""
    framer, stopwatch, next_heartbeat = Framer(COMPUTER), Stopwatch(), 0.0
    gc.freeze()  # a full collection then has next to nothing to look at
    while True:
        try:
            if time.monotonic() >= next_heartbeat:
                # A line that nobody reads fills up, and that must not end a board that waits for its harness.
                port.offer(framer.pack([computer.heartbeat()]))
                next_heartbeat = time.monotonic() + _HEARTBEAT_PERIOD
            for message in framer.unpack(port.read()):
                if replies := _replies(computer, message, stopwatch):
                    port.write(framer.pack(replies))
        except LinkError:
            if not isinstance(port, TcpServer):
                raise
