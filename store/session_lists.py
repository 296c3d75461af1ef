"""Ordered, filtered lists of sessions, paged by key."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import NamedTuple

from convotree.filters import MetadataFilter
from convotree.records import OrderDirection, Session, SessionOrder, Timestamp
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import Store
from convotree.store.vanishing import again_if_vanished

_RARE_PREFIX_MATCHES = 1000
_SCAN_SIZE = 500


class Position(NamedTuple):
    """A place in an order. Ties are told apart by the session's id."""

    key: Timestamp | int
    session_id: str


@dataclass(frozen=True, slots=True)
class SessionQuery:
    order: SessionOrder = SessionOrder.UPDATED_AT
    direction: OrderDirection = OrderDirection.DESC
    prefix: str | None = None
    owner: str | None = None
    title_contains: str | None = None
    updated_after: Timestamp | None = None
    updated_before: Timestamp | None = None
    metadata: MetadataFilter | None = None

    def position_of(self, session: Session) -> Position:
        return Position(getattr(session, self.order.value), session.id)


async def page(
    store: Store, query: SessionQuery, size: int, after: Position | None = None, skip: int = 0
) -> list[Session]:
    if not query.metadata:
        return await _seek(store, query, size, after, skip)
    found: list[Session] = []
    async for session in _scan(store, query, after, min(skip + size, _SCAN_SIZE)):
        if skip:
            skip -= 1
        else:
            found.append(session)
        if len(found) >= size:
            break
    return found


async def count(store: Store, query: SessionQuery) -> int:
    match = _match(store, query, by_prefix=bool(query.prefix))
    if not query.metadata:
        [(total,)] = await store.read(f"{match} RETURN count(c)", **_parameters(store, query))
        return int(total)
    return sum([1 async for _ in _scan(store, query, None, _SCAN_SIZE)])


async def _scan(
    store: Store, query: SessionQuery, after: Position | None, size: int
) -> AsyncIterator[Session]:
    """Metadata is JSON text, which Cypher can only narrow down. The filter has the last word."""
    assert query.metadata
    while sessions := await _seek(store, query, size, after, 0):
        for session in sessions:
            if query.metadata.matches(session.metadata):
                yield session
        if len(sessions) < size:
            return
        after, size = query.position_of(sessions[-1]), _SCAN_SIZE


@again_if_vanished
async def _seek(
    store: Store, query: SessionQuery, size: int, after: Position | None, skip: int
) -> list[Session]:
    by_prefix = await _has_rare_prefix(store, query)
    match = _match(store, query, by_prefix)
    key, direction = f"c.{query.order.value}", query.direction.value
    order = f"ORDER BY {key} {direction}, c.session_id {direction}"
    leading = "".join(f"c.{name} {direction}, " for name in _scope(store, query))
    index_order = order.replace("ORDER BY ", f"ORDER BY {leading}")
    if after:
        beyond = "<" if query.direction is OrderDirection.DESC else ">"
        value = "$key" if query.order is SessionOrder.MESSAGE_COUNT else "datetime($key)"
        ordered = f"""CALL () {{
            {match} AND {key} = {value} AND c.session_id {beyond} $session_id
            RETURN c {index_order} LIMIT $skip + $size
            UNION ALL
            {match} AND {key} {beyond} {value} RETURN c {index_order} LIMIT $skip + $size
        }} WITH c {order}"""
    else:
        ordered = f"{match} WITH c {index_order}"
    asked = size
    while True:
        [(rows,)] = await store.read(
            f"{ordered} SKIP $skip LIMIT $size RETURN collect({SESSION_ROW})",
            size=asked,
            skip=skip,
            **(after._asdict() if after else {}),
            **_parameters(store, query),
        )
        # An index scan can meet a session twice when it changes meanwhile. The page must not
        # come out short for that, or it would pass for the end of the list.
        distinct = list({row[0]: row for row in rows}.values())
        if len(distinct) >= size or len(rows) < asked:
            return [session_from(row) for row in distinct[:size]]
        asked += size - len(distinct)


async def _has_rare_prefix(store: Store, query: SessionQuery) -> bool:
    """A rare prefix is cheapest to find by id and sort; a common one, to meet in order."""
    if not query.prefix:
        return False
    [(matches,)] = await store.read(
        """MATCH (c:Conversation) USING INDEX c:Conversation(tenant, session_id)
        WHERE c.tenant = $tenant AND c.session_id STARTS WITH $prefix
        WITH c LIMIT $enough RETURN count(c)""",
        prefix=query.prefix,
        enough=_RARE_PREFIX_MATCHES,
    )
    return bool(matches < _RARE_PREFIX_MATCHES)


def _scope(store: Store, query: SessionQuery) -> list[str]:
    return ["tenant"] if store.user is query.owner is None else ["tenant", "user_identifier"]


def _match(store: Store, query: SessionQuery, by_prefix: bool) -> str:
    scope, key = _scope(store, query), query.order.value
    index = ["tenant", "session_id"] if by_prefix else [*scope, key, "session_id"]
    conditions = {
        "c.tenant = $tenant": True,
        f"c.{key} IS NOT NULL AND c.session_id IS NOT NULL": True,
        "c.user_identifier = $owner AND ($user IS NULL OR $user = $owner)": len(scope) > 1,
        "c.session_id STARTS WITH $prefix": query.prefix,
        # Upper case folds further than lower: it merges ß with ss, and both Greek sigmas.
        "toUpper(c.title) CONTAINS toUpper($title)": query.title_contains,
        "c.updated_at > datetime($updated_after)": query.updated_after,
        "c.updated_at < datetime($updated_before)": query.updated_before,
        "all(text IN $fragments WHERE c.metadata CONTAINS text)": query.metadata,
    }
    return f"""MATCH (c:Conversation) USING INDEX c:Conversation({", ".join(index)})
        WHERE {" AND ".join(condition for condition, used in conditions.items() if used)}"""


def _parameters(store: Store, query: SessionQuery) -> dict[str, object]:
    return {
        "owner": store.user if query.owner is None else query.owner,
        "prefix": query.prefix,
        "title": query.title_contains,
        "updated_after": query.updated_after,
        "updated_before": query.updated_before,
        "fragments": query.metadata.fragments() if query.metadata else [],
    }
