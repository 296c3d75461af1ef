"""Reading messages. Each function takes many keys and answers in their order."""

from collections.abc import Sequence
from operator import attrgetter

from convotree.records import Message
from convotree.store.groups import read_groups
from convotree.store.scope import OURS, VISIBLE, Store

_EACH_KEY = "UNWIND range(0, size($keys) - 1) AS slot"

EACH_MESSAGE = f"""{_EACH_KEY}
    MATCH (given:Message {{id: $keys[slot]}})<-[:HAS_MESSAGE]-(c:Conversation)
    USING INDEX SEEK given:Message(id) WHERE given.sequence IS NOT NULL AND {VISIBLE}"""
"""For each message id in `$keys` that the caller may see: its `slot`, `given` and `c`."""

EACH_CONVERSATION = f"""{_EACH_KEY}
    MATCH (c:Conversation {{id: $keys[slot]}})
    USING INDEX SEEK c:Conversation(id) WHERE {VISIBLE}"""
"""For each conversation id in `$keys` that the caller may see: its `slot` and `c`."""

type Parent = tuple[str, str | None]
"""A conversation id and a message id. Without a message, the children are the session's roots."""

_EACH_PARENT = f"""{_EACH_KEY}
    MATCH (c:Conversation {{id: $keys[slot][0]}})
    USING INDEX SEEK c:Conversation(id) WHERE {VISIBLE}
    OPTIONAL MATCH (above:Message {{id: $keys[slot][1]}})
    WITH slot, c, CASE WHEN $keys[slot][1] IS NULL THEN c ELSE above END AS parent"""
_CHILDREN = f"MATCH (parent)-[:FIRST_MESSAGE|NEXT_MESSAGE]->(m {OURS})"


async def read_lists(
    store: Store, match: str, keys: Sequence[object], /, **parameters: object
) -> list[list[Message]]:
    """For each key, the messages that `match` finds in one session, oldest first."""
    lists: list[list[Message]] = [[] for _ in keys]
    for slot, _, messages in await read_groups(store, match, keys=keys, **parameters):
        lists[slot] = sorted(messages, key=attrgetter("sequence"))
    return lists


async def _read_each(store: Store, match: str, keys: Sequence[object]) -> list[Message | None]:
    return [found[0] if found else None for found in await read_lists(store, match, keys)]


async def by_id(store: Store, ids: Sequence[str]) -> list[Message | None]:
    return await _read_each(store, f"{EACH_MESSAGE} WITH slot, c, given AS m", ids)


async def by_external_id(store: Store, keys: Sequence[tuple[str, str]]) -> list[Message | None]:
    """Keys are a conversation id and an external id."""
    match = f"""{_EACH_KEY}
        MATCH (m:Message {{conversation_id: $keys[slot][0], external_id: $keys[slot][1]}})
        USING INDEX SEEK m:Message(conversation_id, external_id)
        MATCH (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE}"""
    return await _read_each(store, match, keys)


async def children(store: Store, parents: Sequence[Parent], first: int) -> list[list[Message]]:
    match = f"""{_EACH_PARENT}
        CALL (parent) {{ {_CHILDREN} RETURN m ORDER BY m.sequence LIMIT $first }}"""
    return await read_lists(store, match, parents, first=first)


async def child_sequences(store: Store, parents: Sequence[Parent]) -> list[list[int]]:
    rows = await store.read(
        f"{_EACH_PARENT} RETURN slot, COLLECT {{ {_CHILDREN} RETURN m.sequence }}", keys=parents
    )
    found = {slot: sorted(sequences) for slot, sequences in rows}
    return [found.get(slot, []) for slot in range(len(parents))]


async def successors(store: Store, ids: Sequence[str]) -> list[Message | None]:
    """The child on the active branch, or else the newest."""
    match = f"""{EACH_MESSAGE}
        CALL (given) {{
            MATCH (given)-[:NEXT_MESSAGE]->(m {OURS})
            RETURN m ORDER BY m.active_in IS NULL, m.sequence DESC LIMIT 1
        }}"""
    return await _read_each(store, match, ids)


async def ancestors(store: Store, ids: Sequence[str], last: int) -> list[list[Message]]:
    # DISTINCT makes the walk breadth-first and lazy: nearest first, stopping at the limit.
    match = f"""{EACH_MESSAGE}
        CALL (given) {{ MATCH (given)<-[:NEXT_MESSAGE*1..]-(m) RETURN DISTINCT m LIMIT $last }}"""
    return await read_lists(store, match, ids, last=last)
