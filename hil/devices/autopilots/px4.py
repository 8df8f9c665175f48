"""PX4: what its desktop build and a board in HITL share."""

import math
import re
from collections.abc import Callable, Sequence

from pymavlink.dialects.v20 import common as mavlink

from hil.devices.autopilots import messages, px4_airframe
from hil.devices.autopilots.autopilot import Autopilot, Procedure
from hil.devices.autopilots.signals import Sample
from hil.link.framing import Message
from hil.link.ports import LinkError
from hil.maths.scalar import GRAVITY
from hil.maths.vector import UP
from hil.spec.signals import Setpoint

_AUTO, _FIRST_EXTERNAL = 4, 11
# Streams that it sends unasked, many times a second, and that only cost time to read.
_CHATTER = (
    "ALTITUDE ATTITUDE_QUATERNION ATTITUDE_TARGET GLOBAL_POSITION_INT HIGHRES_IMU ODOMETRY POSITION_TARGET_GLOBAL_INT "
    "POSITION_TARGET_LOCAL_NED SERVO_OUTPUT_RAW TIMESYNC VFR_HUD EXTENDED_SYS_STATE GPS_RAW_INT"
)
_ESC_INFO, _ESC_STATUS = 290, 291  # which pymavlink does not know


def _mode(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


class Px4(Autopilot):
    name, family, guided, own_sensors = "PX4", mavlink.MAV_AUTOPILOT_PX4, "offboard", False
    longest_step, mocap_period = 0.004, 0.02
    modes = {  # noqa: RUF012
        "offboard": _mode(6),
        "altitude": _mode(2),
        "position": _mode(3),
        "hold": _mode(_AUTO, 3),
        "return": _mode(_AUTO, 5),
        "land": _mode(_AUTO, 6),
        **{f"external{n + 1}": _mode(_AUTO, _FIRST_EXTERNAL + n) for n in range(8)},
    }
    of_the_board = re.compile(
        r"CAL_|TC_|SENS_(BOARD|EN|DPRES)_|SYS_(AUTO|HITL|HAS_)|MAV_|SER_|GPS_|UAVCAN|UXRCE_|RC\d*_|BAT\d*_|SDLOG_|"
        r"PWM_|DSHOT_|HIL_ACT_|CA_ROTOR|COM_FLIGHT_UUID|COM_MODE\d_HASH|LND_FLIGHT_T_|EKF2_(MAG_DECL$|GPS_POS)"
    )
    configure = staticmethod(px4_airframe.configure)

    def _sensors(self, sample: Sample) -> list[Message]:
        """The inertial sample goes last, because it is what moves PX4's clock on."""
        self.link.time = sample.time
        sent = [messages.hil_gps(sample.time, sample.fix)] if sample.fix else []
        if sample.mocap:
            sent.append(messages.vision_pose(sample.time, sample.mocap))
        return [*sent, messages.hil_sensor(sample)]

    def _speeds(self, outputs: Message | None) -> Sequence[float]:
        rotors, idle = len(self._configuration.outputs), self._configuration.curve.idle
        if not (outputs and outputs.mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED):
            return [0.0] * rotors
        if not math.isfinite(sum(controls := outputs.controls[:rotors])):
            raise LinkError("PX4 sent a motor command that is not a number")
        return [idle + (1 - idle) * min(max(control, 0.0), 1.0) for control in controls]

    def follow_attitude(self, setpoint: Setpoint) -> None:
        """PX4 takes no attitude together with a height. It tilts exactly as far as an acceleration asks, though."""
        axis_world = setpoint.attitude.matrix() @ UP
        sideways = axis_world.horizontal() * (GRAVITY / max(axis_world.z, 0.1))
        leaning = self._local(setpoint)._replace(acceleration_world=sideways + UP * setpoint.acceleration_world.z)
        self._steer(messages.position_target(self.link.address, leaning, drifting=True))

    def lift_off(self, height: float, risen: Callable[[], float]) -> Procedure:
        yield from ()

    def start_streams(self) -> Procedure:
        for number in (*(getattr(mavlink, f"MAVLINK_MSG_ID_{n}") for n in _CHATTER.split()), _ESC_INFO, _ESC_STATUS):
            yield from self._stream(number, 0)
        yield from super().start_streams()

    def _mode_arguments(self, mode: int) -> tuple[int, ...]:
        return mode >> 16 & 255, mode >> 24

    def _commit(self, custom_version: bytes) -> str:
        return custom_version[::-1].hex()[:8]
