"""Reading the vectors of messages."""

from collections.abc import Sequence

from convotree.memory.waiting import Polling
from convotree.operations.runtime import Runtime
from convotree.store import backlog, passages
from convotree.store.scope import Store


async def embeddings(
    store: Store, ids: Sequence[str], runtime: Runtime
) -> list[list[float] | None]:
    """Gives those that are being embedded a little time."""
    found: dict[str, list[float]] = {}
    pending = ids
    async for _ in Polling(runtime.settings.index_wait_seconds):
        vectors, pending = await passages.first_vectors(store, pending)
        found |= vectors
        if pending:
            runtime.workers.hurry(*backlog.INDEXING)
        if not pending or runtime.workers.is_down("embedding"):
            break
    return [found.get(key) for key in ids]
