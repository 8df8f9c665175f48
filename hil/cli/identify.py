"""`hil identify`. Each command imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hil.cli.likeness import CommandMeaning, FlownVehicle, MotorOrder
from hil.cli.logs import Mapping
from hil.cli.options import AsJson
from hil.spec.errors import InputError

app = typer.Typer(
    help="Measure a vehicle's parameters on a bench or in flight.", no_args_is_help=True, rich_markup_mode=None
)

_MAPPING = "A column by name or number, as QUANTITY=COLUMN:UNIT. Repeat it for each of: "
Write = Annotated[Path | None, typer.Option(help="A vehicle file to put the result into. Its comments stay.")]
Keep = Annotated[list[str] | None, typer.Option(help="A key that --write leaves alone, such as motor.max_speed.")]
Out = Annotated[Path, typer.Option(help="The folder for the plot.")]
Plot = Annotated[bool, typer.Option(help="Draw the fit beside the data.")]
_PLOTS = Path("reports/identify")


@app.command()
def rotor(
    file: Annotated[Path, typer.Argument(help="An RCbenchmark or Flight Stand export, or any table.")],
    column: Annotated[
        list[str] | None, typer.Option(help=_MAPPING + "time, throttle, speed, thrust, torque, voltage.")
    ] = None,
    write: Write = None,
    keep: Keep = None,
    out: Out = _PLOTS,
    plot: Plot = True,
    as_json: AsJson = False,
) -> None:
    """Fit C_T, C_M, the speed constant, lag and delay to a thrust stand's log.

    Example: hil identify rotor sweep.csv --write=fixtures/vehicles/my_quad.yaml

    Without a header: hil identify rotor raw.txt --column=speed=2:rpm --column=thrust=3:g
    """
    from hil.identify.commands import Output, identify_rotor

    print(identify_rotor(file, column or [], Output(out if plot else None, write, keep or [], as_json)))


@app.command()
def servo(
    file: Annotated[Path, typer.Argument(help="A table of small and large steps.")],
    column: Annotated[list[str] | None, typer.Option(help=_MAPPING + "time, command, angle.")] = None,
    write: Write = None,
    keep: Keep = None,
    out: Out = _PLOTS,
    plot: Plot = True,
    as_json: AsJson = False,
) -> None:
    """Fit a tilt servo's bandwidth, damping, rate limit and delay to a log of steps.

    Example: hil identify servo steps.csv --column=angle=encoder:deg
    """
    from hil.identify.commands import Output, identify_servo

    print(identify_servo(file, column or [], Output(out if plot else None, write, keep or [], as_json)))


@app.command()
def inertia(
    mass: Annotated[str, typer.Option(help="Of the vehicle alone.")],
    radius: Annotated[str, typer.Option(help="From the axis to each wire.")],
    length: Annotated[str, typer.Option(help="Of the wires.")],
    file: Annotated[Path | None, typer.Argument(help="A log of the swing, in place of --period.")] = None,
    period: Annotated[str | None, typer.Option(help="The time for --swings swings, there and back.")] = None,
    swings: Annotated[int, typer.Option(min=1, help="How many swings each period given was timed over.")] = 1,
    platform_mass: Annotated[str | None, typer.Option(help="Of the empty platform.")] = None,
    platform_period: Annotated[str | None, typer.Option(help="Of the empty platform.")] = None,
    platform_log: Annotated[Path | None, typer.Option(help="In place of --platform-period.")] = None,
    column: Annotated[list[str] | None, typer.Option(help=_MAPPING + "time, swing.")] = None,
    axis: Annotated[Literal["x", "y", "z"] | None, typer.Option(help="The body axis that was upright.")] = None,
    write: Write = None,
    out: Out = _PLOTS,
    plot: Plot = True,
    as_json: AsJson = False,
) -> None:
    """Work out a moment of inertia from a three-wire pendulum. Any figure can carry its error, as in 20cm+-1mm.

    Example: hil identify inertia --mass=2kg --radius=20cm --length=1.5m --period=30s --swings=20
    """
    from hil.identify.commands import Hanging, Output, identify_inertia

    loaded, empty = Hanging(mass, period, file), Hanging(platform_mass, platform_period, platform_log)
    output = Output(out if plot else None, write, [], as_json)
    print(identify_inertia(loaded, empty, radius, length, swings, column or [], axis, output))


@app.command()
def flight(
    files: Annotated[list[Path], typer.Argument(help="Logs of one vehicle, with its pose and motor commands.")],
    vehicle: FlownVehicle,
    mapping: Mapping = None,
    motors: MotorOrder = None,
    command: CommandMeaning = None,
    write: Write = None,
    keep: Keep = None,
    vary: Annotated[Path | None, typer.Option(help="A new file of the intervals, for a scenario to extend.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Judge the file as given, in a run for hil gate.")] = False,
    unchecked: Annotated[list[str] | None, typer.Option(help="What --check leaves out, such as inertia_z.")] = None,
    reports: Annotated[Path, typer.Option("--hil-reports", "--reports", help="For that run.")] = Path("reports"),
    out: Out = _PLOTS,
    plot: Plot = True,
    as_json: AsJson = False,
) -> None:
    """Fit thrust, lag, drag and inertia to recorded flights, and predict each flight from a fit to the others.

    With --check, exits with 1 unless the vehicle file matches the flights.

    Example: hil identify flight a.csv b.csv c.csv --vehicle=crazyflie

    From PX4: hil identify flight a.ulg b.ulg --vehicle=x500 --motors=1,4,2,3 --command=speed --check
    """
    if unchecked and not check:
        raise InputError("--unchecked is only for --check. Add that, or leave it out.")
    from hil.cli.identify_flight import Checking, identify_flights
    from hil.identify.commands import Output
    from hil.identify.flight.motors import Motors

    checking = Checking(reports, unchecked or []) if check else None
    output = Output(out if plot else None, write, keep or [], as_json)
    raise typer.Exit(identify_flights(files, vehicle, mapping, Motors(motors, command), vary, checking, output))
