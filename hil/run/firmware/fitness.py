"""Which scenarios firmware can fly as they are written."""

import re

from hil.run.station import Unfit
from hil.spec.cases import Case
from hil.spec.document import split_path
from hil.spec.firmware import Firmware
from hil.spec.model import value_at
from hil.spec.setpoints import targets


def _start_problem(case: Case, settings: Firmware) -> str | None:
    initial, first = case.scenario.initial, case.scenario.setpoint[0]
    varied = {part for path in case.varied for part in re.findall(r"^initial\.(\w+)", path)}
    given = varied | {key for key, value in initial if value != type(initial).model_fields[key].default}
    if given - ({"on_ground", "offset", "yaw"} if initial.on_ground else set()):
        return "it starts from an upset, and firmware must take off and fly to where a scenario starts"
    if first.roll or first.pitch or any(re.fullmatch(r"setpoint\.0\.(roll|pitch)", path) for path in case.varied):
        return "it starts tilted, and firmware starts from a level hover"
    if initial.on_ground and (settings.kind == "ardupilot" or settings.mode):
        who = "ArduCopter" if settings.kind == "ardupilot" else f"mode {settings.mode}"
        return f"it starts on the ground, and {who} cannot be made to take off along a setpoint"
    return None


def _setpoint_problem(case: Case, settings: Firmware, companion: bool) -> str | None:
    scenario = case.scenario
    poses = set(targets(scenario.setpoint))
    varies = any(re.match(r"setpoint\.[1-9]", path) for path in case.varied)
    on_a_path = any(point.path for point in scenario.setpoint)
    if settings.mode and not settings.follows_setpoints:
        if companion or len(poses) > 1 or varies or on_a_path or scenario.track == "attitude":
            return f"it needs setpoints followed, and the rig does not say that mode {settings.mode} follows_setpoints"
    elif scenario.track == "attitude" and settings.kind == "ardupilot" and not companion:
        moves = any(re.match(r"setpoint\.[1-9]\d*\.position", path) for path in case.varied)
        if moves or len({pose.position for pose in poses}) > 1:
            return "it commands an attitude and a change of height, and ArduCopter takes only one of them at a time"
    return None


def _sensor_problem(case: Case, settings: Firmware, companion: bool) -> str | None:
    """A companion reads the vehicle's sensors itself."""
    unread = ["imu.rate"] + ["ahrs", "gauge_noise", *["mocap"] * (settings.position == "gps")] * (not companion)
    for part in unread:
        path = split_path(f"sensors.{part}")
        if part == "ahrs" and not case.vehicle.sensors.ahrs:
            continue
        varies = any(varied.startswith(f"actual.sensors.{part}") for varied in case.varied)
        if varies or value_at(case.scenario.actual, path) != value_at(case.vehicle, path):
            return f"it changes sensors.{part}, which would not reach the firmware"
    return None


def _fault_problem(case: Case, settings: Firmware, companion: bool) -> str | None:
    unread = {"ahrs", "tank_gauge", *["mocap", "pose_jump"] * (settings.position == "gps")}
    if not companion and (lost := unread & {event.action for event in case.scenario.events}):
        return f"its '{min(lost)}' fault is of a sensor that the firmware does not read"
    return None


def check_scenario(case: Case, settings: Firmware, companion: bool) -> None:
    """Raises Unfit."""
    if case.scenario.switches:
        raise Unfit("it hands over between policy and baseline, and firmware flies a whole trial or none of it")
    if case.scenario.has_link_faults:
        raise Unfit("its link faults are for the line between a vehicle and its flight computer, and firmware has none")
    problem = _start_problem(case, settings) or _setpoint_problem(case, settings, companion)
    if problem := problem or _sensor_problem(case, settings, companion) or _fault_problem(case, settings, companion):
        raise Unfit(problem)
