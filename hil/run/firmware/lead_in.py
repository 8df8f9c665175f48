"""From switching the firmware on to a steady hover at the first setpoint, and down again afterwards."""

import math
from collections import deque
from collections.abc import Callable

from hil.control.chain import PilotFault
from hil.devices.autopilots.autopilot import Autopilot, Procedure
from hil.maths.frames import swap_attitude
from hil.maths.rotation import Quat, from_euler
from hil.maths.vector import UP, Vec3, total
from hil.run.firmware.controller import Setup
from hil.run.firmware.senses import Senses
from hil.sim.plant import Simulator
from hil.spec.errors import RigError
from hil.spec.firmware import Firmware
from hil.spec.signals import Setpoint
from hil.spec.units import display

LONGEST_WAIT = 90.0  # s of the firmware's time, for its estimate and again for arming
_AGREEMENT = 0.05, math.radians(5)  # m and rad, between estimate and truth
_NEAR, _SETTLED = 0.5, 0.1  # m
_STILL, _ON_HEADING = 0.15, math.radians(2)  # m/s, rad
_HOLD, _LONGEST_SETTLING = 4.0, 20.0  # s
_SLOWEST_CLIMB = 0.4  # m/s
_SPOOL_UP = 1.5  # s


class LeadIn:
    def __init__(self, autopilot: Autopilot, plant: Simulator, senses: Senses, settings: Firmware) -> None:
        self._autopilot, self._senses, self._settings = autopilot, senses, settings
        self._truth = plant.truth().data[0, :10, 0]
        self.setpoint: Setpoint | None = None  # to be streamed
        self.mode: int | None = None  # that it must stay in

    @property
    def _position_world(self) -> Vec3:
        return Vec3(*self._truth[:3].tolist())

    @property
    def _attitude(self) -> Quat:
        return Quat(*self._truth[6:].tolist())

    def _estimate_agrees(self) -> bool:
        estimate, attitude = self._autopilot.estimate_world, self._autopilot.link.latest.get("ATTITUDE")
        if estimate is None or attitude is None:
            return False
        turned = math.remainder(attitude.yaw - swap_attitude(self._attitude).euler().z, math.tau)
        # With GPS it counts from wherever it first found itself.
        off = 0.0 if self._settings.position == "gps" else (estimate - self._position_world).norm()
        return bool(off < _AGREEMENT[0] and abs(turned) < _AGREEMENT[1])

    def get_ready(self, setup: Setup) -> Procedure:
        """All that can be done without arming."""
        autopilot = self._autopilot
        yield from autopilot.identify()
        yield from autopilot.start_streams()
        yield from autopilot.verify_parameters(setup.parameters)
        if not (yield from autopilot.wait(self._held(self._estimate_agrees), LONGEST_WAIT)):
            what = f"did not find the simulated pose by {self._settings.position} within {LONGEST_WAIT:g} s"
            raise (yield from autopilot.refusal(what))
        yield from autopilot.check_safe_to_arm(self._senses.rock)

    def _held(self, condition: Callable[[], bool]) -> Callable[[], bool]:
        link, since = self._autopilot.link, self._autopilot.link.time

        def has_held() -> bool:
            nonlocal since
            since = since if condition() else link.time
            return link.time - since >= _HOLD

        return has_held

    def arm(self) -> Procedure:
        """With GPS, the estimate's origin is surveyed meanwhile: its offset is not the controller's error."""
        autopilot, offsets = self._autopilot, deque[Vec3](maxlen=50)
        level = from_euler(0.0, 0.0, self._attitude.euler().z)
        self.setpoint = Setpoint(self._position_world - UP, attitude=level)  # below, so that it stays down
        for _ in autopilot.arm(LONGEST_WAIT):
            if estimate := autopilot.estimate_world:
                offsets.append(self._position_world - estimate)
            yield
        if self._settings.position == "gps":
            autopilot.origin_world = total(offsets) / len(offsets)
        self.mode = autopilot.modes[autopilot.guided]
        yield from autopilot.pause(_SPOOL_UP)

    def climb_to(self, first: Setpoint) -> Procedure:
        autopilot, ground = self._autopilot, self._position_world.z
        height, hover = first.position_world.z - ground, Setpoint(first.position_world, attitude=first.attitude)

        def distance() -> float:
            return ((autopilot.estimate_world or self._position_world) - hover.position_world).norm()

        def steady() -> bool:
            turned = math.remainder(self._attitude.euler().z - hover.attitude.euler().z, math.tau)
            return distance() < _SETTLED and math.hypot(*self._truth[3:6]) < _STILL and abs(turned) < _ON_HEADING

        self.setpoint = None
        yield from autopilot.lift_off(height, lambda: self._position_world.z - ground)
        self.setpoint = hover
        allowed = _LONGEST_SETTLING + height / _SLOWEST_CLIMB
        if not (yield from autopilot.wait(lambda: distance() < _NEAR, allowed)):
            away = display(distance(), "length")
            raise PilotFault(
                f"{autopilot.name} was still {away} from the first setpoint {allowed:.0f} s after take-off"
            )
        # One that never settles flies the scenario all the same, and is graded for it.
        if not (yield from autopilot.wait(self._held(steady), _LONGEST_SETTLING)):
            autopilot.notes.append(f"it had not settled at the first setpoint after {_LONGEST_SETTLING:g} s")
        elif self._settings.position == "mocap":
            off = (self._position_world - hover.position_world).norm()
            if off > _SETTLED + _AGREEMENT[0]:
                where = f"believes that it is at the first setpoint, and is {display(off, 'length')} from it"
                raise RigError(f"{autopilot.name} {where}: its estimator is not following the motion capture")
        if self._settings.mode:
            self.mode, wanted = None, autopilot.mode_number(self._settings.mode)
            yield from autopilot.enter(wanted)
            self.mode = wanted

    def land(self) -> Procedure:
        """A companion's last command must not stand while the mode changes."""
        self.setpoint, self.mode = Setpoint(self._position_world, attitude=self._attitude), None
        yield from self._autopilot.land(2 * _LONGEST_SETTLING + self._position_world.z / _SLOWEST_CLIMB)
