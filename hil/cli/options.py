"""Options that several commands take."""

from typing import Annotated

import typer

Policy = Annotated[str | None, typer.Option(help="A .onnx, .pt2 or manifest file, module:factory, or a built-in name.")]
Baseline = Annotated[str | None, typer.Option(help="The controller to compare with.")]
Vehicle = Annotated[str | None, typer.Option(help="A vehicle's name or file, for scenarios that fit any vehicle.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Scenario = Annotated[str, typer.Argument(help="A scenario file, with [value] after it if it has for_each.")]
Seed = Annotated[int, typer.Option("--hil-seed", "--seed")]
