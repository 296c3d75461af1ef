"""Reading a session and its fields."""

from collections.abc import Awaitable, Mapping
from contextlib import suppress
from typing import Any

from convotree.errors import ConvotreeError
from convotree.records import Message, Session
from convotree.resolvers.context import Context
from convotree.resolvers.message_pages import page_request
from convotree.store import messages, pages, sessions


async def session(
    _: None, context: Context, *, id: str, lookahead: Mapping[str, Any] | None = None
) -> Session | None:
    """`lookahead` holds the arguments of a selected `messages`, to read both in one round trip."""
    request = None
    # The field itself reports its bad arguments.
    with suppress(ConvotreeError):
        request = None if lookahead is None else page_request(id, context, **lookahead)
    if request is None or request.target_id is not None or context.needs.version:
        return await context.load(sessions.by_id, id)
    found = await context.load(pages.with_sessions, id, request.window)
    if found is None:
        return None
    record, page = found
    context.prime((record.conversation_id, request), page)
    return record


def head(session: Session, context: Context) -> Awaitable[Message | None] | None:
    return context.load(messages.by_id, session.head_id) if session.head_id else None


def message(session: Session, context: Context, *, external_id: str) -> Awaitable[Message | None]:
    return context.load(messages.by_external_id, (session.conversation_id, external_id))


def roots(session: Session, context: Context, *, first: int) -> Awaitable[list[Message]]:
    return context.load(
        messages.children, (session.conversation_id, None), context.page_size(first)
    )
