"""exp, log and trigonometry from operations that SIMD units have, to float32 precision.

LLVM would call the C library once per lane, which costs more than the rest of the physics.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from hil.maths.scalar import Scalar, clip, floor, maximum, minimum, sign, where, wrap

_LN2 = math.log(2.0)
_MANTISSA = 2**23


def _fit(function: Callable[[np.ndarray], np.ndarray], degree: int, low: float, high: float) -> list[float]:
    return list(Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial).coef[::-1])


# The odd functions are fitted as f(x) / x against x squared, which keeps small values exact.
_EXP2 = _fit(np.exp2, 6, 0.0, 1.0)
_SINE = _fit(lambda s: np.sin(np.sqrt(s)) / np.sqrt(s), 4, 0.0, math.pi**2 / 4)
_ARCTANGENT = _fit(lambda s: np.arctan(np.sqrt(s)) / np.sqrt(s), 8, 0.0, 1.0)
_ARTANH = _fit(lambda s: np.arctanh(np.sqrt(s)) / np.sqrt(s), 4, 0.0, 1 / 9)


def _polynomial(coefficients: list[float], x: Scalar) -> Scalar:
    result: Scalar = coefficients[0]
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


def _odd(coefficients: list[float], x: Scalar) -> Scalar:
    return x * _polynomial(coefficients, x * x)


def exp(x: Scalar) -> Scalar:
    power = clip(x / _LN2, -126.0, 127.0)
    whole = floor(power)
    two_to_the_whole = x.elementwise("to_bits", (whole + 127.0) * _MANTISSA)
    return _polynomial(_EXP2, power - whole) * two_to_the_whole


def log(x: Scalar) -> Scalar:
    """For positive x only."""
    exponent = x.elementwise("from_bits", x.elementwise("shift_right", x, "23"))
    fraction = x * x.elementwise("to_bits", (253.0 - exponent) * _MANTISSA)  # in [0.5, 1)
    return (exponent - 126.0) * _LN2 + 2.0 * _odd(_ARTANH, (fraction - 1.0) / (fraction + 1.0))


def sin(x: Scalar) -> Scalar:
    angle = wrap(x)
    return _odd(_SINE, maximum(minimum(angle, math.pi - angle), -math.pi - angle))


def cos(x: Scalar) -> Scalar:
    return _odd(_SINE, 0.5 * math.pi - abs(wrap(x)))


def atan2(y: Scalar, x: Scalar) -> Scalar:
    steep = abs(y) > abs(x)
    small, large = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    angle = _odd(_ARCTANGENT, small / maximum(large, 1e-30))
    angle = where(steep, 0.5 * math.pi - angle, angle)
    return sign(y) * where(x < 0.0, math.pi - angle, angle)


EXPANSIONS: dict[str, Callable[..., Scalar]] = {"exp": exp, "log": log, "sin": sin, "cos": cos, "atan2": atan2}
