"""What stages and jobs share: waiting for work, keeping a lease, backing off."""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from convotree.errors import ConvotreeError
from convotree.store.database import StatementError
from convotree.store.marks import LEASE_SECONDS

_LONGEST_DELAY_FACTOR = 32
_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.25
_log = logging.getLogger("convotree.background")


def retry_delay(first_seconds: float, failures: int) -> float:
    return first_seconds * min(1 << min(failures - 1, 16), _LONGEST_DELAY_FACTOR)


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


def report(subject: str, error: Exception) -> str:
    """Log a failure, and describe it without the message text that an exception can quote."""
    if isinstance(error, ConvotreeError):
        _log.warning("%s: %s", subject, error)
        return str(error)
    kind = error.code if isinstance(error, StatementError) else type(error).__name__
    _log.error("%s: %s\n%s", subject, kind, "".join(traceback.format_tb(error.__traceback__)))
    return f"Internal error ({kind})."
