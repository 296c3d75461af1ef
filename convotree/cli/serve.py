"""`convotree serve`."""

import asyncio
import logging
import signal
import sys
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import typer

from convotree.cli.running import load_settings, one_line_errors

logger = logging.getLogger(__name__)


def serve(
    host: Annotated[str, typer.Option(help="Any other than loopback needs a key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
) -> None:
    """Run the server, and a local Neo4j unless NEO4J_URI is set."""
    from convotree.operations.runtime import open_runtime
    from convotree.server import processes
    from convotree.server.locality import check_address
    from convotree.server.logs import configure_logging

    with one_line_errors(), processes.bound(host, port) as listener, asyncio.Runner() as runner:
        settings = load_settings()
        configure_logging(settings)
        held = AsyncExitStack()
        # uvicorn raises the signal again when it is done, and the database has yet to be left.
        earlier_handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        try:
            # Opened here first, so that a wrong setting is one line and not a traceback.
            runtime = runner.run(held.enter_async_context(open_runtime(settings)))
            runner.run(check_address(runtime, host))
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            logger.info("Viewer: %s/  GraphiQL: %s/graphql", url, url)
            with suppress(KeyboardInterrupt):
                processes.run(settings, listener, workers)
        finally:
            signal.signal(signal.SIGTERM, earlier_handler)
            runner.run(held.aclose())
