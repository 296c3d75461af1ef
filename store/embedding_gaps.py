"""Finds what has no vector, for `generateEmbeddings`."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store import marks
from convotree.store.branches import STORED
from convotree.store.passages import lacks_vector
from convotree.store.scope import Store
from convotree.store.selection import Selection
from convotree.store.spaces import Space

_HAS_PASSAGES = "EXISTS { (m)-[:HAS_PASSAGE]->() }"


class Gap(NamedTuple):
    """A message without an embedding. The first two fields are its place in the walk."""

    session_id: str
    sequence: int
    conversation_id: str
    id: str


def _is_unembedded(space: Space) -> str:
    return f"""m.blank IS NULL AND m.streaming_since IS NULL
        AND (NOT {_HAS_PASSAGES} OR {lacks_vector(space)})"""


async def count(store: Store, space: Space, selection: Selection) -> int:
    [(total,)] = await store.read(
        f"""{selection.sessions()}
        MATCH (c)-[:HAS_MESSAGE]->(m) WHERE m.tenant IS NOT NULL AND {_is_unembedded(space)}
        RETURN count(m)""",
        **selection.parameters(),
    )
    return int(total)


async def following(
    store: Store, space: Space, selection: Selection, after: tuple[str, int], size: int
) -> list[Gap]:
    rows = await store.read(
        f"""{selection.sessions()} AND c.session_id >= $after[0]
        WITH c ORDER BY c.tenant, c.session_id
        CALL (c) {{
            {STORED} AND m.sequence > CASE c.session_id WHEN $after[0] THEN $after[1] ELSE 0 END
                AND {_is_unembedded(space)}
            RETURN m ORDER BY m.conversation_id, m.sequence LIMIT $size
        }}
        RETURN c.session_id, m.sequence, c.id, m.id LIMIT $size""",
        **selection.parameters(),
        after=after,
        size=size,
    )
    return [Gap(*row) for row in rows]


async def queue(store: Store, gaps: Sequence[Gap]) -> None:
    """Hand messages to the workers, even those that had asked to be left or were given up."""
    await store.write(
        f"""{marks.LOCKED_MESSAGES} WHERE m.streaming_since IS NULL
        REMOVE m.skip_embedding
        WITH m, {_HAS_PASSAGES} AS is_cut
        FOREACH (_ IN CASE WHEN is_cut AND m.embedding_lease IS NULL THEN [1] END |
            SET {marks.queued("embedding")})
        FOREACH (_ IN CASE WHEN NOT is_cut THEN [1] END | SET {marks.queued("keywords")})""",
        groups=marks.grouped([(gap.conversation_id, {"id": gap.id}) for gap in gaps]),
    )


async def count_embedded(store: Store, space: Space, ids: Sequence[str]) -> int:
    [(total,)] = await store.read(
        f"""UNWIND $ids AS id MATCH (m:Message {{id: id}})
        WHERE {_HAS_PASSAGES} AND NOT {lacks_vector(space)} RETURN count(m)""",
        ids=ids,
    )
    return int(total)
