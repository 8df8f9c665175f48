"""What ArduPilot's parameters say about its outputs."""

from collections.abc import Mapping

import numpy as np

_MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))  # SERVOn_FUNCTION of motors 1 to 12


def motor_commands(parameters: Mapping[str, float], pulses: Mapping[int, np.ndarray]) -> np.ndarray | None:
    """From each output's pulses in µs. None unless the parameters say which are motors, and their range."""
    outputs = {parameters.get(f"SERVO{number}_FUNCTION", 0): number for number in pulses}
    motors = [pulses[outputs[function]] for function in _MOTOR_FUNCTIONS if function in outputs]
    # Before 4.1, zeros mean the throttle stick's range.
    low, high = (parameters.get(f"MOT_PWM_{end}") or parameters.get(f"RC3_{end}", 0) for end in ("MIN", "MAX"))
    if not motors or not 0 < low < high:
        return None
    # The mixer never commands more than MOT_SPIN_MAX, so that is where a motor saturates.
    return np.asarray(np.clip((np.array(motors) - low) / ((high - low) * (parameters.get("MOT_SPIN_MAX") or 1)), 0, 1))
