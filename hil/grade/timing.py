"""How promptly a flight computer answered, and how much of any delay was the host's doing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hil.grade.outcome import Check
from hil.spec.units import display

KINDS = {
    **dict.fromkeys(("round_trip", "inference_time", "jitter"), "time"),
    **dict.fromkeys(("missed_deadlines", "lost_frames"), "ratio"),
}
BIN_EDGES = np.geomspace(1e-6, 10.0, 141)
_PERCENTILE = 99
_HANDOVER_SHARE = 0.05  # of the period: what passing bytes between two processes may take without being a stall


class TimingLog(NamedTuple):
    """One entry for each control tick, in seconds of the scenario. NaN where it did not happen or was not said."""

    due: np.ndarray  # when the sample was to be sent
    usable: np.ndarray  # when its answer was there
    wire: np.ndarray  # for which the bytes were on a modelled line
    harness_delay: np.ndarray  # by which the harness was late to send it and to look for its answer
    inference: np.ndarray  # as the computer reports it
    withheld: np.ndarray  # the part of that for which its system kept it off the processor

    @classmethod
    def blank(cls, ticks: int) -> "TimingLog":
        return cls(*np.full((len(cls._fields), ticks), np.nan))

    def at(self, ticks: np.ndarray | slice) -> "TimingLog":
        return TimingLog(*(column[ticks] for column in self))


class Shares(NamedTuple):
    """Of each answered tick's round trip."""

    due: np.ndarray
    own: np.ndarray  # the line's and the computer's
    host: np.ndarray
    inference: np.ndarray  # within `own`


def _queueing(due: np.ndarray, inference: np.ndarray) -> np.ndarray:
    """How long each tick had to wait for the computer to finish those before it."""
    busy = np.cumsum(inference) - inference
    return np.asarray(busy - due - np.minimum.accumulate(busy - due))


def shares_of(log: TimingLog, period: float, on_this_host: bool) -> Shares:
    log = log.at(np.isfinite(log.usable))
    trip = log.usable - log.due
    own = np.maximum(trip - log.harness_delay, log.wire)
    if np.isnan(log.inference).all():
        return Shares(log.due, own, trip - own, own - log.wire)  # which inference cannot have exceeded
    # A board's own scheduling is under test. This host's is not.
    inference = log.inference - log.withheld * on_this_host
    inference = np.where(np.isnan(inference), np.nanmedian(inference), inference)
    if on_this_host:
        # A delay that is there in every single tick is no stall.
        usual = max((own - log.wire - inference - _queueing(log.due, inference)).min(), 0.0)
        done = log.due + own - log.wire
        began = np.maximum(log.due, np.append(-np.inf, done[:-1]))
        busy = np.clip(done - began, inference, inference + usual + _HANDOVER_SHARE * period)
        own = np.minimum(own, log.wire + busy + _queueing(log.due, busy))
    return Shares(log.due, own, trip - own, inference)


class Timing(NamedTuple):
    values: dict[str, float]
    histograms: dict[str, list[int]]  # counts within BIN_EDGES
    link: float  # the usual round trip, less inference
    inference: float  # the mean


def timing_of(shares: Shares, period: float, ticks: int, skipped: int, lost: int) -> Timing:
    """Over `ticks` ticks. Any that were not flown count as the best seen, so that a miss is certain."""

    def percentile(values: np.ndarray, rank: float) -> float:
        unflown = max(ticks - skipped - lost - len(values), 0)
        return float(np.percentile(np.append(values, np.full(unflown, values.min())), rank))

    values = {
        "round_trip": percentile(shares.own, _PERCENTILE),
        "inference_time": percentile(shares.inference, _PERCENTILE),
        "jitter": max(percentile(shares.own, _PERCENTILE) - float(np.median(shares.own)), 0.0),
        "missed_deadlines": (int((shares.own > period).sum()) + skipped) / ticks,
        "lost_frames": lost / ticks,
    }
    series = {"round_trip": shares.own, "inference_time": shares.inference, "host_delay": shares.host}
    histograms = {
        name: np.histogram(np.clip(times, BIN_EDGES[0], BIN_EDGES[-1]), BIN_EDGES)[0].tolist()
        for name, times in series.items()
    }
    unqueued = np.append(True, (shares.due + shares.own)[:-1] <= shares.due[1:])
    link = np.median((shares.own - shares.inference)[unqueued])
    return Timing(values, histograms, max(float(link), 0.0), float(shares.inference.mean()))


def too_slow(timing: Timing, limits: Mapping[str, float]) -> bool:
    return any(check.verdict == "fail" for check in timing_checks([(0, timing)], limits, ""))


def timing_checks(timed: Sequence[tuple[int, Timing]], limits: Mapping[str, float], place: str) -> Iterator[Check]:
    """The worst of these trials against each limit. Lost frames are the line's fault, so they never fail."""
    for name, kind in KINDS.items() if timed else ():
        trial, timing = max(timed, key=lambda pair: np.nan_to_num(pair[1].values[name], nan=np.inf))
        value, where = timing.values[name], f" in {_PERCENTILE} % of ticks" if kind == "time" else " of ticks"
        if name != "lost_frames" or value <= limits[name]:
            wanted, measured = f"at most {display(limits[name], kind)}{where}", display(value, kind)
            yield Check(
                name, "timing", "pass" if value <= limits[name] else "fail", place, wanted, measured, trial, "wire"
            )
