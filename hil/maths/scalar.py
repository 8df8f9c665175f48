"""The operations, beyond arithmetic, that equations may use.

A scalar is one number per vehicle: a float, a NumPy array, a torch tensor or a traced symbol.
Equations never branch on one; they choose with `where`.
"""

import math
import sys
from typing import Any, TypeAlias

import numpy as np

Scalar: TypeAlias = Any

GRAVITY = 9.81
TINY = 1e-12


def _apply(name: str, *arguments: Scalar) -> Scalar:
    for value in arguments:
        if hasattr(value, "elementwise"):
            return value.elementwise(name, *arguments)
        if hasattr(value, "requires_grad"):
            return _apply_in_torch(name, arguments, value.device)
    return getattr(np, name)(*arguments)[()]


def _apply_in_torch(name: str, arguments: tuple[Scalar, ...], device: Any) -> Scalar:
    torch = sys.modules["torch"]
    # Left to itself, torch would round a constant to float32 beside a float64 tensor.
    precision = next((a.dtype for a in arguments if torch.is_tensor(a) and a.is_floating_point()), None)
    tensors = (torch.as_tensor(a, dtype=precision if isinstance(a, float) else None, device=device) for a in arguments)
    return getattr(torch, name)(*tensors)


def sqrt(x: Scalar) -> Scalar:
    return _apply("sqrt", x)


def exp(x: Scalar) -> Scalar:
    return _apply("exp", x)


def log(x: Scalar) -> Scalar:
    return _apply("log", x)


def sin(x: Scalar) -> Scalar:
    return _apply("sin", x)


def cos(x: Scalar) -> Scalar:
    return _apply("cos", x)


def atan2(y: Scalar, x: Scalar) -> Scalar:
    return _apply("atan2", y, x)


def floor(x: Scalar) -> Scalar:
    return _apply("floor", x)


def where(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    return _apply("where", condition, if_true, if_false)


def minimum(x: Scalar, limit: Scalar) -> Scalar:
    """The smaller of the two. A NaN in `x` comes through, so that a limit never hides one."""
    return where(limit < x, limit, x)


def maximum(x: Scalar, limit: Scalar) -> Scalar:
    """The larger of the two. A NaN in `x` comes through."""
    return where(limit > x, limit, x)


def clip(x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return minimum(maximum(x, low), high)


def sign(x: Scalar) -> Scalar:
    """-1 below zero, otherwise 1."""
    return where(x < 0.0, -1.0, 1.0)


def tanh(x: Scalar) -> Scalar:
    decay = exp(-2.0 * abs(x))
    return sign(x) * (1.0 - decay) / (1.0 + decay)


def quantise(x: Scalar, step: Scalar) -> Scalar:
    """As a sensor rounds. In a trace, the gradient passes through as if it had not."""
    steps = x / step + 0.5
    return (steps.elementwise("coarsen", steps) if hasattr(steps, "elementwise") else floor(steps)) * step


def wrap(angle: Scalar) -> Scalar:
    """The same angle within [-pi, pi)."""
    return angle - floor(angle / math.tau + 0.5) * math.tau
