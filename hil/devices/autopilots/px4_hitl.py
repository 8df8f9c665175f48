"""PX4 on a board, in real time, with everything on one link. Real propellers may be on that board."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages
from hil.devices.autopilots.autopilot import Patience, Procedure
from hil.devices.autopilots.configuration import Configuration
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.parameter_files import Parameters
from hil.devices.autopilots.px4 import Px4
from hil.devices.autopilots.signals import Sample
from hil.link.framing import Message
from hil.link.ports import POLL, LinkError
from hil.link.protocol import harness_heartbeat
from hil.spec.errors import RigError

OUTPUT_RATE = 200.0  # Hz, at which PX4 streams its motor commands
_LONGEST_SILENCE = 1.0  # s
_ROCK, _ROCK_TIME = math.radians(10), 3.0
_REFUSING = "refusing to arm, because real propellers may turn"
_RATE_ADVICE = "Use USB or 921600 baud, with that port's MAV_n_RATE at 0"


def _in_hil_mode(mode: int) -> bool:
    return bool(mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED)


class Px4Hitl(Px4):
    def __init__(self, link: GroundStation, configuration: Configuration, patience: Patience) -> None:
        super().__init__(link, configuration, patience)
        self._outputs: Message | None = None
        self._answers = 0
        self._answered_at = 0.0

    def _ask(self, message: Callable[[], Message], answered: Callable[[], object], silence: Callable[[], str]) -> None:
        """On the wall clock, before any sensor is sent."""
        ask_at = 0.0

        def arrived() -> object:
            nonlocal ask_at
            if time.monotonic() >= ask_at:
                ask_at = time.monotonic() + 1.0
                self.link.send(harness_heartbeat(), message())
            self.link.listen(POLL)
            return answered()

        self._patience.until(arrived, self._patience.step, silence)

    def _no_heartbeat(self) -> str:
        heard = self.link.bytes_heard
        why = f"{heard} bytes came, so the baud rate may be wrong" if heard else "check the cable and the power"
        return f"no heartbeat from PX4 within {self._patience.step:g} s: {why}"

    def greet(self) -> None:
        """Until this has passed, the board is sent nothing that a real vehicle would act on."""
        link = self.link
        link.port.read(0.0)  # what was waiting may be from before a reboot
        self._ask(harness_heartbeat, lambda: "HEARTBEAT" in link.latest, self._no_heartbeat)
        self._check_family()
        if not _in_hil_mode(link.latest["HEARTBEAT"].base_mode):
            raise RigError(f"{_REFUSING}: PX4's heartbeat does not say HIL mode. Set SYS_HITL to 1 and reboot it")
        if link.armed:
            raise RigError(f"{_REFUSING}: PX4 is armed already. Disarm or reboot it")
        self._ask(
            lambda: mavlink.MAVLink_param_request_read_message(*link.address, b"SYS_HITL", -1),
            lambda: "SYS_HITL" in link.parameters,
            lambda: f"{_REFUSING}: PX4 does not say what SYS_HITL is",
        )
        if (value := link.parameters["SYS_HITL"]) != 1:
            raise RigError(f"{_REFUSING}: SYS_HITL is {value:g}. Set it to 1 and reboot")

    def reboot(self) -> bool:
        """Returns whether it does. If so, this link is of no more use."""
        link, number = self.link, mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN
        with suppress(LinkError):  # a USB port may vanish before the answer comes, and it is greeted anew anyway
            self._ask(lambda: messages.command(link.address, number, 1), lambda: number in link.results, str)
        return link.results.get(number, mavlink.MAV_RESULT_ACCEPTED) == mavlink.MAV_RESULT_ACCEPTED

    def exchange(self, sample: Sample) -> Sequence[float]:
        link = self.link
        link.listen()
        outputs, before = link.latest.get("HIL_ACTUATOR_CONTROLS"), self._outputs
        if not _in_hil_mode(link.latest["HEARTBEAT"].base_mode) or (outputs and not _in_hil_mode(outputs.mode)):
            raise LinkError("stopped, because PX4 left HIL mode and real propellers may turn")
        if outputs and outputs is not before:
            if before and outputs.time_usec < before.time_usec:
                raise LinkError("PX4 rebooted: its clock went back")
            self._outputs, self._answered_at = outputs, sample.time
            self._answers += 1
        elif self.told_to_arm and self.silence() > _LONGEST_SILENCE:
            raise LinkError(f"PX4 sent no motor command for {_LONGEST_SILENCE:g} s: it hung or rebooted")
        link.send(*self._sensors(sample))
        return self._speeds(self._outputs)

    def _as_named_here(self, wanted: Parameters) -> Parameters:
        """A desktop build has no real outputs, and gives their name to the simulated ones."""
        if "HIL_ACT_FUNC1" in self.link.parameters:
            return wanted
        return {name.replace("HIL_ACT_FUNC", "PWM_MAIN_FUNC"): parameter for name, parameter in wanted.items()}

    def silence(self) -> float:
        return self.link.time - self._answered_at - 1 / OUTPUT_RATE

    def check_safe_to_arm(self, rock: Callable[[float, float], None]) -> Procedure:
        """Only the simulated IMU can make the estimate roll, so a board that follows it is not using its own."""
        link, answers, began, rolls = self.link, self._answers, self.link.time, []
        while (phase := math.tau * (link.time - began) / _ROCK_TIME) < math.tau:
            rock(_ROCK * (1 - math.cos(phase)) / 2, _ROCK * math.pi / _ROCK_TIME * math.sin(phase))
            yield
            rolls.append(attitude.roll if (attitude := link.latest.get("ATTITUDE")) else 0.0)
        rock(0.0, 0.0)
        rate = (self._answers - answers) / _ROCK_TIME
        if not rate:
            raise RigError(f"{_REFUSING}: PX4 sends no HIL_ACTUATOR_CONTROLS. {_RATE_ADVICE}, and pwm_out_sim built in")
        if not (abs(max(rolls) - _ROCK) < 0.3 * _ROCK and max(abs(rolls[0]), abs(rolls[-1])) < 0.3 * _ROCK):
            raise RigError(
                f"{_REFUSING}: PX4's estimate does not follow the simulated sensors. They rolled from level to "
                f"{math.degrees(_ROCK):.0f}° and back, and it showed {math.degrees(min(rolls)):.0f}° to "
                f"{math.degrees(max(rolls)):.0f}°"
            )
        if rate < 0.4 * OUTPUT_RATE:
            raise RigError(f"PX4's motor commands come at {rate:.0f} Hz, not {OUTPUT_RATE:g} Hz. {_RATE_ADVICE}")
        if link.armed:
            raise RigError("something else has armed PX4. Close other ground stations, and switch off the radio")
        yield from self.pause(1.0)

    def make_way(self) -> Procedure:
        if self.told_to_arm:
            yield from self.disarm()
