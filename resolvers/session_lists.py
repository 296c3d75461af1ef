"""`Query.sessions`."""

from datetime import datetime
from functools import partial

from convotree.errors import BadInputError
from convotree.filters import parse_filter
from convotree.inputs import checked_timestamp
from convotree.records import OrderDirection, Session, SessionOrder, timestamp_of
from convotree.resolvers.connections import Connection, decode_cursor, encode_cursor, whole_number
from convotree.resolvers.context import Context
from convotree.store import session_lists
from convotree.store.session_lists import Position, SessionQuery


async def sessions(
    _: None,
    context: Context,
    *,
    order_by: SessionOrder,
    order_dir: OrderDirection,
    first: int,
    offset: int,
    prefix: str | None = None,
    user_id: str | None = None,
    title_contains: str | None = None,
    updated_after: datetime | None = None,
    updated_before: datetime | None = None,
    metadata_filter: object = None,
    after: str | None = None,
) -> Connection[Session]:
    size, store = context.page_size(first), context.store
    if offset < 0:
        raise BadInputError("offset must not be negative.")
    query = SessionQuery(
        order_by,
        order_dir,
        prefix,
        user_id,
        title_contains,
        checked_timestamp(updated_after),
        checked_timestamp(updated_before),
        parse_filter(context.settings, metadata_filter),
    )
    listing = f"{order_by} {order_dir}"
    start = (
        None
        if after is None
        else decode_cursor(after, "after", listing, partial(_position, order_by))
    )
    found = await session_lists.page(store, query, size + 1, start, offset)

    async def has_previous() -> bool:
        if start is None and offset == 0:
            return False
        # Something comes before the page unless the page starts the list.
        opening = await session_lists.page(store, query, 1)
        return bool(opening) and (not found or opening[0].id != found[0].id)

    return Connection(
        found[:size],
        lambda session: encode_cursor(listing, *query.position_of(session)),
        total=lambda: session_lists.count(store, query),
        has_next=len(found) > size,
        has_previous=has_previous,
    )


def _position(order: SessionOrder, key: str, session_id: str) -> Position:
    str.encode(session_id)  # Raises on what is not text.
    if order is SessionOrder.MESSAGE_COUNT:
        return Position(whole_number(key), session_id)
    return Position(timestamp_of(datetime.fromisoformat(key)), session_id)
