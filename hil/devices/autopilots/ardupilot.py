"""ArduCopter's desktop build, in lockstep through its JSON backend."""

import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import ardupilot_airframe, messages
from hil.devices.autopilots.autopilot import Autopilot, Patience, Procedure
from hil.devices.autopilots.configuration import Configuration
from hil.devices.autopilots.ground_station import GroundStation
from hil.devices.autopilots.parameter_files import Parameters
from hil.devices.autopilots.signals import Sample
from hil.link.ports import POLL, LinkError, Port
from hil.maths.frames import swap_attitude
from hil.maths.rotation import Quat
from hil.spec.errors import RigError
from hil.spec.signals import Setpoint

_HOLD_HEIGHT = 0.5  # as an attitude target's thrust, which it takes as a rate of climb
_PACKETS = {40: (18458, struct.Struct("<HHI16H")), 72: (29569, struct.Struct("<HHI32H"))}  # by size, with magic
# Its parser is not JSON's: a space after a colon hangs it, and `true` reads as false.
_REPLY = (
    b'\n{"timestamp":%.7f,"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},"position":[%.5f,%.5f,%.5f],'
    b'"velocity":[%.5f,%.5f,%.5f],"quaternion":[%.7f,%.7f,%.7f,%.7f],"no_time_sync":1}\n'
)
_LONGEST_LIFT_OFF, _LONGEST_START = 15.0, 30.0  # s; the second is its estimator's


def servo_packet(data: bytes) -> tuple[int, tuple[int, ...]]:
    """The frame's number, and the pulses in µs."""
    magic, layout = _PACKETS.get(len(data), (0, None))
    if not layout or (fields := layout.unpack(data))[0] != magic:
        raise LinkError(f"{len(data)} bytes came to the simulator's port that are not ArduPilot's servo packet")
    return fields[2], fields[3:]


def reply(sample: Sample) -> bytes:
    p, q, r, x, y, z = sample.inertial_body
    east, north, up, to_east, to_north, rising, *attitude = sample.motion
    turned = swap_attitude(Quat(*attitude))
    return _REPLY % (sample.time, p, -q, -r, x, -y, -z, north, east, -up, to_north, to_east, -rising, *turned)


class ArduCopter(Autopilot):
    name, family, guided, own_sensors = "ArduCopter", mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, "guided", True
    longest_step = 1 / 800  # two to a turn of its main loop, and a whole number of the microseconds that it counts
    mocap_period = 0.025  # its estimator drops poses that are under 20 ms apart
    modes = {"guided": 4, "alt_hold": 2, "loiter": 5, "rtl": 6, "land": 9, "poshold": 16, "brake": 17}  # noqa: RUF012
    of_the_board = re.compile(
        r"INS\d?_(ACC\d?(OFFS|SCAL|_ID|_CALTEMP)|GYR\d?(OFFS|_ID|_CAL)|TCAL|USE|POS)|COMPASS_|BARO\d_|AHRS_(TRIM|ORIENT)|"
        r"BRD_|CAN_|SERIAL|SERVO|SR\d_|RC\d+_|BATT|GPS\d?_|NTF_|LOG_|STAT_|SYSID_|FORMAT_VERSION|MOT_PWM_|SIM_"
    )
    configure = staticmethod(ardupilot_airframe.configure)

    def __init__(self, simulator: Port, link: GroundStation, configuration: Configuration, patience: Patience) -> None:
        super().__init__(link, configuration, patience)
        self._simulator = simulator
        self._frame = -1
        self._pulses: tuple[int, ...] = ()

    def _next_frame(self) -> bool:
        if not (data := self._simulator.read(POLL)):
            return False
        frame, self._pulses = servo_packet(data)
        if frame == self._frame:  # it repeats itself after a second, and our reply was already on its way
            return False
        if frame < self._frame:
            raise LinkError("ArduCopter restarted: its frame count went back")
        if frame != self._frame + 1:
            if self._frame < 0:
                raise RigError("ArduCopter has already flown with a simulator. Start it again")
            raise LinkError(f"ArduCopter skipped from frame {self._frame} to {frame}. Is another simulator running?")
        self._frame = frame
        return True

    def exchange(self, sample: Sample) -> Sequence[float]:
        patience, self.link.time = self._patience, sample.time
        if self._frame < 0:
            silence = f"ArduCopter sent nothing to the simulator within {patience.start:g} s. Its model must be JSON"
            patience.until(self._next_frame, patience.start, lambda: silence)
        if sample.mocap:
            self.link.send(messages.vision_pose(sample.time, sample.mocap))
        self._simulator.write(reply(sample))
        patience.until(self._next_frame, patience.step, self._hung)
        pulses = self._pulses
        return [(pulses[n] - 1000) / 1000 if pulses[n] > 1000 else 0.0 for n in self._configuration.outputs]

    def _as_named_here(self, wanted: Parameters) -> Parameters:
        other_versions = set(ardupilot_airframe.GPS_TYPE) - self.link.parameters.keys()
        return {name: parameter for name, parameter in wanted.items() if name not in other_versions}

    def start_streams(self) -> Procedure:
        yield from super().start_streams()
        if self._configuration.wiring["VISO_TYPE"]:  # with no GPS, it has no estimate until it is told where it is
            link, origin = self.link, messages.world_origin(self.link.address)
            yield from self.wait(lambda: self.estimate_world, _LONGEST_START, lambda: link.send(origin))
            link.send(origin)  # an estimator that is still starting accepts it, and then forgets it

    def follow_attitude(self, setpoint: Setpoint) -> None:
        self._steer(messages.attitude_target(self.link.address, setpoint.attitude, setpoint.rates_body, _HOLD_HEIGHT))

    def lift_off(self, height: float, risen: Callable[[], float]) -> Procedure:
        """On the ground it ignores setpoints, and a setpoint would cancel the take-off."""
        climb = max(min(height, 2.0), 0.5)
        if not (yield from self._order(mavlink.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, climb)):
            raise RigError(f"ArduCopter refused to take off: {self.said_lately() or 'it gave no reason'}")
        yield from self.wait(lambda: risen() > 0.6 * climb, _LONGEST_LIFT_OFF)

    def _mode_arguments(self, mode: int) -> tuple[int, ...]:
        return (mode,)

    def _commit(self, custom_version: bytes) -> str:
        return custom_version.rstrip(b"\0").decode(errors="replace")

    def make_way(self) -> Procedure:
        yield from self.disarm()
        self.link.command(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1)
        with suppress(LinkError):
            yield from self.pause(10.0)
