"""Hamilton quaternions, scalar first, that turn body axes into world axes."""

from typing import NamedTuple

from hil.maths.scalar import Scalar, atan2, cos, sign, sin, sqrt
from hil.maths.vector import Mat3, Vec3


class Quat(NamedTuple):
    w: Scalar
    x: Scalar
    y: Scalar
    z: Scalar

    def __matmul__(self, other: "Quat") -> "Quat":
        w, x, y, z = self
        return Quat(
            w * other.w - x * other.x - y * other.y - z * other.z,
            w * other.x + x * other.w + y * other.z - z * other.y,
            w * other.y - x * other.z + y * other.w + z * other.x,
            w * other.z + x * other.y - y * other.x + z * other.w,
        )

    @property
    def vector(self) -> Vec3:
        return Vec3(self.x, self.y, self.z)

    def inverse(self) -> "Quat":
        return Quat(self.w, -self.x, -self.y, -self.z)

    def scaled(self, factor: Scalar) -> "Quat":
        return Quat(*(part * factor for part in self))

    def unit(self) -> "Quat":
        return self.scaled(1.0 / sqrt(self.w * self.w + self.vector.dot(self.vector)))

    def shortest(self) -> "Quat":
        """The same rotation with w >= 0."""
        return self.scaled(sign(self.w))

    def matrix(self) -> Mat3:
        w, x, y, z = self
        x2, y2, z2 = x + x, y + y, z + z
        return Mat3(
            Vec3(1.0 - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2),
            Vec3(x * y2 + w * z2, 1.0 - x * x2 - z * z2, y * z2 - w * x2),
            Vec3(x * z2 - w * y2, y * z2 + w * x2, 1.0 - x * x2 - y * y2),
        )

    def rotation_vector(self) -> Vec3:
        """Axis times angle, the short way round. atan2 keeps small angles that acos would lose."""
        length = self.vector.norm()
        return self.vector * (2.0 * sign(self.w) * atan2(length, abs(self.w)) / length)

    def euler(self) -> Vec3:
        """Roll, pitch and yaw, with R = Rz(yaw) Ry(pitch) Rx(roll)."""
        rows = self.matrix()
        return Vec3(
            atan2(rows.z.y, rows.z.z),
            atan2(-rows.z.x, Vec3(0.0, rows.z.y, rows.z.z).norm()),
            atan2(rows.y.x, rows.x.x),
        )

    def nudged(self, turn_body: Vec3) -> "Quat":
        """Turned by a small rotation vector, to third order and without trigonometry."""
        squared = turn_body.dot(turn_body)
        return self @ Quat(1.0 - 0.125 * squared, *(turn_body * (0.5 - squared * (1.0 / 48.0))))


LEVEL = Quat(1.0, 0.0, 0.0, 0.0)


def from_euler(roll: Scalar, pitch: Scalar, yaw: Scalar) -> Quat:
    about_x = Quat(cos(0.5 * roll), sin(0.5 * roll), 0.0, 0.0)
    about_y = Quat(cos(0.5 * pitch), 0.0, sin(0.5 * pitch), 0.0)
    about_z = Quat(cos(0.5 * yaw), 0.0, 0.0, sin(0.5 * yaw))
    return about_z @ about_y @ about_x


def from_thrust_axis(axis_world: Vec3, yaw: Scalar) -> Quat:
    """The attitude with this yaw whose body z lies along `axis_world`."""
    forward = axis_world.x * cos(yaw) + axis_world.y * sin(yaw)
    left = axis_world.y * cos(yaw) - axis_world.x * sin(yaw)
    roll = atan2(-left, Vec3(forward, 0.0, axis_world.z).norm())
    return from_euler(roll, atan2(forward, axis_world.z), yaw)
