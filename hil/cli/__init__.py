"""The `hil` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import importlib.util
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from hil import __version__
from hil.cli import campaigns, decisions, emulate, explorations, identify, likeness, logs
from hil.cli.options import AsJson, Baseline, Policy, Scenario, Seed, Vehicle
from hil.spec.errors import InputError, RigError

_OBJECTS_BETWEEN_COLLECTIONS = 10_000

app = typer.Typer(
    help="Grade flight controllers against a baseline. To run scenarios: pytest scenarios/ --rig=sim",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(emulate.app, name="emulate")
app.add_typer(identify.app, name="identify")
app.add_typer(decisions.app)
app.add_typer(explorations.app)
app.add_typer(campaigns.app)
app.add_typer(logs.app)
app.add_typer(likeness.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hil {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print it and exit.")] = False,
) -> None:
    pass


@app.command()
def init(directory: Path) -> None:
    """Start a project of your own, with scenarios, a vehicle and a policy to edit.

    Example: hil init my_drone && cd my_drone && pytest scenarios/ --rig=sim
    """
    from hil.cli.init import start_project

    start_project(directory)


@app.command()
def schema(folder: Annotated[Path, typer.Argument(help="The folder to write to.")] = Path("schemas")) -> None:
    """Write the JSON Schemas with which editors complete and check hil's YAML files.

    Example: hil schema
    """
    from hil.cli.schema import write_schemas

    write_schemas(folder)


@app.command()
def check(
    paths: Annotated[list[Path] | None, typer.Argument(help="Files or folders. [default: scenarios]")] = None,
    policy: Policy = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    rig: str = "sim",
    as_json: AsJson = False,
) -> None:
    """Check scenario, vehicle, rig and policy files without flying.

    Example: hil check scenarios/ --policy=fixtures/policies/mine.onnx
    """
    from hil.cli.check import check_files
    from hil.run.options import Options

    raise typer.Exit(check_files(paths or [Path("scenarios")], Options(rig, policy, baseline, vehicle), as_json))


@app.command()
def fly(
    scenario: Scenario,
    trial: Annotated[int, typer.Option(min=0, max=10**6, help="Which trial, counted from 0.")] = 0,
    policy: Policy = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    rig: Annotated[str, typer.Option(help="For a controller that only the rig has: firmware, or a board's.")] = "sim",
    latency: Annotated[str, typer.Option(help="Added to the scenario's, as in 2.5ms.")] = "0",
    seed: Seed = 1,
    out: Annotated[Path, typer.Option(help="The folder for the plot and the CSV file.")] = Path("reports/flights"),
    as_json: AsJson = False,
) -> None:
    """Fly one trial with the policy and the baseline, to a plot and a CSV file.

    Exits with 1 if the policy crashes or misses a max or min limit.

    Example: hil fly scenarios/any/gust.yaml --trial=17
    """
    from hil.cli.fly import fly_trial
    from hil.run.options import Options

    options = Options(rig, policy, baseline, vehicle, seed=seed)
    raise typer.Exit(fly_trial(scenario, trial, options, latency, out, as_json))


@app.command()
def report(
    run: Annotated[Path, typer.Argument(help="A run's folder, or its run.json.")] = Path("reports/latest"),
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="Any of html,markdown,junit,csv,png,pdf. [default: html]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to write to. [default: the run's]")] = None,
    as_json: AsJson = False,
) -> None:
    """Draw a run again from its record: as a page, Markdown, JUnit, CSV tables or figures.

    Exits with 1 if the run did not pass.

    Example: hil report reports/latest --format=markdown,pdf
    """
    from hil.cli.report import draw_again

    raise typer.Exit(draw_again(run, formats or ["html"], out, as_json))


@app.command()
def doctor(rig: str = "sim", policy: Policy = None, vehicle: Vehicle = None, as_json: AsJson = False) -> None:
    """Check a rig's ports, permissions, heartbeat and bandwidth, and this host's timing. It arms nothing.

    Exits with 1 if something must change before the rig can be used.

    Example: hil doctor --rig=serial
    """
    from hil.cli.doctor import examine_rig
    from hil.run.options import Options

    raise typer.Exit(examine_rig(Options(rig, policy, vehicle=vehicle), as_json))


@app.command()
def computer(
    port: Annotated[str, typer.Option(help="A path, usb:VENDOR:PRODUCT, tcp:HOST:PORT, tcpin:PORT or udpin:PORT.")],
    vehicle: Annotated[str, typer.Option(help="A vehicle's name or file.")],
    policy: Policy = None,
    baseline: Annotated[str | None, typer.Option(help="A second controller, for handovers.")] = None,
    io: Annotated[str | None, typer.Option(help="On a real vehicle: the port of its IMU and motors.")] = None,
    baud: Annotated[int, typer.Option(min=1)] = 921600,
    level: Annotated[str | None, typer.Option(help="Use the shared stages above: velocity, attitude or rates.")] = None,
    exit_with_parent: Annotated[
        bool, typer.Option("--exit-with-parent", help="Exit when standard input closes.")
    ] = False,
) -> None:
    """Be the flight computer: run a controller behind a serial port, in MAVLink 2.

    Example: hil computer --port=/dev/ttyAMA0 --vehicle=x500 --policy=mine.onnx
    """
    from hil.cli.computer import run_computer

    run_computer(port, baud, vehicle, policy, baseline, level, exit_with_parent, io)


def _needs_training_extra(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise InputError(f"this needs {module}. In hil's checkout, run: pip install '.[train]'")


@app.command()
def train(
    vehicle: Annotated[str, typer.Argument(help="A vehicle's name or file.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    out: Annotated[Path | None, typer.Option(help="[default: fixtures/policies/VEHICLE.onnx, if new]")] = None,
    method: Annotated[
        Literal["gradients", "dpg"], typer.Option(help="Gradients through the simulator, or the sprayer paper's DPG.")
    ] = "gradients",
    as_printed: Annotated[bool, typer.Option("--as-printed", help="DPG unrepaired, which does not learn.")] = False,
    reward: Annotated[Literal["shaped", "squared"] | None, typer.Option(help="For DPG. [default: shaped]")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Control ticks, summed over vehicles.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0)] = None,
    rotor_gusts: Annotated[bool, typer.Option(help="Fast disturbances at each rotor.")] = True,
    actuation_weight: Annotated[float | None, typer.Option(min=0, help="Times the usual.")] = None,
    device: Annotated[str | None, typer.Option(help="A torch device. [default: cpu]")] = None,
    runs: Annotated[Path, typer.Option(help="For checkpoints and learning curves.")] = Path("reports/training"),
    as_json: AsJson = False,
) -> None:
    """Train a policy for a vehicle, to one ONNX file. The same command resumes an interrupted run.

    Example: hil train omav --seed=1 --out=mine.onnx
    """
    _needs_training_extra("torch")
    _needs_training_extra("onnx")
    from hil.cli.train import train_policy

    choices = {
        "method": None if method == "gradients" else method,
        "as_printed": as_printed or None,
        "reward": reward,
        "steps": steps,
        "learning_rate": learning_rate,
        "rotor_gusts": None if rotor_gusts else False,
        "actuation_weight": actuation_weight,
        "device": device,
    }
    given = {name: value for name, value in choices.items() if value is not None}
    raise typer.Exit(train_policy(vehicle, seed, out, runs, given, as_json))


@app.command()
def tune(
    vehicle: Annotated[str, typer.Argument(help="A vehicle's name or file.")],
    law: Annotated[str, typer.Option(help="indi or pid.")] = "indi",
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    generations: Annotated[int, typer.Option(min=1, help="Of 24 tunings each.")] = 120,
    episodes: Annotated[int, typer.Option(min=1, max=4096, help="That every tuning flies.")] = 64,
    as_json: AsJson = False,
) -> None:
    """Tune a baseline on the conditions that policies train on, and print its lines for the vehicle file.

    Example: hil tune omav --law=indi
    """
    from hil.cli.tune import tune_baseline

    raise typer.Exit(tune_baseline(vehicle, law, seed, generations, episodes, as_json))


class Paper(StrEnum):
    omav = "omav"
    sprayer = "sprayer"


@app.command()
def reproduce(
    only: Annotated[Paper | None, typer.Option(help="One paper. [default: both]")] = None,
    omav_policy: Annotated[str | None, typer.Option(help="A policy or built-in. [default: the shipped one]")] = None,
    sprayer_policy: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    trials: Annotated[int, typer.Option(min=1, max=2000, help="At most, in each scenario.")] = 299,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 1,
    train: Annotated[bool, typer.Option("--train", help="Also the claims that need short trainings.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="Of each of those trainings.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the figures and tables.")] = Path("reports/papers"),
    as_json: AsJson = False,
) -> None:
    """Check the two papers' claims and hil's own targets in simulation, and draw the papers' figures.

    Exits with 1 unless every target is met. A paper's claim that does not hold is a finding, not a failure.

    Example: hil reproduce --only=omav --omav-policy=mine.onnx
    """
    if steps and not train:
        raise InputError("--steps is only for --train. Add that, or leave it out.")
    if train:
        _needs_training_extra("torch")
        _needs_training_extra("onnx")
    from hil.cli.reproduce import reproduce_papers

    named = {"sprayer": sprayer_policy, "omav": omav_policy}
    policies = {paper: policy for paper, policy in named.items() if only in (None, paper)}
    raise typer.Exit(reproduce_papers(policies, trials, seed, train, steps, out, as_json))


def main() -> None:
    # Imports make many objects and no garbage. Looking through them, also at exit, took a fifth of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # hil's matrices are thin. A pool of threads gains nothing on them, and spins on the cores that workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every installed package for them
    group = typer.main.get_group(app)
    for command in group.commands.values():  # which would otherwise be cut off at the end of the line
        command.short_help = (command.help or "").partition("\n\n")[0]
    try:
        group(prog_name="hil")
    except (InputError, RigError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
