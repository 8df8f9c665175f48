"""A training run, whatever its method: progress, checkpoints chosen by flying, resuming, and the result."""

import csv
import hashlib
import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from matplotlib.figure import Figure

from hil.learn import selection
from hil.learn.network import Mlp, export
from hil.learn.recipes import Recipe
from hil.records.provenance import provenance
from hil.records.run import write_atomically
from hil.spec.errors import shown

CHECKPOINTS = 20


class Method(Protocol):
    network: Mlp
    updates: int
    steps_per_update: int  # control ticks, summed over vehicles

    def update(self, number: int) -> float:
        """Returns the loss."""

    def state_dict(self) -> dict[str, Any]:
        """Everything besides the network and torch's generator that resuming needs, as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Diverged(Exception):
    """Training cannot go on, or ended with nothing that flies."""


class Point(NamedTuple):
    """One checkpoint of the learning curve."""

    steps: int
    seconds: float
    loss: float
    crashes: int
    error: float
    best: bool


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    method: Callable[[], Method]  # called once torch is seeded
    seed: int
    command: str  # what makes the same file again
    out: Path
    runs: Path  # where each training run gets a folder

    @property
    def folder(self) -> Path:
        """The same command on the same vehicle leads to the same folder, and so resumes."""
        digest = hashlib.sha256((self.command + self.recipe.vehicle.model_dump_json()).encode()).hexdigest()
        return self.runs / f"{self.out.stem}-{digest[:10]}"


def _write_curve(curve: list[Point], folder: Path) -> None:
    with (folder / "curve.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([Point._fields, *curve])
    points = Point._make(zip(*curve, strict=True))
    millions, clean = np.divide(points.steps, 1e6), np.equal(points.crashes, 0)
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(millions, points.loss)
    top.set(ylabel="training loss", title="Learning curve")
    bottom.semilogy(millions, points.error, color="0.6")
    best = np.arange(len(curve)) == np.flatnonzero(points.best)[-1]
    for chosen, marker, label in ((clean, "o", "no crash"), (~clean, "x", "crashes"), (best, "*", "kept")):
        bottom.plot(
            millions[chosen],
            np.array(points.error)[chosen],
            marker,
            markersize=14 if label == "kept" else 6,
            label=label,
        )
    bottom.set(xlabel="million steps", ylabel="error in test flights\n(geometric mean, m and rad)")
    bottom.legend()
    figure.savefig(folder / "curve.png", dpi=110)


def _save(file: Path, method: Method, done: int, curve: list[Point]) -> None:
    state = {"network": method.network.state_dict(), "method": method.state_dict(), "random": torch.get_rng_state()}
    saved = io.BytesIO()
    torch.save({**state, "done": done, "curve": [tuple(point) for point in curve]}, saved)
    write_atomically(file, saved.getvalue())


def _resume(file: Path, method: Method) -> tuple[int, list[Point]]:
    if not file.exists():
        return 0, []
    state = torch.load(file, map_location="cpu")
    method.network.load_state_dict(state["network"])
    method.load_state_dict(state["method"])
    torch.set_rng_state(state["random"])
    return state["done"], [Point(*point) for point in state["curve"]]


@contextmanager
def _without_denormals() -> Iterator[None]:
    """They are slow, but the mode would change the arithmetic of whatever runs next."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def train(job: Job, say: Callable[[str], None]) -> list[Point]:
    """`job.out` is written only at the end, so a run that fails leaves the policy that was there."""
    torch.set_num_threads(1)  # the matrices are too small to share out, and one thread repeats exactly
    torch.manual_seed(job.seed)
    began, folder = time.monotonic(), job.folder
    folder.mkdir(parents=True, exist_ok=True)
    job.out.parent.mkdir(parents=True, exist_ok=True)
    method, cases = job.method(), selection.trial_cases(job.recipe)
    state, latest, best = folder / "state.pt", folder / "latest.onnx", folder / "best.onnx"
    done, curve = _resume(state, method)
    if curve:
        say(f"Resuming from {curve[-1].steps / 1e6:.2f} M steps.")
        began -= curve[-1].seconds
    origin = provenance(Path.cwd())
    made_by = {"command": job.command, "seed": job.seed, "commit": origin["commit"], "versions": origin["versions"]}

    def stop(problem: str) -> Diverged:
        state.unlink(missing_ok=True)
        kept = f"Its best checkpoint is {shown(best)}" if curve else "It had no checkpoint yet"
        return Diverged(f"{problem}. {kept}, and {shown(job.out)} was not written.")

    for end in sorted({math.ceil(method.updates * (i + 1) / CHECKPOINTS) for i in range(CHECKPOINTS)}):
        if end <= done:
            continue
        loss = float(np.mean([method.update(number) for number in range(done, end)]))
        done, steps = end, end * method.steps_per_update
        if not (math.isfinite(loss) and all(weights.isfinite().all() for weights in method.network.parameters())):
            raise stop(f"Training diverged by {steps / 1e6:.2f} M steps. Try a lower --learning-rate")
        export(method.network, job.recipe.manifest, {**made_by, "steps": steps}, latest)
        crashes, error = selection.score(str(latest.absolute()), cases)
        improved = all((crashes, error) < (point.crashes, point.error) for point in curve)
        if improved:
            latest.replace(best)
        curve.append(Point(steps, time.monotonic() - began, loss, crashes, error, improved))
        _save(state, method, done, curve)
        _write_curve(curve, folder)
        left = curve[-1].seconds * (method.updates / done - 1)
        flown = f"test flights: error {error:.4f}, {crashes} crashed" + ", best so far" * improved
        say(f"{steps / 1e6:6.2f} M steps, {curve[-1].seconds:4.0f} s, {left:4.0f} s to go. Loss {loss:.4f}; {flown}")

    if fewest := min(point.crashes for point in curve):
        problem = f"every checkpoint crashed in {fewest} test flights or more"
        raise stop(f"Training did not converge: {problem}. Try more --steps")
    write_atomically(job.out, best.read_bytes())
    state.unlink()
    return curve
