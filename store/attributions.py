"""Writing what messages mention and state. See `mentions` for the order of locks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from convotree.store import tallies
from convotree.store.entities import SET_ENDS, SPELLINGS
from convotree.store.mentions import COUNT_MENTIONS, NO_OWNER, SET_SPELLINGS, retract
from convotree.store.scope import Store

type Statement = tuple[str, str, str]
"""The source entity's id, the relation's type, and the target's id."""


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
        USING INDEX SEEK e:Entity(tenant, match_key)
        RETURN e.id, key, e.owner, e.type, {SPELLINGS} ORDER BY e.created_at, e.id""",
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
            WITH e, row.spellings AS spellings {SET_SPELLINGS}
        }}
        UNWIND $links AS row MATCH (m:Message {{id: row[0]}}) MATCH (e:Entity {{id: row[1]}})
        MERGE (m)-[said:MENTIONS]->(e) ON CREATE SET said.confidence = $confidence
        SET said.spellings = row[2], said.start_pos = row[3], said.end_pos = row[4]
        // Collected first, or an entity would be counted before its last mention is made.
        WITH collect(DISTINCT e) AS mentioned UNWIND mentioned AS e {COUNT_MENTIONS}""",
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
    await tallies.add(transaction, [each.message_id for each in attributions])
    created = await _relate(transaction, attributions, confidence) if with_relations else 0
    kept = {}
    for each in attributions:
        adopted = [entity_id for entity_id, spellings in each.earlier.items() if spellings is None]
        if each.earlier:
            replaces = with_relations and not adopted
            kept[each.message_id] = [[*each.links, *adopted], each.statements if replaces else None]
    await retract(transaction, kept, keep_entities=False)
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
        f"""UNWIND $rows AS row MATCH (a:Entity {{id: row[0]}}) MATCH (b:Entity {{id: row[2]}})
        MERGE (a)-[r:RELATED_TO {{type: row[1]}}]->(b)
        ON CREATE SET r.id = randomUUID(), r.relation_type = row[1], r.confidence = $confidence,
            r.evidence = [], r.created_at = datetime()
        WITH r, row[3] AS ids, r.support IS NULL AS is_new,
            coalesce(r.source_message_ids, []) AS before
        SET r.source_message_ids = before + [id IN ids WHERE NOT id IN before]
        SET r.support = size(r.source_message_ids) {SET_ENDS}
        RETURN count(CASE WHEN is_new THEN 1 END)""",
        rows=[[*statement, ids] for statement, ids in evidence.items()],
        confidence=confidence,
    )
    return int(created)
