"""The commands: import, export and migrate."""

import typer

app = typer.Typer()
