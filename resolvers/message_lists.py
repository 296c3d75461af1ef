"""`Query.messages`."""

from datetime import datetime
from typing import Any

from convotree.operations.search import Filters
from convotree.records import Message, timestamp_of
from convotree.resolvers.connections import Connection, decode_cursor, encode_cursor, whole_number
from convotree.resolvers.context import Context
from convotree.store import message_lists
from convotree.store.message_lists import Position
from convotree.store.messages import by_id

_LISTING = "messages"


async def messages(
    _: None, context: Context, *, first: int, after: str | None = None, **filters: Any
) -> Connection[Message]:
    size, store = context.page_size(first), context.store
    selection = Filters(**filters).selection(context.caller)
    start = None if after is None else decode_cursor(after, "after", _LISTING, _position)
    found = await message_lists.page(store, selection, size + 1, start)

    async def has_previous() -> bool:
        opening = await message_lists.page(store, selection, 1) if start else {}
        return not opening.keys() <= found.keys()

    return Connection(
        [message for message in await by_id(store, list(found)[:size]) if message],
        lambda message: encode_cursor(_LISTING, *found[message.id]),
        total=lambda: message_lists.count(store, selection),
        has_next=len(found) > size,
        has_previous=has_previous,
    )


def _position(timestamp: str, conversation_id: str, sequence: object) -> Position:
    str.encode(conversation_id)  # Raises on what is not text.
    moment = timestamp_of(datetime.fromisoformat(timestamp))
    return Position(moment, conversation_id, whole_number(sequence))
