"""Counter-based noise inside compiled kernels: Threefry-2x32 with 20 rounds (Salmon et al. 2011).

A draw is a function of the trial's key, the source's name and the sample's number alone. Policy
and baseline therefore meet the same noise, whatever their rates, batch or worker.
"""

import math
import zlib
from typing import NamedTuple

from hil.maths.scalar import Scalar, cos, log, sin, sqrt
from hil.maths.vector import Vec3

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = 0x1BD11BDA
_EXACT_BITS = 24  # the most that a float32 holds exactly


class Key(NamedTuple):
    low: Scalar
    high: Scalar


def key_of(seed: Scalar) -> Key:
    """From the low 48 bits of an integer seed."""
    return Key(seed % 2**_EXACT_BITS, (seed >> _EXACT_BITS) % 2**_EXACT_BITS)


def threefry(key: Key, counter: Scalar, stream: int) -> tuple[Scalar, Scalar]:
    """Two random words, as the bits of two lanes."""
    do = counter.elementwise
    keys = [do("to_bits", key.low), do("to_bits", key.high)]
    keys.append(do("xor_constant", do("xor_words", *keys), str(_PARITY)))
    first = do("add_words", do("to_bits", counter), keys[0])
    second = do("add_constant", keys[1], str(stream))
    for round_ in range(20):
        first = do("add_words", first, second)
        second = do("xor_words", do("rotate_left", second, str(_ROTATIONS[round_ % 8])), first)
        if round_ % 4 == 3:
            injection = round_ // 4 + 1
            first = do("add_words", first, keys[injection % 3])
            second = do("add_words", second, do("add_constant", keys[(injection + 1) % 3], str(injection)))
    return first, second


def uniforms(key: Key, source: str, sample: Scalar, count: int) -> list[Scalar]:
    """Draws from the open interval (0, 1)."""
    do, name = sample.elementwise, zlib.crc32(source.encode())
    words = [word for pair in range(-(-count // 2)) for word in threefry(key, sample, (name + pair) % 2**31)]
    return [(do("from_bits", do("shift_right", word, "9")) + 0.5) / 2**23 for word in words[:count]]


def normals(key: Key, source: str, sample: Scalar, count: int) -> list[Scalar]:
    draws = uniforms(key, source, sample, count + count % 2)
    result = []
    for size, turn in zip(draws[::2], draws[1::2], strict=True):
        radius = sqrt(abs(2.0 * log(size)))
        result += [radius * cos(math.tau * turn), radius * sin(math.tau * turn)]
    return result[:count]


def normal_vectors(key: Key, source: str, sample: Scalar, count: int) -> list[Vec3]:
    draws = normals(key, source, sample, 3 * count)
    return [Vec3(*draws[i : i + 3]) for i in range(0, len(draws), 3)]
