"""The commands: keys."""

import typer

app = typer.Typer()
