"""Following a session, a list of sessions or a job."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from convotree.errors import NotFoundError, UnavailableError
from convotree.inputs import checked_id
from convotree.operations.list_feed import ListReader
from convotree.operations.runtime import Caller
from convotree.operations.watching import Watcher
from convotree.records import Session
from convotree.store import changes, jobs, sessions
from convotree.store.changes import ABSENT, Change, Version
from convotree.store.jobs import Job
from convotree.store.polls import HeldJob, HeldSession
from convotree.store.scope import Store

_SESSIONS_PER_READ = 50
_SECONDS_BETWEEN_ATTEMPTS = 1


class SessionUpdate(NamedTuple):
    session_id: str
    session: Session | None


async def session_changes(
    caller: Caller, store: Store, session_id: str, after: Version | None
) -> AsyncGenerator[Change]:
    """`store` says which of the messages' columns to load."""
    checked_id(caller.settings, session_id, "sessionId")
    # A client that retries with its first arguments may by now hold more than they say.
    version = None if after == ABSENT else after
    with caller.runtime.shared(Watcher).watching(store.tenant, session_id) as watch:
        while True:
            change = await _read(caller, store, changes.since, session_id, version or ABSENT)
            is_news, has_more, version = change.version != version, change.has_more, change.version
            if is_news:
                yield change
            del change
            if not has_more:
                await watch.until_outdated(
                    HeldSession(store.tenant, store.user, session_id, *version[:2])
                )


async def session_updates(
    caller: Caller, prefix: str | None, user_id: str | None
) -> AsyncGenerator[SessionUpdate]:
    settings, owner = caller.settings, caller.owner(user_id)
    reader = ListReader(prefix or "", owner, settings.max_unread_updates)
    store = replace(caller.store, user=owner)
    with caller.runtime.shared(Watcher).feeding(store.tenant, reader):
        while await reader.has_news.wait():
            if reader.has_fallen_behind:
                raise settings.exceeded("max_unread_updates", "The number of unread updates")
            ids = tuple(islice(reader.unread, _SESSIONS_PER_READ))
            for session_id in ids:
                del reader.unread[session_id]
            if not reader.unread:
                reader.has_news.clear()
            for update in zip(ids, await _read(caller, store, sessions.by_id, ids), strict=True):
                yield SessionUpdate(*update)


async def job_progress(caller: Caller, job_id: str) -> AsyncGenerator[Job]:
    """The job as it is, then after each change, until it ends."""
    store, last = caller.store, None
    with caller.runtime.shared(Watcher).watching(store.tenant, job_id) as watch:
        while job := await _read(caller, store, jobs.by_id, job_id):
            if job != last:
                yield job
            if job.is_finished:
                return
            last, figures = job, (job.state.value, job.processed, job.total, job.error or "")
            await watch.until_outdated(HeldJob(store.tenant, store.user, job_id, *figures))
    raise NotFoundError("There is no such job.")


async def _read[T](
    caller: Caller, store: Store, read: Callable[..., Awaitable[T]], *arguments: Hashable
) -> T:
    """Subscribers that need the same share one read. It waits for a database that is away."""
    reading = store.reading and replace(store.reading, bytes_loaded=0, turn=asyncio.Lock())
    columns = reading and (reading.text, reading.details, reading.payloads)
    key = (read, store.tenant, store.user, columns, arguments)
    while True:
        try:
            return await caller.runtime.shared(Watcher).read_once(
                key, lambda: read(replace(store, reading=reading), *arguments)
            )
        except UnavailableError:
            await asyncio.sleep(_SECONDS_BETWEEN_ATTEMPTS)
