"""The library's entities are shared by all of its users. Ours have one owner each."""

from collections.abc import Sequence
from typing import NamedTuple

from convotree.store import tallies
from convotree.store.entities import SET_ENDS, SPELLINGS, sort_name, surface_keys
from convotree.store.mentions import COUNT_MENTIONS
from convotree.store.scope import Store

# For the messages in `$ids`, each relation `r` that one of them stated.
_STATED = """UNWIND $ids AS id MATCH (:Message {id: id})-[:MENTIONS]->(e:Entity) WITH DISTINCT e
    MATCH (e)-[r:RELATED_TO]-(:Entity) WITH DISTINCT r
    WHERE any(id IN r.source_message_ids WHERE $is_adopted[id])"""


class Named(NamedTuple):
    id: str
    name: str
    type: str
    is_taken: bool
    """By another owner or tenant."""


class Taking(NamedTuple):
    original_id: str
    id: str
    """Differs from the original's for a copy."""
    type: str
    match_key: str


async def named_by(transaction: Store, ids: Sequence[str], owner: str) -> list[Named]:
    """The entities that the messages mention, or state something about."""
    rows = await transaction.read(
        f"""CALL () {{
            UNWIND $ids AS id MATCH (:Message {{id: id}})-[:MENTIONS]->(e:Entity) RETURN e
            UNION {_STATED} UNWIND [startNode(r), endNode(r)] AS e RETURN e
        }}
        WITH e WHERE e.id IS NOT NULL AND e.name IS NOT NULL
        RETURN e.id, toString(e.name), toUpper(coalesce(e.type, 'OBJECT')),
            coalesce(e.tenant <> $tenant OR e.owner <> $owner, false)""",
        ids=ids,
        is_adopted=dict.fromkeys(ids, True),
        owner=owner,
    )
    return [Named(*row) for row in rows]


async def take(
    transaction: Store, ids: Sequence[str], owner: str, entities: Sequence[Taking]
) -> None:
    """A copy has the name alone, since aliases and descriptions may be another user's words."""
    own_ids = {entity.original_id: entity.id for entity in entities}
    await transaction.write(
        f"""CALL () {{
            UNWIND $entities AS row MATCH (original:Entity {{id: row[0]}})
            MERGE (e:Entity {{id: row[1]}})
            ON CREATE SET e += original {{.name, .confidence, created_at: datetime()}}
            SET e.tenant = $tenant, e.owner = $owner, e.type = row[2],
                e.sort_name = coalesce(e.sort_name, {sort_name("e.name")}),
                e.match_key = coalesce(e.match_key, row[3]),
                e.name_key = coalesce(e.name_key, toLower(e.name)),
                e.surface_keys = coalesce(e.surface_keys, {surface_keys(SPELLINGS)})
        }}
        CALL () {{
            {_STATED}
            WITH r, startNode(r).id AS from_id, endNode(r).id AS to_id
            SET r.type = coalesce(r.type, r.relation_type, 'RELATED_TO')
            WITH * WHERE $own_ids[from_id] <> from_id OR $own_ids[to_id] <> to_id
            MATCH (a:Entity {{id: $own_ids[from_id]}}) MATCH (b:Entity {{id: $own_ids[to_id]}})
            WITH r, a, b, [id IN r.source_message_ids WHERE $is_adopted[id]] AS sources
            WITH *, [text IN coalesce(r.evidence, []) WHERE EXISTS {{
                UNWIND sources AS id MATCH (m:Message {{id: id}}) WHERE m.content CONTAINS text
            }}] AS quotes
            MERGE (a)-[own:RELATED_TO {{type: r.type}}]->(b)
            ON CREATE SET own += r {{.relation_type, .confidence, .created_at, id: randomUUID()}}
            SET own.source_message_ids = coalesce(own.source_message_ids, []) + sources,
                own.evidence = coalesce(own.evidence, []) + quotes,
                r.source_message_ids = [id IN r.source_message_ids WHERE NOT id IN sources],
                r.evidence = [text IN r.evidence WHERE NOT text IN quotes]
            SET own.support = size(own.source_message_ids), r.support = size(r.source_message_ids)
            WITH r WHERE r.support = 0 DELETE r
        }}
        CALL () {{
            UNWIND $ids AS id MATCH (m:Message {{id: id}})-[said:MENTIONS]->(original:Entity)
            SET m.extracted_for = $owner, m.entities_due = null
            WITH m, said, $own_ids[original.id] AS own_id WHERE own_id <> original.id
            MATCH (e:Entity {{id: own_id}})
            MERGE (m)-[moved:MENTIONS]->(e) SET moved = properties(said) DELETE said
        }}
        CALL () {{
            UNWIND $entities AS row MATCH (:Entity {{id: row[1]}})-[r:RELATED_TO]-(:Entity)
            WITH DISTINCT r WHERE r.source_id IS NULL
            SET r.support = coalesce(r.support, 1) {SET_ENDS}
        }}
        UNWIND $entities AS row UNWIND row[..2] AS id MATCH (e:Entity {{id: id}})
        {COUNT_MENTIONS}""",
        ids=ids,
        is_adopted=dict.fromkeys(ids, True),
        owner=owner,
        entities=[list(entity) for entity in entities],
        own_ids=own_ids,
    )
    await tallies.add(transaction, ids)
