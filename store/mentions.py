"""Keeps entities true to their mentions, and takes back what messages mention and state.

A writer locks its Conversations, then the tenant's entities as a whole. So two extractions never
make the same entity twice, and never wait for each other's entities in opposite orders.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from convotree.records import Session
from convotree.store import tallies
from convotree.store.entities import ENTITY_VISIBLE, SPELLINGS, sort_name, surface_keys
from convotree.store.indexes import index, link_index, unique
from convotree.store.locks import locking
from convotree.store.scope import Store
from convotree.store.tags import tag

INDEXES = {
    **unique("entity_id", "Entity", "id"),
    **unique("convotree_entity_lock", "EntityLock", "tenant"),
    **index("convotree_entity_match", "Entity", "tenant", "match_key"),
    **link_index("convotree_mention_time", "MENTIONS", "entity_id", "timestamp", "sequence"),
}

NO_OWNER = ""

SET_SPELLINGS = f"""{tallies.BEFORE_RENAME}
    SET e.name = spellings[0], e.canonical_name = spellings[0],
    e.sort_name = {sort_name("spellings[0]")},
    e.name_key = toLower(spellings[0]), e.aliases = spellings[1..],
    e.surface_keys = {surface_keys("spellings")}"""
COUNT_MENTIONS = "SET e.mention_count = COUNT { (e)<-[:MENTIONS]-() } SET e.rank = -e.mention_count"

_FEW_MENTIONS = 30
# Each relation `r` that a message in `$kept` may have stated. Ours join two entities that it
# names, which spares reading all of a hub's. The library's may lead anywhere.
_STATED = f"""UNWIND keys($kept) AS id MATCH (m:Message {{id: id}})
    WITH m, [(m)-[said:MENTIONS]->() | said.spellings IS NOT NULL] AS are_ours
    WITH m, size(are_ours) <= {_FEW_MENTIONS} AND NOT false IN are_ours AS by_pairs
    MATCH (m)-[:MENTIONS]->(a:Entity) WHERE a.tenant = $tenant
    UNWIND CASE WHEN by_pairs THEN [(m)-[:MENTIONS]->(b) WHERE b <> a | b] ELSE [null] END AS b
    WITH DISTINCT a, b
    CALL (a, b) {{
        MATCH (a)-[r:RELATED_TO]->(b) RETURN r
        UNION ALL WITH a WHERE b IS NULL MATCH (a)-[r:RELATED_TO]-() RETURN r
    }}
    RETURN DISTINCT r"""


class Removed(NamedTuple):
    entities: int = 0
    relations: int = 0


async def lock(transaction: Store) -> None:
    await transaction.write(f"MERGE (l:EntityLock {{tenant: $tenant}}) {locking('l')}")


async def forget_messages(
    transaction: Store, ids: Sequence[str], *, keep_entities: bool = False
) -> Removed:
    """Take back what locked messages mention and state, and all that rested on that alone."""
    [(mentioning,)] = await transaction.write(
        """UNWIND $ids AS id MATCH (m:Message {id: id}) REMOVE m.extracted_for
        WITH m WHERE EXISTS { (m)-[:MENTIONS]->() } RETURN collect(m.id)""",
        ids=ids,
    )
    if mentioning:
        await lock(transaction)
    return await retract(transaction, {id_: [[], []] for id_ in mentioning}, keep_entities)


async def note_clearing(transaction: Store, session: Session) -> None:
    """A cleared session's entities stay, so they are marked for `forget_cleared` to find."""
    [(ids,)] = await transaction.read(
        """MATCH (:Conversation {id: $id})-[:HAS_MESSAGE]->()-[:MENTIONS]->(e {tenant: $tenant})
        RETURN collect(DISTINCT e.id)""",
        id=session.conversation_id,
    )
    if ids:
        await lock(transaction)
        await transaction.write(
            """UNWIND $ids AS id MATCH (e:Entity {id: id})
            WITH e, coalesce(e.cleared_from, []) AS marks WHERE NOT $mark IN marks
            SET e.cleared_from = marks + $mark""",
            ids=ids,
            mark=tag("cleared", session.id),
        )


async def forget_cleared(transaction: Store, session_id: str) -> Removed:
    """Take back the entities and names that outlived the clearing of this session alone."""
    mark = tag("cleared", session_id)
    [(ids,)] = await transaction.read(
        f"""MATCH (e:Entity) WHERE {ENTITY_VISIBLE} AND e.match_key IS NOT NULL
        AND $mark IN e.cleared_from RETURN collect(e.id)""",
        mark=mark,
    )
    if not ids:
        return Removed()
    await lock(transaction)
    [(unheld,)] = await transaction.write(
        """UNWIND $ids AS id MATCH (e:Entity {id: id})
        WITH e, [mark IN e.cleared_from WHERE mark <> $mark] AS others
        SET e.cleared_from = CASE WHEN others <> [] THEN others END
        RETURN collect(CASE WHEN others = [] THEN e.id END)""",
        ids=ids,
        mark=mark,
    )
    return await _recount(transaction, unheld, keep_entities=False)


async def retract(transaction: Store, kept: Mapping[str, object], keep_entities: bool) -> Removed:
    """`kept` gives, by message id, the entity ids and the statements (None: all) that stay."""
    if not kept:
        return Removed()
    await tallies.subtract(transaction, kept)
    [(relations, entity_ids)] = await transaction.write(
        f"""CALL () {{
            CALL () {{ {_STATED} }}
            WITH r, startNode(r).id AS a, endNode(r).id AS b
            WITH r, [id IN r.source_message_ids WHERE $kept[id] IS NULL OR (
                a IN $kept[id][0] AND b IN $kept[id][0]
                AND ($kept[id][1] IS NULL OR [a, r.type, b] IN $kept[id][1])
            )] AS ids
            WHERE size(ids) < size(r.source_message_ids)
            SET r.source_message_ids = ids, r.support = size(ids), r.evidence = []
            WITH r WHERE r.support = 0 DELETE r RETURN count(*) AS relations
        }}
        CALL () {{
            UNWIND keys($kept) AS id MATCH (:Message {{id: id}})-[said:MENTIONS]->(e)
            FOREACH (_ IN CASE WHEN NOT e.id IN $kept[id][0] THEN [1] END | DELETE said)
            RETURN collect(DISTINCT CASE WHEN e.tenant = $tenant THEN e.id END) AS entity_ids
        }}
        RETURN relations, entity_ids""",
        kept=kept,
    )
    entities, dependent = await _recount(transaction, entity_ids, keep_entities)
    return Removed(entities, relations + dependent)


async def _recount(transaction: Store, ids: Sequence[str], keep_entities: bool) -> Removed:
    """Count these entities' mentions, and drop the names and entities that none bears out."""
    [(entities, relations)] = await transaction.write(
        f"""UNWIND $ids AS id MATCH (e:Entity {{id: id}}) {COUNT_MENTIONS}
        WITH e WHERE NOT $keep_entities
        CALL (e) {{
            WITH e, [name IN {SPELLINGS} WHERE EXISTS {{
                (e)<-[said:MENTIONS]-(m) WHERE name IN said.spellings
                OR (said.spellings IS NULL AND toLower(m.content) CONTAINS toLower(name))
            }}] AS spellings
            WHERE spellings <> [] {SET_SPELLINGS}
        }}
        // Anything else that is linked to an entity is not ours, and keeps it.
        WITH e WHERE e.mention_count = 0 AND NOT EXISTS {{ (e)-[:!RELATED_TO&!TALLIES]-() }}
        OPTIONAL MATCH (e)-[r:RELATED_TO]-()
        WITH collect(DISTINCT e) AS doomed, count(DISTINCT r) AS relations
        FOREACH (e IN doomed | DETACH DELETE e)
        RETURN size(doomed), relations""",
        ids=ids,
        keep_entities=keep_entities,
    )
    return Removed(entities, relations)
