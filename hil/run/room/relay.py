"""Passes each good pose from the cameras to the vehicle, and keeps what both last said."""

import math
import time
from collections.abc import Callable

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.vicon.clients import Client
from hil.devices.vicon.tracker import Sighting, Tracker
from hil.link import protocol
from hil.link.framing import Message
from hil.link.ports import LinkError
from hil.run.computers import Connection, is_heartbeat

_MOST_MESSAGES = 100


class Relay:
    """Nothing here raises in flight: a link that fails only falls silent, and the landing goes on without it."""

    def __init__(self, cameras: Client, tracker: Tracker, computer: Connection) -> None:
        self._cameras, self.tracker, self._computer = cameras, tracker, computer
        self.on_sighting: Callable[[Sighting], None] = lambda sighting: None
        self.camera_failure = self.link_failure = self.fault = ""
        self.cameras_emulated = self.motors_emulated = self.armed = False
        self.pilot: int | None = None  # as in protocol.MODES, and one more for the descent
        self.commands: list[float] = []
        self.current: float | None = None
        self.heard_at = self.heartbeat_at = self.commanded_at = self.current_at = -math.inf
        self.idle_heartbeats = 0  # since its last command, once it has given one
        self.messages: list[str] = []

    def send(self, messages: list[Message]) -> None:
        try:
            if messages:
                self._computer.port.offer(self._computer.framer.pack(messages))
        except LinkError as error:
            self.link_failure = str(error)

    def listen(self, wait: float) -> None:
        if self.camera_failure:
            time.sleep(wait)
            return
        try:
            frames = self._cameras.read(wait)
            if not frames:
                return
            # Those before the last waited in a buffer, for nobody knows how long.
            sighting = self.tracker.accept(frames[-1], time.monotonic())
        except LinkError as error:
            self.camera_failure = str(error)
            return
        self.cameras_emulated = frames[-1].emulated
        if sighting:
            self.send([protocol.pose(round((time.monotonic() - sighting.time) * 1e6), *sighting.pose)])
            self.on_sighting(sighting)

    def _take(self, message: Message) -> None:
        kind, self.heard_at = message.get_type(), time.monotonic()
        if kind == "ACTUATOR_OUTPUT_STATUS":
            self.commands, self.commanded_at, self.idle_heartbeats = message.actuator, self.heard_at, 0
        elif is_heartbeat(message):
            self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            self.motors_emulated = bool(message.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED)
            self.pilot, self.heartbeat_at = message.custom_mode, self.heard_at
            self.idle_heartbeats += bool(self.commands)
        elif kind == "BATTERY_STATUS" and message.current_battery != -1:
            self.current, self.current_at = message.current_battery / 100, self.heard_at
        elif kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_CRITICAL:
            self.fault += message.text
        elif kind == "STATUSTEXT" and len(self.messages) < _MOST_MESSAGES:
            self.messages.append(f"flight computer: {message.text}")

    def hear(self) -> None:
        try:
            for message in self._computer.messages_in(self._computer.port.read(0.0)):
                self._take(message)
        except LinkError as error:
            self.link_failure = str(error)

    def idle(self, duration: float, until: Callable[[], object] = lambda: False) -> bool:
        """Whether `until` came true in that time."""
        deadline = time.monotonic() + duration
        while not until():
            if time.monotonic() > deadline:
                return False
            self.listen(0.01)
            self.hear()
        return True

    @property
    def pose_age(self) -> float:
        return time.monotonic() - self.tracker.latest.time if self.tracker.latest else math.inf

    @property
    def why_blind(self) -> str:
        return self.camera_failure or self.tracker.complaint
