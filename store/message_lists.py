"""Messages across sessions, newest first."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

from convotree.records import Timestamp
from convotree.store.indexes import index
from convotree.store.rows import timestamp_from
from convotree.store.scope import Store
from convotree.store.selection import MESSAGE_FILTERS, SESSION_FILTERS, Selection

_KEY = ("tenant", "timestamp", "conversation_id", "sequence")
_METADATA_PAGE = 1000

INDEXES = index("convotree_message_time", "Message", *_KEY)


class Position(NamedTuple):
    """Messages of one moment keep their stored order, reversed."""

    timestamp: Timestamp
    conversation_id: str
    sequence: int


def _selected(selection: Selection, after: Position | None) -> str:
    # An OR in place of the CASE would be planned as two seeks and a sort of all that they find.
    bounds = {
        "m.timestamp > datetime($earliest)": selection.earliest,
        "m.timestamp < datetime($latest)": selection.latest,
        """m.timestamp < datetime($after[0]) + duration({microseconds: 1})
            AND CASE WHEN m.timestamp < datetime($after[0]) THEN true
                ELSE [m.conversation_id, m.sequence] < $after[1..] END
        """: after,
    }
    in_range = " AND ".join(bound for bound, given in bounds.items() if given)
    conditions = f"""m.tenant = $tenant AND {in_range or "m.timestamp IS NOT NULL"}
        AND m.conversation_id IS NOT NULL AND m.sequence IS NOT NULL AND {MESSAGE_FILTERS}"""
    if selection.user_id:
        return f"{selection.sessions()} WITH c MATCH (c)-[:HAS_MESSAGE]->(m) WHERE {conditions}"
    return f"""MATCH (m:Message) USING INDEX m:Message({", ".join(_KEY)}) WHERE {conditions}
        AND EXISTS {{ (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {SESSION_FILTERS} }}"""


async def _matches(
    store: Store, selection: Selection, after: Position | None, size: int
) -> AsyncGenerator[tuple[str, Position], None]:
    while not selection.is_empty:
        [(rows,)] = await store.read(
            f"""{_selected(selection, after)}
            WITH m ORDER BY {", ".join(f"m.{name} DESC" for name in _KEY)} LIMIT $size
            RETURN collect([
                m.id, toString(m.timestamp), m.conversation_id, m.sequence,
                CASE WHEN $with_metadata THEN m.metadata END
            ])""",
            **selection.parameters(),
            after=after and list(after),
            size=size,
        )
        for key, timestamp, conversation_id, sequence, metadata in rows:
            after = Position(timestamp_from(timestamp), conversation_id, sequence)
            if selection.passes(metadata):
                yield key, after
        if len(rows) < size:
            return
        size = max(size, _METADATA_PAGE)


async def page(
    store: Store, selection: Selection, size: int, after: Position | None = None
) -> dict[str, Position]:
    """Message ids in order, each with its position. `size` is at least 1."""
    found: dict[str, Position] = {}
    async with aclosing(_matches(store, selection, after, size)) as matches:
        async for key, position in matches:
            found[key] = position
            if len(found) == size:
                break
    return found


async def count(store: Store, selection: Selection) -> int:
    if selection.metadata or selection.is_empty:
        return len([None async for _ in _matches(store, selection, None, 5 * _METADATA_PAGE)])
    [(total,)] = await store.read(
        f"{_selected(selection, None)} RETURN count(m)", **selection.parameters()
    )
    return int(total)
