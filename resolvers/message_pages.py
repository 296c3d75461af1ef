"""`Session.messages`."""

import zlib
from collections.abc import Awaitable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from convotree.errors import BadInputError, NotFoundError
from convotree.inputs import checked_timestamp
from convotree.records import Branches, Message, Session
from convotree.resolvers.connections import Connection, decode_cursor, encode_cursor, whole_number
from convotree.resolvers.context import Context
from convotree.store import changes, pages
from convotree.store.branches import LAST_SEQUENCE, Branch, branches_to
from convotree.store.pages import Window

_DEFAULT_SIZES = {Branches.ACTIVE: 50, Branches.ALL: 1000}


class PageRequest(NamedTuple):
    window: Window
    """May ask for one message more than `size`, to learn whether more follow."""
    size: int
    last: int | None
    target_id: str | None
    onward: bool


def cursor(message: Message) -> str:
    return encode_cursor(_listing(message.session_id), message.sequence)


def _listing(session_id: str) -> str:
    return f"{zlib.crc32(session_id.encode()):x}"


def page_request(
    session_id: str,
    context: Context,
    *,
    branches: Branches,
    first: int | None = None,
    after: str | None = None,
    last: int | None = None,
    before: str | None = None,
    up_to_id: str | None = None,
    through_id: str | None = None,
    timestamp_after: datetime | None = None,
    timestamp_before: datetime | None = None,
) -> PageRequest:
    if (up_to_id is not None) + (through_id is not None) + (branches is Branches.ALL) > 1:
        raise BadInputError("Give at most one of upToId, throughId and branches: ALL.")
    if last is not None:
        context.page_size(last, "last")
    if first is not None:
        size, from_end = context.page_size(first), False
    elif last is not None:
        size, from_end = last, True
    else:
        # A lone cursor gives the messages next to it.
        size = min(_DEFAULT_SIZES[branches], context.settings.max_page_size)
        from_end = after is None and (before is not None or branches is Branches.ACTIVE)

    def sequence(given: str | None, argument: str, default: int) -> int:
        if given is None:
            return default
        return decode_cursor(given, argument, _listing(session_id), whole_number)

    window = Window(
        size + context.needs.page_ends,
        from_end,
        branches,
        sequence(after, "after", 0),
        sequence(before, "before", LAST_SEQUENCE),
        checked_timestamp(timestamp_after),
        checked_timestamp(timestamp_before),
    )
    target_id = through_id if up_to_id is None else up_to_id
    return PageRequest(window, size, last, target_id, onward=through_id is not None)


def messages(
    session: Session, context: Context, **arguments: Any
) -> Connection[Message] | Awaitable[Connection[Message]]:
    request = page_request(session.id, context, **arguments)
    found = context.primed((session.conversation_id, request))
    if found is None:
        return _load(session, context, request)
    return _connection(session, context, request, None, found)


async def _load(session: Session, context: Context, request: PageRequest) -> Connection[Message]:
    if context.needs.version:
        await context.load(changes.settled, session.conversation_id)
    branch = None
    if request.target_id is not None:
        branch = await branch_to(session, context, request.target_id, request.onward)
    found = await _read(session, context, branch, request.window)
    return _connection(session, context, request, branch, found)


async def branch_to(session: Session, context: Context, message_id: str, onward: bool) -> Branch:
    branch = await context.load(branches_to, message_id, onward)
    if branch is None or branch.conversation_id != session.conversation_id:
        argument = "throughId" if onward else "upToId"
        raise NotFoundError(f"{argument} is not a message of this session.")
    return branch


def _read(
    session: Session, context: Context, branch: Branch | None, window: Window
) -> Awaitable[list[Message]]:
    if branch:
        return context.load(pages.of_branches, branch, window)
    return context.load(pages.of_sessions, session.conversation_id, window)


def _connection(
    session: Session,
    context: Context,
    request: PageRequest,
    branch: Branch | None,
    found: list[Message],
) -> Connection[Message]:
    window = request.window
    overflows = len(found) > request.size
    if overflows:
        found = found[1:] if window.from_end else found[:-1]
    more_before, more_after = overflows and window.from_end, overflows and not window.from_end
    if request.last is not None and len(found) > request.last:
        found, more_before = found[len(found) - request.last :], True

    async def any_between(after: int, before: int) -> bool:
        probe = window._replace(size=1, from_end=after == 0, after=after, before=before)
        return bool(await _read(session, context, branch, probe))

    def count() -> Awaitable[int]:
        whole = branch or Branch(session.conversation_id)
        return context.load(pages.counts, whole, window._replace(after=0, before=LAST_SEQUENCE))

    stored = session.active_count if window.branches is Branches.ACTIVE else session.message_count
    return Connection(
        found,
        cursor,
        total=count if branch or window.is_timed else stored,
        has_next=more_after
        or (
            window.before < LAST_SEQUENCE and partial(any_between, window.before - 1, LAST_SEQUENCE)
        ),
        has_previous=more_before
        or (window.after > 0 and partial(any_between, 0, window.after + 1)),
    )
