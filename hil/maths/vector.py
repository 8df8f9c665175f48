"""Three-vectors and 3x3 matrices as tuples of scalars."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from hil.maths.scalar import TINY, Scalar, clip, minimum, sqrt


class Vec3(NamedTuple):
    x: Scalar
    y: Scalar
    z: Scalar

    def __add__(self, other: "Vec3") -> "Vec3":  # type: ignore[override]
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Vec3":
        return Vec3(-self.x, -self.y, -self.z)

    def __mul__(self, factor: Scalar) -> "Vec3":
        """Scale by a scalar, or axis by axis by another vector."""
        if isinstance(factor, Vec3):
            return Vec3(self.x * factor.x, self.y * factor.y, self.z * factor.z)
        return Vec3(self.x * factor, self.y * factor, self.z * factor)

    def __rmul__(self, factor: Scalar) -> "Vec3":
        return self * factor

    def __truediv__(self, divisor: Scalar) -> "Vec3":
        return self * (1.0 / divisor)

    def dot(self, other: "Vec3") -> Scalar:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: "Vec3") -> "Vec3":
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def norm(self) -> Scalar:
        # The offset keeps division by a length, and its gradient, finite at zero.
        return sqrt(self.dot(self) + TINY * TINY)

    def unit(self) -> "Vec3":
        return self / self.norm()

    def limited(self, length: Scalar) -> "Vec3":
        """The same direction, no longer than `length`."""
        return self * minimum(length / self.norm(), 1.0)

    def clipped(self, limits: "Vec3") -> "Vec3":
        return each(lambda value, limit: clip(value, -limit, limit), self, limits)

    def horizontal(self) -> "Vec3":
        return Vec3(self.x, self.y, 0.0)


# Without this, `array * vector` would turn the vector into an array.
Vec3.__array_ufunc__ = None  # type: ignore[attr-defined]

ZERO = Vec3(0.0, 0.0, 0.0)
ONES = Vec3(1.0, 1.0, 1.0)
UP = Vec3(0.0, 0.0, 1.0)


def each(function: Callable[..., Scalar], *vectors: Iterable[Scalar]) -> Vec3:
    """Apply a scalar function axis by axis."""
    return Vec3(*map(function, *vectors))


def total(vectors: Iterable[Vec3]) -> Vec3:
    return sum(vectors, start=ZERO)


class Mat3(NamedTuple):
    """Three rows."""

    x: Vec3
    y: Vec3
    z: Vec3

    def __matmul__(self, vector: Vec3) -> Vec3:
        return Vec3(self.x.dot(vector), self.y.dot(vector), self.z.dot(vector))

    def __add__(self, other: "Mat3") -> "Mat3":  # type: ignore[override]
        return Mat3(self.x + other.x, self.y + other.y, self.z + other.z)

    def scaled(self, factor: Scalar) -> "Mat3":
        return Mat3(self.x * factor, self.y * factor, self.z * factor)

    @property
    def T(self) -> "Mat3":
        return Mat3(*(Vec3(*column) for column in zip(*self, strict=True)))

    def diagonal(self) -> Vec3:
        return Vec3(self.x.x, self.y.y, self.z.z)

    def inverse(self) -> "Mat3":
        cofactors = Mat3(self.y.cross(self.z), self.z.cross(self.x), self.x.cross(self.y))
        return cofactors.T.scaled(1.0 / self.x.dot(cofactors.x))


def symmetric(diagonal: Vec3, xy: Scalar = 0.0, xz: Scalar = 0.0, yz: Scalar = 0.0) -> Mat3:
    return Mat3(Vec3(diagonal.x, xy, xz), Vec3(xy, diagonal.y, yz), Vec3(xz, yz, diagonal.z))
