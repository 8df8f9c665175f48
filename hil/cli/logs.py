"""`hil inspect` and `hil grade`. Each command imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli.options import AsJson

app = typer.Typer(rich_markup_mode=None)

Mapping = Annotated[Path | None, typer.Option(help="A YAML file that gives a table's columns, units and frames.")]
Body = Annotated[str | None, typer.Option(help="Which body of a motion-capture export is the vehicle.")]


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A ULog, DataFlash log, tlog, Vicon or OptiTrack export, or table.")],
    mapping: Mapping = None,
    body: Body = None,
    as_json: AsJson = False,
) -> None:
    """Say what a flight log or motion-capture file holds, and what can be graded.

    Exits with 1 if the file is damaged.

    Example: hil inspect flight.ulg
    """
    from hil.cli.logs_inspect import inspect_file

    raise typer.Exit(inspect_file(file, mapping, body, as_json))


@app.command()
def grade(
    files: Annotated[list[Path], typer.Argument(help="Logs, each followed by its motion capture if there is any.")],
    scenario: Annotated[str | None, typer.Option(help="A scenario, or a file with only 'expect', for limits.")] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="A log, folder or quoted pattern to compare with. May be repeated.")
    ] = None,
    start: Annotated[str | None, typer.Option("--from", help="On the log's clock. [default: take-off]")] = None,
    until: Annotated[str | None, typer.Option(help="Likewise. [default: landing]")] = None,
    mapping: Mapping = None,
    body: Body = None,
    reports: Annotated[Path, typer.Option("--hil-reports", help="The folder for runs.")] = Path("reports"),
    as_json: AsJson = False,
) -> None:
    """Grade real flights from their logs, with a simulated flight's metrics, limits and report.

    Exits with 1 unless they pass. Without limits, nothing does.

    Example: hil grade flight.ulg vicon.csv --scenario=scenarios/any/hover.yaml

    Against others: hil grade new/*.ulg --baseline='old/*.ulg' --scenario=limits.yaml
    """
    from hil.cli.logs_grade import grade_files, window_of

    raise typer.Exit(
        grade_files(files, baseline or [], scenario, window_of(start, until), mapping, body, reports, as_json)
    )
