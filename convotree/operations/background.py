"""The server's background work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from convotree.operations.runtime import Runtime


@asynccontextmanager
async def running(runtime: Runtime) -> AsyncIterator[None]:
    yield
