"""Chores that every server process shares. Each is safe to do twice."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from convotree.errors import NotFoundError, UnavailableError, log_failure
from convotree.inputs import new_message
from convotree.operations.edits import interrupt_stream
from convotree.operations.runtime import Runtime
from convotree.operations.sessions import purge
from convotree.records import Role
from convotree.store import clearing, expiry, notices, pages, session_lists
from convotree.store.appends import Append

_LONGEST_PAUSE_SECONDS = 15


async def keep_house(runtime: Runtime) -> None:
    pause = min(_LONGEST_PAUSE_SECONDS, runtime.settings.max_stream_idle_seconds / 4)
    while True:
        with _failure_logged():
            await _do_chores(runtime)
        await asyncio.sleep(pause)


@contextmanager
def _failure_logged() -> Iterator[None]:
    """One message or session that always fails must not hold up the chores behind it."""
    try:
        yield
    except Exception as error:
        log_failure("Housekeeping", error)


async def _do_chores(runtime: Runtime) -> None:
    database, settings = runtime.database, runtime.settings
    for tenant, message_id, length in await expiry.idle_streams(
        database, settings.max_stream_idle_seconds
    ):
        with _failure_logged(), suppress(NotFoundError):
            await interrupt_stream(runtime.caller(tenant), message_id, length)
    await expiry.forget_deletions(database, settings.max_replay_seconds)
    await notices.forget_abandoned(database)
    for tenant, conversation_id in await clearing.unpurged(database):
        with _failure_logged():
            await purge(runtime.caller(tenant).store, conversation_id)


async def warm_up(runtime: Runtime) -> None:
    """Have Neo4j plan the commonest statements, which takes seconds after a start."""
    store = runtime.caller(runtime.settings.default_tenant).store
    # No session has the empty id, and an append that expects a head creates none.
    message = new_message(runtime.settings, role=Role.USER)
    with suppress(UnavailableError):
        await runtime.appends.submit(Append(store.tenant, "", [message], head_ids=[""]))
        await pages.with_sessions(store, [""], pages.Window(1, from_end=True))
        await session_lists.page(store, session_lists.SessionQuery(), 1)
