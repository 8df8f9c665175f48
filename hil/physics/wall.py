"""What an upright wall does to a rotor near it. There is no accepted formula, so this is a stress case only."""

from typing import NamedTuple

from hil.maths.scalar import Scalar, maximum, sqrt
from hil.maths.vector import Vec3

_PULL, _LOSS = 0.03, 0.02  # shares of the thrust, with the hub one radius away


class Plane(NamedTuple):
    toward_world: Vec3  # of unit length, from the free side into the wall
    offset: Scalar  # from the world's origin, along that

    def distance(self, point_world: Vec3) -> Scalar:
        return self.offset - self.toward_world.dot(point_world)


def wall_effect(distance: Scalar, radius: Scalar) -> tuple[Scalar, Scalar]:
    """The pull toward the wall and the thrust lost, as shares of the thrust of a rotor whose hub is this far off."""
    nearness = radius / maximum(distance, radius)
    return _PULL * nearness * nearness, _LOSS * nearness * nearness


def tip_clearance(wall: Plane, hub_world: Vec3, axis_world: Vec3, radius: Scalar) -> Scalar:
    facing = wall.toward_world.dot(axis_world)
    return wall.distance(hub_world) - radius * sqrt(maximum(1.0 - facing * facing, 0.0))
