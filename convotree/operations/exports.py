"""Reading everything that a caller may see, a bounded page at a time."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace

from convotree.errors import LimitExceededError, NotFoundError
from convotree.records import Branches, Message, OrderDirection, Session, SessionOrder
from convotree.settings.limits import MIB, Limits
from convotree.store import pages, sendings, session_lists, sessions
from convotree.store.pages import Window
from convotree.store.scope import Reading, Store
from convotree.store.sendings import Sending

type Page = list[tuple[Message, Sending]]

_PAGE_SESSIONS = 200
_PAGE_MESSAGES = 2000
_PAGE_LIMITS = Limits.model_construct(max_response_bytes=16 * MIB)


async def session_pages(
    store: Store, ids: Sequence[str], owner: str | None
) -> AsyncIterator[list[Session]]:
    """The named sessions, or else all, oldest first: an order that no write changes."""
    if ids:
        found = await sessions.by_id(store, list(dict.fromkeys(ids)))
        named = [session for session in found if session and owner in (None, session.user_id)]
        if len(named) < len(found):
            missing = next(each for each in ids if each not in {session.id for session in named})
            raise NotFoundError(f"There is no session {missing!r}.")
        yield named
        return
    query = session_lists.SessionQuery(SessionOrder.CREATED_AT, OrderDirection.ASC, owner=owner)
    after = None
    while page := await session_lists.page(store, query, _PAGE_SESSIONS, after):
        yield page
        after = query.position_of(page[-1])


async def with_messages(
    store: Store, page: Sequence[Session], branches: Branches
) -> AsyncIterator[tuple[Session, AsyncIterator[Page]]]:
    window = Window(_PAGE_MESSAGES, False, branches)
    for group in _groups(page):
        try:
            firsts = await _read(_bounded(store), group, window)
        except LimitExceededError:
            for session in group:
                yield session, _pages(store, session, window, None)
        else:
            for session, first in zip(group, firsts, strict=True):
                yield session, _pages(store, session, window, first)


def _groups(page: Sequence[Session]) -> Iterator[list[Session]]:
    """Sessions whose messages together fit one page."""
    group: list[Session] = []
    count = 0
    for session in page:
        count += session.message_count
        if group and count > _PAGE_MESSAGES:
            yield group
            group, count = [], session.message_count
        group.append(session)
    yield group


async def _read(store: Store, group: Sequence[Session], window: Window) -> list[Page]:
    lists = await pages.of_sessions(store, [session.conversation_id for session in group], window)
    sent = await sendings.of_messages(store, [message.id for each in lists for message in each])
    return [[(message, sent.get(message.id, Sending())) for message in each] for each in lists]


async def _pages(
    store: Store, session: Session, window: Window, page: Page | None
) -> AsyncIterator[Page]:
    """Parents come before children, so the pages make a whole tree whatever changes meanwhile."""
    while True:
        while page is None:
            try:
                reader = _bounded(store) if window.size > 1 else store
                [page] = await _read(reader, [session], window)
            except LimitExceededError:
                if window.size == 1:
                    raise
                window = window._replace(size=window.size // 2)
        yield page
        if len(page) < window.size:
            return
        size = min(2 * window.size, _PAGE_MESSAGES)
        window, page = window._replace(after=page[-1][0].sequence, size=size), None


def _bounded(store: Store) -> Store:
    return replace(store, reading=Reading(_PAGE_LIMITS, text=True, details=True, payloads=True))
