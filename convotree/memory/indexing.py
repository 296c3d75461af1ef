"""The two stages that make a message searchable: its keywords, then its vectors."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from convotree.memory.embedding_space import ready_space
from convotree.memory.passages import calls_text, passage_spans
from convotree.memory.question import speaker_key
from convotree.memory.stages import Stage
from convotree.memory.terms import terms
from convotree.models.catalog import Models
from convotree.records import Message, Role
from convotree.store import marks, passages
from convotree.store.marks import Claimed
from convotree.store.passages import Cut
from convotree.store.scope import Store
from convotree.store.tags import day_tags, metadata_tags, tag

_EXTRA_PASSAGES = 32
"""A long message is embedded over many turns, so that it never holds up a short one."""


def indexing_stages(models: Models) -> list[Stage]:
    """Each clears its marks only after its results are committed. Neo4j updates its indexes one
    by one, so with a single commit a search could see no mark, and no passage either."""

    async def embed(store: Store, batch: Sequence[Claimed]) -> None:
        space, embedder = await ready_space(store.database, models)
        ids = [message.id for message in batch]
        wanting = await passages.unembedded(store, space, ids, len(ids) + _EXTRA_PASSAGES)
        vectors = await embedder.embed_documents([passage.text for passage in wanting])
        by_message = defaultdict(list)
        for passage, vector in zip(wanting, vectors, strict=True):
            by_message[passage.message_id].append((passage.id, vector))
        done = await passages.write_vectors(store, space, batch, [by_message[key] for key in ids])
        await marks.finish(store, "embedding", [message for message in batch if message.id in done])
        if unfinished := [message for message in batch if message.id not in done]:
            await marks.release(store, "embedding", unfinished)

    return [
        Stage("keywords", 250, _index_keywords, feeds="embedding"),
        Stage("embedding", 96, embed, batch_characters=24_000),
    ]


async def _index_keywords(store: Store, batch: Sequence[Claimed]) -> None:
    cuts = [await cut(store.tenant, message.user_id, message) for message in batch]
    await passages.write(store, batch, cuts)
    await marks.finish(store, "keywords", batch)


async def cut(tenant: str, owner: str | None, message: Claimed | Message) -> Cut:
    pieces = []
    parts = [
        (0, message.content, None),
        (len(message.content), calls_text(message.tool_calls), True),
    ]
    for offset, whole, is_call in parts:
        for start, end in passage_spans(whole):
            text = whole[start:end]
            pieces.append((offset + start, text, " ".join(terms(text)), is_call))
            # A thread would hold the interpreter for milliseconds at a time. This gives way sooner.
            await asyncio.sleep(0)
    is_person = message.name and message.role is not Role.TOOL
    speaker = speaker_key(message.name[:200]) if message.name and is_person else None
    tags = [
        tag("tenant", tenant),
        tag("session", tenant, message.session_id),
        message.role.value,
        *([tag("user", tenant, owner)] if owner else ()),
        *([tag("speaker", speaker)] if speaker else ()),
        *day_tags(date.fromisoformat(message.timestamp[:10])),
        *metadata_tags(message.metadata),
    ]
    return Cut(" ".join(tags), speaker, pieces)
