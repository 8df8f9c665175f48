"""What the interlock is shown in a room, and what it makes of the vehicle before it may take off."""

import math
import time

from hil.devices.interlock import Interlock, Limit, Stopped
from hil.devices.operator import Permit
from hil.devices.vicon.stream import Pose
from hil.run.room.relay import Relay
from hil.spec.errors import RigError
from hil.spec.room import Vicon
from hil.spec.units import display
from hil.spec.vehicle import Vehicle

LONGEST_SILENCE = 0.5  # s, of the flight computer
_OLDEST_CURRENT = 2.5  # s, since many vehicles report it once a second
_MOST_IDLE_HEARTBEATS = 2  # of a computer that is alive, and so has had no IMU sample to answer
_THROTTLE_MEMORY = 0.5  # s, so that a brisk manoeuvre is not a breach
_STANDING_TILT = math.radians(15)
_STANDING_YAW = math.radians(45)
_FLOOR_SLACK = 0.05  # m


class Breach(Stopped):
    """The vehicle did something that the room forbids, as against the rig failing."""


def room_interlock(permit: Permit, room: Vicon) -> Interlock:
    low, high, limits = room.bounds.low._replace(z=-math.inf), room.bounds.high, room.limits
    current = {
        "the current": Limit("current", limits.current or math.inf),
        "the age of the current's last report": Limit("time", _OLDEST_CURRENT),
    }
    return Interlock(
        permit,
        {
            **{f"the position in {axis}": Limit("length", *ends) for axis, *ends in zip("xyz", high, low, strict=True)},
            "the tilt": Limit("angle", limits.tilt),
            "the speed": Limit("speed", limits.speed),
            "the throttle": Limit("ratio", limits.throttle),
            **(current if limits.current else {}),
            "the pose's age": Limit("time", limits.pose_age),
            "the flight computer's silence": Limit("time", LONGEST_SILENCE),
        },
    )


def tilt_of(pose: Pose) -> float:
    _, x, y, _ = pose.attitude
    return math.acos(max(1 - 2 * (x * x + y * y), -1.0))


def check_standing(pose: Pose, vehicle: Vehicle, room: Vicon, facing_x: bool) -> None:
    """The one moment at which the true pose is known, so wrong units and a flipped subject show."""
    height, stance, yaw = pose.position_world.z, vehicle.stance, float(pose.attitude.euler().z)
    seen = f"Vicon sees it {display(height, 'length')} up, and it stands {display(stance, 'length')} up"
    problem = ""
    if abs(height + room.origin.z) < 0.002 * (stance + abs(room.origin.z)) + 1e-4:
        problem = f"{seen}. The server may be sending metres for millimetres, or the subject's origin is on the floor"
    elif abs(height - stance) > _FLOOR_SLACK:
        problem = f"{seen}. Check that it is on the floor, the rig's 'origin', and the subject's origin and units"
    elif tilt_of(pose) > _STANDING_TILT:
        problem = (
            f"Vicon sees the vehicle tilted by {display(tilt_of(pose), 'angle')} on the floor. Check the subject's axes"
        )
    elif facing_x and abs(yaw) > _STANDING_YAW:
        problem = f"Vicon sees it facing {display(yaw, 'angle')} from +x. Its markers may be matched backwards"
    if problem:
        raise RigError(f"refusing to take off: {problem}")


class Guard:
    def __init__(self, interlock: Interlock, relay: Relay, vehicle: Vehicle) -> None:
        self._interlock, self._relay, self._vehicle = interlock, relay, vehicle
        self._throttle, self._looked_at = 0.0, time.monotonic()

    def _flying(self, now: float) -> dict[str, float]:
        relay, rotors = self._relay, len(self._vehicle.rotors)
        assert relay.tracker.latest
        throttle = sum(relay.commands[:rotors]) / (rotors * self._vehicle.motor.max_speed)
        self._throttle += (throttle - self._throttle) * min((now - self._looked_at) / _THROTTLE_MEMORY, 1.0)
        self._looked_at, pose = now, relay.tracker.latest.pose
        return {
            **{f"the position in {axis}": value for axis, value in zip("xyz", pose.position_world, strict=True)},
            "the tilt": tilt_of(pose),
            "the speed": relay.tracker.speed,
            "the throttle": self._throttle,
            **({} if relay.current is None else {"the current": relay.current}),
        }

    def check(self) -> None:
        """Raises Stopped, or Breach if it is the vehicle's doing."""
        relay, interlock, now = self._relay, self._interlock, time.monotonic()
        interlock.check()
        if cause := interlock.breach({"the pose's age": relay.pose_age}):
            interlock.trip(f"{relay.why_blind}: {cause}")
        elif cause := interlock.breach({"the flight computer's silence": now - relay.heard_at}):
            interlock.trip(relay.link_failure or cause)
        elif relay.armed and relay.idle_heartbeats > _MOST_IDLE_HEARTBEATS:
            interlock.trip("the flight computer runs, and commands nothing: its IMU has fallen silent")
        elif cause := interlock.breach({"the age of the current's last report": now - relay.current_at}):
            interlock.trip(cause)
        elif cause := interlock.breach(self._flying(now)):
            interlock.trip(cause)
            raise Breach(f"the interlock stopped the flight: {cause}")
        interlock.check()
