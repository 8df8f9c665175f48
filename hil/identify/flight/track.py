"""A logged flight on one clock, with the stretches in which it was in free air."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.flight import Channel, Flight
from hil.logs.glitches import unbroken
from hil.logs.log import Log, within
from hil.spec.errors import InputError
from hil.spec.vehicle import Vehicle

TICK = 0.005
_LONGEST_GAP = 0.25  # s
_SAME_TIME = 1e-5  # s; a table rounds its times
_LONGEST = 4 * 3600  # s
_SHORTEST = 50  # samples
_CRASH_NOTICED = 2.0  # s that an autopilot may take to report one
_CLEARANCE = 1.5  # spans above the ground, where its effect is about 1 % at most


def ticks(duration: float) -> int:
    return round(duration / TICK)


def require(flight: Flight, *names: str) -> None:
    if missing := [name for name in names if name not in flight.channels or len(flight.channels[name].time) < 2]:
        raise InputError(f"this needs {', '.join(missing)}, which the log lacks. See what it holds with hil inspect.")


def _has_gap(channel: Channel, time: np.ndarray) -> np.ndarray:
    known = np.r_[-np.inf, channel.time[np.isfinite(channel.values[:, :, 0]).all(axis=0)], np.inf]
    after = np.searchsorted(known, time)
    return np.asarray((known[after] - known[after - 1] > _LONGEST_GAP) & (known[after] != time))


def _finite(flight: Flight, name: str) -> tuple[np.ndarray, np.ndarray]:
    channel = flight.channels[name]
    good = np.isfinite(channel.values[:, :, 0]).all(axis=0)
    if good.sum() < 2:
        raise InputError(f"this needs {name}, of which the log never has every part. See hil inspect.")
    return channel.time[good], channel.values[:, good, 0].astype(float)


def sampled(flight: Flight, name: str, time: np.ndarray) -> np.ndarray:
    """As (parts, times), on straight lines between the samples."""
    at, values = _finite(flight, name)
    if not name.startswith("attitude"):
        return np.array([np.interp(time, at, row) for row in values])
    between = np.array([np.interp(time, at, row) for row in unbroken(values)])
    return np.asarray(between / np.linalg.norm(between, axis=0))


def held(flight: Flight, name: str, time: np.ndarray, parts: int = 3) -> np.ndarray:
    """A setpoint's or a command's latest values. NaN before the first, and if the log has none."""
    if name not in flight.channels:
        return np.full((parts, len(time)), np.nan)
    late = time + _SAME_TIME
    return np.where(late >= flight.channels[name].time[0], flight.held(name, late)[:, :, 0], np.nan)


def covered(flight: Flight, time: np.ndarray, *names: str) -> np.ndarray:
    return np.asarray(~np.any([_has_gap(flight.channels[name], time) for name in names], axis=0))


def motion_at(flight: Flight, time: np.ndarray) -> dict[str, np.ndarray]:
    names = ("position", "velocity", "attitude", "rates", "specific_force")
    signals = {name: sampled(flight, name, time) for name in names if name in flight.channels}
    return {"velocity": np.gradient(signals["position"], time, axis=1), **signals}


def _mean_over_ticks(flight: Flight, name: str, time: np.ndarray) -> np.ndarray:
    """Of a command, which holds until the next."""
    at, values = _finite(flight, name)
    areas = np.cumsum(np.c_[np.zeros(len(values)), values[:, :-1] * np.diff(at)], axis=1)
    return np.diff([np.interp(np.r_[time, time[-1] + TICK], at, row) for row in areas]) / TICK


def _runs(mask: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(np.r_[False, mask, False]))
    return [range(*pair) for pair in edges.reshape(-1, 2)]


def longest(mask: np.ndarray, what: str) -> slice:
    run = max(_runs(mask), key=len, default=range(0))
    if len(run) < _SHORTEST:
        raise InputError(f"the vehicle is never {what} for more than a moment.")
    return slice(run.start, run.stop)


class Air(NamedTuple):
    ground: float  # the origin's height when the vehicle stands
    lowest: float  # of free air
    free: np.ndarray  # at each time


def free_air(log: Log, vehicle: Vehicle, time: np.ndarray) -> Air:
    flight, flying = log.flight, within(time, log.airborne)
    height = sampled(flight, "position", time)[2]
    if not flying.any():
        raise InputError("the vehicle is never airborne in this log.")
    ground = float(min(vehicle.stance, height.min()) if flying[0] else height[flying.argmax() // 2])
    lowest = ground + _CLEARANCE * vehicle.span
    before_crash = time < min((at for at, _ in log.crashes), default=np.inf) - _CRASH_NOTICED
    return Air(ground, lowest, flying & before_crash & (height > lowest))


def clock_of(flight: Flight, tick: float = TICK) -> np.ndarray:
    time = flight.channels["position"].time
    if (duration := time[-1] - time[0]) > _LONGEST:
        raise InputError(
            f"it lasts {duration:.0f} s, and this takes up to {_LONGEST} s. Check the time's unit, or cut it."
        )
    return np.arange(float(time[0]), float(time[-1]), tick)


@dataclass(frozen=True)
class Track:
    name: str
    time: np.ndarray
    signals: dict[str, np.ndarray]  # as (parts, times)
    stretches: list[range]  # in free air, with every signal there

    def mean(self, name: str) -> float:
        return float(np.hstack([self.signals[name][:, stretch] for stretch in self.stretches]).mean())


def track_of(name: str, log: Log, vehicle: Vehicle) -> Track:
    """The flight's `rotor_speed_command` is in the order of the vehicle's rotors."""
    flight, commands = log.flight, ["rotor_speed_command", *["tilt_command"] * bool(vehicle.tilting)]
    require(flight, "position", "attitude", "rates", *commands)
    time = clock_of(flight)
    signals = motion_at(flight, time) | {name: _mean_over_ticks(flight, name, time) for name in commands}
    needed = [name for name in signals if name in flight.channels]
    usable = free_air(log, vehicle, time).free & covered(flight, time, *needed)
    usable &= signals["rotor_speed_command"].max(axis=0) > 0
    if "voltage" in flight.channels:  # which may be logged seldom
        signals["voltage"] = sampled(flight, "voltage", time)
    for jump in log.resets:
        usable &= abs(time - jump) > _LONGEST_GAP
    # The last tick's command is known only in part.
    stretches = [range(stretch.start, stretch.stop - 1) for stretch in _runs(usable) if len(stretch) > 1]
    if not stretches:
        raise InputError(
            f"the vehicle is never {_CLEARANCE:g} spans above the ground with all of {', '.join(needed)} "
            f"logged at {1 / _LONGEST_GAP:g} Hz or more."
        )
    return Track(name, time, signals, stretches)


class Windows(NamedTuple):
    """Equally long cuts from tracks."""

    signals: dict[str, np.ndarray]  # as (parts, ticks, windows)
    source: np.ndarray  # the number of each one's track
    start: np.ndarray  # s


def windows_of(tracks: list[Track], length: int, stride: int, most: int) -> Windows:
    cuts = [
        (number, start)
        for number, track in enumerate(tracks)
        for stretch in track.stretches
        for start in stretch[: max(len(stretch) - length + 1, 0) : stride]
    ]
    if not cuts:
        raise InputError(f"there is no unbroken {length * TICK:.1f} s of flight in free air. Fly longer or higher.")
    cuts = cuts[:: -(-len(cuts) // most)]
    shared = set.intersection(*(set(track.signals) for track in tracks))
    signals = {
        name: np.stack([tracks[number].signals[name][:, start : start + length] for number, start in cuts], axis=2)
        for name in shared
    }
    starts = [tracks[number].time[start] for number, start in cuts]
    return Windows(signals, np.array([number for number, _ in cuts]), np.array(starts))
