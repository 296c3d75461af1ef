"""Passages: the pieces of a message that the keyword and vector indexes hold."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store import marks, spaces
from convotree.store.indexes import unique
from convotree.store.marks import Claimed
from convotree.store.scope import VISIBLE, Store
from convotree.store.spaces import Space, Vector

KEYWORD_INDEX = "convotree_keywords"
KEYWORD_HITS = f"CALL db.index.fulltext.queryNodes('{KEYWORD_INDEX}', $lucene, $options)"

INDEXES = {
    **unique("convotree_passage", "Passage", "id"),
    KEYWORD_INDEX: f"""CREATE FULLTEXT INDEX {KEYWORD_INDEX} IF NOT EXISTS
        FOR (p:Passage) ON EACH [p.terms, p.tags]
        OPTIONS {{indexConfig: {{`fulltext.analyzer`: 'whitespace'}}}}""",
}

DELETE = "FOREACH (p IN [(m)-[:HAS_PASSAGE]->(p) | p] | DETACH DELETE p)"
"""Cypher that deletes the passages of the message `m`."""

CREATE = """CREATE (m)-[:HAS_PASSAGE]->(p:Passage {
    id: randomUUID(), tenant: $tenant, owner: coalesce(c.user_identifier, ''),
    session_id: c.session_id, role: m.role, at: m.timestamp.epochSeconds,
    tags: cut[0], speaker: cut[1], start: piece[0], text: piece[1], terms: piece[2],
    is_call: piece[3]
})"""
"""Cypher that makes `p` of one `piece` of the `cut` of the message `m`, in the Conversation `c`."""


class Cut(NamedTuple):
    """A message, ready for the keyword index."""

    tags: str
    speaker: str | None
    passages: list[tuple[int, str, str, bool | None]]
    """The start, text and terms of each, and whether it is of tool calls, which get no vector."""


class Unembedded(NamedTuple):
    id: str
    message_id: str
    text: str


def wants_vector(space: Space, passage: str = "p") -> str:
    return f"{passage}.{space.vector_property} IS NULL AND {passage}.is_call IS NULL"


def lacks_vector(space: Space) -> str:
    """Whether a passage of the message `m` wants a vector."""
    return f"EXISTS {{ (m)-[:HAS_PASSAGE]->(q) WHERE {wants_vector(space, 'q')} }}"


async def write(store: Store, batch: Sequence[Claimed], cuts: Sequence[Cut]) -> None:
    """Passages that exist are of the same content, so they keep their text and their vectors."""
    await store.write(
        f"""{marks.held_messages("keywords")}
        WITH c, m, item.result AS cut, [(m)-[:HAS_PASSAGE]->(p) | p] AS existing
        FOREACH (p IN existing | SET p.owner = coalesce(c.user_identifier, ''), p.tags = cut[0])
        SET m.textless = CASE WHEN size(existing) = 0 AND size(cut[2]) = 0 THEN true END
        WITH * WHERE size(existing) = 0 AND size(cut[2]) > 0
        FOREACH (piece IN cut[2] | {CREATE})
        WITH m WHERE m.skip_embedding IS NULL AND m.blank IS NULL
        SET {marks.queued("embedding", "m.keywords_due")}""",
        groups=marks.leased(batch, [list(cut) for cut in cuts]),
    )


async def unembedded(
    store: Store, space: Space, ids: Sequence[str], limit: int
) -> list[Unembedded]:
    [(rows,)] = await store.read(
        f"""UNWIND $ids AS id MATCH (m:Message {{id: id}})-[:HAS_PASSAGE]->(p)
        WHERE m.tenant = $tenant AND {wants_vector(space)}
        WITH id, p ORDER BY p.start LIMIT $limit
        RETURN collect([p.id, id, p.text])""",
        ids=ids,
        limit=limit,
    )
    return [Unembedded(*row) for row in rows]


async def write_vectors(
    store: Store,
    space: Space,
    batch: Sequence[Claimed],
    vectors: Sequence[Sequence[tuple[str, Vector]]],
) -> set[str]:
    """For each message, passage ids and their vectors. Returns the messages that now have all."""
    packed = [[(key, spaces.packed(store.database, v)) for key, v in own] for own in vectors]
    [(complete,)] = await store.write(
        f"""{marks.held_messages("embedding")}
        WITH collect([m, item.result]) AS results
        {spaces.RECORD} WHERE e.generation = $generation
        FOREACH (_ IN CASE WHEN e.is_used IS NULL THEN [1] END | SET e.is_used = true)
        WITH results UNWIND results AS result
        CALL (result) {{
            UNWIND result[1] AS pair MATCH (p:Passage {{id: pair[0]}})
            CALL db.create.setNodeVectorProperty(p, $property, pair[1])
        }}
        WITH collect(result[0]) AS messages
        RETURN [m IN messages WHERE NOT {lacks_vector(space)} | m.id]""",
        groups=marks.leased(batch, packed),
        generation=space.generation,
        property=space.vector_property,
    )
    return set(complete)


async def first_vectors(
    store: Store, ids: Sequence[str]
) -> tuple[dict[str, list[float]], list[str]]:
    """The vector of each message's first passage, and the messages that wait for theirs."""
    [(rows,)] = await store.read(
        f"""{spaces.RECORD} UNWIND $ids AS id
        MATCH (m:Message {{id: id}})<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE}
        WITH e, m, m.skip_embedding IS NULL AND m.blank IS NULL
            AND m.embedding_error IS NULL
            AND coalesce(m.keywords_due, m.embedding_due) IS NOT NULL AS is_pending
        RETURN collect([m.id, is_pending, COLLECT {{
            MATCH (m)-[:HAS_PASSAGE]->(p) WITH p ORDER BY p.start LIMIT 1
            RETURN p[coalesce({spaces.CURRENT_PROPERTY}, 'none')]
        }}[0]])""",
        ids=ids,
    )
    vectors = {key: vector for key, _, vector in rows if vector}
    return vectors, [key for key, is_pending, vector in rows if is_pending and not vector]
