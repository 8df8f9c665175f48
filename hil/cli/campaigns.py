"""The options of `hil campaign`. It imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import AsJson, Baseline, Policy, Seed, Vehicle
from hil.spec.errors import InputError

app = typer.Typer()


@app.command()
def campaign(
    scenarios: Annotated[list[str], typer.Argument(help="Files or folders.")],
    trials: Annotated[int | None, typer.Option(help="Of each scenario. [default: the scenario's]")] = None,
    policy: Policy = None,
    checkpoints: Annotated[Path | None, typer.Option(help="A folder of .onnx or .pt2 files to rank.")] = None,
    baseline: Baseline = None,
    vehicle: Vehicle = None,
    seed: Seed = 1,
    reports: Annotated[Path, typer.Option("--hil-reports", "--reports")] = Path("reports"),
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler, as in tcp://127.0.0.1:8786.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=1024, help="On this machine. [default: its cores]")] = None,
    as_json: AsJson = False,
) -> None:
    """Fly many trials of a policy, or rank a folder of checkpoints, on every core or on a Dask cluster.

    The same command resumes an interrupted campaign. Exits with 1 unless the policy, or the best checkpoint, passes.

    Example: hil campaign scenarios/omav --checkpoints=runs/7 --trials=1000
    """
    if policy is not None and checkpoints:
        raise InputError("give --policy or --checkpoints, not both.")
    if scheduler is not None and workers:
        raise InputError("--workers is for this machine, and a cluster has its own. Leave out one of the two.")
    from hil.campaign.conduct import Plan
    from hil.cli.campaigning import cases_named, run_campaign
    from hil.run.options import Options

    options = Options("sim", policy, baseline, vehicle, trials, seed)
    plan = Plan(cases_named(scenarios, vehicle), options, reports, checkpoints, scheduler, workers)
    raise typer.Exit(run_campaign(plan, scenarios, as_json))
