"""What all autopilots have in common: who they are, their parameters, their modes, arming and landing."""

import hashlib
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import ClassVar, NamedTuple

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages
from hil.devices.autopilots.configuration import Configuration
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.parameter_files import Parameters, number_text
from hil.devices.autopilots.signals import Rates, Sample
from hil.link.framing import Message
from hil.link.ports import LinkError
from hil.link.protocol import harness_heartbeat
from hil.maths.frames import swap_enu_ned
from hil.maths.vector import ZERO, Vec3
from hil.spec.errors import RigError
from hil.spec.firmware import Firmware
from hil.spec.signals import Setpoint
from hil.spec.vehicle import Vehicle

# Each `yield` lets the simulation run on for a moment. Times in a procedure are the firmware's.
Procedure = Iterator[None]

_ASK_AGAIN = 1.0  # s
_LONGEST_ANSWER = 10.0  # s
_LONGEST_LIST = 120.0  # s
_STATUS_EVERY = 0.1  # s
_RECENT = 5.0  # s
_READS_AT_ONCE, _MOST_READS = 10, 1000
_MOST_NAMED = 12
_FORCE = 21196  # as an argument of a command to disarm
_COMPLAINT = re.compile(r"preflight|pre-?arm|arm(ing)?( denied)?:|denied|failed|config error", re.IGNORECASE)
_IN_FAILSAFE = (mavlink.MAV_STATE_CRITICAL, mavlink.MAV_STATE_EMERGENCY, mavlink.MAV_STATE_FLIGHT_TERMINATION)


class Patience(NamedTuple):
    """How long the firmware may take, on the wall clock."""

    step: float
    start: float
    watch: Callable[[], None]  # called while waiting; raises if the firmware's process has ended

    def until(self, arrived: Callable[[], object], timeout: float, silence: Callable[[], str]) -> None:
        """`arrived` itself waits briefly."""
        if arrived():
            return
        deadline = time.monotonic() + timeout
        while not arrived():
            self.watch()
            # One more look, in case it was this process that was held up.
            if time.monotonic() > deadline:
                if arrived():
                    return
                raise LinkError(silence())


class WrongParameters(RigError):
    pass


def _listed(entries: Sequence[str]) -> str:
    return ", ".join(entries[:_MOST_NAMED]) + f" and {len(entries) - _MOST_NAMED} more" * (len(entries) > _MOST_NAMED)


class Autopilot(ABC):
    name: ClassVar[str]
    family: ClassVar[int]  # in its heartbeat
    longest_step: ClassVar[float]
    mocap_period: ClassVar[float]
    modes: ClassVar[dict[str, int]]  # as its heartbeat numbers them
    guided: ClassVar[str]  # the mode that follows setpoints
    own_sensors: ClassVar[bool]  # whether it makes its compass, barometer and GPS itself
    of_the_board: ClassVar[re.Pattern[str]]  # parameters that identify, calibrate or wire one particular board

    def __init__(self, link: GroundStation, configuration: Configuration, patience: Patience) -> None:
        self.link, self._configuration, self._patience = link, configuration, patience
        self.origin_world = ZERO  # of its estimate
        self.reported: dict[str, str] = {}
        self.wanted: Parameters = {}
        self.notes: list[str] = []
        self.told_to_arm = False
        self._beat_at = self._status_at = 0.0

    @staticmethod
    @abstractmethod
    def configure(vehicle: Vehicle, settings: Firmware, companion: bool) -> Configuration:
        """Raises Unsupported."""

    @abstractmethod
    def exchange(self, sample: Sample) -> Sequence[float]:
        """One step: sensors out, and each rotor's speed back, as a share of its top speed."""

    @abstractmethod
    def follow_attitude(self, setpoint: Setpoint) -> None:
        """Hold its attitude and height, and drift."""

    @abstractmethod
    def lift_off(self, height: float, risen: Callable[[], float]) -> Procedure:
        """Whatever it takes before position setpoints can raise the vehicle by `height`."""

    @abstractmethod
    def _mode_arguments(self, mode: int) -> tuple[int, ...]: ...

    @abstractmethod
    def _commit(self, custom_version: bytes) -> str: ...

    def silence(self) -> float:
        """For how long its next motor command is overdue. In lockstep it never is."""
        return 0.0

    def _hung(self) -> str:
        return f"{self.name} hung: it gave no answer within {self._patience.step:g} s"

    def _steer(self, message: Message) -> None:
        self.link.send(message)

    def _local(self, setpoint: Setpoint) -> Setpoint:
        return setpoint._replace(position_world=setpoint.position_world - self.origin_world)

    def follow(self, setpoint: Setpoint) -> None:
        self._steer(messages.position_target(self.link.address, self._local(setpoint)))

    def follow_rates(self, rates: Rates) -> None:
        throttle = self._configuration.curve.throttle(rates.thrust)
        self._steer(messages.attitude_target(self.link.address, None, rates.rates_body, throttle))

    def keep_in_touch(self) -> None:
        link = self.link
        link.listen()
        if link.time >= self._beat_at:
            self._beat_at = link.time + (_ASK_AGAIN if link.latest else _STATUS_EVERY)
            link.send(harness_heartbeat())
        # Its own heartbeats come once a second, which could hide a failsafe for that long.
        if self.told_to_arm and link.time >= self._status_at:
            self._status_at = link.time + _STATUS_EVERY
            link.command(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    @property
    def estimate_world(self) -> Vec3 | None:
        seen = self.link.latest.get("LOCAL_POSITION_NED")
        return seen and swap_enu_ned(Vec3(seen.x, seen.y, seen.z)) + self.origin_world

    def wait(
        self, done: Callable[[], object], timeout: float, ask: Callable[[], object] = lambda: None
    ) -> Generator[None, None, bool]:
        """Asks again each second. Returns whether it came about."""
        deadline, ask_at = self.link.time + timeout, self.link.time
        while not done():
            if self.link.time > deadline:
                return False
            if self.link.time >= ask_at:
                ask_at = self.link.time + _ASK_AGAIN
                ask()
            yield
        return True

    def pause(self, duration: float) -> Procedure:
        yield from self.wait(lambda: False, duration)

    def _order(self, number: int, *arguments: float) -> Generator[None, None, bool]:
        """Returns whether it was accepted."""
        results = self.link.results
        results.pop(number, None)
        yield from self.wait(lambda: number in results, _LONGEST_ANSWER, lambda: self.link.command(number, *arguments))
        return results.get(number) == mavlink.MAV_RESULT_ACCEPTED

    def _stream(self, message: int, rate: float) -> Procedure:
        yield from self._order(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, message, 1e6 / rate if rate else -1)

    def said_lately(self, pattern: re.Pattern[str] | None = None) -> str:
        since = self.link.time - _RECENT
        texts = (text.strip() for at, text in self.link.texts if at >= since and (not pattern or pattern.search(text)))
        return "; ".join(list(dict.fromkeys(texts))[-5:])

    def refusal(self, what: str) -> Generator[None, None, RigError]:
        """With the firmware's own reasons, which it is asked to repeat."""
        yield from self._order(mavlink.MAV_CMD_RUN_PREARM_CHECKS)
        yield from self.pause(_ASK_AGAIN)
        return RigError(f"{self.name} {what}: {self.said_lately(_COMPLAINT) or 'it gave no reason'}")

    def _check_family(self) -> None:
        if (family := self.link.latest["HEARTBEAT"].autopilot) != self.family:
            raise RigError(f"this is not {self.name}: its heartbeat names autopilot {family}. Check firmware.kind")

    def identify(self) -> Procedure:
        link = self.link

        def heard() -> bool:
            if "HEARTBEAT" not in link.latest:
                link.listen(0.02)  # it boots on the wall clock, so the simulation must not race ahead
            return "HEARTBEAT" in link.latest

        if not (yield from self.wait(heard, self._patience.start)):
            raise LinkError(f"{self.name} sent no heartbeat within {self._patience.start:g} s")
        self._check_family()
        asking = mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION
        if not (
            yield from self.wait(
                lambda: "AUTOPILOT_VERSION" in link.latest, self._patience.start, lambda: link.command(*asking)
            )
        ):
            raise LinkError(f"{self.name} answers no command: {self.said_lately() or 'it gave no reason'}")
        version = link.latest["AUTOPILOT_VERSION"]
        major, minor, patch, maturity = version.flight_sw_version.to_bytes(4)
        label = "" if maturity == 255 else "-" + ("dev", "alpha", "beta", "rc")[maturity // 64]
        self.reported["firmware"] = f"{self.name} {major}.{minor}.{patch}{label}"
        self.reported["commit"] = self._commit(bytes(version.flight_custom_version))

    def _read_each(self, missing: Callable[[], Sequence[int | str]]) -> Procedure:
        """By index or by name, twice over. Those that the firmware does not have stay missing."""
        link = self.link
        for _ in range(2):
            keys = missing()
            for start in range(0, len(keys), _READS_AT_ONCE):
                some = set(keys[start : start + _READS_AT_ONCE])
                for key in some:
                    name, index = (key.encode(), -1) if isinstance(key, str) else (b"", key)
                    link.send(mavlink.MAVLink_param_request_read_message(*link.address, name, index))
                yield from self.wait(lambda some=some: some.isdisjoint(missing()), _ASK_AGAIN)  # type: ignore[misc]

    def _download(self) -> Procedure:
        link, request = self.link, mavlink.MAVLink_param_request_list_message(*self.link.address)
        listed, deadline = link.parameters_listed, link.time + _LONGEST_LIST

        def missing() -> list[int]:
            return sorted(set(range(link.latest["PARAM_VALUE"].param_count)) - listed)

        listed.clear()
        if not (yield from self.wait(lambda: len(listed) > 1, _LONGEST_LIST, lambda: link.send(request))):
            raise LinkError(f"{self.name} does not list its parameters")
        count = 0
        while len(listed) > count and missing() and link.time < deadline:
            count = len(listed)
            yield from self.pause(_ASK_AGAIN)
        if link.time < deadline and len(missing()) <= _MOST_READS:
            yield from self._read_each(missing)
        if lost := missing():
            raise LinkError(f"{len(lost)} of {self.name}'s parameters never arrived. Check the link")

    def _as_named_here(self, wanted: Parameters) -> Parameters:
        """Some names depend on the build, which its list shows."""
        return wanted

    def verify_parameters(self, wanted: Parameters) -> Procedure:
        have = self.link.parameters
        yield from self._download()
        self.wanted = wanted = self._as_named_here(wanted)
        # PX4 lists only those that a running module has used.
        yield from self._read_each(lambda: [name for name in wanted if name not in have])
        flown = sorted(f"{name} {value:.7g}" for name, value in have.items() if not self.of_the_board.match(name))
        wiring = sorted(f"{name} {have.get(name, math.nan):.7g}" for name in wanted)
        self.reported["parameters_sha256"] = hashlib.sha256("\n".join(flown + wiring).encode()).hexdigest()

        def source(name: str) -> str:
            return f" ({place})" if (place := wanted[name].place) else ""

        if unknown := [name + source(name) for name in wanted if name not in have]:
            raise RigError(f"{self.reported['firmware']} has no parameter {_listed(unknown)}")
        if wrong := [
            f"{name} is {have[name]:.7g}, not {number_text(value)}{source(name)}"
            for name, (value, _) in wanted.items()
            if not math.isclose(have[name], value, rel_tol=1e-6, abs_tol=1e-9)
        ]:
            raise WrongParameters(_listed(wrong))

    def start_streams(self) -> Procedure:
        yield from self._stream(mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED, 10)
        yield from self._stream(mavlink.MAVLINK_MSG_ID_ATTITUDE, 10)
        yield from self._stream(mavlink.MAVLINK_MSG_ID_SYS_STATUS, 2)

    def check_safe_to_arm(self, rock: Callable[[float, float], None]) -> Procedure:
        """`rock` rolls the sensors by an angle, at a rate. A desktop build drives nothing real, so it has no need."""
        yield from ()

    @classmethod
    def mode_number(cls, written: str) -> int:
        """Raises ValueError with the remedy."""
        if written.isdecimal() and int(written) < 2**32:
            return int(written)
        if written.lower() not in cls.modes:
            raise ValueError(f"{cls.name} has no mode '{written}'. Give its number, or one of: {', '.join(cls.modes)}.")
        return cls.modes[written.lower()]

    def _mode_name(self, mode: int) -> str:
        return next((name for name, number in self.modes.items() if number == mode), str(mode))

    def _in_mode(self, mode: int) -> bool:
        return bool(self.link.latest["HEARTBEAT"].custom_mode == mode)

    def _ask_for_mode(self, mode: int) -> None:
        custom = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        self.link.command(mavlink.MAV_CMD_DO_SET_MODE, custom, *self._mode_arguments(mode))

    def enter(self, mode: int) -> Procedure:
        if not (yield from self.wait(lambda: self._in_mode(mode), _RECENT, lambda: self._ask_for_mode(mode))):
            reason = self.said_lately() or "it gave no reason, so it may not have that mode"
            raise RigError(f"{self.name} refused mode {self._mode_name(mode)}: {reason}")

    def arm(self, timeout: float) -> Procedure:
        """Setpoints must be flowing. Its checks are never overridden."""
        link, guided = self.link, self.modes[self.guided]

        def ask() -> None:
            status = link.latest.get("SYS_STATUS")
            if not self._in_mode(guided):
                self._ask_for_mode(guided)
            elif status and status.onboard_control_sensors_health & mavlink.MAV_SYS_STATUS_PREARM_CHECK:
                self.told_to_arm = True
                link.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

        if not (yield from self.wait(lambda: link.armed and self.told_to_arm, timeout, ask)):
            raise (yield from self.refusal("refused to arm"))

    def trouble(self, mode: int) -> str:
        """Why it is no longer flying as it was told to, if it is not."""
        beat = self.link.latest["HEARTBEAT"]
        if not self.link.armed:
            what = "disarmed in flight"
        elif beat.custom_mode != mode:
            what = f"left mode {self._mode_name(mode)} for {self._mode_name(beat.custom_mode)}"
        elif beat.system_status in _IN_FAILSAFE:
            what = "went into a failsafe"
        else:
            return ""
        said = self.said_lately()
        return f"{self.name} {what}" + f": {said}" * bool(said)

    def land(self, timeout: float) -> Procedure:
        landing = self.modes["land"]
        yield from self.enter(landing)
        if not (yield from self.wait(lambda: not self.link.armed, timeout)):
            raise RigError(f"{self.name} had not landed and disarmed after {timeout:.0f} s")
        yield from self.pause(1.5)  # for it to close its log

    def stop_motors(self) -> None:
        self.link.command(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, _FORCE)

    def disarm(self) -> Procedure:
        yield from self.wait(lambda: not self.link.armed, _RECENT, self.stop_motors)

    @abstractmethod
    def make_way(self) -> Procedure:
        """After a flight, so that firmware which hil did not start is fresh for the next."""
