"""The sprayer paper's experiments, and its claims about them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hil.learn.tuning import OVERSHOOT
from hil.maths.tree import leaves
from hil.reproduce.findings import Finding, Judgement, below, claim, enough, every, largest, named, worst
from hil.reproduce.lab import Flown, Lab

FILLS = {"empty": 0.0, "half": 0.5, "full": 1.0}
TRACKING = math.radians(6)
RECOVERIES = 100

_OFFSET = 0.01  # rad: the peak of the paper's reward is this wide
_INERTIAS = {"half": (1.377, 1.272, 1.908), "full": (1.540, 1.435, 1.973)}  # its Table 2
_INERTIA_TOLERANCE = 0.006
_QUIET = {"density": 0, "walk": 0, "vibration": 0}
# The paper's steps are of an exact vehicle with no noise, so one trial says all.
_EXACT = {
    "variation": {"mass": 0, "inertia": 0, "thrust": 0, "center_of_mass": 0},
    "sensors": {
        "imu": {"gyro": _QUIET, "accelerometer": _QUIET},
        "mocap": {"position_noise": 0, "attitude_noise": 0},
        "ahrs": {"noise": 0},
        "gauge_noise": 0,
    },
}


def _inertia(lab: Lab, fill: str) -> list[float]:
    nominal = lab.recipe.nominal
    assert nominal.airframe.tank
    return [
        float(j) for j in leaves(nominal.mass_with(FILLS[fill] * nominal.airframe.tank.capacity).inertia.diagonal())
    ]


def step(lab: Lab, fill: str, controller: str | None = None, axis: str = "roll", **actual: Any) -> Flown:
    """10° in roll or 20° in yaw. A change of `motor` is one that the controller is told of."""
    case = lab.case(
        "roll_step",
        duration=5,
        tank={"fill": FILLS[fill]},
        setpoint=[{"position": [0, 0, 10]}, {"at": 1, axis: "10 deg" if axis == "roll" else "20 deg"}],
        bounds={"distance": 50},
        actual=_EXACT | actual,
        expect={"attitude_steady": {}},
    )
    told = case.vehicle.model_copy(update={"motor": case.scenario.actual.motor})
    return lab.fly(replace(case, vehicle=told), controller, 1)


def noisy(lab: Lab) -> Flown:
    return lab.fly(lab.case("sensor_noise"))


def recovery(lab: Lab) -> Flown:
    return lab.fly(lab.case("recovery"), count=RECOVERIES)


def recovered(lab: Lab, seconds: float) -> Judgement:
    flown = recovery(lab)
    times = flown.values["attitude_recovery_time"]
    count = int((times <= seconds).sum())
    text = f"{count} of {len(times)}; slowest: {largest(flown, 'attitude_recovery_time')}"
    return every(Judgement(count == len(times), text), enough(flown, RECOVERIES))


def piloted(lab: Lab, **changes: Any) -> Flown:
    """In place of a pilot's sticks: sways in roll and then pitch, and a turn."""
    sway = {"shape": "sway", "period": 3, "laps": 2}
    setpoint = [
        {"position": [0, 0, 10], "path": sway | {"roll": "12 deg"}},
        {"at": 7, "path": sway | {"roll": "5 deg", "pitch": "12 deg"}},
        {"at": 14, "over": 3, "yaw": "45 deg"},
    ]
    keys = {"duration": 18, "settle": 0, "setpoint": setpoint, "actual": "none", "bounds": {"distance": 200}}
    return lab.fly(lab.case("sensor_noise", **keys, **changes))


def _clean(flown: Flown) -> Judgement:
    parts = (below(flown, "overshoot", OVERSHOOT), below(flown, "attitude_steady", _OFFSET))
    return every(*parts)._replace(size=max(part.size for part in parts))


def _pid_claims(lab: Lab) -> Iterator[Finding]:
    def across(controller: str, metric: str) -> str:
        return " to ".join(largest(step(lab, fill, controller), metric) for fill in ("empty", "full"))

    def value(fill: str, controller: str | None, metric: str) -> float:
        return float(step(lab, fill, controller).values[metric][0])

    worse = value("full", "pid_empty", "overshoot") > max(OVERSHOOT, value("empty", "pid_empty", "overshoot"))
    yield claim(
        "Sprayer Fig. 10",
        "A PID tuned empty overshoots when full; the policy does not",
        every(
            Judgement(worse, f"PID, empty to full: {across('pid_empty', 'overshoot')}"),
            named("policy, full", below(step(lab, "full"), "overshoot", OVERSHOOT)),
        ),
        f"A compromise PID: {across('pid', 'overshoot')}",
    )
    slow = value("empty", "pid_full", "settling_time")
    yield claim(
        "Sprayer Fig. 11",
        "A PID tuned full is slow when empty; the policy is faster",
        every(
            Judgement(
                slow > value("full", "pid_full", "settling_time"),
                f"PID, empty to full: {across('pid_full', 'settling_time')}",
            ),
            named("policy, empty", below(step(lab, "empty"), "settling_time", slow)),
        ),
        f"A compromise PID: {across('pid', 'settling_time')}",
    )


def claims(lab: Lab) -> Iterator[Finding]:
    off = max(abs(a - b) for fill, js in _INERTIAS.items() for a, b in zip(_inertia(lab, fill), js, strict=True))
    inertias = "; ".join(f"{fill}: " + ", ".join(f"{j:.3f}" for j in _inertia(lab, fill)) for fill in _INERTIAS)
    yield claim(
        "Sprayer Table 2",
        "Inertia against fill, to 0.006 kg m²",
        Judgement(off <= _INERTIA_TOLERANCE, f"{inertias}; at most {off:.4f} off"),
    )
    limits = "under 2 % overshoot and 0.57° offset"
    for figure, axis in ((6, "roll"), (7, "yaw")):
        flown = step(lab, "empty", axis=axis)
        settles = f"Settling: {largest(flown, 'settling_time')}"
        yield claim(f"Sprayer Fig. {figure}", f"Empty, a {axis} step has {limits}", _clean(flown), settles)
    untold = step(lab, "empty", inertia=_inertia(lab, "full"))
    yield claim(
        "Sprayer Fig. 8",
        "So has the same policy, half full and full",
        worst({fill: _clean(step(lab, fill)) for fill in ("half", "full")}),
        f"With a full tank's inertia, told an empty one's: {_clean(untold).text}",
    )
    yield claim(
        "Sprayer Fig. 9",
        "With ±1° of noise, the error stays under 1°",
        below(noisy(lab), "attitude_max", math.radians(1)),
    )
    yield from _pid_claims(lab)
    yield claim("Sprayer Fig. 12", "From any attitude, it is within 1° by 5 s", recovered(lab, 5.0))
    yield claim(
        "Sprayer 3.3",
        "It serves rotor lags from 15 to 45 ms, within Fig. 6's limits",
        worst({f"{lag} ms": _clean(step(lab, "half", motor={"lag": f"{lag} ms"})) for lag in (15, 25, 35, 45)}),
    )
    yield claim(
        "Sprayer Figs. 15 to 18",
        "It tracks a pilot's commands within 6°, empty and half full",
        worst({f: below(piloted(lab, tank={"fill": FILLS[f]}), "attitude_max", TRACKING) for f in ("empty", "half")}),
        "Simulated, where the paper flew",
    )
    yield Finding("Sprayer 3.3", "Training takes about 3 hours on its computer", "", "needs hardware")
    yield Finding("Sprayer 3.5", "Inference takes 260 µs on a Raspberry Pi 3B", "", "needs hardware")
