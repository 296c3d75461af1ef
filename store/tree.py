"""Changing a tree whose Conversation is locked. Each change ends with `settle`."""

from collections.abc import Sequence

from convotree.inputs import NewMessage
from convotree.records import Message, Session
from convotree.store.appends import PREVIEW_LENGTH
from convotree.store.messages import read_groups
from convotree.store.pages import INACTIVE_PATH, NEWEST_LEAF
from convotree.store.rows import (
    EDITABLE_PROPERTIES,
    NOTABLE_SIZE,
    SESSION_ROW,
    message_properties,
    session_from,
)
from convotree.store.scope import OURS, VISIBLE, Store
from convotree.store.sessions import LOCK, TOUCH, now
from convotree.store.transcripts import ACTIVE

_CONVERSATION = "MATCH (c:Conversation {id: $conversation_id})"
_STAMP = "changed_in = c.revision + 1"

_ACTIVE = f"{ACTIVE} AND m.sequence > 0"

# Takes `c`, and brings what lists show of its active branch up to date.
_DESCRIBE_ENDS = f"""WITH c,
        COLLECT {{ {_ACTIVE} RETURN m ORDER BY m.active_in, m.sequence LIMIT 1 }}[0] AS root,
        COLLECT {{
            {_ACTIVE} AND m.blank IS NULL RETURN m ORDER BY m.active_in, m.sequence LIMIT 1
        }}[0] AS opening,
        COLLECT {{
            {_ACTIVE} RETURN m ORDER BY m.active_in DESC, m.sequence DESC LIMIT 1
        }}[0] AS head
    SET c.head_id = head.id,
        c.first_message_at = root.timestamp, c.last_message_at = head.timestamp,
        c.first_preview = left(opening.content, {PREVIEW_LENGTH}),
        c.last_preview = left(head.content, {PREVIEW_LENGTH})"""

# Each looks for the message again once it holds the lock.
_LOCK_MESSAGE = f"""MATCH (:Message {{id: $id}})<-[:HAS_MESSAGE]-(c:Conversation) WHERE {VISIBLE}
    {LOCK} MATCH (m:Message {{id: $id}}) {OURS}"""
_LOCK_HEAD = f"""MATCH (c:Conversation {{tenant: $tenant, session_id: $id}})
    USING INDEX c:Conversation(tenant, session_id) WHERE {VISIBLE}
    {LOCK} MATCH (m:Message {{id: c.head_id}})"""

_GROW = f"""{_LOCK_MESSAGE}
    WITH c, m, coalesce(m.sizes, [0, 0, 0]) AS sizes
    WHERE m.status = 'streaming' AND size(m.content) = $offset
        AND $length + sizes[1] + sizes[2] <= $longest
        AND m.extracted_for IS NULL AND NOT EXISTS {{ (m)-[:MENTIONS]->() }}
        AND NOT EXISTS {{ (c)-[:HAS_SUMMARY]->(s) WHERE s.runs[-1] >= m.sequence }}
    WITH *, $offset < {PREVIEW_LENGTH} OR m.blank IS NOT NULL AS is_in_preview
    SET m.content = m.content + $more, m.streaming_since = $now, m.{_STAMP},
        m.blank = CASE WHEN $is_blank THEN m.blank END,
        m.sizes = CASE WHEN $length > {NOTABLE_SIZE} OR m.sizes IS NOT NULL
            THEN [$length] + sizes[1..] END
    {TOUCH}
    WITH * CALL (c, is_in_preview) {{ WITH c WHERE is_in_preview {_DESCRIBE_ENDS} }}"""


async def lock_message(transaction: Store, message_id: str) -> tuple[Session, Message] | None:
    """Lock a message's session, and read both."""
    return await _read_locked(transaction, _LOCK_MESSAGE, id=message_id)


async def lock_head(transaction: Store, session_id: str) -> tuple[Session, Message] | None:
    return await _read_locked(transaction, _LOCK_HEAD, id=session_id)


async def grow(
    store: Store, message_id: str, text: str, offset: int, longest: int
) -> tuple[Session, Message] | None:
    """Add text to a STREAMING message in one statement, which takes the lock itself.

    It changes nothing unless the message has `offset` characters, will hold at most `longest` in
    all, and has had nothing derived from it. So it is safe to send again.
    """
    return await _read_locked(
        store,
        _GROW,
        id=message_id,
        more=text,
        is_blank=not text.strip(),
        offset=offset,
        length=offset + len(text),
        longest=longest - NOTABLE_SIZE,
        now=now(),
    )


async def _read_locked(
    store: Store, match: str, **parameters: object
) -> tuple[Session, Message] | None:
    groups = await read_groups(store, f"{match} WITH 0 AS slot, c, m", SESSION_ROW, **parameters)
    return next(((session_from(row), message) for _, row, [message] in groups), None)


async def move_head(transaction: Store, session: Session, head_id: str | None) -> None:
    """Mark the path to the new head as active, touching only the part that differs."""
    await transaction.write(
        f"""{_CONVERSATION}
        OPTIONAL MATCH (target:Message {{id: $head_id}})
        WITH c, target, COLLECT {{ {INACTIVE_PATH} }} AS gained
        WITH c, target, gained, gained[-1] AS top
        OPTIONAL MATCH (top)<-[:NEXT_MESSAGE]-(fork)
        WITH c, gained,
            coalesce(CASE WHEN top IS NULL THEN target ELSE fork END.sequence, 0) AS kept
        WITH c, gained, COLLECT {{ {_ACTIVE} AND m.sequence > kept RETURN m }} AS lost
        FOREACH (m IN lost | SET m.active_in = null, m.{_STAMP})
        FOREACH (m IN gained | SET m.active_in = c.id, m.{_STAMP})
        SET c.active_count = c.active_count + size(gained) - size(lost)""",
        conversation_id=session.conversation_id,
        head_id=head_id,
    )


async def settle(transaction: Store, session: Session) -> Session:
    """Bring what lists show of the active branch up to date, and count the change."""
    [(row,)] = await transaction.write(
        f"{_CONVERSATION} {_DESCRIBE_ENDS} {TOUCH} RETURN {SESSION_ROW}",
        conversation_id=session.conversation_id,
        now=now(),
    )
    return session_from(row)


async def newest_leaf(transaction: Store, message_id: str) -> str:
    [(leaf_id,)] = await transaction.read(
        f"MATCH (given:Message {{id: $id}}) CALL (given) {{ {NEWEST_LEAF} }} RETURN below.id",
        id=message_id,
    )
    return str(leaf_id)


async def newest_message(transaction: Store, session: Session) -> str | None:
    rows = await transaction.read(
        """MATCH (m:Message) USING INDEX m:Message(conversation_id, sequence)
        WHERE m.conversation_id = $conversation_id AND m.sequence > 0
        RETURN m.id ORDER BY m.conversation_id DESC, m.sequence DESC LIMIT 1""",
        conversation_id=session.conversation_id,
    )
    return str(rows[0][0]) if rows else None


async def subtree_ids(transaction: Store, message_id: str) -> list[str]:
    [(ids,)] = await transaction.read(
        f"""MATCH (:Message {{id: $id}})-[:NEXT_MESSAGE*0..]->(m)
        WITH DISTINCT m {OURS} RETURN collect(m.id)""",
        id=message_id,
    )
    return list(ids)


async def lift_children(transaction: Store, session: Session, message_id: str) -> None:
    """Link a message's children to its parent as well, ahead of its deletion."""
    await transaction.write(
        f"""{_CONVERSATION}
        MATCH (m:Message {{id: $id}})-[:NEXT_MESSAGE]->(child)
        OPTIONAL MATCH (parent)-[:NEXT_MESSAGE]->(m)
        SET child.parent_id = parent.id, child.{_STAMP}
        FOREACH (_ IN CASE WHEN parent IS NULL THEN [1] END | CREATE (c)-[:FIRST_MESSAGE]->(child))
        FOREACH (above IN CASE WHEN parent IS NOT NULL THEN [parent] END |
            CREATE (above)-[:NEXT_MESSAGE]->(child))""",
        conversation_id=session.conversation_id,
        id=message_id,
    )


async def delete(transaction: Store, session: Session, ids: Sequence[str]) -> None:
    """Leaves a Deletion with the ids and no text, for subscribers that were away."""
    await transaction.write(
        f"""{_CONVERSATION}
        CALL () {{
            UNWIND $ids AS id MATCH (m:Message {{id: id}})
            RETURN collect(m) AS doomed, count(m.active_in) AS active,
                sum(m.input_tokens) AS input_tokens, sum(m.output_tokens) AS output_tokens
        }}
        SET c.message_count = c.message_count - size(doomed),
            c.active_count = c.active_count - active,
            c.input_tokens = c.input_tokens - input_tokens,
            c.output_tokens = c.output_tokens - output_tokens
        CREATE (:Deletion {{
            tenant: c.tenant, conversation_id: c.id, revision: c.revision + 1,
            message_ids: $ids, deleted_at: $now
        }})
        FOREACH (m IN doomed | DETACH DELETE m)""",
        conversation_id=session.conversation_id,
        ids=ids,
        now=now(),
    )


async def rewrite(transaction: Store, session: Session, message_id: str, new: NewMessage) -> None:
    properties = message_properties(new)
    await transaction.write(
        f"""{_CONVERSATION} MATCH (m:Message {{id: $id}})
        SET c.input_tokens = c.input_tokens
                - coalesce(m.input_tokens, 0) + coalesce($new.input_tokens, 0),
            c.output_tokens = c.output_tokens
                - coalesce(m.output_tokens, 0) + coalesce($new.output_tokens, 0)
        SET m += $new, m.{_STAMP},
            m.streaming_since = CASE $new.status WHEN 'streaming' THEN $now END""",
        conversation_id=session.conversation_id,
        id=message_id,
        new={name: properties.get(name) for name in EDITABLE_PROPERTIES},
        now=now(),
    )
