"""Reading, locking and changing Conversation nodes."""

from collections.abc import Sequence
from uuid import uuid4

from convotree.records import JsonText, Session
from convotree.store.clock import TOUCH, moment, now
from convotree.store.locks import LOCK
from convotree.store.rows import SESSION_ROW, session_from
from convotree.store.scope import VISIBLE, Store
from convotree.store.vanishing import again_if_vanished

LOCK_BY_ID = f"""MATCH (c:Conversation {{tenant: $tenant, session_id: $id}})
    USING INDEX SEEK c:Conversation(tenant, session_id) WHERE {VISIBLE} {LOCK}"""


TOO_LONG = "\ufffc"
"""The `search_text` of a session with more text than an index takes. It may match anything."""

# Upper case folds further than lower: it merges ß with ss, and both Greek sigmas.
INDEX_TEXT = f"""SET c.search_text = [text IN [
        coalesce(toUpper(toStringOrNull(c.title)), '') + reduce(
            json = coalesce(toStringOrNull(c.metadata), ''), space IN [' ', '\\t', '\\r', '\\n'] |
            replace(json, space, '')
        )
    ] WHERE text <> '' | CASE WHEN size(text) > 8000 THEN '{TOO_LONG}' ELSE text END][0]"""
"""Follows a change to the title or metadata of `c`. They share an index, as each costs a write."""


def initial_properties(conversation_id: str, owner: str) -> str:
    """Cypher for the properties of a new session, given expressions for its id and owner."""
    return f"""{{
        id: {conversation_id}, user_identifier: {owner},
        created_at: {moment("$now")}, updated_at: {moment("$now")}, clock: $now - 1, revision: 0,
        message_count: 0, active_count: 0, last_sequence: 0, input_tokens: 0, output_tokens: 0
    }}"""


@again_if_vanished
async def by_id(store: Store, ids: Sequence[str]) -> list[Session | None]:
    [(rows,)] = await store.read(
        f"""UNWIND $ids AS id
        MATCH (c:Conversation {{tenant: $tenant, session_id: id}})
        USING INDEX SEEK c:Conversation(tenant, session_id) WHERE {VISIBLE}
        RETURN collect({SESSION_ROW})""",
        ids=ids,
    )
    found = {row[0]: session_from(row) for row in rows}
    return [found.get(session_id) for session_id in ids]


async def lock(transaction: Store, session_id: str) -> Session | None:
    rows = await transaction.write(f"{LOCK_BY_ID} RETURN {SESSION_ROW}", id=session_id)
    return session_from(rows[0][0]) if rows else None


async def lock_or_create(
    transaction: Store, session_id: str, owner: str | None
) -> tuple[Session, bool]:
    """The session, whoever owns it, and whether it is new."""
    conversation_id = str(uuid4())
    while True:
        rows = await transaction.write(
            f"""MERGE (c:Conversation {{tenant: $tenant, session_id: $id}})
            ON CREATE SET c += {initial_properties("$conversation_id", "$owner")}
            {LOCK} RETURN {SESSION_ROW}""",
            id=session_id,
            conversation_id=conversation_id,
            owner=owner,
            now=now(),
        )
        if rows:
            session = session_from(rows[0][0])
            return session, session.conversation_id == conversation_id


async def describe(
    transaction: Store,
    session: Session,
    *,
    title: str | None,
    owner: str | None,
    metadata: JsonText | None,
) -> Session:
    [(row,)] = await transaction.write(
        f"""MATCH (c:Conversation {{id: $id}})
        SET c.title = $title, c.user_identifier = $owner, c.metadata = $metadata
        {INDEX_TEXT} {TOUCH} RETURN {SESSION_ROW}""",
        id=session.conversation_id,
        title=title,
        owner=owner,
        metadata=None if metadata == "{}" else metadata,
        now=now(),
    )
    return session_from(row)
