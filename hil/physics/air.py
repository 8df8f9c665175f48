"""What the air does: drag, ground effect, gusts, turbulence and a fan's jet."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hil.maths.scalar import Scalar, clip, cos, exp, log, maximum, minimum, sqrt
from hil.maths.vector import UP, Vec3, total

AIR_DENSITY = 1.225
_FOOT = 0.3048
_FAN_INTENSITY = 0.25


def body_drag(airspeed: Vec3, drag_area: Scalar) -> Vec3:
    return airspeed * (-0.5 * AIR_DENSITY * drag_area * airspeed.norm())


def ground_gain(
    height: Scalar,
    radius: Scalar,
    neighbours_squared: Sequence[Scalar],
    body_lift: Scalar,
    upness: Scalar = 1.0,
    advance: Scalar = 0.0,
) -> Scalar:
    """One rotor's thrust over its thrust in free air (Cheeseman and Bennett; Sanchez-Cuevas et al.).

    `neighbours_squared` are the squared distances to the other hubs, `upness` the world z of the
    thrust axis, and `advance` the horizontal airspeed over the induced velocity.
    """
    z = maximum(height, 0.5 * radius)

    def image(distance_squared: Scalar) -> Scalar:
        slant_squared = distance_squared + 4.0 * z * z
        return radius * radius * z / (slant_squared * sqrt(slant_squared))

    widest: Scalar = 0.0
    cushion = 0.5 * image(0.0)
    for distance_squared in neighbours_squared:
        cushion = cushion + 0.5 * image(distance_squared)
        widest = maximum(distance_squared, widest)
    cushion = minimum(cushion + 2.0 * body_lift * image(widest), 0.4) / (1.0 + advance * advance)
    facing = maximum(upness, 0.0)
    return 1.0 / (1.0 - cushion * facing * facing)


def gust_shape(elapsed: Scalar, duration: Scalar) -> Scalar:
    """One minus cosine: 0 at both ends and 1 in the middle."""
    return 0.5 - 0.5 * cos(math.tau * clip(elapsed / duration, 0.0, 1.0))


def wander(state: Scalar, steps: Scalar, draw: Scalar) -> Scalar:
    """First-order noise of unit variance, `steps` time constants later. Exact for any step."""
    kept = exp(-steps)
    return kept * state + sqrt(maximum(1.0 - kept * kept, 0.0)) * draw


def dryden_scales(height: Scalar, wind_at_20_feet: Scalar) -> tuple[Vec3, Vec3]:
    """Length scales and standard deviations along, across and up (MIL-F-8785C, low altitude)."""
    feet = clip(height / _FOOT, 10.0, 1000.0)
    log_k = log(0.177 + 0.000823 * feet)
    length, vertical = feet * _FOOT, 0.1 * wind_at_20_feet
    long, horizontal = length * exp(-1.2 * log_k), vertical * exp(-0.4 * log_k)
    return Vec3(long, long, length), Vec3(horizontal, horizontal, vertical)


class Dryden(NamedTuple):
    """Filter states, each of unit variance."""

    along: Scalar
    across: tuple[Scalar, Scalar]
    up: tuple[Scalar, Scalar]


def dryden_start(draws: Sequence[Scalar]) -> Dryden:
    """A sample of the filters' steady state, from five normal draws."""
    a, b, c, d, e = draws
    root_half = math.sqrt(0.5)
    return Dryden(a, (b, root_half * (b + c)), (d, root_half * (d + e)))


def dryden_step(state: Dryden, lengths: Vec3, travel: Scalar, draws: Sequence[Scalar]) -> Dryden:
    """The filters after `travel` metres of air have gone by, from three normal draws."""

    def twice(pair: tuple[Scalar, Scalar], steps: Scalar, draw: Scalar) -> tuple[Scalar, Scalar]:
        first = wander(pair[0], steps, draw)
        kept = exp(-steps)
        return first, kept * pair[1] + (1.0 - kept) * math.sqrt(0.5) * (pair[0] + first)

    return Dryden(
        wander(state.along, travel / lengths.x, draws[0]),
        twice(state.across, travel / lengths.y, draws[1]),
        twice(state.up, travel / lengths.z, draws[2]),
    )


def dryden_wind(state: Dryden, deviations: Vec3, along_world: Vec3) -> Vec3:
    def shaped(pair: tuple[Scalar, Scalar]) -> Scalar:
        # (1 + sqrt(3) T s) / (1 + T s)^2 as partial fractions, scaled to unit variance.
        return math.sqrt(1.5) * pair[0] + 0.5 * (1.0 - math.sqrt(3.0)) * pair[1]

    return (
        along_world * (deviations.x * state.along)
        + UP.cross(along_world) * (deviations.y * shaped(state.across))
        + UP * (deviations.z * shaped(state.up))
    )


class Fan(NamedTuple):
    position_world: Vec3
    direction_world: Vec3
    speed: Scalar
    diameter: Scalar


class Jet(NamedTuple):
    speed: Scalar
    half_width: Scalar
    eddy_rate: Scalar  # one over the eddies' time constant


def jet(fan: Fan, point_world: Vec3) -> Jet:
    """A round jet's mean flow at a point (Pope, Turbulent Flows, chapter 5)."""
    offset = point_world - fan.position_world
    axial = offset.dot(fan.direction_world)
    radial = offset - fan.direction_world * axial
    centre = fan.speed * minimum(5.8 * fan.diameter / maximum(axial, 1e-3), 1.0)
    half_width = maximum(0.094 * axial, 0.545 * fan.diameter)
    profile = exp(-math.log(2.0) * radial.dot(radial) / (half_width * half_width))
    return Jet(centre * profile * clip(axial * 1e3, 0.0, 1.0), half_width, centre / half_width)


def correlated(eddies: Sequence[Vec3], hubs: Sequence[Vec3], length: Scalar) -> list[Vec3]:
    """Independent eddies mixed, by a Cholesky factor, to correlate as exp(-distance / length)."""
    factor: list[list[Scalar]] = []
    for i, hub in enumerate(hubs):
        row: list[Scalar] = []
        for j in range(i):
            shared = exp(-(hub - hubs[j]).norm() / length) - sum(row[k] * factor[j][k] for k in range(j))
            row.append(shared / factor[j][j])
        factor.append([*row, sqrt(maximum(1.0 - sum(value * value for value in row), 1e-6))])
    return [total(eddy * weight for eddy, weight in zip(eddies, row, strict=False)) for row in factor]


def fan_wind(fan: Fan, point_world: Vec3, eddy: Vec3) -> Vec3:
    return (fan.direction_world + eddy * _FAN_INTENSITY) * jet(fan, point_world).speed
