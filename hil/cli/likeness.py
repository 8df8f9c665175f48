"""`hil replay` and `hil shadow`. Each imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hil.cli.logs import Mapping
from hil.cli.options import AsJson, Policy

app = typer.Typer()

FlownVehicle = Annotated[str, typer.Option(help="The name or file of the vehicle that flew.")]
MotorOrder = Annotated[
    str | None, typer.Option(help="The log's motor for each of the vehicle's rotors, counted from 1, as in 1,4,2,3.")
]
CommandMeaning = Annotated[
    Literal["speed", "thrust"] | None, typer.Option(help="What the log's motor commands are proportional to.")
]
_Log = Annotated[Path, typer.Argument(help="A recorded flight.")]
_Out = Annotated[Path, typer.Option(help="The folder for the plot and the CSV file.")]


@app.command()
def replay(
    file: _Log,
    vehicle: FlownVehicle,
    policy: Policy = None,
    mapping: Mapping = None,
    scenario: Annotated[Path | None, typer.Option(help="A new file for the scenario. [default: in --out]")] = None,
    out: _Out = Path("reports/replay"),
    as_json: AsJson = False,
) -> None:
    """Make a scenario of a recorded flight's setpoints, fly it in the simulator, and overlay the two.

    Exits with 1 if the simulated vehicle crashes.

    Example: hil replay flight.csv --vehicle=crazyflie --policy=pid --scenario=scenarios/tuesday.yaml
    """
    from hil.cli.likeness_replay import replay_log

    raise typer.Exit(replay_log(file, mapping, vehicle, policy, scenario, out, as_json))


@app.command()
def shadow(
    file: _Log,
    vehicle: FlownVehicle,
    policy: Policy = None,
    mapping: Mapping = None,
    motors: MotorOrder = None,
    command: CommandMeaning = None,
    out: _Out = Path("reports/shadow"),
    as_json: AsJson = False,
) -> None:
    """Feed a policy the states of a recorded flight, and set its commands beside those really sent.

    Exits with 1 if the policy raises, or commands a NaN.

    Example: hil shadow flight.csv --vehicle=crazyflie --policy=mine.onnx
    """
    from hil.cli.likeness_shadow import shadow_log
    from hil.identify.flight.motors import Motors

    raise typer.Exit(shadow_log(file, mapping, vehicle, policy, Motors(motors, command), out, as_json))
