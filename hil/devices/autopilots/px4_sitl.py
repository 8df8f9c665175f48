"""PX4's desktop build, in lockstep over TCP."""

from collections.abc import Sequence
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages
from hil.devices.autopilots.autopilot import Patience, Procedure
from hil.devices.autopilots.configuration import Configuration
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.px4 import Px4
from hil.devices.autopilots.signals import Sample
from hil.link.framing import HARNESS, Framer, Message
from hil.link.ports import POLL, LinkError, Port
from hil.spec.errors import RigError

_LOCKSTEP = 1  # among an answer's flags
_SHUT_DOWN = 2


class Px4Sitl(Px4):
    def __init__(self, simulator: Port, link: GroundStation, configuration: Configuration, patience: Patience) -> None:
        super().__init__(link, configuration, patience)
        self._simulator, self._framer = simulator, Framer(HARNESS)
        self._outputs: Message | None = None
        self._connected, self._pings, self._skipped = False, 0, 0

    def _answered(self, stamp: int, wait: float) -> bool:
        try:
            data = self._simulator.read(wait)
        except LinkError:
            raise LinkError("PX4 closed its connection to the simulator") from None
        for message in self._framer.unpack(data):
            self._connected = True
            if message.get_type() == "HIL_ACTUATOR_CONTROLS":
                if not message.flags & _LOCKSTEP:
                    raise RigError("this PX4 was built without lockstep. Use its default desktop build")
                self._outputs = message
        return bool(self._outputs and self._outputs.time_usec >= stamp)

    def _greeted(self) -> bool:
        self._answered(0, POLL)
        return self._connected

    def exchange(self, sample: Sample) -> Sequence[float]:
        patience, stamp = self._patience, messages.microseconds(sample.time)
        if not self._connected:
            silence = f"PX4 did not connect to the simulator within {patience.start:g} s; it does so only as it starts"
            patience.until(self._greeted, patience.start, lambda: silence)
        self._simulator.write(self._framer.pack(self._sensors(sample)))
        if not self._outputs:  # it needs its clock to run while it boots
            self._answered(stamp, self.longest_step)
        elif "AUTOPILOT_VERSION" in self.link.latest or self._skipped * POLL > patience.step:
            patience.until(lambda: self._answered(stamp, POLL), patience.step, self._hung)
        else:  # and until it has booted, it may skip a step
            self._skipped = 0 if self._answered(stamp, POLL) else self._skipped + 1
        return self._speeds(self._outputs)

    def _steer(self, message: Message) -> None:
        """Its command link is outside lockstep, so a busy host would make setpoints late. A ping shows them read."""
        link = self.link
        if not link.armed:
            link.send(message)
            return
        self._pings += 1
        link.send(message, mavlink.MAVLink_ping_message(0, self._pings, 0, 0))

        def echoed() -> bool:
            link.listen(POLL)
            return link.pings_answered >= self._pings

        self._patience.until(echoed, self._patience.step, self._hung)

    def make_way(self) -> Procedure:
        """It cannot reboot and never connects twice, so it is shut down for whatever started it to start it again."""
        yield from self.disarm()
        self.link.command(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, _SHUT_DOWN)
        with suppress(LinkError):
            yield from self.pause(10.0)
