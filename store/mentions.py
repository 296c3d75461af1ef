"""Writing what messages mention and state, and taking it back.

A writer locks its Conversations, then the tenant's entities as a whole. So two extractions never
make the same entity twice, and never wait for each other's entities in opposite orders.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from convotree.records import Session
from convotree.store.entities import ENTITY_VISIBLE
from convotree.store.indexes import index, unique
from convotree.store.scope import Store
from convotree.store.tags import tag

INDEXES = {
    **unique("entity_id", "Entity", "id"),
    **unique("convotree_entity_lock", "EntityLock", "tenant"),
    **index("convotree_entity_match", "Entity", "tenant", "match_key"),
    **index("convotree_entity_rank", "Entity", "tenant", "mention_count"),
    **index("convotree_entity_owner_rank", "Entity", "tenant", "owner", "mention_count"),
}

NO_OWNER = ""

Statement: TypeAlias = tuple[str, str, str]
"""The source entity's id, the relation's type, and the target's id."""

_SET_SPELLINGS = """SET e.name = spellings[0], e.canonical_name = spellings[0],
    e.name_key = toLower(spellings[0]), e.aliases = spellings[1..],
    e.surface_keys = reduce(keys = '|', name IN spellings | keys + toLower(name) + '|')"""
_SPELLINGS = "[e.name] + coalesce(e.aliases, [])"
_COUNT_MENTIONS = "SET e.mention_count = COUNT { (e)<-[:MENTIONS]-() }"


@dataclass(slots=True)
class Candidate:
    """An entity as resolution sees it. Its first spelling is its name."""

    id: str
    key: str
    owner: str
    type: str
    spellings: list[str]
    is_new: bool = False


@dataclass(slots=True)
class Link:
    spellings: list[str]
    start: int
    end: int


@dataclass(slots=True)
class Attribution:
    """One message's mentions: those stored `earlier`, and the `links` that replace them."""

    message_id: str
    owner: str
    is_repeat: bool
    earlier: dict[str, list[str] | None]
    """Spellings by entity id. None marks a mention that neo4j-agent-memory wrote."""
    links: dict[str, Link] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)


class Removed(NamedTuple):
    entities: int = 0
    relations: int = 0


async def lock(transaction: Store) -> None:
    await transaction.write(
        "MERGE (l:EntityLock {tenant: $tenant}) SET l.locked = true REMOVE l.locked"
    )


async def begin(transaction: Store, ids: Sequence[str], user: str | None) -> list[Attribution]:
    """Note locked messages as extracted, for their session's owner or else for `user`."""
    rows = await transaction.write(
        """UNWIND $ids AS id MATCH (m:Message {id: id})<-[:HAS_MESSAGE]-(c:Conversation)
        WITH m, coalesce(c.user_identifier, $for_user) AS owner, m.extracted_for AS before
        SET m.extracted_for = owner
        RETURN m.id, owner, coalesce(before = owner, false),
            [(m)-[said:MENTIONS]->(e) | [e.id, said.spellings, e.owner = owner]]""",
        ids=ids,
        for_user=user or NO_OWNER,
    )
    return [
        Attribution(
            message_id,
            owner,
            is_repeat,
            {entity: spellings if is_owners else [] for entity, spellings, is_owners in earlier},
        )
        for message_id, owner, is_repeat, earlier in rows
    ]


async def candidates(transaction: Store, keys: Sequence[str]) -> list[Candidate]:
    rows = await transaction.read(
        f"""UNWIND $keys AS key MATCH (e:Entity {{tenant: $tenant, match_key: key}})
        USING INDEX e:Entity(tenant, match_key)
        RETURN e.id, key, e.owner, e.type, {_SPELLINGS} ORDER BY e.created_at, e.id""",
        keys=keys,
    )
    return [Candidate(*row) for row in rows]


async def record(
    transaction: Store,
    attributions: Sequence[Attribution],
    entities: Sequence[Candidate],
    *,
    confidence: float,
    with_relations: bool,
) -> int:
    """Replace the messages' mentions, and their statements too if asked. Counts new relations."""
    await transaction.write(
        f"""CALL () {{
            UNWIND $entities AS row MERGE (e:Entity {{id: row.id}})
            ON CREATE SET e.tenant = $tenant, e.owner = row.owner, e.type = row.type,
                e.match_key = row.key, e.confidence = $confidence, e.created_at = datetime()
            WITH e, row.spellings AS spellings {_SET_SPELLINGS}
        }}
        UNWIND $links AS row MATCH (m:Message {{id: row[0]}}) MATCH (e:Entity {{id: row[1]}})
        MERGE (m)-[said:MENTIONS]->(e) ON CREATE SET said.confidence = $confidence
        SET said.spellings = row[2], said.start_pos = row[3], said.end_pos = row[4]
        // Collected first, or an entity would be counted before its last mention is made.
        WITH collect(DISTINCT e) AS mentioned UNWIND mentioned AS e {_COUNT_MENTIONS}""",
        entities=[
            {"id": e.id, "owner": e.owner, "type": e.type, "key": e.key, "spellings": e.spellings}
            for e in entities
        ],
        links=[
            [each.message_id, entity_id, link.spellings, link.start, link.end]
            for each in attributions
            for entity_id, link in each.links.items()
        ],
        confidence=confidence,
    )
    created = await _relate(transaction, attributions, confidence) if with_relations else 0
    kept = {}
    for each in attributions:
        adopted = [entity_id for entity_id, spellings in each.earlier.items() if spellings is None]
        if each.earlier:
            replaces = with_relations and not adopted
            kept[each.message_id] = [[*each.links, *adopted], each.statements if replaces else None]
    await _retract(transaction, kept, keep_entities=False)
    return created


async def _relate(
    transaction: Store, attributions: Sequence[Attribution], confidence: float
) -> int:
    evidence: dict[Statement, list[str]] = {}
    for each in attributions:
        for statement in each.statements:
            evidence.setdefault(statement, []).append(each.message_id)
    if not evidence:
        return 0
    [(created,)] = await transaction.write(
        """UNWIND $rows AS row MATCH (a:Entity {id: row[0]}) MATCH (b:Entity {id: row[2]})
        MERGE (a)-[r:RELATED_TO {type: row[1]}]->(b)
        ON CREATE SET r.id = randomUUID(), r.relation_type = row[1], r.confidence = $confidence,
            r.evidence = [], r.created_at = datetime()
        WITH r, row[3] AS ids, r.support IS NULL AS is_new,
            coalesce(r.source_message_ids, []) AS before
        SET r.source_message_ids = before + [id IN ids WHERE NOT id IN before]
        SET r.support = size(r.source_message_ids)
        RETURN count(CASE WHEN is_new THEN 1 END)""",
        rows=[[*statement, ids] for statement, ids in evidence.items()],
        confidence=confidence,
    )
    return int(created)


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
    return await _retract(transaction, {id_: [[], []] for id_ in mentioning}, keep_entities)


async def forget_owner(transaction: Store, owner: str) -> Removed:
    """Delete all of a user's entities, those that outlived a cleared session too."""
    await lock(transaction)
    [(entities, relations)] = await transaction.write(
        """MATCH (e:Entity {tenant: $tenant, owner: $owner}) WHERE e.mention_count >= 0
        WITH e, COUNT { (e)-[:RELATED_TO]->() } AS relations,
            [(e)<-[:MENTIONS]-(m) | m] AS messages
        WITH collect(e) AS doomed, sum(relations) AS relations, collect(messages) AS lists
        FOREACH (messages IN lists | FOREACH (m IN messages | REMOVE m.extracted_for))
        FOREACH (e IN doomed | DETACH DELETE e)
        RETURN size(doomed), relations""",
        owner=owner,
    )
    return Removed(entities, relations)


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
        f"""MATCH (e:Entity) WHERE {ENTITY_VISIBLE} AND e.mention_count >= 0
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


async def _retract(transaction: Store, kept: Mapping[str, object], keep_entities: bool) -> Removed:
    """`kept` gives, by message id, the entity ids and the statements (None: all) that stay."""
    if not kept:
        return Removed()
    [(relations, entity_ids)] = await transaction.write(
        """CALL () {
            UNWIND keys($kept) AS id MATCH (:Message {id: id})-[:MENTIONS]->(e:Entity)
            WHERE e.tenant = $tenant RETURN collect(DISTINCT e) AS entities
        }
        CALL (entities) {
            UNWIND entities AS e MATCH (e)-[r:RELATED_TO]-()
            WITH DISTINCT r, startNode(r).id AS a, endNode(r).id AS b
            WITH r, [id IN r.source_message_ids WHERE $kept[id] IS NULL OR (
                a IN $kept[id][0] AND b IN $kept[id][0]
                AND ($kept[id][1] IS NULL OR [a, r.type, b] IN $kept[id][1])
            )] AS ids
            WHERE size(ids) < size(r.source_message_ids)
            SET r.source_message_ids = ids, r.support = size(ids), r.evidence = []
            WITH r WHERE r.support = 0 DELETE r RETURN count(*) AS relations
        }
        CALL () {
            UNWIND keys($kept) AS id MATCH (:Message {id: id})-[said:MENTIONS]->(e)
            WHERE NOT e.id IN $kept[id][0] DELETE said
        }
        RETURN relations, [e IN entities | e.id]""",
        kept=kept,
    )
    entities, dependent = await _recount(transaction, entity_ids, keep_entities)
    return Removed(entities, relations + dependent)


async def _recount(transaction: Store, ids: Sequence[str], keep_entities: bool) -> Removed:
    """Count these entities' mentions, and drop the names and entities that none bears out."""
    [(entities, relations)] = await transaction.write(
        f"""UNWIND $ids AS id MATCH (e:Entity {{id: id}}) {_COUNT_MENTIONS}
        WITH e WHERE NOT $keep_entities
        CALL (e) {{
            WITH e, [name IN {_SPELLINGS} WHERE EXISTS {{
                (e)<-[said:MENTIONS]-(m) WHERE name IN said.spellings
                OR (said.spellings IS NULL AND toLower(m.content) CONTAINS toLower(name))
            }}] AS spellings
            WHERE spellings <> [] {_SET_SPELLINGS}
        }}
        // Anything else that is linked to an entity is not ours, and keeps it.
        WITH e WHERE e.mention_count = 0 AND NOT EXISTS {{ (e)-[:!RELATED_TO]-() }}
        OPTIONAL MATCH (e)-[r:RELATED_TO]-()
        WITH collect(DISTINCT e) AS doomed, count(DISTINCT r) AS relations
        FOREACH (e IN doomed | DETACH DELETE e)
        RETURN size(doomed), relations""",
        ids=ids,
        keep_entities=keep_entities,
    )
    return Removed(entities, relations)
