"""Whether HITL fits a serial line. Both directions run at once, so the fuller one decides."""

from hil.devices.autopilots.px4_hitl import OUTPUT_RATE, Px4Hitl
from hil.run.station import Finding
from hil.run.traffic import BITS_PER_BYTE, USUAL_BAUDS

_SENSORS, _POSE, _SETPOINT, _OUTPUTS = 77, 51, 65, 93  # bytes to a frame, at most
_TELEMETRY = 3000  # bytes a second
_USABLE_UP = 0.8
_USABLE_DOWN = 0.5  # PX4's own limit, where MAV_n_RATE is 0


def of_line(baud: int, step_rate: float, setpoint_rate: float) -> Finding:
    up = _SENSORS * step_rate + _POSE / Px4Hitl.mocap_period + _SETPOINT * setpoint_rate
    down = _OUTPUTS * OUTPUT_RATE + _TELEMETRY
    least = BITS_PER_BYTE * max(up / _USABLE_UP, down / _USABLE_DOWN)
    seen = f"{up / 1e3:.1f} kB/s go to the board and {down / 1e3:.1f} kB/s come back, at {baud} baud"
    enough = next(usual for usual in USUAL_BAUDS if usual >= least)
    return Finding("bandwidth", baud >= least, seen, f"Use {enough} baud or more." * (baud < least))
