"""Fills a database with indexed messages, at a fraction of what the background stages would cost.

A batch is stored whole or not at all, so a fill that was stopped goes on where it was.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from benchmarks.growth.mixtures import Mixtures
from benchmarks.progress import note
from benchmarks.speed.workload import LONG_SESSION, SESSION_SIZE
from convotree.inputs import new_message
from convotree.memory.embedding_space import embedder_of, ready_space, settle_space
from convotree.memory.indexing import cut
from convotree.models.protocols import Vectors
from convotree.operations.runtime import Runtime
from convotree.records import Role
from convotree.store import appends, passages, sessions, spaces
from convotree.store.appends import Append
from convotree.store.migrations import migrate
from convotree.store.scope import Store
from convotree.store.spaces import Space

BATCH = 1000
SESSIONS_IN_BATCH = BATCH // SESSION_SIZE


async def fill(runtime: Runtime, turns: list[str], session_ids: Sequence[str], long: int) -> None:
    """The keyword and vector indexes are built once, at the end."""
    database, store = runtime.database, runtime.caller(runtime.settings.default_tenant).store
    space = await settle_space(database, runtime.models)
    if batches := await _missing_batches(store, session_ids, long):
        embedder = await embedder_of(space, runtime.models)
        mixtures = await Mixtures.of(turns, embedder)
        space = replace(space, dimensions=await embedder.dimensions())
        await store.write(f"DROP INDEX {passages.KEYWORD_INDEX} IF EXISTS")
        await store.write(f"{spaces.RECORD} SET e.is_used = true")
        waiting = deque(batches)

        async def store_waiting() -> None:
            while waiting:
                if len(waiting) % 50 == 0:
                    note(f"{len(waiting):,} batches of {BATCH:,} messages to store")
                seed, sizes = waiting.popleft()
                texts, vectors = mixtures.draw(sum(sizes.values()), seed)
                await _store(store, space, _chains(runtime, sizes, texts), vectors)

        # Two, so that Python and Neo4j work at the same time.
        await asyncio.gather(store_waiting(), store_waiting())
        note("Building the keyword and vector indexes")
    await migrate(database)
    await ready_space(database, runtime.models)


async def _missing_batches(
    store: Store, session_ids: Sequence[str], long: int
) -> list[tuple[int, dict[str, int]]]:
    """For each, a seed and how many messages it adds to which sessions."""
    [stored] = await sessions.by_id(store, [LONG_SESSION])
    batches = [
        (start, {LONG_SESSION: min(BATCH, long - start)})
        for start in range(stored.message_count if stored else 0, long, BATCH)
    ]
    starts = range(0, len(session_ids), SESSIONS_IN_BATCH)
    firsts = await sessions.by_id(store, [session_ids[start] for start in starts])
    return batches + [
        (long + start, dict.fromkeys(session_ids[start : start + SESSIONS_IN_BATCH], SESSION_SIZE))
        for start, first in zip(starts, firsts, strict=True)
        if first is None
    ]


def _chains(runtime: Runtime, sizes: dict[str, int], texts: list[str]) -> list[Append]:
    settings = runtime.settings
    messages = (
        new_message(settings, role=role, content=text)
        for role, text in zip(cycle((Role.USER, Role.ASSISTANT)), texts)
    )
    return [
        Append(settings.default_tenant, key, list(islice(messages, size)), extract_entities=False)
        for key, size in sizes.items()
    ]


async def _store(store: Store, space: Space, chains: list[Append], vectors: Vectors) -> None:
    pack = partial(spaces.packed, store.database)

    async def work(transaction: Store) -> None:
        added = await appends.append(lambda text, row: transaction.write(text, **row), chains)
        messages = [message for chain in added for message in chain]
        await transaction.write(
            f"""UNWIND $rows AS row MATCH (m:Message {{id: row[0]}})<-[:HAS_MESSAGE]-(c)
            REMOVE m.keywords_due
            WITH c, m, row[1] AS cut, row[2] AS vector UNWIND cut[2] AS piece
            {passages.CREATE}
            WITH p, vector CALL db.create.setNodeVectorProperty(p, $property, vector)""",
            rows=[
                [message.id, list(await cut(store.tenant, None, message)), pack(vector)]
                for message, vector in zip(messages, vectors, strict=True)
            ],
            property=space.vector_property,
        )

    await store.transaction(work, seconds=0)
