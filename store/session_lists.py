"""Ordered, filtered lists of sessions, paged by key."""

from contextlib import aclosing
from dataclasses import dataclass, replace
from operator import gt, lt
from typing import NamedTuple

from convotree.filters import MetadataFilter
from convotree.records import OrderDirection, Session, SessionOrder, Timestamp
from convotree.store.indexes import LONGEST_NEEDLE
from convotree.store.metadata_scans import Place, Scan
from convotree.store.rows import LISTED_SESSION_ROW, OPTIONAL_SESSION_COLUMNS, session_from
from convotree.store.scope import Store
from convotree.store.sessions import TOO_LONG
from convotree.store.vanishing import again_if_vanished

_BY_ID = ("tenant", "session_id")
_MANY_MATCHES = 1000
_MANY_TEXTS = 250
_MOST_NEEDLES = 4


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
    listing = await _listing(store, query)
    if not query.metadata:
        return await _seek(store, listing, size, after, skip)
    return await _matching(store, listing, size, after, skip)


async def count(store: Store, query: SessionQuery) -> int:
    if query.metadata:
        return await _scan(store, await _listing(store, query)).count(query.metadata.matches)
    query = replace(query, order=SessionOrder.UPDATED_AT)
    few = (await _listing(store, query)).few if query.title_contains else None
    index = _BY_ID if query.prefix or few is not None else _order_index(store, query)
    [(total,)] = await store.read(
        f"""{_match(store, query, index)} {"" if few is None else "AND c.session_id IN $few"}
        RETURN count(c)""",
        **_parameters(store, query),
        few=few,
    )
    return int(total)


class _Listing(NamedTuple):
    query: SessionQuery
    few: list[str] | None
    """The ids of all that can match, when they are cheaper to sort than to meet in order."""


async def _listing(store: Store, query: SessionQuery) -> _Listing:
    """Asks the index of each filter that has one, other than the order's own."""
    # Sessions that the caller cannot see count too, so that a probe stops at its limit.
    everyone = replace(store, user=None)
    probes: list[tuple[SessionQuery, tuple[str, ...]]] = []
    if query.prefix:
        probes.append((SessionQuery(prefix=query.prefix), _BY_ID))
    if query.order is not SessionOrder.UPDATED_AT and (query.updated_after or query.updated_before):
        by_time = SessionQuery(
            owner=store.user if query.owner is None else query.owner,
            updated_after=query.updated_after,
            updated_before=query.updated_before,
        )
        probes.append((by_time, _order_index(store, by_time)))
    for probe, index in probes:
        [(ids,)] = await everyone.read(
            f"""{_match(everyone, probe, index)} WITH c.session_id AS id LIMIT $many
            WITH collect(id) AS ids RETURN CASE WHEN size(ids) < $many THEN ids END""",
            many=_MANY_MATCHES,
            **_parameters(everyone, probe),
        )
        if ids is not None:
            return _Listing(query, ids)
    return _Listing(query, await _few_by_text(store, query))


async def _few_by_text(store: Store, query: SessionQuery) -> list[str] | None:
    """The sessions that hold some text which every match must, if one such text is rare."""
    needles = query.metadata.needles()[:_MOST_NEEDLES] if query.metadata else []
    if not (needles or query.title_contains):
        return None
    holding = "MATCH (c:Conversation) USING TEXT INDEX c:Conversation(search_text) WHERE"
    # The index is of all tenants. Theirs count too, so that a probe stops at its limit.
    rows = await store.read(
        f"""UNWIND [title IN $titles | toUpper(title)] + $needles AS needle
        WITH left(needle, {LONGEST_NEEDLE}) AS needle
        CALL (needle) {{
            CALL (needle) {{
                {holding} c.search_text CONTAINS needle RETURN c
                UNION ALL {holding} c.search_text = $too_long RETURN c
            }}
            WITH c LIMIT $many RETURN collect(c) AS found
        }}
        WITH found WHERE size(found) < $many
        RETURN [c IN found WHERE c.tenant = $tenant | c.session_id] LIMIT 1""",
        titles=[query.title_contains] if query.title_contains else [],
        needles=needles,
        too_long=TOO_LONG,
        many=_MANY_TEXTS,
    )
    # A session that is cleared meanwhile has lost its id.
    return [each for each in rows[0][0] if each is not None] if rows else None


def _scan(store: Store, listing: _Listing) -> Scan:
    order = listing.query.order
    key = (
        f"c.{order.value}" if order is SessionOrder.MESSAGE_COUNT else f"toString(c.{order.value})"
    )

    def ordered(after: Place | None) -> tuple[str, dict[str, object]]:
        parameters = _seek_parameters(store, listing, Position(*after) if after else None, 0)
        return f"{_ordered(store, listing, after is not None)} LIMIT $size", parameters

    characters = "size(coalesce(m.metadata, '')) + size(coalesce(m.title, ''))"
    return Scan(store, "c", f"[{key}, c.session_id]", ordered, characters)


@again_if_vanished
async def _matching(
    store: Store, listing: _Listing, size: int, after: Position | None, skip: int
) -> list[Session]:
    metadata = listing.query.metadata
    assert metadata
    found: list[Session] = []
    async with aclosing(_scan(store, listing).rows(LISTED_SESSION_ROW, after, skip + size)) as rows:
        async for row in rows:
            session = session_from(row)
            if not metadata.matches(session.metadata):
                continue
            if skip:
                skip -= 1
            else:
                found.append(session)
            if len(found) >= size:
                break
    return found


def _columns(store: Store, query: SessionQuery) -> dict[str, bool]:
    wanted = store.reading.session_columns if store.reading else None
    columns = {
        f"with_{name}": wanted is None or name in wanted for name in OPTIONAL_SESSION_COLUMNS
    }
    return columns | {"with_metadata": True} if query.metadata else columns


def _seek_parameters(
    store: Store, listing: _Listing, after: Position | None, skip: int
) -> dict[str, object]:
    query, few = listing
    parameters = _parameters(store, query) | _columns(store, query) | {"skip": skip, "few": few}
    if after:
        is_beyond = gt if query.direction is OrderDirection.ASC else lt
        beyond = [each for each in few or () if is_beyond(each, after.session_id)]
        parameters |= {**after._asdict(), "few_beyond": beyond}
    return parameters


@again_if_vanished
async def _seek(
    store: Store, listing: _Listing, size: int, after: Position | None, skip: int
) -> list[Session]:
    asked = size
    while True:
        [(rows,)] = await store.read(
            f"""{_ordered(store, listing, after is not None)}
            SKIP $skip LIMIT $size RETURN collect({LISTED_SESSION_ROW})""",
            size=asked,
            **_seek_parameters(store, listing, after, skip),
        )
        # An index scan can meet a session twice when it changes meanwhile. The page must not
        # come out short for that, or it would pass for the end of the list.
        distinct = list({row[0]: row for row in rows}.values())
        if len(distinct) >= size or len(rows) < asked:
            return [session_from(row) for row in distinct[:size]]
        asked += size - len(distinct)


def _ordered(store: Store, listing: _Listing, is_continued: bool) -> str:
    """Yields each matching `c` in order, from the start or from `$key` and `$session_id`.

    Neo4j orders text by code point in indexes and sorts, but by UTF-16 unit in a filter. So ids
    are compared only in an index seek, or else in Python.
    """
    query, few = listing
    key, direction = f"c.{query.order.value}", query.direction.value
    beyond = ">" if query.direction is OrderDirection.ASC else "<"
    index = _order_index(store, query)
    order, index_order = (
        f"ORDER BY {', '.join(f'c.{name} {direction}' for name in names)}"
        for names in (index[-2:], index)
    )
    if few is None:
        match = _match(store, query, index)
        tied = f"{match} AND c.session_id {beyond} $session_id"
    else:
        by_id = _match(store, query, _BY_ID)
        match = f"{by_id} AND c.session_id IN $few"
        tied = f"{by_id} AND c.session_id IN $few_beyond"
    if not is_continued:
        return f"{match} WITH c {index_order}"
    value = "$key" if query.order is SessionOrder.MESSAGE_COUNT else "datetime($key)"
    return f"""CALL () {{
        {tied} AND {key} = {value} RETURN c {index_order} LIMIT $skip + $size
        UNION ALL
        {match} AND {key} {beyond} {value} RETURN c {index_order} LIMIT $skip + $size
    }} WITH c {order}"""


def _order_index(store: Store, query: SessionQuery) -> tuple[str, ...]:
    owner = ["user_identifier"] if _is_owned(store, query) else []
    return "tenant", *owner, query.order.value, "session_id"


def _is_owned(store: Store, query: SessionQuery) -> bool:
    return store.user is not None or query.owner is not None


def _match(store: Store, query: SessionQuery, index: tuple[str, ...]) -> str:
    # In an order's index, STARTS WITH could take the seek on the id away from the cursor.
    has_prefix = (
        "c.session_id STARTS WITH $prefix"
        if index == _BY_ID
        else "left(c.session_id, size($prefix)) = $prefix"
    )
    conditions = {
        "c.tenant = $tenant AND c.session_id IS NOT NULL": True,
        f"c.{query.order.value} IS NOT NULL": index != _BY_ID,
        "c.user_identifier = $owner AND ($user IS NULL OR $user = $owner)": _is_owned(store, query),
        has_prefix: query.prefix,
        "toUpper(c.title) CONTAINS toUpper($title)": query.title_contains,
        "c.updated_at > datetime($updated_after)": query.updated_after,
        "c.updated_at < datetime($updated_before)": query.updated_before,
        "all(text IN $fragments WHERE c.metadata CONTAINS text)": query.metadata,
    }
    return f"""MATCH (c:Conversation) USING INDEX SEEK c:Conversation({", ".join(index)})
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
