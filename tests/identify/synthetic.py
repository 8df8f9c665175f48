"""Logs of a rotor, a servo and a pendulum whose parameters are known. They share no code with the fits."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

from hil.identify.rotor import RotorLog
from hil.identify.servo import ServoLog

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


SERVO = {"frequency": 76.0, "damping": 0.7, "rate_limit": 8.0, "delay": 0.008}
SMALL_AND_LARGE = [0, 0.1, 0, -0.1, 0, 1.0, 0, -0.6, 0.2, 0.1]


@cache
def _servo_motion(targets, hold):
    fine, angle, rate, angles = 10_000, 0.0, 0.0, []
    frequency, damping, limit, delay = SERVO.values()

    def accelerated(rate, error, drag, dt):
        return min(max(rate + (frequency**2 * error - 2 * damping * frequency * drag) * dt, -limit), limit)

    for i in range(round(len(targets) * hold * fine)):
        target = targets[max(int(((i + 0.5) / fine - delay) / hold), 0)]
        angles.append(angle)
        middle = accelerated(rate, target - angle, rate, 0.5 / fine)
        rate = accelerated(rate, target - angle - 0.5 * rate / fine, middle, 1 / fine)
        angle += middle / fine
    return np.arange(len(angles)) / fine, np.array(angles)


def servo_log(seed=0, rate=500, targets=SMALL_AND_LARGE, hold=0.6, memory=0.0):
    """The command is a pulse width, and the encoder's zero is off."""
    command = np.repeat(1500 + 400 * np.array(targets), round(hold * rate))
    time = np.arange(len(command)) / rate
    errors = 0.001 * coloured(np.random.default_rng(seed), len(time), memory * rate)
    return ServoLog(time, command, np.interp(time, *_servo_motion(tuple(targets), hold)) + 0.3 + errors)


def swing_log(seed=0, period=1.5, duration=40.0, memory=0.0):
    """At rest, twisted and held, then let go at 3 s."""
    time = np.arange(0, duration, 0.02)
    free, decay = np.maximum(time - 3, 0), 0.03
    twist = (
        4
        * np.clip(time - 1, 0, 1)
        * np.exp(-decay * free)
        * np.cos(np.sqrt((2 * np.pi / period) ** 2 - decay**2) * free)
    )
    return time, 30 + 0.005 * time + twist + 0.1 * coloured(np.random.default_rng(seed), len(time), memory * 50)


def save(file, columns):
    np.savetxt(
        file,
        np.column_stack(list(columns.values())),
        "%.9g",
        ",",
        header=",".join(columns),
        comments="",
        encoding="utf-8",
    )
    return file
