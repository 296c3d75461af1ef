"""Creating, describing and clearing sessions."""

import asyncio
from typing import TypedDict, Unpack

from convotree.errors import ConflictError
from convotree.inputs import checked_id, checked_title, merged_metadata, metadata_text
from convotree.operations.runtime import Access, Caller
from convotree.records import Session
from convotree.store import clearing, derived, sessions, traces
from convotree.store.scope import Store


class SessionPatch(TypedDict, total=False):
    title: str | None
    user_id: str | None
    metadata: object


async def claim_session(transaction: Store, session_id: str, owner: str | None) -> Session:
    """Lock a session, creating it if need be, and give it its owner if it has none."""
    session, _ = await sessions.lock_or_create(transaction, session_id, owner)
    if owner in (None, session.user_id):
        return session
    if session.user_id is not None or transaction.user is not None:
        raise ConflictError("This session id belongs to another owner.")
    session = await sessions.describe(
        transaction, session, title=session.title, owner=owner, metadata=session.metadata
    )
    await derived.after_owner_set(transaction, session)
    return session


async def upsert_session(caller: Caller, session_id: str, **patch: Unpack[SessionPatch]) -> Session:
    limits = caller.settings
    checked_id(limits, session_id, "The session's id")
    owner = caller.owner(patch.get("user_id"))

    async def upsert(transaction: Store) -> Session:
        session = await claim_session(transaction, session_id, owner)
        return await sessions.describe(
            transaction,
            session,
            title=checked_title(limits, patch.get("title", session.title)),
            owner=session.user_id,
            metadata=metadata_text(
                limits, merged_metadata(session.metadata, patch.get("metadata"))
            ),
        )

    session = await caller.store.transaction(upsert)
    caller.announce(session_id)
    return session


async def clear_session(
    caller: Caller, session_id: str, *, keep_session: bool = False, include_reasoning: bool = False
) -> int:
    """Returns the number of messages. Those of a large session are deleted after the answer."""
    if include_reasoning:
        caller.require(Access.ADMIN)

    async def hide(transaction: Store) -> Session | None:
        session = await sessions.lock(transaction, session_id)
        if include_reasoning:
            await traces.delete_reasoning(
                transaction, session_id, session, caller.settings.default_tenant
            )
        if session:
            await clearing.hide(transaction, session, keep_session=keep_session)
        return session

    session = await caller.store.transaction(hide)
    if session is None:
        return 0
    caller.announce(session_id)
    purging = caller.runtime.spawn(purge(caller.store, session.conversation_id))
    if session.message_count <= clearing.BATCH_SIZE:
        # The session is already out of sight, so a slow deletion must not fail the request.
        await asyncio.wait([purging], timeout=caller.settings.max_request_seconds / 2)
    return session.message_count


async def purge(store: Store, conversation_id: str) -> None:
    """Delete all that is left of a hidden session."""
    while not await clearing.purge_batch(store, conversation_id):
        pass
