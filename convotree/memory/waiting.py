"""Waiting: for an event, by polling, or with a lease kept."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from convotree.store.marks import LEASE_SECONDS

_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.25


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Polling:
    """Loops at once, then ever less often, and for the last time after `seconds`."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds = seconds
        self._started: float | None = None

    def __aiter__(self) -> Polling:
        return self

    async def __anext__(self) -> None:
        if self._started is None:
            self._started = time.monotonic()
            return
        waited = time.monotonic() - self._started
        if waited >= self._seconds:
            raise StopAsyncIteration
        pause = min(max(waited / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(min(pause, self._seconds - waited))


@asynccontextmanager
async def renewing(renew: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Keep a lease for as long as the block runs. A short one soon frees a dead worker's work."""

    async def keep() -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            # If the lease is lost, the write that depends on it finds that out.
            with suppress(Exception):
                await renew()

    keeper = asyncio.create_task(keep())
    try:
        yield
    finally:
        keeper.cancel()
