"""`convotree keys`."""

import json
import time
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from convotree.cli.running import with_runtime

if TYPE_CHECKING:
    from convotree.operations.runtime import Runtime

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

_COLUMNS = ("id", "tenant", "user", "role", "name", "created_at", "revoked_at")


class KeyRole(StrEnum):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@app.command()
def create(
    tenant: Annotated[str, typer.Option(help="Data stored without a key belongs to 'default'.")],
    user: Annotated[str | None, typer.Option(help="Confine it to this user's sessions.")] = None,
    role: Annotated[KeyRole, typer.Option(help="Only admin erases and migrates.")] = KeyRole.WRITE,
    name: Annotated[str | None, typer.Option(help="A note on what it is for.")] = None,
) -> None:
    """Print a new key. From the first one on, every request for data needs a key."""
    from convotree.operations.keys import create_key, list_keys
    from convotree.operations.runtime import Access

    async def make(runtime: Runtime) -> bool:
        is_first = not await list_keys(runtime)
        key, secret = await create_key(runtime, tenant, Access[role.name], user, name)
        typer.echo(secret)
        typer.echo(f"Made the {role} key {key.id}. It cannot be shown again.", err=True)
        return is_first

    if with_runtime(make):
        _let_servers_notice()


@app.command("list")
def list_(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's keys.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Show the keys, without their secrets."""
    from convotree.operations.keys import list_keys

    found = map(asdict, with_runtime(lambda runtime: list_keys(runtime, tenant)))
    rows = [{column: key[column] for column in _COLUMNS} for key in found]
    if as_json:
        typer.echo(json.dumps(rows))
        return
    # repr keeps a terminal from acting on what a name holds.
    table = [[column.upper() for column in _COLUMNS]]
    table += [[repr(value or "-")[1:-1] for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        typer.echo("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


@app.command()
def revoke(key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")]) -> None:
    """Refuse a key from now on, and end the subscriptions that use it."""
    from convotree.operations.keys import revoke_key

    revoked = with_runtime(lambda runtime: revoke_key(runtime, key))
    _let_servers_notice()
    typer.echo(f"Revoked the key {revoked.id}.")


def _let_servers_notice() -> None:
    from convotree.operations.keys import POLL_SECONDS

    time.sleep(2 * POLL_SECONDS)
