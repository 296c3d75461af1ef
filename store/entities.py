"""Reading entities and relations. Each function that takes many keys answers in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from convotree.records import Message
from convotree.store.groups import read_groups
from convotree.store.messages import EACH_CONVERSATION, EACH_MESSAGE
from convotree.store.scope import VISIBLE, Store

T = TypeVar("T")

ENTITY_VISIBLE = "e.tenant = $tenant AND ($user IS NULL OR e.owner = $user)"

_EACH_ENTITY = f"""UNWIND range(0, size($keys) - 1) AS slot
    MATCH (e:Entity {{id: $keys[slot]}}) USING INDEX e:Entity(id) WHERE {ENTITY_VISIBLE}"""
_MATCHES = f"""{ENTITY_VISIBLE} AND ($owner IS NULL OR e.owner = $owner)
    AND ($type IS NULL OR e.type = toUpper($type))
    AND ($prefix IS NULL OR e.surface_keys CONTAINS '|' + toLower($prefix))"""
_IN_SIGHT = f"""CALL (m) {{
    MATCH (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE} AND m.tenant = $tenant RETURN c
}}"""


@dataclass(slots=True)
class Entity:
    id: str
    name: str
    type: str
    aliases: list[str]
    mention_count: int


@dataclass(slots=True)
class Relation:
    type: str
    source: Entity
    target: Entity
    confidence: float


class EntityFilter(NamedTuple):
    first: int
    owner: str | None = None
    type: str | None = None
    prefix: str | None = None


def _row(e: str = "e") -> str:
    return f"[{e}.id, {e}.name, {e}.type, coalesce({e}.aliases, []), {e}.mention_count]"


async def by_id(store: Store, ids: Sequence[str]) -> list[Entity | None]:
    lists = await _lists(store, Entity, f"{_EACH_ENTITY} RETURN slot, [{_row()}]", ids)
    return [found[0] if found else None for found in lists]


async def most_mentioned(store: Store, wanted: EntityFilter) -> list[Entity]:
    owner = store.user if wanted.owner is None else wanted.owner
    key = ["tenant", "mention_count"] if owner is None else ["tenant", "owner", "mention_count"]
    rows = await store.read(
        f"""MATCH (e:Entity) USING INDEX e:Entity({", ".join(key)})
        WHERE e.mention_count >= 0 {"" if owner is None else "AND e.owner = $owner"} AND {_MATCHES}
        WITH e ORDER BY {", ".join(f"e.{name} DESC" for name in key)}, e.name, e.id LIMIT $first
        RETURN {_row()}""",
        **wanted._replace(owner=owner)._asdict(),
    )
    return [Entity(*row) for (row,) in rows]


async def of_sessions(
    store: Store, conversation_ids: Sequence[str], wanted: EntityFilter
) -> list[list[Entity]]:
    """Those that each session mentions most, on any branch."""
    statement = f"""{EACH_CONVERSATION} RETURN slot, COLLECT {{
        MATCH (c)-[:HAS_MESSAGE]->()-[:MENTIONS]->(e) WITH e, count(*) AS mentions WHERE {_MATCHES}
        WITH e, mentions ORDER BY mentions DESC, e.name, e.id LIMIT $first RETURN {_row()}
    }}"""
    return await _lists(store, Entity, statement, conversation_ids, **wanted._asdict())


async def of_messages(store: Store, ids: Sequence[str]) -> list[list[Entity]]:
    statement = f"""{EACH_MESSAGE} RETURN slot, COLLECT {{
        MATCH (given)-[said:MENTIONS]->(e) WHERE {ENTITY_VISIBLE}
        RETURN {_row()} ORDER BY said.start_pos, e.id
    }}"""
    return await _lists(store, Entity, statement, ids)


async def relations(store: Store, ids: Sequence[str], first: int) -> list[list[Relation]]:
    statement = f"""{_EACH_ENTITY} RETURN slot, COLLECT {{
        MATCH (e)-[r:RELATED_TO]-(other) WHERE other.tenant = e.tenant AND other.owner = e.owner
        WITH r, other ORDER BY coalesce(r.support, 0) DESC, r.type, other.id LIMIT $first
        WITH r, startNode(r) AS a, endNode(r) AS b
        RETURN [coalesce(r.type, 'RELATED_TO'), {_row("a")}, {_row("b")}, coalesce(r.confidence, 1)]
    }}"""
    return await _lists(store, _relation, statement, ids, first=first)


def _relation(kind: str, source: list[Any], target: list[Any], confidence: float) -> Relation:
    return Relation(kind, Entity(*source), Entity(*target), confidence)


async def mentioning(store: Store, ids: Sequence[str], first: int) -> list[list[Message]]:
    match = f"""{_EACH_ENTITY} CALL (e) {{
        MATCH (m)-[said:MENTIONS]->() USING INDEX said:MENTIONS(entity_id, timestamp, sequence)
        WHERE said.entity_id = e.id AND said.timestamp IS NOT NULL AND said.sequence IS NOT NULL
        WITH m ORDER BY said.entity_id DESC, said.timestamp DESC, said.sequence DESC
        {_IN_SIGHT} RETURN c, m LIMIT $first
    }}"""
    return await _newest(store, match, ids, first)


async def evidence(
    store: Store, statements: Sequence[tuple[str, str, str]], first: int
) -> list[list[Message]]:
    """Keys are a relation's source id, type and target id."""
    match = f"""UNWIND range(0, size($keys) - 1) AS slot
        MATCH (e:Entity {{id: $keys[slot][0]}}), (other:Entity {{id: $keys[slot][2]}})
        WHERE {ENTITY_VISIBLE}
        // With both ends in hand, Neo4j starts from the one that has fewer relations.
        CALL (e, other) {{ MATCH (e)-[r:RELATED_TO]->(other) RETURN r }}
        WITH slot, r WHERE r.type = $keys[slot][1]
        CALL (r) {{
            UNWIND r.source_message_ids AS id MATCH (m:Message {{id: id}})
            WITH m ORDER BY m.timestamp DESC, m.sequence DESC {_IN_SIGHT} RETURN c, m LIMIT $first
        }}"""
    return await _newest(store, match, statements, first)


async def _newest(
    store: Store, match: str, keys: Sequence[object], first: int
) -> list[list[Message]]:
    lists: list[list[Message]] = [[] for _ in keys]
    for slot, _, messages in await read_groups(store, match, keys=keys, first=first):
        lists[slot] += messages
    return [sorted(found, key=lambda m: (m.timestamp, m.sequence), reverse=True) for found in lists]


async def _lists(
    store: Store,
    record: Callable[..., T],
    statement: str,
    keys: Sequence[str],
    **parameters: object,
) -> list[list[T]]:
    lists: list[list[T]] = [[] for _ in keys]
    for slot, rows in await store.read(statement, keys=keys, **parameters):
        lists[slot] = [record(*row) for row in rows]
    return lists
