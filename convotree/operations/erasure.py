"""Erasing a session or a user with all that was derived from them."""

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from convotree.errors import BadInputError
from convotree.inputs import checked_id
from convotree.operations.runtime import Access, Caller
from convotree.operations.sessions import purge
from convotree.records import Timestamp, timestamp_of
from convotree.store import adoption, clearing, erasure, mentions, sessions, summaries, traces
from convotree.store.scope import Store


@dataclass(slots=True)
class Receipt:
    sessions: int = 0
    messages: int = 0
    summaries: int = 0
    entities: int = 0
    relations: int = 0
    erased_at: Timestamp = ""

    def add(self, other: Receipt) -> None:
        self.sessions += other.sessions
        self.messages += other.messages
        self.summaries += other.summaries
        self.entities += other.entities
        self.relations += other.relations


async def erase(caller: Caller, session_id: str | None, user_id: str | None) -> Receipt:
    """Answers once nothing is left. Without an answer, it is to be asked for again."""
    caller.require(Access.ADMIN)
    if session_id is not None and user_id is None:
        work = erase_session(caller, checked_id(caller.settings, session_id, "sessionId"))
    elif user_id is not None and session_id is None:
        work = _erase_user(replace(caller, store=replace(caller.store, user=caller.owner(user_id))))
    else:
        raise BadInputError("Give exactly one of sessionId and userId.")
    receipt = await asyncio.shield(caller.runtime.spawn(work))
    # What an earlier clear or erasure hid, and has yet to delete, no longer says whose it was.
    for tenant, conversation_id in await clearing.unpurged(caller.runtime.database):
        if tenant == caller.store.tenant:
            await purge(caller.store, conversation_id)
    if session_id is not None:
        entities, relations = await caller.store.transaction(
            lambda transaction: mentions.forget_cleared(transaction, session_id)
        )
        receipt.add(Receipt(entities=entities, relations=relations))
    receipt.erased_at = timestamp_of(datetime.now(UTC))
    return receipt


async def _erase_user(caller: Caller) -> Receipt:
    # No entity is shared between users, so none needs its evidence taken back piece by piece.
    store = caller.store
    receipt = await _erase_entities(store)
    for session_id in await erasure.own_sessions(store):
        receipt.add(await erase_session(caller, session_id))
    await erasure.forget_user(store, await adoption.adopter(store) == store.tenant)
    # Until its job went, an extraction could make more from a session that has no owner.
    receipt.add(await _erase_entities(store))
    return receipt


async def _erase_entities(store: Store) -> Receipt:
    receipt = Receipt()
    while True:
        removed = await store.transaction(
            lambda transaction: erasure.forget_own_entities(transaction, clearing.BATCH_SIZE),
            seconds=0,
        )
        receipt.add(Receipt(entities=removed.entities, relations=removed.relations))
        if removed.entities < clearing.BATCH_SIZE:
            return receipt


async def erase_session(caller: Caller, session_id: str, revision: int | None = None) -> Receipt:
    """With a `revision`, a session that has changed since is spared.

    Mentions go first, a batch at a time, and the session is hidden with the last of them. So
    wherever this is cut short, what is left can still be found from the session.
    """

    async def step(transaction: Store) -> tuple[Receipt, str | None, bool]:
        session = await sessions.lock(transaction, session_id)
        if revision is not None and (session is None or session.revision != revision):
            return Receipt(), None, True
        done = Receipt()
        if session:
            ids = await erasure.mentioning(
                transaction, session.conversation_id, clearing.BATCH_SIZE
            )
            if ids:
                done.entities, done.relations = await mentions.forget_messages(transaction, ids)
            if len(ids) == clearing.BATCH_SIZE:
                return done, None, False
            done.sessions, done.messages = 1, session.message_count
            done.summaries = await summaries.withdraw_all(transaction, session.conversation_id)
        await erasure.forget_jobs_of_session(transaction, session_id, session is not None)
        await traces.delete_reasoning(
            transaction, session_id, session, caller.settings.default_tenant
        )
        if session:
            await clearing.hide(transaction, session, keep_session=False)
        return done, session.conversation_id if session else None, True

    receipt, is_done = Receipt(), False
    while not is_done:
        done, hidden_id, is_done = await caller.store.transaction(step)
        receipt.add(done)
        if hidden_id:
            caller.announce(session_id)
            await purge(caller.store, hidden_id)
    return receipt
