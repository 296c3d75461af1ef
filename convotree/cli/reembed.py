"""The commands: reembed."""

import typer

app = typer.Typer()
