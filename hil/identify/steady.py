"""Steady levels to coefficients: loads against speed squared, and speed against throttle."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hil.identify import readings
from hil.identify.findings import Estimate, Findings, Undetermined, student
from hil.identify.levels import Levels

FEWEST_SPEEDS = 4
_LEAST_REACH = 0.6  # of full throttle, to extrapolate to it


class Curve(NamedTuple):
    """For plots: the levels that a fit used and those that it did not, with loads tared and positive."""

    used: Levels
    unused: Levels


def _estimate(
    weights: np.ndarray, to_residuals: np.ndarray, bend: np.ndarray, values: np.ndarray, levels: Levels, drifts: bool
) -> Estimate:
    """`weights @ values`, with the widest interval that any kind of error would give for the scatter that is left.

    Readings within a level are far from independent, so only the scatter between levels counts. `bend` is the next
    power that the fit lacks: real rotors have some of it, which in a one-way sweep would pass for a large drift.
    """
    age = levels.time - levels.time.min()
    bend = to_residuals @ bend
    unbent = to_residuals - np.outer(bend, bend @ to_residuals) / (bend @ bend)
    kinds = (
        (np.eye(len(age)), to_residuals),
        (np.diag(1 / levels.rows), to_residuals),
        (np.diag(levels.speed**4), unbent),
        (np.minimum.outer(age, age) * drifts, unbent),  # a load cell's zero, as a random walk
    )
    margins = [0.0]
    for errors, to_scatter in kinds:
        seen = to_scatter @ errors @ to_scatter.T
        if (expected := np.trace(seen)) > 1e-9 * np.trace(errors):
            variance = np.sum((to_scatter @ values) ** 2) / expected * max(weights @ errors @ weights, 0)
            margins.append(student(expected**2 / np.sum(seen**2)) * np.sqrt(variance))
    return Estimate.around(weights @ values, max(margins))


def _polynomial(x: np.ndarray, y: np.ndarray, levels: Levels, combination: Sequence[float], drifts: bool) -> Estimate:
    """A combination of a fitted polynomial's coefficients, lowest power first."""
    design = np.vander(x, len(combination), increasing=True)
    solve = np.linalg.pinv(design)
    return _estimate(
        np.array(combination) @ solve, np.eye(len(x)) - design @ solve, x ** len(combination), y, levels, drifts
    )


def _robust_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Slope and intercept by repeated medians, which up to half the points cannot move far."""
    run = np.subtract.outer(x, x)
    apart = np.abs(run) > 0.02 * np.ptp(x)
    slope = np.median(np.nanmedian(np.subtract.outer(y, y) / np.where(apart, run, np.nan), axis=1))
    return float(slope), float(np.median(y - slope * x))


def _require_variety(x: np.ndarray, what: str) -> None:
    distinct = int(np.sum(np.diff(np.floor(np.sort(x) / (0.04 * x.max())), prepend=-np.inf) > 0)) if x.any() else 0
    if distinct < FEWEST_SPEEDS or x.max() < 1.3 * x.min():
        raise Undetermined(
            f"the log has good readings at {distinct} steady {what}. It takes {FEWEST_SPEEDS} or more, well apart: "
            "hold each for a second."
        )


def _on_the_line(levels: Levels, kept: np.ndarray) -> np.ndarray:
    _require_variety(levels.speed[kept & (levels.speed > 0)], "speeds")
    squared, turning = levels.speed**2, kept & (levels.speed > 0)
    slope, zero = _robust_line(squared[turning], levels.value[turning])
    expected, excess = abs(slope) * squared, np.sign(slope) * (levels.value - zero - slope * squared)
    top = expected[turning].max()
    tolerance = max(5 * readings.spread(excess[turning]), 0.01 * top)
    # Real blades gain a little on the square law as they speed up, whereas most faults read low.
    fits = (excess >= -tolerance) & (excess <= tolerance + 0.15 * expected + 0.03 * top)
    return kept & np.where(levels.speed > 0, fits, np.abs(excess) <= tolerance + 0.1 * top)


def _against_a_stop(levels: Levels, kept: np.ndarray) -> np.ndarray:
    """Levels that share the highest or lowest reading although their speeds differ."""
    turning = kept & (levels.speed > 0)
    values, squared = levels.value[turning], levels.speed**2
    flat = np.zeros(len(kept), bool)
    for extreme in (values.min(), values.max()):
        near = turning & (np.abs(levels.value - extreme) <= 0.01 * np.ptp(values))
        flat |= near & (np.ptp(squared[near]) > 0.06 * squared[turning].max())
    return flat


def _doubtful_rests(levels: Levels, kept: np.ndarray) -> np.ndarray:
    """Rests beside a false reading, if there are others. A cell that has lost its cable reads a plausible zero."""
    rests, beside = kept & (levels.speed == 0), np.convolve(~kept, [1, 1, 1], "same") > 0
    return rests & beside & (rests & ~beside).any()


def _tare(levels: Levels) -> np.ndarray:
    """The matrix that takes from each level the zero at its time, which drifts from one rest to the next."""
    rests = np.flatnonzero(levels.speed == 0)
    tare = np.eye(len(levels.time))
    for rest, share in zip(rests, np.eye(len(rests)), strict=True):
        tare[:, rest] -= np.interp(levels.time, levels.time[rests], share)
    return tare


def square_law(levels: Levels, name: str, findings: Findings) -> tuple[Estimate, Curve]:
    """The size of a load per speed squared, through the origin as the simulator has it."""
    kept = _on_the_line(levels, np.ones(len(levels.time), bool))
    saturated = _against_a_stop(levels, kept)
    kept = _on_the_line(levels, kept & ~saturated)
    kept &= ~_doubtful_rests(levels, kept)
    findings.reject(f"{name}: saturated or frozen", levels.rows[saturated].sum())
    findings.reject(f"{name}: out of line with the other speeds", levels.rows[~kept & ~saturated].sum())
    good = levels.only(kept)
    _require_variety(good.speed[good.speed > 0], "speeds")

    top = good.speed.max()
    squared, tare = (good.speed / top) ** 2, _tare(good)
    weights = squared @ tare / (squared @ squared)
    found = _estimate(weights, tare - np.outer(squared, weights), squared**1.5, good.value, good, drifts=True)
    zero = good.value - tare @ good.value
    if good.speed.all():
        free, offset = (_polynomial(squared, good.value, good, part, drifts=True) for part in ([0, 1], [1, 0]))
        if abs(offset.value) > 0.05 * abs(free.value):
            found, zero = free, zero + offset.value
            findings.notes.append(f"{name}: the log has no reading at rest and is not tared, so its zero was fitted.")
        else:
            found = found.covering(free)
            findings.notes.append(f"{name}: the log has no reading at rest, so the interval allows for a false zero.")
    misfit = np.std(good.value - zero - found.value * squared)
    if (
        found.vague
        or misfit > 0.08 * abs(found.value)
        or 2 * np.count_nonzero(good.speed) < levels.speed.astype(bool).sum()
    ):
        raise Undetermined(
            f"the {name} does not follow the speed squared. Check the load cell, its cable and its range."
        )
    fast = squared >= 0.25
    off = (good.value - zero)[fast] / (found.value * squared[fast]) - 1
    if np.abs(off).max() > 0.05:
        findings.notes.append(
            f"{name}: above half the top speed, it is {off.min():+.0%} to {off.max():+.0%} off the fit."
        )
    sign = np.sign(found.value)
    low, high = sorted(sign * bound / top**2 for bound in found[1:])
    shown = levels._replace(value=sign * (levels.value - np.interp(levels.time, good.time, zero)))
    return Estimate(float(abs(found.value) / top**2), float(low), float(high)), Curve(
        shown.only(kept), shown.only(~kept)
    )


def speed_line(levels: Levels, voltage: np.ndarray | None, findings: Findings) -> Curve:
    """Adds speed_constant, speed_offset and max_speed. The levels' values are throttles, and all are turning."""
    kept = np.ones(len(levels.time), bool)
    if voltage is not None and len(voltage):
        kept = voltage >= 0.9 * np.median(voltage)
        findings.reject("throttle: the supply had sagged by over 10 %", levels.rows[~kept].sum())
    _require_variety(levels.value[kept], "throttles")
    slope, offset = _robust_line(levels.value[kept], levels.speed[kept])
    astray = kept & readings.far(levels.speed - offset - slope * levels.value, 0.1 * np.median(levels.speed))
    findings.reject("throttle: the speed is out of line with the others", levels.rows[astray].sum())
    kept = kept & ~astray
    good = levels.only(kept)
    _require_variety(good.value, "throttles")

    def fitted(*combination: float) -> Estimate:
        return _polynomial(good.value, good.speed, good, combination, drifts=False)

    constant = fitted(0, 1)
    if constant.vague or constant.value < 0:
        raise Undetermined("the speed does not rise steadily with the throttle. Check the speed sensor and the supply.")
    findings.estimates.update(speed_constant=constant, speed_offset=fitted(1, 0))
    straight, curved, bend = fitted(1, 1), fitted(1, 1, 1), fitted(0, 0, 1)
    if (full := good.value > 0.995).any():
        measured = good.speed[full].mean()
        findings.estimates["max_speed"] = Estimate.around(measured, curved.high - curved.value).covering(curved)
    elif good.value.max() >= _LEAST_REACH - 1e-9 and not curved.vague:
        findings.estimates["max_speed"] = (curved if bend.low * bend.high > 0 else straight).covering(curved)
        findings.notes.append(f"max_speed is extrapolated from {good.value.max():.0%} throttle.")
    else:
        findings.give_up(f"the good readings end at {good.value.max():.0%} throttle. Sweep further.", "max_speed")
    return Curve(good, levels.only(~kept))
