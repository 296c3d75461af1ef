"""`convotree backup` and `convotree restore`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from convotree.cli.running import load_settings, one_line_errors


def backup(
    path: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
) -> None:
    """Write the whole local database to one file. Stop the server first."""
    from convotree.localdb import dumps

    with one_line_errors():
        asyncio.run(dumps.back_up(load_settings(), path))
    typer.echo(f"Backed up to {path}")


def restore(
    path: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup's file.")],
) -> None:
    """Replace the local database with a backup. Stop the server first."""
    from convotree.localdb import dumps

    with one_line_errors():
        replaced = asyncio.run(dumps.restore(load_settings(), path))
    typer.echo(f"Restored {path}")
    if replaced:
        typer.echo(f"The database that it replaced is kept in {replaced} until you delete it.")
