"""Logs of a rotor, a servo and a pendulum whose parameters are known. They share no code with the fits."""

import numpy as np
from scipy.signal import lfilter

from hil.identify.rotor import RotorLog

ROTOR = {
    "C_T": 8.9e-6,
    "C_M": 1.3e-7,
    "speed_constant": 930.0,
    "speed_offset": 60.0,
    "max_speed": 990.0,
    "lag": 0.03,
    "lag_down": 0.05,
    "delay": 0.012,
}
SWEEP = [0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 0.8, 0.65, 0.5, 0.6, 0.5, 0.6, 0.5, 0.35, 0.2, 0]


def coloured(random, count, memory):
    """Unit variance, with a memory of so many samples."""
    kept = np.exp(-1 / memory) if memory else 0.0
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.standard_normal(count + 1000))[1000:]


def rotor_log(seed=0, rate=200, throttles=SWEEP, hold=1.0, noise=1.0, memory=0.0, drift=0.0, swing=None):
    """`memory` is the noise's, in s. `drift` is the zero's random walk, in N per root second."""
    random = np.random.default_rng(seed)
    time = np.arange(round(len(throttles) * hold * rate)) / rate
    throttle = np.repeat(np.array(throttles, float), round(hold * rate))
    targets = [ROTOR["speed_offset"] + ROTOR["speed_constant"] * level if level else 0.0 for level in throttles]
    speed = np.full(len(time), targets[0])
    for i, size in enumerate(np.diff(targets), 1):
        since = np.maximum(time - i * hold - ROTOR["delay"], 0)
        if swing:
            frequency, damping = swing
            ringing = frequency * np.sqrt(1 - damping**2)
            phase = np.cos(ringing * since) + damping * frequency / ringing * np.sin(ringing * since)
            speed += size * (1 - np.exp(-damping * frequency * since) * phase)
        else:
            speed += size * (1 - np.exp(-since / ROTOR["lag" if size > 0 else "lag_down"]))

    def errors(size):
        return noise * size * coloured(random, len(time), memory * rate)

    def zero():
        return 0.3 + drift * np.cumsum(random.standard_normal(len(time))) / np.sqrt(rate)

    return RotorLog(
        time,
        throttle,
        np.where(speed > 1, speed + errors(3.0), 0.0),
        ROTOR["C_T"] * speed**2 + zero() + errors(0.05),
        -ROTOR["C_M"] * speed**2 + 0.015 * zero() + errors(0.001),
        16 - 0.5 * throttle,
    )
