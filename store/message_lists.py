"""Messages across sessions, newest first."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from convotree.records import Timestamp
from convotree.store.indexes import index
from convotree.store.rows import timestamp_from
from convotree.store.scope import Store
from convotree.store.selection import MESSAGE_FILTERS, Selection

_KEY = ("tenant", "timestamp", "conversation_id", "sequence")
_METADATA_PAGE = 1000
_MANY_MESSAGES = 10_000

INDEXES = index("convotree_message_time", "Message", *_KEY)


class Position(NamedTuple):
    """Messages of one moment keep their stored order, reversed."""

    timestamp: Timestamp
    conversation_id: str
    sequence: int


def _selected(selection: Selection, after: Position | None, is_by_time: bool) -> str:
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
    by_time = f"MATCH (m:Message) USING INDEX m:Message({', '.join(_KEY)}) WHERE {conditions}"
    if not selection.user_id:
        # Messages of a cleared session stay in the index until they are deleted.
        return f"""WITH COLLECT {{
            MATCH (c:ClearedConversation {{tenant: $tenant}}) RETURN c.id
        }} AS hidden {by_time} AND NOT m.conversation_id IN hidden"""
    if is_by_time:
        return f"""{selection.sessions()} WITH collect(c.id) AS owned
            {by_time} AND CASE WHEN m.conversation_id IN owned THEN true END"""
    return f"{selection.sessions()} WITH c MATCH (c)-[:HAS_MESSAGE]->(m) WHERE {conditions}"


def _narrowed(store: Store, selection: Selection) -> Selection:
    """A user's credential lists as `userId` does."""
    return replace(selection, user_id=store.user) if selection.user_id is None else selection


async def _stored(store: Store, selection: Selection) -> int:
    """How many messages the selected sessions hold."""
    [(total,)] = await store.read(
        f"{selection.sessions()} RETURN sum(c.message_count)", **selection.parameters()
    )
    return int(total)


async def _matches(
    store: Store, selection: Selection, after: Position | None, size: int
) -> AsyncGenerator[tuple[str, Position], None]:
    selection = _narrowed(store, selection)
    # A user's few messages are cheapest to find by session and sort; many, to meet in order.
    is_by_time = not selection.user_id or await _stored(store, selection) >= _MANY_MESSAGES
    while not selection.is_empty:
        [(rows,)] = await store.read(
            f"""{_selected(selection, after, is_by_time)}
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
    selection = _narrowed(store, selection)
    if not (selection.roles or selection.earliest or selection.latest):
        return await _stored(store, selection)
    [(total,)] = await store.read(
        f"{_selected(selection, None, is_by_time=False)} RETURN count(m)", **selection.parameters()
    )
    return int(total)
