"""`hil emulate`. Each command imports what it needs only when it runs."""

import typer

app = typer.Typer(help="Stand in for a device, in its real protocol.", no_args_is_help=True, rich_markup_mode=None)
