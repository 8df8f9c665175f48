"""Brings motion capture onto a log's clock and into its frame, to stand as the truth.

Both frames have gravity along z, so they differ by a heading and a shift. Time and heading are fitted to the
displacements over a fraction of a second, which an estimate's slow drift leaves alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hil.flight import Channel
from hil.logs.glitches import period, unbroken
from hil.logs.log import Log, Series
from hil.maths.rotation import Quat, from_euler
from hil.spec.errors import InputError, Place, shown

_SPAN = 0.3  # s, of each displacement
_GRID = 0.02  # s, of the first search
_LONGEST = 4 * 3600  # s
_SHARED = 0.5  # of the motion of the file that has less, which the two must have in common
_WORST_MISFIT = 0.1  # of the displacements' energy
_RIVAL = 2.0  # times the best misfit, which every other offset must exceed
_MOST_MOVES = 50_000
_BLOCKS = 12  # whose errors count as independent
_OFFSET_WITHIN = 0.005  # s, at two standard errors
_HEADING_WITHIN = 0.02  # m at the flight's edge, likewise
_SCALE_WITHIN = 0.2


class Alignment(NamedTuple):
    offset: float  # s: the log's time, less the capture's, each counted from its first sample
    offset_error: float  # one standard error
    heading: float  # rad, from the capture's frame to the log's
    shift: tuple[float, ...]  # m, after that turn
    residual: float  # m RMS between the estimate and the truth
    mounting: float | None  # rad between the captured body's axes and the vehicle's


class _Undetermined(Exception):
    pass


def _series(log: Log, name: str) -> Series:
    time, values = log.flight.channels[name]
    return time, values[:, :, 0]


def _at(series: Series, time: np.ndarray, usual: float | None = None) -> np.ndarray:
    """NaN outside the series, and in its gaps. `usual` is its period, if that is known."""
    stamps, values = series
    after = np.searchsorted(stamps, time).clip(1, len(stamps) - 1)
    width = stamps[after] - stamps[after - 1]
    share = (time - stamps[after - 1]) / width
    blended = values[:, after - 1] * (1 - share) + values[:, after] * share
    return np.where((share >= 0) & (share <= 1) & (width < 3.5 * (usual or period(stamps))), blended, np.nan)


def _correlated(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The sum of ours[i + lag] * conj(theirs[i]), for lags from 1 - len(theirs)."""
    count = len(ours) + len(theirs) - 1
    size = 1 << count.bit_length()
    return np.asarray(np.fft.ifft(np.fft.fft(ours, size) * np.fft.fft(theirs[::-1].conj(), size))[:count])


def _rough_offset(estimate: Series, truth: Series) -> float:
    moves = []
    for series in (estimate, truth):
        if not _SPAN < series[0][-1] - series[0][0] < _LONGEST:
            raise _Undetermined("one of them is too short, or its clock is damaged")
        grid = np.arange(series[0][0], series[0][-1], _GRID)
        move = _at(series, grid + _SPAN) - _at(series, grid)
        seen = np.isfinite(move).all(axis=0)
        x, y, z = np.where(seen, move, 0)
        moves.append((x + 1j * y, z, x * x + y * y + z * z, seen.astype(float)))
    (flat, up, energy, seen), (their_flat, their_up, their_energy, their_seen) = moves
    ours, theirs = _correlated(energy, their_seen).real, _correlated(seen, their_energy).real
    alike = 2 * (abs(_correlated(flat, their_flat)) + _correlated(up, their_up).real)
    enough = np.minimum(ours, theirs) > max(_SHARED * min(energy.sum(), their_energy.sum()), 1e-6)
    misfit = np.where(enough, 1 - alike / np.maximum(ours + theirs, 1e-12), 1.0)
    best = int(misfit.argmin())
    if misfit[best] > _WORST_MISFIT:
        raise _Undetermined("their motions do not match at any offset. Check the flight, body, units and up axis")
    if abs(np.sqrt(theirs[best] / ours[best]) - 1) > _SCALE_WITHIN:
        raise _Undetermined(f"it moves {np.sqrt(theirs[best] / ours[best]):.2g} times as far. Check its units")
    # The grid alone leaves a misfit, by which a rival may look worse than it is.
    floor = max(misfit[max(best - 1, 0) : best + 2].min(), np.ptp(misfit[max(best - 1, 0) : best + 2]) / 3, 1e-9)
    rivals = np.flatnonzero(misfit < _RIVAL * floor)
    if (abs(rivals - best) * _GRID > _SPAN).any():
        raise _Undetermined("the motion repeats itself, so several offsets fit. Record the take-off in both")
    return float((best - len(their_up) + 1) * _GRID + estimate[0][0] - truth[0][0])


def _turned(points: np.ndarray, heading: float) -> np.ndarray:
    flat = (points[0] + 1j * points[1]) * np.exp(1j * heading)
    return np.array([flat.real, flat.imag, points[2]])


class _Fit(NamedTuple):
    offset: float
    turn: np.ndarray  # a matrix, from the capture's axes to the log's
    errors: np.ndarray  # standard errors of the offset, and of the turn about each free axis


def _displacements(points: np.ndarray, lag: int) -> np.ndarray:
    return np.asarray(points[:, lag:] - points[:, :-lag])


def _rotations(attitude: np.ndarray, lag: int) -> np.ndarray:
    """In body axes."""
    return np.array((Quat(*attitude[:, :-lag]).inverse() @ Quat(*attitude[:, lag:])).rotation_vector())


def _best_turn(ours: np.ndarray, theirs: np.ndarray, free: int) -> np.ndarray:
    """Kabsch's, about z alone or about all three axes."""
    turn, size = np.eye(3), 2 if free == 1 else 3
    left, _, right = np.linalg.svd(ours[:size] @ theirs[:size].T)
    left[:, -1] *= np.linalg.det(left @ right)
    turn[:size, :size] = left @ right
    return turn


def _fit(name: str, estimate: Series, truth: Series, rough: float) -> _Fit:
    from scipy.optimize import minimize_scalar  # slow to import, and most logs come without motion capture

    # The slower of the two is taken at its own samples, because interpolating it would cut its corners.
    if (usual := period(truth[0])) > 1.5 * period(estimate[0]):
        reverse = _fit(name, truth, estimate, -rough)
        return _Fit(-reverse.offset, reverse.turn.T, reverse.errors)
    moves_of, free = (_displacements, 1) if name == "position" else (_rotations, 3)
    time, lag = estimate[0], max(round(_SPAN / period(estimate[0])), 1)
    every = min(-(-len(time) // _MOST_MOVES), lag)  # moves that overlap add little but time
    time, lag = time[::every], round(lag / every)

    def theirs(offset: float) -> np.ndarray:
        return moves_of(_at(truth, time - offset, usual), lag)

    moves, reach = moves_of(estimate[1][:, ::every], lag), 3 * _GRID
    kept = np.isfinite(moves + sum(theirs(rough + step) for step in np.linspace(-reach, reach, 13))).all(axis=0)
    if kept.sum() < 2 * _BLOCKS:
        return _Fit(rough, np.eye(3), np.full(2, np.inf))
    moves = moves[:, kept]

    def seen(offset: float) -> np.ndarray:
        return np.asarray(np.nan_to_num(theirs(offset)[:, kept]))

    def misfit(offset: float) -> float:
        other = seen(offset)
        return float(((moves - _best_turn(moves, other, free) @ other) ** 2).sum())

    offset = float(minimize_scalar(misfit, bounds=(rough - reach, rough + reach), options={"xatol": 1e-5}).x)
    turn = _best_turn(moves, seen(offset), free)
    moved, pace = turn @ seen(offset), turn @ (seen(offset + _GRID) - seen(offset - _GRID)) / (2 * _GRID)
    slopes = np.array([pace, *(np.cross(axis, moved, axisb=0, axisc=0) for axis in np.eye(3)[-free:])])
    inverse = np.linalg.inv(np.einsum("aij,bij->ab", slopes, slopes) + 1e-12 * np.eye(len(slopes)))
    pulls = (slopes * (moves - moved)).sum(axis=1)
    blocks = np.array([block.sum(axis=1) for block in np.array_split(pulls, _BLOCKS, axis=1)])
    # From the scatter between blocks, unless even independent errors would give more.
    variances = np.maximum(((blocks @ inverse) ** 2).sum(axis=0), np.diag(inverse) * misfit(offset) / moved.size)
    # Where there is little but noise, its slopes would pass for motion.
    if abs(offset - rough) > 0.95 * reach or not misfit(offset) < _WORST_MISFIT * (moves**2 + moved**2).sum():
        variances[0] = np.inf
    return _Fit(offset, turn, np.sqrt(variances))


def _offset_and_heading(log: Log, capture: Log) -> tuple[float, float, float, float]:
    """Then their standard errors. An estimate's attitude follows its gyro, and often times it better."""
    positions = _series(log, "position"), _series(capture, "position")
    by_position = timed = _fit("position", *positions, _rough_offset(*positions))
    if all("attitude" in one.flight.channels for one in (log, capture)):
        ours, theirs = (
            (time, unbroken(values)) for time, values in (_series(one, "attitude") for one in (log, capture))
        )
        timed = min(by_position, _fit("attitude", ours, theirs, by_position.offset), key=lambda fit: fit.errors[0])
    heading = float(np.arctan2(by_position.turn[1, 0], by_position.turn[0, 0]))
    return timed.offset, heading, float(timed.errors[0]), float(by_position.errors[1])


def _attitude(log: Log, capture: Log, offset: float, heading: float) -> tuple[Channel, float]:
    """A tracker's body axes are however the markers stood when the object was made."""
    (time, seen), (stamps, own) = _series(capture, "attitude"), _series(log, "attitude")
    seen = np.array(from_euler(0.0, 0.0, heading) @ Quat(*seen))
    nearest = np.searchsorted(time + offset, stamps - period(time) / 2).clip(0, len(time) - 1)
    turns = np.array(Quat(*seen[:, nearest]).inverse() @ Quat(*own))
    turns = turns[:, np.isfinite(turns[0]) & (abs(time[nearest] + offset - stamps) <= period(time))]
    if turns.shape[1] < 2 * _BLOCKS:
        raise _Undetermined("they have too few attitudes in common")
    mounting = Quat(*np.linalg.eigh(turns @ turns.T)[1][:, -1])
    channel = Channel(time + offset, np.array(Quat(*seen) @ mounting)[:, :, None])
    return channel, float(mounting.rotation_vector().norm())


def _aligned(log: Log, capture: Log) -> tuple[Log, Alignment]:
    for one in (log, capture):
        if "position" not in one.flight.channels or np.isnan(_series(one, "position")[1]).any(axis=0).all():
            raise _Undetermined(f"{one.file.name} has no valid position in all three axes")
    estimate, (time, seen) = _series(log, "position"), _series(capture, "position")
    offset, heading, offset_error, heading_error = _offset_and_heading(log, capture)
    if not 2 * offset_error <= _OFFSET_WITHIN:
        raise _Undetermined("the motion does not fix their offset to within 5 ms. Fly a few sharp moves")
    seen = _turned(seen, heading)
    apart = estimate[1] - _at((time + offset, seen), estimate[0])
    apart = apart[:, np.isfinite(apart).all(axis=0)]
    shift = np.median(apart, axis=1, keepdims=True)
    radius = np.nanmax(np.hypot(*(seen - np.nanmean(seen, axis=1, keepdims=True))[:2]))
    if not 2 * min(heading_error, 1.0) * radius <= _HEADING_WITHIN:
        raise _Undetermined("the motion does not fix the heading between their frames. Fly sideways too")
    channels, mounting = {**log.flight.channels, "position": Channel(time + offset, (seen + shift)[:, :, None])}, None
    if all("attitude" in one.flight.channels for one in (log, capture)):
        channels["attitude"], mounting = _attitude(log, capture, offset, heading)
    residual = float(np.sqrt(((apart - shift) ** 2).sum(axis=0).mean()))
    damage = "; ".join(filter(None, (log.damage, capture.damage and f"in its motion capture, {capture.damage}")))
    flips = [(start + offset, end + offset) for start, end in capture.flips]
    flight = replace(log.flight, channels=channels, reference="motion capture")
    return replace(log, flight=flight, damage=damage, flips=flips, resets=log.resets * (mounting is None)), Alignment(
        offset, offset_error, heading, tuple(shift.ravel().tolist()), residual, mounting
    )


def with_truth(log: Log, capture: Log) -> tuple[Log, Alignment]:
    """The log with the capture's pose for its own. An alignment that is not well determined is refused."""
    try:
        return _aligned(log, capture)
    except _Undetermined as why:
        raise InputError(f"cannot align this with {shown(log.file)}: {why}.", Place(capture.file)) from None
