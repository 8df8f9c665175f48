"""Answers the questions that need training, with short runs of one seed each."""

import math
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from hil.learn.dpg import Dpg
from hil.learn.gradients import Gradients
from hil.learn.recovery import discounted_returns, final_errors, recoveries_in_training
from hil.learn.training import Diverged, Job, Point, train
from hil.reproduce import figures, omav, questions
from hil.reproduce.findings import BETTER, Finding, Judgement, claim, every, named, ratio
from hil.reproduce.lab import Lab

_OMAV_STEPS = 5_000_000
_PAPERS_HOVER = 56e6  # steps in its first 3 of 40 minutes
_LIGHT, _HEAVY = 0.1, 10.0  # actuation weights
_STAGES = (0.0, 0.1, 0.5, 1.0)  # of training, as in the sprayer paper's Fig. 12
_LEARNT = 50  # recoveries out of 100


def of_omav(lab: Lab, steps: int | None, say: Callable[[str], None]) -> Iterator[Finding]:
    steps = steps or _OMAV_STEPS
    curves: dict[str, list[Point]] = {}
    failures: dict[str, str] = {}
    variants: dict[str, dict[str, Any]] = {
        "usual": {},
        "light": {"actuation_weight": _LIGHT},
        "heavy": {"actuation_weight": _HEAVY},
        "no_gusts": {"rotor_gusts": False},
    }
    files = {name: (lab.out / "training" / f"{name}.onnx").absolute() for name in variants}
    for name, changes in variants.items():
        say(f"Training the OMAV: {name}")
        recipe = replace(lab.recipe, steps=steps, **changes)
        command = f"hil reproduce --train --steps={steps} --seed={lab.seed} # {name}"
        job = Job(recipe, partial(Gradients, recipe, lab.seed), lab.seed, command, files[name], lab.out / "training")
        try:
            curves[name] = train(job, say)
        except Diverged as error:
            say(str(error))
            failures[name] = f"the {name} training gave no policy that flies"
        if name == "usual" and name in curves:
            shutil.copyfile(job.folder / "curve.png", lab.out / "omav_fig4_learning.png")

    def compared(first: str, second: str, condition: str, *metrics: str) -> Judgement:
        if problem := failures.get(first) or failures.get(second):
            return Judgement(None, problem)
        flights = [omav.flown(lab, condition, str(files[name])) for name in (first, second)]
        return named(f"{first} over {second}", every(*(ratio(flights[0], flights[1], m, BETTER) for m in metrics)))

    aside = f"One seed, {steps / 1e6:g} M steps"
    if "usual" in failures:
        hovers = Judgement(None, failures["usual"])
    else:
        first, *later = (point for point in curves["usual"] if not point.crashes)
        least = min(point.error for point in (first, *later))
        text = f"no crash from {first.steps / 1e6:.2f} M steps; error {first.error:.3g}, then {least:.3g}"
        hovers = Judgement(first.steps <= _PAPERS_HOVER and least < first.error, text)
    yield claim(*questions.EARLY_HOVER, hovers, aside)
    rates = ("tilt_command_rate", "rotor_speed_command_rate")
    smoother = every(compared("usual", "light", "hover", *rates), compared("heavy", "usual", "hover", *rates))
    yield claim(*questions.SMOOTHER, smoother, f"Weights {_LIGHT:g}, 1 and {_HEAVY:g}. {aside}")
    yield claim(*questions.TIMID, compared("usual", "heavy", "hover_fan", "position_rms"), aside)
    yield claim(*questions.GUSTS, compared("usual", "no_gusts", "roll_60_fan", "position_rms", "attitude_rms"), aside)


def of_sprayer(lab: Lab, steps: int | None, say: Callable[[str], None]) -> Iterator[Finding]:
    torch.set_num_threads(1)
    variants: dict[str, dict[str, Any]] = {
        "shaped": {},
        "squared": {"reward": "squared"},
        "printed": {"as_printed": True},
    }
    progress, offsets = {}, {}
    for name, settings in variants.items():
        say(f"Training the sprayer: {name}")
        torch.manual_seed(lab.seed)
        method = Dpg(lab.recipe, lab.seed, steps=steps, **settings)
        progress[name] = list(recoveries_in_training(lab.recipe, method, _STAGES))
        offsets[name] = math.degrees(np.median(final_errors(lab.recipe, method.network, noise=0.0)))
    figures.recoveries_in_training(progress, lab.out)

    aside = f"One seed, {progress['shaped'][-1][0] / 1e6:.3g} M steps"
    counts = {name: [count for _, count in points] for name, points in progress.items()}
    shown = {name: f"{', '.join(map(str, counts[name]))} of 100 at 0, 10, 50 and 100 % of training" for name in counts}
    first, early, *_, last = counts["shaped"]
    learnt = last >= _LEARNT
    yield claim(
        *questions.IMPROVES, Judgement(last > first and last >= early if learnt else None, shown["shaped"]), aside
    )
    offset = f"median offset {offsets['shaped']:.2f}° against {offsets['squared']:.2f}°"
    yield claim(*questions.SHAPED, Judgement(offsets["shaped"] < offsets["squared"] if learnt else None, offset), aside)
    still, recovering = discounted_returns(lab.recipe, 0.1)
    why = f"From 20°, standing still returns {still:.3f} and recovering {recovering:.3f}"
    why += f". One seed, {progress['printed'][-1][0] / 1e6:.3g} M steps"
    # A run too short for the repaired algorithm says nothing against the printed one.
    works = True if counts["printed"][-1] >= _LEARNT else False if learnt else None
    yield claim(*questions.PRINTED, Judgement(works, shown["printed"]), why)
