"""Where a recording cannot be believed: flips, frozen poses, blanks and gaps."""

import math

import numpy as np

from hil.maths.rotation import Quat

_FLIP = math.radians(80)  # from one sample to the next; a symmetric pattern of markers turns by 90° or 180°
_FLIP_WITHIN = 0.3  # s
_SAME_SIDE = math.radians(45)
_FROZEN_SAMPLES = 3
_FROZEN_JUMP = 0.01  # m
_FROZEN_SPEED = 0.1  # m/s
_GAP_PERIODS = 2.5


def turns(attitude: np.ndarray) -> np.ndarray:
    """The angle from each sample to the next."""
    return np.asarray(2 * np.arccos(np.minimum(abs((attitude[:, 1:] * attitude[:, :-1]).sum(axis=0)), 1)))


def unbroken(attitude: np.ndarray) -> np.ndarray:
    """With no change of sign between samples, so that it can be interpolated."""
    signs = np.cumprod(np.where((attitude[:, 1:] * attitude[:, :-1]).sum(axis=0) < 0, -1, 1))
    return np.asarray(attitude * np.append(1, signs))


def held_over_blanks(values: np.ndarray) -> np.ndarray:
    """Each blank filled with the value before it."""
    return values[np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values)), 0))]


def flipped(time: np.ndarray, attitude: np.ndarray) -> np.ndarray:
    """The samples at which a tracker had the body the wrong way round. What it had most of the time is right."""
    seen = np.flatnonzero(~np.isnan(attitude[0]))
    jumps = np.flatnonzero((turns(attitude[:, seen]) > _FLIP) & (np.diff(time[seen]) < _FLIP_WITHIN)) + 1
    wrong = np.zeros(len(time), bool)
    if not len(jumps):
        return wrong
    # Each stretch's turn from the first, in body axes, leaving out what the body really turned.
    offsets, sides = [Quat(1.0, 0.0, 0.0, 0.0)], [0]
    for jump in jumps:
        before, after = (Quat(*attitude[:, seen[i]]) for i in (jump - 1, jump))
        offset = offsets[sides[-1]] @ before.inverse() @ after
        alike = np.flatnonzero(abs(np.array(offsets) @ np.array(offset)) > math.cos(_SAME_SIDE / 2))
        sides.append(int(alike[0]) if len(alike) else len(offsets))
        offsets += [offset] * (not len(alike))
    side = np.repeat(sides, np.diff([0, *jumps, len(seen)]))
    wrong[seen] = side != np.bincount(side).argmax()
    return wrong


def frozen(time: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The samples at which a tracker repeated its last position, though the body was moving."""
    step = np.append(np.nan, np.linalg.norm(np.diff(position), axis=0))
    first, after = np.flatnonzero(np.diff(step == 0, prepend=False, append=False)).reshape(-1, 2).T
    speed = step / np.append(np.nan, np.diff(time))
    moving = (speed[first - 1] > _FROZEN_SPEED) | (np.append(step, 0)[after] > _FROZEN_JUMP)
    stale = moving & (after - first >= _FROZEN_SAMPLES)
    edges = np.zeros(len(time) + 1, int)
    edges[first[stale]], edges[after[stale]] = 1, -1
    return np.asarray(np.cumsum(edges)[:-1] > 0)


def period(time: np.ndarray) -> float:
    return float(np.median(np.diff(time))) if len(time) > 1 else math.inf


def gaps(time: np.ndarray) -> list[tuple[float, float]]:
    """Where samples are missing."""
    return [(float(time[i]), float(time[i + 1])) for i in np.flatnonzero(np.diff(time) > _GAP_PERIODS * period(time))]
