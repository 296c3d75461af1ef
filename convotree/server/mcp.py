"""The MCP endpoint."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute

from convotree.operations.runtime import Runtime

routes: list[BaseRoute] = []


@asynccontextmanager
async def running(runtime: Runtime) -> AsyncIterator[None]:
    yield
