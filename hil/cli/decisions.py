"""The options of `hil compare`, `hil nightly` and `hil gate`. Each imports what it needs only when it runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import AsJson, Baseline, Policy, Vehicle

app = typer.Typer()

Scenarios = Annotated[
    list[str] | None, typer.Argument(help="Folders or files. [default: nightly.yaml's, or scenarios]")
]
Rigs = Annotated[list[str] | None, typer.Option(help="One of several. [default: nightly.yaml's, or sim]")]
Reports = Annotated[str | None, typer.Option("--hil-reports", "--reports", help="[default: reports]")]


@app.command()
def compare(
    before: Path,
    after: Path,
    tolerance: Annotated[str, typer.Option(help="A smaller change is none.")] = "2 %",
    as_json: AsJson = False,
) -> None:
    """Say what got worse or better from one run to another, and which inputs changed.

    Exits with 1 on a regression, if a scenario no longer passes, or if the runs cannot tell.

    Example: hil compare reports/20270101T020000Z-1a2b3c reports/latest
    """
    from hil.cli.deciding import compare_runs

    raise typer.Exit(compare_runs(before, after, tolerance, as_json))


@app.command()
def nightly(
    scenarios: Scenarios = None,
    rig: Rigs = None,
    policy: Policy = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    trials: Annotated[int | None, typer.Option(min=1, help="[default: at least 299]")] = None,
    seed: Annotated[int | None, typer.Option("--hil-seed", "--seed", help="[default: a fresh one]")] = None,
    reports: Reports = None,
    accept: Annotated[Path | None, typer.Option(help="Fly nothing, and make this run the reference.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fly the rigs unattended on fresh seeds, compare with the accepted reference, and update reports/index.html.

    Exits with 1 unless all pass and nothing is worse. It never arms real motors.

    Example: hil nightly --policy=mine.onnx && hil nightly --accept=reports/latest
    """
    from hil.cli.deciding import accept_run, fly_night

    given = {"scenarios": tuple(scenarios or ()), "rigs": tuple(rig or ()), "reports": reports}
    given |= {"policy": policy, "baseline": baseline, "vehicle": vehicle}
    raise typer.Exit(accept_run(accept, given, as_json) if accept else fly_night(given, seed, trials, as_json))


class Evidence(StrEnum):
    computer = "computer"
    vehicle = "vehicle"


@app.command()
def gate(
    policy: Annotated[str, typer.Argument(help="The policy that is to fly.")],
    scenarios: Scenarios = None,
    rig: Rigs = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    max_age: Annotated[str, typer.Option(help="Of a pass that counts.")] = "7 d",
    excuse: Annotated[list[str] | None, typer.Option(help="A run to leave out. The answer says so.")] = None,
    waive: Annotated[list[Evidence] | None, typer.Option(help="Real evidence to do without.")] = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Say GO or NO-GO for exactly this policy, vehicle and scenario set, from the stored runs.

    Exits with 0 for GO, 1 for NO-GO, and 3 for SIMULATION ONLY.

    Example: hil gate fixtures/policies/omav.onnx scenarios/omav
    """
    from hil.cli.deciding import ask_gate

    given = {"scenarios": tuple(scenarios or ()), "rigs": tuple(rig or ()), "reports": reports}
    given |= {"baseline": baseline, "vehicle": vehicle}
    raise typer.Exit(ask_gate(policy, given, max_age, excuse or [], list(map(str, waive or [])), as_json))
