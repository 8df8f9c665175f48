"""The options of `hil envelope` and `hil search`. Each imports what it needs only when it runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import AsJson, Baseline, Policy, Scenario, Seed, Vehicle

app = typer.Typer()

Ranges = Annotated[list[str] | None, typer.Option("--vary", help="FIELD=LOW..HIGH, as in latency=0..100ms.")]
Reports = Annotated[Path, typer.Option("--hil-reports", "--reports")]
Anyway = Annotated[bool, typer.Option("--anyway", help="Go on although the scenario fails as it is written.")]
Trials = Annotated[int | None, typer.Option(min=1, max=10_000, help="[default: the scenario's]")]


class Margin(StrEnum):
    delay = "delay"
    gain = "gain"


@app.command()
def envelope(
    scenario: Scenario,
    vary: Ranges = None,
    margin: Annotated[list[Margin] | None, typer.Option(help="Ready-made: added delay, or the thrust's gain.")] = None,
    points: Annotated[int | None, typer.Option(min=2, max=1000, help="In the first scan. [default: 21]")] = None,
    trials: Trials = None,
    policy: Policy = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    seed: Seed = 1,
    reports: Reports = Path("reports"),
    anyway: Anyway = False,
    as_json: AsJson = False,
) -> None:
    """Find the range of one or two fields in which the policy and the baseline each still meet the limits.

    Example: hil envelope scenarios/omav/hover_fan.yaml --vary fan.speed=0..15
    """
    from hil.cli.exploring import find_envelope
    from hil.explore.fields import MARGINS
    from hil.run.options import Options

    ranges = [*(vary or ()), *(MARGINS[name] for name in margin or ())]
    options = Options("sim", policy, baseline, vehicle, trials, seed)
    raise typer.Exit(find_envelope(scenario, ranges, points, options, reports, anyway, as_json))


@app.command()
def search(
    scenario: Scenario,
    vary: Ranges = None,
    budget: Annotated[int, typer.Option(min=128, max=10**7, help="Flights, before shrinking.")] = 4000,
    variation: Annotated[bool, typer.Option(help="Also how the vehicle may differ from its file.")] = True,
    out: Annotated[Path | None, typer.Option(help="The folder for what is found. [default: the run's]")] = None,
    policy: Policy = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    seed: Seed = 1,
    reports: Reports = Path("reports"),
    anyway: Anyway = False,
    as_json: AsJson = False,
) -> None:
    """Look through a scenario's ranges for trials that fail or lose to the baseline, and write them as scenarios.

    Exits with 1 if it finds one. Finding none proves nothing.

    Example: hil search scenarios/any/gust.yaml --vary events.0.gust.speed=0..20
    """
    from hil.cli.exploring import find_failures
    from hil.run.options import Options

    options = Options("sim", policy, baseline, vehicle, seed=seed)
    raise typer.Exit(find_failures(scenario, vary or [], budget, variation, out, options, reports, anyway, as_json))
