"""Goes through all tenants' passages, for `convotree reembed`."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store import marks, spaces
from convotree.store.database import Database
from convotree.store.passages import wants_vector
from convotree.store.scope import Store
from convotree.store.spaces import Space, Vector


class StoredPassage(NamedTuple):
    id: str
    tenant: str
    conversation_id: str
    message_id: str
    text: str | None
    """None unless it needs a vector in the space that was asked about."""


async def count_passages(database: Database) -> int:
    [(total,)] = await database.run("MATCH (p:Passage) RETURN count(p)", {}, repeatable=True)
    return int(total)


async def passages_after(
    database: Database, space: Space, after: str, size: int
) -> list[StoredPassage]:
    """A page of all tenants' passages."""
    rows = await database.run(
        f"""MATCH (p:Passage) USING INDEX SEEK p:Passage(id) WHERE p.id > $after
        WITH p ORDER BY p.id LIMIT $size
        MATCH (p)<-[:HAS_PASSAGE]-(m)
        RETURN p.id, p.tenant, m.conversation_id, m.id, CASE
            WHEN m.skip_embedding IS NULL AND {wants_vector(space)}
                AND EXISTS {{ (m)<-[:HAS_MESSAGE]-(:Conversation) }}
            THEN p.text END
        ORDER BY p.id""",
        {"after": after, "size": size},
        repeatable=True,
    )
    return [StoredPassage(*row) for row in rows]


async def fill(database: Database, space: Space, vectors: Sequence[tuple[str, Vector]]) -> None:
    """Needs no lock: a passage's text never changes, and an edit deletes the passage."""
    packed = [(key, spaces.packed(database, vector)) for key, vector in vectors]
    await database.run(
        """UNWIND $vectors AS pair MATCH (p:Passage {id: pair[0]})
        CALL db.create.setNodeVectorProperty(p, $property, pair[1])""",
        {"vectors": packed, "property": space.vector_property},
        repeatable=True,
    )


async def retire_vectors(store: Store, space: Space, page: Sequence[StoredPassage]) -> None:
    """After a switch: remove older vectors, and queue what came too late to get a new one."""
    await store.write(
        f"""{marks.LOCKED_MESSAGES}
        MATCH (p:Passage {{id: item.passage}})
        FOREACH (key IN [key IN keys(p) WHERE key STARTS WITH '{spaces.VECTOR_PREFIX}'
            AND toInteger(split(key, '_')[1]) < $generation] | REMOVE p[key])
        WITH m, p WHERE m.skip_embedding IS NULL AND {wants_vector(space)}
        SET {marks.queued("embedding")}""",
        groups=marks.grouped(
            [(p.conversation_id, {"id": p.message_id, "passage": p.id}) for p in page]
        ),
        generation=space.generation,
    )
