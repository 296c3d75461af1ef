"""When a server or a command collects its garbage."""

import asyncio
import gc

import psutil

from convotree.settings.limits import MIB

_YOUNG_OBJECTS = 50_000
_GROWTH_BYTES = 64 * MIB
_PAUSE_SECONDS = 0.1


async def collect_by_size() -> None:
    """Python collects by the number of objects: often during a large response, which costs time,
    and seldom after a large message, which graphql-core and the driver leave in cycles."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    process = psutil.Process()
    settled = process.memory_info().rss
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        size = process.memory_info().rss
        if size > settled + _GROWTH_BYTES:
            gc.collect()
            settled = process.memory_info().rss
        else:
            settled = min(settled, size)
