"""`convotree check` and `convotree schema`."""

from typing import TYPE_CHECKING, Annotated

import typer

from convotree.cli.running import with_runtime

if TYPE_CHECKING:
    from convotree.operations.runtime import Runtime


def check(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's sessions.")] = None,
) -> None:
    """Verify every tree, count and link. Exits with 1 on damage."""
    from convotree.store.checks import find_damage

    async def report(runtime: Runtime) -> int:
        found = 0
        async for damage in find_damage(runtime.database, tenant):
            found += 1
            # repr keeps a terminal from acting on what an id holds.
            session = "" if damage.session_id is None else f", session {damage.session_id!r}"
            typer.echo(f"tenant {damage.tenant!r}{session}: {damage.problem}")
        return found

    if with_runtime(report):
        raise typer.Exit(1)
    typer.echo("No damage found.")


def schema() -> None:
    """Print the GraphQL schema."""
    from convotree.schema import root

    typer.echo(root.schema.as_str())
