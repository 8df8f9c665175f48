"""What each chart shows, in the units that people read. Plotly and Matplotlib both draw from this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hil.flight import Flight
from hil.flight.packing import unpack
from hil.grade.statistics import ratio_text
from hil.grade.tracking import Tracking
from hil.report.summary import LABELS, Entry, counted, verdict_of_checks
from hil.report.text import shortened
from hil.spec.units import UNITS

Style = tuple[str, tuple[int, ...]]  # a colour, and the lengths of its dashes and gaps

# Lines that share a panel differ in their dashes as well as their colour.
_SOLID, _DASHED, _DOTTED, _DASH_DOTTED = (), (6, 3), (2, 2), (8, 3, 2, 3)
SIDES: dict[str, Style] = {"policy": ("#0b63c5", _SOLID), "baseline": ("#c25a00", _DASHED)}
_ARMS: list[Style] = [
    *SIDES.values(),
    ("#146c36", _DOTTED),
    ("#7a3ea1", _DASH_DOTTED),
    ("#1c2330", (14, 3)),
    ("#b3261e", (2, 6)),
    ("#00838f", (8, 2, 2, 2, 2, 2)),
    ("#6b7280", (4, 8)),
]
_TIMES: dict[str, tuple[str, Style]] = {
    "round_trip": ("round trip", ("#0b63c5", _SOLID)),
    "inference_time": ("inference", ("#146c36", _DASHED)),
    "host_delay": ("added by the host, not graded", ("#6b7280", _DOTTED)),
}
_ERRORS = {"position": ("length", "cm", ("x", "y", "z")), "attitude": ("angle", "deg", ("roll", "pitch", "yaw"))}
_COMMANDS = {"rotor_speed_command": ("Rotor", "rotor speed", "rpm"), "tilt_command": ("Tilt", "angle", "deg")}
_LONGEST_NAME = 44


@dataclass(frozen=True)
class Line:
    name: str
    style: Style
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    stepped: bool = False  # each y holds until the next x


@dataclass(frozen=True)
class Panel:
    label: str
    lines: list[Line]


class Mark(NamedTuple):
    at: float
    text: str
    text_after: bool = False  # where there is no room before it


@dataclass(frozen=True)
class Chart:
    """Panels above one another, on one x axis."""

    title: str
    x_label: str
    panels: list[Panel]
    window: Sequence[float] | None = None  # if x is the scenario's time: where grading starts, and the axis ends
    marks: Sequence[Mark] = ()
    logarithmic: bool = False


@dataclass(frozen=True)
class Interval:
    subject: str
    metric: str
    verdict: str  # empty where there is no limit
    text: str  # written out where there is no interval to draw
    value: float | None
    low: float | None
    high: float | None
    limits: Sequence[float]


@dataclass(frozen=True)
class IntervalChart:
    x_label: str
    rows: list[Interval]
    neutral: float
    span: tuple[float, float]
    logarithmic: bool


# What each verdict's marker is called, its colour, and its symbol in Plotly and in Matplotlib.
MARKERS = {
    "pass": ("pass", "#146c36", "circle", "o"),
    "fail": ("fail", "#b3261e", "x", "X"),
    "inconclusive": ("inconclusive", "#8a5a00", "diamond", "D"),
    "rig_error": ("rig error", "#8a5a00", "triangle-up", "^"),
    "": ("not graded", "#6b7280", "square", "s"),
}


def _marked(rows: list[Interval]) -> list[float]:
    return [x for row in rows for x in (row.value, row.low, row.high, *row.limits) if x is not None]


def _ratio(scenario: Entry, name: str) -> Interval:
    metric = scenario["metrics"].get(name)
    limit = scenario["inputs"]["expect"].get(name, {}).get("vs_baseline")
    numbers = (metric["ratio"], *(metric["interval"] or (None, None))) if metric else (None, None, None)
    text = "tie" if metric and metric["tie"] else ratio_text(*numbers)
    if numbers[0] is None:
        crashed = [who for key, who in (("crashes", "policy"), ("baseline_crashes", "baseline")) if scenario[key]]
        text = f"{' and '.join(crashed)} crashed" if crashed else text if metric else "not flown"
    elif not numbers[2]:
        text += ", with no interval" * bool(numbers[0])
    verdict = verdict_of_checks(c for c in scenario["checks"] if (c["name"], c["kind"]) == (name, "vs_baseline"))
    value, low, high = (x if x and x > 0 else None for x in numbers)  # zero has no place on a log axis
    subject, short_name = (shortened(part, _LONGEST_NAME) for part in (scenario["id"], name))
    if scenario["verdict"] != "pass":  # a good ratio must not read as a pass
        subject += f" ({LABELS[scenario['verdict']]})"
    return Interval(subject, short_name, verdict, text, value, low, high, [limit] if limit else [])


def ratios(run: Entry) -> IntervalChart | None:
    """A scenario that sets no limit on a ratio shows that of its headline metric."""
    rows = []
    for scenario in run["scenarios"]:
        limited = [name for name, limits in scenario["inputs"]["expect"].items() if limits.get("vs_baseline")]
        headline = "attitude_rms" if scenario["inputs"]["track"] == "attitude" else "position_rms"
        rows += [_ratio(scenario, name) for name in limited or [headline]]
    if not any(row.value for row in rows):
        return None
    span = min(0.5, *_marked(rows)) / 1.25, max(2.0, *_marked(rows)) * 1.25
    return IntervalChart("policy / baseline (lower is better)", rows, 1.0, span, logarithmic=True)


def fit_deviations(fit: Entry) -> IntervalChart | None:
    rows = []
    for name, entry in fit["values"].items():
        if entry["interval"] and entry["tolerance"]:
            found = (entry["measured"], *entry["interval"])
            value, low, high = ((x - entry["expected"]) / entry["tolerance"] for x in found)
            verdict = verdict_of_checks(check for check in fit["checks"] if check["name"] == name)
            rows.append(Interval(name, "", verdict, ratio_text(value, low, high), value, low, high, (-1.0, 1.0)))
    if not rows:
        return None
    reach = 1.15 * max(map(abs, _marked(rows)))
    return IntervalChart("measured less the file's, in tolerances", rows, 0.0, (-reach, reach), logarithmic=False)


def side_name(scenario: Entry, side: str) -> str:
    return f"{side}: {shortened(scenario[side]['name'], 28)}"


def _over_time(scenario: Entry, title: str, panels: list[Panel], crashes: Sequence[tuple[float, str]] = ()) -> Chart:
    start, end = scenario["window"]
    end = min(end, 1.1 * max(float(line.x[-1]) for panel in panels for line in panel.lines)) or end  # all crashed
    moments = sorted((at, text) for at, text in (*scenario["events"], *crashes) if at <= end)
    earlier = [0.0, *(at for at, _ in moments)]
    marks = [Mark(at, text, at - before < 0.05 * end) for (at, text), before in zip(moments, earlier, strict=False)]
    return Chart(title, "time (s)" + "; grey is not graded" * (start > 0), panels, (min(start, end), end), marks)


def _spreads(scenario: Entry) -> Iterator[Chart]:
    plots = scenario["plots"]
    twin = unpack(plots["twin_errors"]) if "twin_errors" in plots else {}
    for error, sides in unpack(plots["errors"]).items():
        kind, unit, _ = _ERRORS[error]
        scale, lines = UNITS[kind][unit], []
        for side, series in sides.items():
            mean, low, high = (series[key] / scale for key in ("mean", "low", "high"))
            lines.append(Line(side_name(scenario, side), SIDES[side], series["time"], mean, (low, high)))
        for side, series in twin.get(error, {}).items():
            style: Style = (SIDES[side][0], _DOTTED if side == "policy" else _DASH_DOTTED)
            lines.append(Line(f"{side}, simulated", style, series["time"], series["mean"] / scale))
        if lines := [line for line in lines if len(line.x)]:
            title = f"{error.capitalize()} error: mean and range of {counted(scenario['trials'], 'trial')}"
            title += ", until they crashed" * bool(scenario["crashes"] or scenario["baseline_crashes"])
            yield _over_time(scenario, title, [Panel(f"error ({unit})", lines)])


def _commands(scenario: Entry) -> Iterator[Chart]:
    for name, bars in scenario["plots"]["commands"].items():
        (what, kind, unit), lines = _COMMANDS[name], []
        for side, counts in bars["counts"].items():
            edges = (bars["start"] + bars["width"] * np.array([0, *range(len(counts) + 1)])) / UNITS[kind][unit]
            shares = 100 * np.array([0, *counts, 0]) / sum(counts)
            lines.append(Line(side_name(scenario, side), SIDES[side], edges, shares, stepped=True))
        yield Chart(f"{what} commands, over all trials", f"command ({unit})", [Panel("share of samples (%)", lines)])


def _timing(scenario: Entry) -> Iterator[Chart]:
    lines = []
    for key, histogram in scenario["plots"].get("timing", {}).items():
        edges, counts = 1000 * np.array(histogram["edges"]), np.array([0.0, *histogram["counts"], 0.0])
        lines.append(Line(*_TIMES[key], np.append(edges[0], edges), counts, stepped=True))
    if lines:
        deadline = [Mark(1000 / scenario["policy"]["rate"], "deadline")]
        title = "Timing of each tick over the wire"
        yield Chart(title, "time (ms)", [Panel("ticks", lines)], marks=deadline, logarithmic=True)


def _tracks(scenario: Entry) -> Iterator[Chart]:
    """Of graded logs: the pose beside its setpoint."""
    for track in unpack(scenario["plots"]["tracks"]) if "tracks" in scenario["plots"] else ():
        for signal, (kind, unit, axes) in _ERRORS.items():
            styles = {"flown": (signal, SIDES["policy"]), "setpoint": (f"{signal}_setpoint", ("#6b7280", _DASHED))}
            panels = []
            for i, axis in enumerate(axes):
                series = {
                    name: track["channels"][key][i] for name, (key, _) in styles.items() if key in track["channels"]
                }
                lines = [
                    Line(name, styles[name][1], track["time"], y / UNITS[kind][unit])
                    for name, y in series.items()
                    if np.isfinite(y).any()
                ]
                panels += [Panel(f"{axis} ({unit})", lines)] * bool(lines)
            if panels:
                yield Chart(f"{signal.capitalize()}: {shortened(track['name'], _LONGEST_NAME)}", "log time (s)", panels)


def of_all_trials(scenario: Entry) -> list[Chart]:
    return [*_spreads(scenario), *_tracks(scenario), *_commands(scenario), *_timing(scenario)]


def _arms(side: str, flight: Flight) -> Panel:
    time, angles = flight.channels.get("tilt") or flight.channels["tilt_command"]
    lines = [Line(str(i + 1), _ARMS[i % len(_ARMS)], time, np.degrees(angle[:, 0])) for i, angle in enumerate(angles)]
    return Panel(f"{side}{', commanded' * ('tilt' not in flight.channels)} (deg)", lines)


def of_worst_trial(scenario: Entry, flights: dict[str, Flight]) -> list[Chart]:
    if not flights:
        return []
    trial = scenario["plots"]["replay"]["trial"]
    crashes = [(float(one.end_time[0]), f"{side} crashed") for side, one in flights.items() if one.crashed[0]]
    tracked = {side: Tracking(flight) for side, flight in flights.items()}

    def chart(title: str, panels: list[Panel]) -> Chart:
        return _over_time(scenario, f"{title}, trial {trial}", panels, crashes)

    def compared(label: str, values: dict[str, np.ndarray]) -> Panel:
        lines = (
            Line(side_name(scenario, s), SIDES[s], tracked[s].time("position"), y[:, 0]) for s, y in values.items()
        )
        return Panel(label, list(lines))

    charts = []
    for error, (kind, unit, axes) in _ERRORS.items():
        scale = UNITS[kind][unit]
        panels = [compared(f"{a} ({unit})", {s: one.parts(a)[0] / scale for s, one in tracked.items()}) for a in axes]
        charts.append(chart(f"{error.capitalize()} error by axis", panels))
    leans = {}
    for side, flight in flights.items():
        w, x, y, z = flight.channels["attitude"].values
        leans[side] = np.degrees(2 * np.arctan2(np.hypot(x, y), np.hypot(w, z)))
    charts.append(chart("The body's tilt from upright", [compared("tilt (deg)", leans)]))
    if arms := [_arms(side, one) for side, one in flights.items() if {"tilt", "tilt_command"} & one.channels.keys()]:
        charts.append(chart("Tilt angle of each arm", arms))
    return charts
