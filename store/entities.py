"""Reading entities and relations. Each function that takes many keys answers in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from convotree.records import Message
from convotree.store.groups import read_groups
from convotree.store.indexes import LONGEST_NEEDLE, index, link_index, text_index
from convotree.store.messages import EACH_CONVERSATION, EACH_MESSAGE
from convotree.store.scope import VISIBLE, Store

ENTITY_VISIBLE = "e.tenant = $tenant AND ($user IS NULL OR e.owner = $user)"

SPELLINGS = "[e.name] + coalesce(e.aliases, [])"
RANKING = ("rank", "sort_name", "id")
"""An index is read in one direction only, so `rank` is the count of mentions, negated."""

SET_ENDS = "SET r.source_id = startNode(r).id, r.target_id = endNode(r).id"
"""Enters the relation `r` in the indexes that rank an entity's relations."""

_SCOPES = (["tenant"], ["tenant", "owner"], ["tenant", "type"], ["tenant", "owner", "type"])
INDEXES = {
    # This has the name that neo4j-agent-memory gives it.
    **text_index("entity_surface_keys_idx", "Entity", "surface_keys"),
    **link_index("convotree_relation_source", "RELATED_TO", "source_id", "support", "target_id"),
    **link_index("convotree_relation_target", "RELATED_TO", "target_id", "support", "source_id"),
    **{
        name: statement
        for scope in _SCOPES
        for name, statement in index(
            f"convotree_entity_{'_'.join(scope)}_rank", "Entity", *scope, *RANKING
        ).items()
    },
}

_MANY_MATCHES = 1000
_TOO_LONG = "'|||'"
_EACH_ENTITY = f"""UNWIND range(0, size($keys) - 1) AS slot
    MATCH (e:Entity {{id: $keys[slot]}}) USING INDEX SEEK e:Entity(id) WHERE {ENTITY_VISIBLE}"""
_MATCHES = f"""{ENTITY_VISIBLE} AND ($owner IS NULL OR e.owner = $owner)
    AND ($type IS NULL OR e.type = toUpper($type))
    AND ($prefix IS NULL
        OR any(name IN {SPELLINGS} WHERE toLower(name) STARTS WITH toLower($prefix)))"""
_FEW_IN_ORDER = f"""UNWIND $few AS id MATCH (e:Entity {{id: id}}) USING INDEX SEEK e:Entity(id)
    WITH e ORDER BY {", ".join(f"e.{name}" for name in RANKING)}"""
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


def sort_name(name: str) -> str:
    """Cypher for as much of a name as is sure to fit in an index's key, which has 8 kB."""
    return f"left(toString({name}), 500)"


def surface_keys(names: str) -> str:
    """Cypher for the text in which a prefix is looked up. Its index takes 32 kB at most."""
    joined = f"reduce(keys = '|', name IN {names} | keys + toLower(name) + '|')"
    return f"CASE WHEN size({joined}) <= 8000 THEN {joined} ELSE {_TOO_LONG} END"


def ranked(scope: dict[str, str], direction: str = "ASC") -> str:
    """Cypher that yields, in order, each `e` whose properties equal the expressions in `scope`."""
    key = [*scope, *RANKING]
    conditions = (f"e.{n} = {scope[n]}" if n in scope else f"e.{n} IS NOT NULL" for n in key)
    return f"""MATCH (e:Entity) USING INDEX SEEK e:Entity({", ".join(key)})
        WHERE {" AND ".join(conditions)}
        WITH e ORDER BY {", ".join(f"e.{name} {direction}" for name in key)}"""


def _row(e: str = "e") -> str:
    return f"[{e}.id, {e}.name, {e}.type, coalesce({e}.aliases, []), {e}.mention_count]"


async def by_id(store: Store, ids: Sequence[str]) -> list[Entity | None]:
    lists = await _lists(store, Entity, f"{_EACH_ENTITY} RETURN slot, [{_row()}]", ids)
    return [found[0] if found else None for found in lists]


async def most_mentioned(store: Store, wanted: EntityFilter) -> list[Entity]:
    owner = store.user if wanted.owner is None else wanted.owner
    scope = {"tenant": "$tenant"}
    if owner is not None:
        scope["owner"] = "$owner"
    if wanted.type is not None:
        scope["type"] = "toUpper($type)"
    few = await _few_with_prefix(store, wanted.prefix) if wanted.prefix else None
    in_order = ranked(scope) if few is None else _FEW_IN_ORDER
    rows = await store.read(
        f"{in_order} WITH e WHERE {_MATCHES} RETURN {_row()} LIMIT $first",
        few=few,
        **wanted._replace(owner=owner)._asdict(),
    )
    return [Entity(*row) for (row,) in rows]


async def _few_with_prefix(store: Store, prefix: str) -> list[str] | None:
    """The ids of all that can match, when they are cheaper to sort than to meet in order."""
    # Other tenants' entities count too, so that the probe stops at its limit.
    [(found, ids)] = await store.read(
        f"""UNWIND ['|' + left(toLower($prefix), {LONGEST_NEEDLE}), {_TOO_LONG}] AS text
        MATCH (e:Entity) USING TEXT INDEX e:Entity(surface_keys) WHERE e.surface_keys CONTAINS text
        WITH DISTINCT e LIMIT $many RETURN count(*), collect(e.id)""",
        prefix=prefix,
        many=_MANY_MATCHES,
    )
    return list(ids) if found < _MANY_MATCHES else None


async def of_sessions(
    store: Store, conversation_ids: Sequence[str], wanted: EntityFilter
) -> list[list[Entity]]:
    """Those that each session mentions most, on any branch."""
    statement = f"""{EACH_CONVERSATION} RETURN slot, COLLECT {{
        MATCH ()-[n:TALLIES]->(e)
        USING INDEX SEEK n:TALLIES(conversation_id, rank, sort_name, entity_id)
        WHERE n.conversation_id = c.id
            AND n.rank IS NOT NULL AND n.sort_name IS NOT NULL AND n.entity_id IS NOT NULL
        WITH e ORDER BY n.conversation_id, n.rank, n.sort_name, n.entity_id
        WITH e WHERE {_MATCHES} RETURN {_row()} LIMIT $first
    }}"""
    return await _lists(store, Entity, statement, conversation_ids, **wanted._asdict())


async def of_messages(store: Store, ids: Sequence[str]) -> list[list[Entity]]:
    statement = f"""{EACH_MESSAGE} RETURN slot, COLLECT {{
        MATCH (given)-[said:MENTIONS]->(e) WHERE {ENTITY_VISIBLE}
        RETURN {_row()} ORDER BY said.start_pos, e.id
    }}"""
    return await _lists(store, Entity, statement, ids)


async def relations(store: Store, ids: Sequence[str], first: int) -> list[list[Relation]]:
    def best(own: str, far: str) -> str:
        return f"""MATCH (a)-[r:RELATED_TO]->(b)
        USING INDEX SEEK r:RELATED_TO({own}, support, {far})
        WHERE r.{own} = e.id AND r.support IS NOT NULL AND r.{far} IS NOT NULL
        WITH a, r, b ORDER BY r.{own} DESC, r.support DESC, r.{far} DESC
        WITH r, r.{far} AS other WHERE a.tenant = b.tenant AND a.owner = b.owner
        RETURN r, other LIMIT $first"""

    statement = f"""{_EACH_ENTITY} RETURN slot, COLLECT {{
        CALL (e) {{ {best("source_id", "target_id")} UNION {best("target_id", "source_id")} }}
        WITH r ORDER BY r.support DESC, other DESC, r.type LIMIT $first
        WITH r, startNode(r) AS a, endNode(r) AS b
        RETURN [coalesce(r.type, 'RELATED_TO'), {_row("a")}, {_row("b")}, coalesce(r.confidence, 1)]
    }}"""
    return await _lists(store, _relation, statement, ids, first=first)


def _relation(kind: str, source: list[Any], target: list[Any], confidence: float) -> Relation:
    return Relation(kind, Entity(*source), Entity(*target), confidence)


async def mentioning(store: Store, ids: Sequence[str], first: int) -> list[list[Message]]:
    match = f"""{_EACH_ENTITY} CALL (e) {{
        MATCH (m)-[said:MENTIONS]->() USING INDEX SEEK said:MENTIONS(entity_id, timestamp, sequence)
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


async def _lists[T](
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
