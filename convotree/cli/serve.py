"""`convotree serve`."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Annotated

import typer

from convotree.cli.running import load_settings, one_line_errors


def serve(
    host: Annotated[str, typer.Option(help="Any other than loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
) -> None:
    """Run the server, and a local Neo4j unless NEO4J_URI is set."""
    import uvicorn

    from convotree.operations.runtime import open_runtime
    from convotree.server.access import check_address

    logging.basicConfig(format="%(message)s")
    logging.getLogger("convotree").setLevel(logging.INFO)
    with one_line_errors(), asyncio.Runner() as runner:
        held = AsyncExitStack()
        try:
            # Opened here first, so that a wrong setting is one line and not a traceback.
            runtime = runner.run(held.enter_async_context(open_runtime(load_settings())))
            runner.run(check_address(runtime, host))
            typer.echo(f"GraphiQL: http://{host}:{port}/graphql", err=True)
            uvicorn.run(
                "convotree.server.app:create_app",
                factory=True,
                host=host,
                port=port,
                workers=workers,
                # A GET request's address holds its query, and so perhaps conversation text.
                access_log=False,
                server_header=False,
            )
        finally:
            runner.run(held.aclose())
