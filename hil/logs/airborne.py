"""When a vehicle was in flight, for files that do not say."""

import numpy as np

from hil.logs.glitches import held_over_blanks
from hil.logs.log import Series

_CLEAR_OF_FLOOR = 0.15  # m


def inferred(series: dict[str, Series]) -> tuple[Series | None, str]:
    """A vehicle that should be flying and is not still counts, or its worst moments would go ungraded."""
    if "motor_command" in series:
        time, commands = series["motor_command"]
        return (time, held_over_blanks(np.fmax.reduce(commands)) > 0), "a motor running"
    if "position" not in series or np.isnan(series["position"][1][2]).all():
        return None, "nothing: the file has no height and no motor commands"
    time, position = series["position"]
    height = held_over_blanks(position[2])
    floor = min(float(np.nanmin(height)), 0.0)
    if "position_setpoint" in series:
        asked_at, asked = series["position_setpoint"]
        height = np.fmax(height, np.interp(time, asked_at, asked[2]))
    return (time, height > floor + _CLEAR_OF_FLOOR), "a height, or a height setpoint, over 15 cm"


def flagged(time: np.ndarray, flag: np.ndarray) -> Series:
    return time, np.nan_to_num(held_over_blanks(flag)) != 0
