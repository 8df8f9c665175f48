"""The OMAV paper's experiments, and its claims about them. Ratios are the policy's over the PD's unless they say so."""

from collections.abc import Iterator

import numpy as np

from hil.learn.margins import GENTLE_SHARE, PAPER_RANGES
from hil.reproduce.findings import BETTER, Finding, Judgement, claim, every, named, ratio, worst
from hil.reproduce.lab import Flown, Lab

TRIALS = 299  # with no crash in these, the crash rate is below 1 %
NOMINAL = ("ground_effect", "hover", "roll_60")
LOADED = tuple(f"{name}_offset_mass" for name in NOMINAL)
FANNED = ("hover_fan", "roll_60_fan")
CONDITIONS = (*NOMINAL, *LOADED, *FANNED)

_SIMILAR = 1.5  # the paper gives no figure for "similar", nor for "much wider"
_WIDER = 2.0
_REPORTED = ("x_rms", "y_rms", "z_rms", "roll_rms", "pitch_rms", "yaw_rms", "oscillation", "force_efficiency")


def flown(lab: Lab, condition: str, controller: str | None = None) -> Flown:
    return lab.fly(lab.case(condition, expect={metric: {} for metric in _REPORTED}), controller, TRIALS)


def gentle(lab: Lab, controller: str | None = None) -> Judgement:
    """Over the eight conditions, for the arms and the rotors apart. No command of a crashed trial counts."""
    flights = [flown(lab, condition, controller) for condition in CONDITIONS]
    tilt, rotor = (float(np.mean([each.values[f"{name}_gentle"] for each in flights])) for name in PAPER_RANGES)
    return Judgement(min(tilt, rotor) >= GENTLE_SHARE, f"{flights[0].name}: arms {tilt:.1%}, rotors {rotor:.1%}")


def claims(lab: Lab) -> Iterator[Finding]:
    def ours(conditions: tuple[str, ...], metric: str, limit: float = BETTER) -> Judgement:
        return worst({name: ratio(flown(lab, name), flown(lab, name, "pd"), metric, limit) for name in conditions})

    def theirs(conditions: tuple[str, ...], metric: str, limit: float = BETTER) -> Judgement:
        pairs = {name: ratio(flown(lab, name, "pd"), flown(lab, name), metric, limit) for name in conditions}
        return named("PD over policy", worst(pairs))

    yield claim("OMAV Fig. 5", "The policy holds its height better than the PD", ours(NOMINAL, "z_rms"))
    yield claim("OMAV Fig. 5", "Its attitude is similar or better", ours(NOMINAL, "attitude_rms", _SIMILAR))
    yield claim("OMAV 4.2", "Its attitude is better at 60° roll", ours(("roll_60",), "attitude_rms"))
    yield claim(
        "OMAV Fig. 6",
        "With 500 g, its position worsens to about the PD's",
        every(ours(LOADED, "position_rms", _SIMILAR), theirs(LOADED, "position_rms", _SIMILAR)),
    )
    yield claim("OMAV Fig. 6", "With 500 g, its attitude is better", ours(LOADED, "attitude_rms"))
    yield claim("OMAV Fig. 7", "Level in wind, its position is equal or better", ours(FANNED[:1], "position_rms", 1.0))
    yield claim(
        "OMAV Fig. 7",
        "Rolled in wind, the PD is better, in height too",
        every(theirs(FANNED[1:], "position_rms"), theirs(FANNED[1:], "z_rms")),
    )
    yield claim("OMAV Fig. 7", "In wind, the PD oscillates less", theirs(FANNED, "oscillation"))
    yield claim("OMAV Fig. 8", "Both keep 95 % of commands within 20 % of range", every(gentle(lab), gentle(lab, "pd")))
    yield claim(
        "OMAV Fig. 8", "The policy's tilt rates are far wider", theirs(("hover",), "tilt_command_rate", 1 / _WIDER)
    )
    yield claim(
        "OMAV Fig. 9",
        "It holds its arms more tilted, and moves them more",
        every(theirs(("hover",), "mean_tilt"), theirs(("hover",), "tilt_variance")),
    )
    pair = (flown(lab, "hover"), flown(lab, "hover", "pd"))
    yield claim(
        "OMAV 5.2",
        "So it spends more thrust on internal forces",
        ratio(*pair, "force_efficiency", BETTER),
        " against ".join(f"{each.values['force_efficiency'].mean():.2%}" for each in pair),
    )
    yield Finding("OMAV 4.1", "Training takes 40 minutes on an RTX 4090", "", "needs hardware")
    yield Finding("OMAV 3", "The policy flies the real vehicle without retuning", "", "needs hardware")
