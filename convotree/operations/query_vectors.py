"""Embedding a search's query, if possible while the search still asks which model is in use."""

import asyncio
from dataclasses import dataclass

from convotree.memory.embedding_space import embedder_of, ready_space
from convotree.models.protocols import ModelError, Vector
from convotree.operations.runtime import Runtime
from convotree.store.spaces import Space

_MODEL_QUERY_LENGTH = 4000


@dataclass(slots=True)
class _LastSearch:
    runtime: Runtime
    local_space: Space | None = None


def for_model(query: str) -> str:
    return query.strip()[:_MODEL_QUERY_LENGTH]


class QueryVectors:
    """Those of one search."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._last = runtime.shared(_LastSearch)
        self._begun: dict[tuple[str, Space], asyncio.Task[Vector]] = {}

    def begin(self, text: str) -> None:
        """Guess that the last search's model still serves. Only a local one is free to waste."""
        if space := self._last.local_space:
            self._begun[text, space] = self._runtime.spawn(self._embed(text, space))

    async def of(
        self, text: str, space: Space | None, seconds: float | None
    ) -> tuple[Space, Vector]:
        """`space` is what the database has on record."""
        try:
            async with asyncio.timeout(seconds):
                if space is None or space.dimensions is None:
                    space, _ = await ready_space(self._runtime.database, self._runtime.models)
                return space, await (self._begun.get((text, space)) or self._embed(text, space))
        except TimeoutError:
            raise ModelError("The embedding model did not answer in time.") from None

    async def _embed(self, text: str, space: Space) -> Vector:
        embedder = await embedder_of(space, self._runtime.models)
        self._last.local_space = space if embedder.is_local else None
        return await embedder.embed_query(for_model(text))
