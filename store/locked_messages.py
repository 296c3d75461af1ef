"""Locking a session, and reading it with one of its messages, in one statement."""

from typing import NamedTuple

from convotree.records import Message, Session
from convotree.store.groups import read_groups
from convotree.store.locks import LOCK
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import OURS, VISIBLE, Store
from convotree.store.sessions import LOCK_BY_ID

BY_ID = f"""MATCH (:Message {{id: $id}})<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE}
    {LOCK} MATCH (m:Message {{id: $id}}) {OURS}"""
"""Yields `c` and `m`. The message is looked for again, since it may have gone during the wait."""

_HEAD = f"{LOCK_BY_ID} MATCH (m:Message {{id: c.head_id}})"


class Locked(NamedTuple):
    session: Session
    message: Message


async def by_id(transaction: Store, message_id: str) -> Locked | None:
    return await read(transaction, BY_ID, id=message_id)


async def head(transaction: Store, session_id: str) -> Locked | None:
    return await read(transaction, _HEAD, id=session_id)


async def read(store: Store, match: str, /, **parameters: object) -> Locked | None:
    """`match` yields `c` and `m` at most once."""
    groups = await read_groups(store, f"{match} WITH 0 AS slot, c, m", SESSION_ROW, **parameters)
    return next((Locked(session_from(row), message) for _, row, [message] in groups), None)
