"""`hil train`."""

import json
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from hil.learn.dpg import Dpg, check_suits
from hil.learn.gradients import Gradients
from hil.learn.recipes import Recipe, read_recipe
from hil.learn.training import Diverged, Job, Method, train
from hil.spec.errors import InputError, shown

_RECIPE_CHOICES = ("steps", "rotor_gusts", "actuation_weight")
_ONLY_WITH = {"gradients": ("rotor_gusts", "actuation_weight", "device"), "dpg": ("as_printed", "reward")}


def _option(name: str, value: Any) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}={value}"


def _command(vehicle: str, seed: int, choices: dict[str, Any]) -> str:
    return shlex.join(["hil", "train", vehicle, f"--seed={seed}", *(_option(*choice) for choice in choices.items())])


def _device(name: str) -> str:
    try:
        torch.zeros(1, device=name)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device={name} cannot be used: {str(error).splitlines()[0]}. Use --device=cpu.") from None
    return name


def _method(recipe: Recipe, seed: int, choices: dict[str, Any]) -> Callable[[], Method]:
    settings = dict(choices)
    chosen = settings.pop("method", "gradients")
    for method, names in _ONLY_WITH.items():
        if method != chosen and (name := next((name for name in names if name in settings), None)):
            raise InputError(
                f"{_option(name, settings[name])} is only for --method={method}. Use that, or leave it out."
            )
    if chosen == "dpg":
        check_suits(recipe)
        return partial(Dpg, recipe, seed, **settings)
    settings = {key: value for key, value in settings.items() if key not in _RECIPE_CHOICES}
    settings["device"] = _device(settings.get("device", "cpu"))
    return partial(Gradients, recipe, seed, **settings)


def train_policy(name: str, seed: int, out: Path | None, runs: Path, choices: dict[str, Any], as_json: bool) -> int:
    """`choices` are the options that the user gave."""
    recipe = read_recipe(name, **{key: choices[key] for key in _RECIPE_CHOICES if key in choices})
    if out is None:
        out = Path("fixtures/policies") / f"{recipe.vehicle.name}.onnx"
        if out.exists():
            raise InputError(f"{shown(out)} exists. Name it with --out to replace it, or name another file.")
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"--out={out} is not the name of a .onnx file. Change it.")
    job = Job(recipe, _method(recipe, seed, choices), seed, _command(name, seed, choices), out, runs)

    say = partial(print, file=sys.stderr, flush=True)
    try:
        curve = train(job, say)
    except Diverged as error:
        say(error)
        return 1
    except KeyboardInterrupt:
        say("Interrupted. The same command resumes from the last checkpoint.")
        return 130
    best = [point for point in curve if point.best][-1]
    if as_json:
        points = [point._asdict() for point in curve]
        print(json.dumps({"policy": str(out), "folder": str(job.folder), "best": best._asdict(), "curve": points}))
    else:
        print(
            f"Wrote {shown(out)}, from {best.steps / 1e6:.2f} M steps. Its curve is {shown(job.folder / 'curve.png')}."
        )
        print(f"Grade it: pytest scenarios/ {shlex.quote(f'--vehicle={name}')} {shlex.quote(f'--policy={shown(out)}')}")
    return 0
