"""hil's own targets for the two policies, which ask more than the papers do."""

import math
from collections.abc import Iterator
from typing import Any

from hil.learn import margins
from hil.learn.population import fly_population
from hil.learn.search import NoTuning
from hil.learn.tuning import OVERSHOOT, STEP_GENERATIONS, fastest_pid
from hil.reproduce import omav, sprayer
from hil.reproduce.findings import (
    Finding,
    Judgement,
    below,
    enough,
    every,
    largest,
    named,
    ratio,
    target,
    within_own_limits,
    worst,
)
from hil.reproduce.lab import Flown, Lab, flown_from

TUNED = ("indi_tuned", "pid_tuned", "indi_tuned_calm", "pid_tuned_calm")
_ERRORS = ("position_rms", "attitude_rms")
_SUDDEN = ("hover", "roll_60")
_PID_TRIALS = 32  # on fewer trials than it is compared on, a PID may be bolder, which favours it


def _pose(**angles: str) -> dict[str, Any]:
    return {"setpoint": [{"position": [0, 0, 1.5], **angles}]}


def _fan(position: list[float], direction: list[float]) -> dict[str, Any]:
    return {"fan": {"position": position, "direction": direction}, "vary": "none"}


# Each is a shipped scenario with changes, and is held to that scenario's own limits.
_OTHER_CONDITIONS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "other tilts": {
        "45° pitch": ("hover", _pose(pitch="45 deg")),
        "-50° roll, -35° pitch": ("hover", _pose(roll="-50 deg", pitch="-35 deg")),
        "80° roll": ("hover", _pose(roll="80 deg")),
        "85° pitch": ("hover", _pose(pitch="85 deg")),
    },
    "other payloads": {
        "1 kg below": ("hover", {"payload": {"mass": "1 kg", "offset": [0, 0, -0.15]}}),
        "300 g on an arm": ("hover", {"payload": {"mass": "300 g", "offset": [0, 0.3, 0]}}),
        "700 g behind, rolled": ("roll_60", {"payload": {"mass": "700 g", "offset": [-0.1, -0.05, -0.1]}}),
    },
    "other fan directions": {
        "from the front": ("hover_fan", _fan([2.5, 0, 1.5], [-1, 0, 0])),
        "from above": ("hover_fan", _fan([0.2, 0, 4], [0, 0, -1])),
        "from below": ("hover_fan", _fan([-2, 0, 0.1], [2, 0, 1.4])),
        "onto the rolled top": ("roll_60_fan", _fan([0, -2.5, 1.5], [0, 1, 0])),
    },
}


def _suddenly_loaded(lab: Lab, condition: str, controller: str | None) -> Flown:
    load = {"mass": "500 g", "offset": ["6 cm", 0, "-8 cm"]}
    return lab.fly(lab.case(condition, settle=3, events=[{"at": 3, "attach": load}]), controller, omav.TRIALS)


def _against(flights: dict[str, list[Flown]], limit: float) -> Judgement:
    """The first flight of each condition against all the others, so against the best of them in each metric."""
    return every(
        *(
            worst(
                {
                    f"{name}, {theirs.name}": ratio(ours, theirs, metric, limit)
                    for name, (ours, *others) in flights.items()
                    for theirs in others
                }
            )
            for metric in _ERRORS
        )
    )


def _stable_when_late(lab: Lab) -> Judgement:
    return below(lab.fly(margins.knock_case(lab.recipe)), "ringing", margins.RINGING)


def of_omav(lab: Lab) -> Iterator[Finding]:
    for name in omav.CONDITIONS:
        ours, pd = omav.flown(lab, name), omav.flown(lab, name, "pd")
        crashes = int(ours.measured.crashed.sum())
        parts = [] if crashes else [ratio(ours, pd, metric, 0.5) for metric in _ERRORS]
        judged = every(*parts, Judgement(not crashes, f"{crashes} crashed"), enough(ours, omav.TRIALS))
        yield target(f"OMAV {name}", "At most 0.5× the PD; no crash in 299", judged)

    sides = (None, *TUNED)
    steady = {name: [omav.flown(lab, name, side) for side in sides] for name in omav.CONDITIONS}
    sudden = {f"{name} + 500 g": [_suddenly_loaded(lab, name, side) for side in sides] for name in _SUDDEN}
    fanned = {name: steady[name] for name in omav.FANNED}
    # The limits cost a baseline much, so the reader also sees one that ignores them.
    free = {name: [steady[name][0], omav.flown(lab, name, "indi")] for name in omav.FANNED}
    aside = f"Against the untuned INDI, which is not held to the limits: {_against(free, 0.7).text}"
    yield target("OMAV, fan", "At most 0.7× the best tuned baseline", _against(fanned, 0.7), aside)
    yield target("OMAV, sudden payload", "At most 0.7× the best tuned baseline", _against(sudden, 0.7))
    yield target("OMAV, all ten", "At most 1.2× the best tuned baseline", _against(steady | sudden, 1.2))
    others = "; ".join(omav.gentle(lab, name).text for name in TUNED)
    yield target("OMAV, all eight", "95 % of commands within 20 % of range", omav.gentle(lab), others)

    for kind, conditions in _OTHER_CONDITIONS.items():
        flights = {name: lab.fly(lab.case(scenario, **changes)) for name, (scenario, changes) in conditions.items()}
        judged = worst({name: within_own_limits(flown) for name, flown in flights.items()})
        yield target(f"OMAV, {kind}", "No crash, and within the scenario's limits", judged)
    late = {name: lab.fly(lab.case(name, latency=margins.DELAY_MARGIN)) for name in ("hover", "roll_60_fan")}
    judged = worst({name: within_own_limits(flown) for name, flown in late.items()})
    yield target("OMAV, 40 ms more delay", "The same, and a knock dies to 10 %", every(judged, _stable_when_late(lab)))


def _step(lab: Lab, fill: float, generations: int) -> Judgement:
    case = lab.case("roll_step", tank={"fill": fill})
    ours, trials = lab.fly(case), lab.trials(case)
    overshoot = below(ours, "overshoot", OVERSHOOT)
    try:
        best = fastest_pid(lab.recipe, case, lab.trials(case, _PID_TRIALS), generations=generations)
    except NoTuning as error:
        return every(overshoot, Judgement(None, f"no PID to compare with: {error}"))
    pid = flown_from("the best PID", case, fly_population(case, trials, "pid", [best.gains]), trials)
    settling = ratio(ours, pid, "settling_time", 1.1)
    if math.isfinite(settling.size):
        means = " against ".join(f"{flown.values['settling_time'].mean():.3f} s" for flown in (ours, pid))
        settling = settling._replace(text=f"{settling.text}, {means}")
    return every(overshoot, settling, Judgement(True, f"the PID's overshoot {largest(pid, 'overshoot')}"))


def of_sprayer(lab: Lab, generations: int = STEP_GENERATIONS) -> Iterator[Finding]:
    for name, fill in sprayer.FILLS.items():
        wanted = "10° roll step: under 2 % overshoot; settles within 1.1× the best PID"
        yield target(f"Sprayer, {name}", wanted, _step(lab, fill, generations))
    yield target("Sprayer, ±1° noise", "Under 1° of error", below(sprayer.noisy(lab), "attitude_max", math.radians(1)))
    yield target("Sprayer, any attitude", "100 of 100 within 1° by 8 s", sprayer.recovered(lab, 8.0))

    wind = {"speed": "4 m/s", "direction": [0, 1, 0], "turbulence": "light"}
    rough = sprayer.piloted(lab, tank={"fill": 0.8, "slosh": True, "drain": "0.3 L/s"}, wind=wind)
    rows = {name: lab.case(name, expect={"tilt_max": {}}) for name in ("slosh", "tank_draining")}
    # Holding a path in wind takes a lean, which that scenario counts as an error whoever flies it.
    leaning = lab.case("crosswind", expect={"tilt_max": {}})
    leans = [largest(lab.fly(leaning, side), "tilt_max") for side in (None, "pid")]
    yield target(
        "Sprayer, slosh, draining, side wind",
        "Tracks within 6°",
        every(
            named("all at once", below(rough, "attitude_max", sprayer.TRACKING)),
            worst({name: below(lab.fly(case), "tilt_max", sprayer.TRACKING) for name, case in rows.items()}),
        ),
        f"Not judged: the lean on a row in a side wind, {leans[0]}, and the PID's {leans[1]}",
    )
    loaded = sprayer.piloted(lab, payload={"mass": "2 kg", "offset": [0.1, 0.05, -0.2]})
    yield target("Sprayer, 2 kg off centre", "Tracks within 6°", below(loaded, "attitude_max", sprayer.TRACKING))
    yield target("Sprayer, 40 ms more delay", "A knock dies to 10 %", _stable_when_late(lab))
