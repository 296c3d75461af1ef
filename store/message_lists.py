"""Messages across sessions, newest first."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, NamedTuple

from convotree.records import Role, Timestamp
from convotree.store import tagged_messages
from convotree.store.indexes import index
from convotree.store.metadata_scans import Place, Scan
from convotree.store.rows import timestamp_from
from convotree.store.scope import Store
from convotree.store.selection import MAY_MATCH, MESSAGE_FILTERS, SESSION_FILTERS, Selection
from convotree.store.vanishing import VanishedError, again_if_vanished

_ORDER = ("timestamp", "conversation_id", "sequence")
_BY_ROLE = ("tenant", "role", *_ORDER)
_WITH_METADATA = ("tenant", *_ORDER, "short_metadata")
_PLACE = "[toString(m.timestamp), m.conversation_id, m.sequence]"
_MANY_MESSAGES = 10_000

INDEXES = {
    **index("convotree_message_time", "Message", *_BY_ROLE),
    **index("convotree_message_metadata", "Message", *_WITH_METADATA),
}


class Position(NamedTuple):
    """Messages of one moment keep their stored order, reversed."""

    timestamp: Timestamp
    conversation_id: str
    sequence: int


class _Listing(NamedTuple):
    selection: Selection
    is_by_session: bool
    """A user's few messages are cheapest to find by session and sort; many, to meet in order."""
    needs_metadata: bool
    """Whether the messages that have none are left out."""
    few: list[str] | None = None
    """The ids of all that can match, when they are cheaper to sort than to meet in order."""


async def page(
    store: Store, selection: Selection, size: int, after: Position | None = None
) -> dict[str, Position]:
    """Message ids in order, each with its position. `size` is at least 1."""
    if selection.is_empty:
        return {}
    return await _page(store, await _listing(store, selection), size, after)


async def count(store: Store, selection: Selection) -> int:
    if selection.is_empty:
        return 0
    if selection.metadata:
        listing = await _listing(store, selection)
        scan = _scan(store, listing._replace(needs_metadata=True))
        if listing.needs_metadata:
            return await scan.count(selection.passes)
        # Only a message that has metadata can fail this filter.
        failing = await scan.count(lambda text: not selection.passes(text))
        return max(0, await count(store, replace(selection, metadata=None)) - failing)
    selection = _narrowed(store, selection)
    if not (selection.roles or selection.earliest or selection.latest):
        return await _stored(store, selection)
    match, parameters = _by_session(selection, None), _parameters(selection, None)
    if not selection.user_id:
        match = f"{_sessions(selection)} {_seek(selection, None, _BY_ROLE, 'm.role IN $sought')}"
        # The seek has chosen the roles, and a second look would read each node.
        parameters["roles"] = None
    [(total,)] = await store.read(f"{match} RETURN count(m)", **parameters)
    return int(total)


def _narrowed(store: Store, selection: Selection) -> Selection:
    """A user's credential lists as `userId` does."""
    return replace(selection, user_id=store.user) if selection.user_id is None else selection


async def _stored(store: Store, selection: Selection) -> int:
    """How many messages the selected sessions hold."""
    [(total,)] = await store.read(
        f"{selection.sessions()} RETURN sum(c.message_count)", **selection.parameters()
    )
    return int(total)


async def _until_newest(store: Store, selection: Selection) -> Selection:
    """Ends a user's list where their sessions do, so that it skips what others wrote since."""
    rows = await store.read(
        f"""{selection.sessions()} AND c.message_count > 0
        WITH max(c.ordered_until) AS newest, count(*) - count(c.ordered_until) AS unknown
        WHERE unknown = 0 AND newest < coalesce(datetime($latest), datetime())
        RETURN toString(newest + duration({{microseconds: 1}}))""",
        **selection.parameters(),
    )
    return replace(selection, latest=timestamp_from(rows[0][0])) if rows else selection


async def _listing(store: Store, selection: Selection) -> _Listing:
    selection = _narrowed(store, selection)
    needs_metadata = not selection.passes(None)
    if needs_metadata and (few := await tagged_messages.few(store, selection)) is not None:
        return _Listing(selection, False, needs_metadata, few)
    is_few = bool(selection.user_id) and await _stored(store, selection) < _MANY_MESSAGES
    if selection.user_id and not is_few:
        selection = await _until_newest(store, selection)
    return _Listing(selection, is_few, needs_metadata)


@again_if_vanished
async def _page(
    store: Store, listing: _Listing, size: int, after: Position | None
) -> dict[str, Position]:
    found: dict[str, Position] = {}
    async with aclosing(_candidates(store, listing, size, after)) as candidates:
        async for key, place, metadata in candidates:
            if None in (key, *place):
                raise VanishedError
            if listing.selection.passes(metadata):
                found[key] = Position(timestamp_from(place[0]), *place[1:])
            if len(found) == size:
                break
    return found


async def _candidates(
    store: Store, listing: _Listing, size: int, after: Position | None
) -> AsyncGenerator[Sequence[Any]]:
    """The id and place of each, and its metadata if the filter needs it."""
    if listing.selection.metadata:
        async for row in _scan(store, listing).rows(f"[m.id, {_PLACE}, m.metadata]", after, size):
            yield row
        return
    [(rows,)] = await store.read(
        f"{_ordered(listing, after)} RETURN collect([m.id, {_PLACE}, null])",
        **_parameters(listing.selection, after),
        size=size,
    )
    for row in rows:
        yield row


def _scan(store: Store, listing: _Listing) -> Scan:
    return Scan(
        store,
        "m",
        _PLACE,
        lambda after: (
            _ordered(listing, after),
            _parameters(listing.selection, after) | {"few": listing.few},
        ),
    )


def _ordered(listing: _Listing, after: Place | None) -> str:
    """Yields the next `$size` messages `m` that Cypher cannot rule out, in order."""
    selection = listing.selection
    if listing.few is not None:
        return f"""UNWIND $few AS id MATCH (m:Message {{id: id}}) USING INDEX SEEK m:Message(id)
            WHERE {_in_range(selection, after)} AND {MESSAGE_FILTERS}
                AND EXISTS {{ (m)<-[:HAS_MESSAGE]-(c:Conversation) WHERE {SESSION_FILTERS} }}
            WITH m {_newest(_ORDER)}"""
    if listing.is_by_session:
        having = "AND m.short_metadata IS NOT NULL" if listing.needs_metadata else ""
        return f"{_by_session(selection, after)} {having} WITH m {_newest(_ORDER)}"
    if listing.needs_metadata:
        seek = _seek(selection, after, _WITH_METADATA, "m.short_metadata IS NOT NULL", MAY_MATCH)
        return f"{_sessions(selection)} {seek} WITH m {_newest(_WITH_METADATA[:-1])}"

    def of_role(condition: str) -> str:
        return f"{_seek(selection, after, _BY_ROLE, condition)} RETURN m {_newest(_BY_ROLE)}"

    # The first role's page is a floor for the rest, so that a role which one user lacks is not
    # sought among all the messages of others.
    return f"""CALL () {{
        {_sessions(selection)}
        WITH sessions, COLLECT {{ {of_role("m.role = $sought[0]")} }} AS leading
        CALL (sessions, leading) {{
            UNWIND leading AS m RETURN m
            UNION ALL
            WITH coalesce(leading[$size - 1].timestamp, datetime('0000-01-01T00:00Z')) AS floor
            UNWIND $sought[1..] AS role
            CALL (sessions, role, floor) {{ {of_role("m.role = role AND m.timestamp >= floor")} }}
            RETURN m
        }}
        RETURN m
    }} WITH m {_newest(_ORDER)}"""


def _newest(key: Sequence[str]) -> str:
    return f"ORDER BY {', '.join(f'm.{name} DESC' for name in key)} LIMIT $size"


def _by_session(selection: Selection, after: Place | None) -> str:
    return f"""{selection.sessions()} WITH c MATCH (c)-[:HAS_MESSAGE]->(m)
        WHERE {_in_range(selection, after)} AND {MESSAGE_FILTERS}"""


def _sessions(selection: Selection) -> str:
    """Yields the ids of the user's `sessions`, or without a user, of the hidden ones."""
    if selection.user_id:
        return f"{selection.sessions()} WITH collect(c.id) AS sessions"
    # Messages of a cleared session stay in the indexes until they are deleted.
    return "MATCH (c:ClearedConversation {tenant: $tenant}) WITH collect(c.id) AS sessions"


def _seek(
    selection: Selection,
    after: Place | None,
    key: Sequence[str],
    condition: str,
    in_index: str = "true",
) -> str:
    """Matches messages `m` in one index, given `_sessions`. No node is read unless `in_index`."""
    is_wanted = f"{'' if selection.user_id else 'NOT'} m.conversation_id IN sessions"
    return f"""MATCH (m:Message) USING INDEX SEEK m:Message({", ".join(key)})
        WHERE {_in_range(selection, after)} AND {condition}
            AND CASE WHEN {is_wanted} AND {in_index} THEN {MESSAGE_FILTERS} END"""


def _in_range(selection: Selection, after: Place | None) -> str:
    # An OR in place of the CASE would be planned as two seeks and a sort of all that they find.
    bounds = {
        "m.timestamp > datetime($earliest)": selection.earliest,
        "m.timestamp < datetime($latest)": selection.latest,
        """m.timestamp < datetime($after[0]) + duration({microseconds: 1})
            AND CASE WHEN m.timestamp < datetime($after[0]) THEN true
                ELSE [m.conversation_id, m.sequence] < $after[1..] END
        """: after,
    }
    in_time = " AND ".join(bound for bound, given in bounds.items() if given)
    return f"""m.tenant = $tenant AND {in_time or "m.timestamp IS NOT NULL"}
        AND m.conversation_id IS NOT NULL AND m.sequence IS NOT NULL"""


def _parameters(selection: Selection, after: Place | None) -> dict[str, object]:
    sought = [role.value for role in Role if role in (selection.roles or Role)]
    return {**selection.parameters(), "sought": sought, "after": after and list(after)}
