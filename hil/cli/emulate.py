"""`hil emulate`. Each command imports what it needs only when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Stand in for a device, in its real protocol.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def vicon(
    vehicle: Annotated[str, typer.Option(help="A vehicle's name or file.")] = "x500",
    subject: Annotated[str | None, typer.Option(help="[default: the vehicle's name]")] = None,
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Vicon's is 801. 0 takes a free one.")] = 8010,
    scenario: Annotated[Path | None, typer.Option(help="Flown over and over. [default: a figure of eight]")] = None,
    io: Annotated[str | None, typer.Option(help="Stand on the floor, and let `hil computer --io` fly it.")] = None,
    rate: Annotated[float | None, typer.Option(min=1, max=1000, help="Of IMU samples on --io, in Hz.")] = None,
    fault: Annotated[
        list[str] | None, typer.Option(help="occlusion, frozen, silent, flip or metres; then @START or @START+LENGTH.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    follow_input: Annotated[bool, typer.Option("--follow-input", hidden=True)] = False,
) -> None:
    """Serve a simulated vehicle's pose as a Vicon DataStream.

    Example: hil emulate vicon --vehicle=omav --fault=occlusion@2s+0.1s
    """
    from hil.cli.emulate_vicon import emulate_vicon

    emulate_vicon(vehicle, subject, host, port, scenario, io, rate, fault or [], seed, follow_input)


@app.command()
def bench(
    rig: Annotated[str, typer.Option(help="Its bench section gives the line format and every default.")] = "bench",
    driver: Annotated[Literal["serial", "flight_stand", "px4", "ardupilot"] | None, typer.Option()] = None,
    vehicle: Annotated[str | None, typer.Option(help="A vehicle's name or file.")] = None,
    propeller: Annotated[str | None, typer.Option(help="Its strength, as in 90%.")] = None,
    lag: Annotated[str | None, typer.Option(help="A factor on the motor's, as in 2.")] = None,
    latency: Annotated[str | None, typer.Option(help="Added to the delay, as in 20ms.")] = None,
    rate: Annotated[str | None, typer.Option(help="Of samples, as in 80Hz.")] = None,
    fault: Annotated[str | None, typer.Option(help="spikes, saturation, stall, frozen_speed or unplugged.")] = None,
    fault_after: Annotated[str | None, typer.Option(help="From when the motor first turns, as in 2s.")] = None,
    host: str = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="On TCP, in place of a pseudo-terminal.")] = None,
    log: Annotated[Path | None, typer.Option(help="Gets each command, as monotonic time, throttle and source.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the address and the hidden parameters.")] = False,
) -> None:
    """Serve a thrust stand with a motor on it, whose parameters differ a little from the vehicle's.

    Example: hil emulate bench --driver=flight_stand --propeller=90%
    """
    from hil.cli.emulate_bench import emulate_bench

    rotor = {"propeller": propeller, "lag": lag, "latency": latency}
    sensors = {"rate": rate, "fault": fault, "fault_after": fault_after}
    emulate_bench(rig, driver, vehicle, rotor | sensors, host, port, log, as_json)
