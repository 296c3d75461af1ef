"""Changing a tree whose Conversation is locked. Each change ends with `settle`."""

from collections.abc import Sequence

from convotree.inputs import NewMessage
from convotree.records import Session
from convotree.store.appends import PREVIEW_LENGTH
from convotree.store.branches import ACTIVE, parent_sequence
from convotree.store.clock import TOUCH, now
from convotree.store.rows import EDITABLE_PROPERTIES, SESSION_ROW, message_properties, session_from
from convotree.store.scope import CONVERSATION, OURS, Store

STAMP = "changed_in = c.revision + 1"

_ACTIVE = f"{ACTIVE} AND m.sequence > 0"

# Takes `c`, and brings what lists show of its active branch up to date.
DESCRIBE_ENDS = f"""WITH c,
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


async def move_head(transaction: Store, session: Session, head_id: str | None) -> None:
    """Mark the path to the new head as active, touching only the part that differs."""
    await transaction.write(
        f"""{CONVERSATION}
        OPTIONAL MATCH (target:Message {{id: $head_id}})
        WITH c, target, COLLECT {{
            MATCH path = (target)<-[:NEXT_MESSAGE*0..]-(step)
            WHERE all(node IN nodes(path) WHERE node.active_in IS NULL)
            RETURN DISTINCT step
        }} AS gained
        WITH c, target, gained, gained[-1] AS top
        OPTIONAL MATCH (top)<-[:NEXT_MESSAGE]-(fork)
        WITH c, gained,
            coalesce(CASE WHEN top IS NULL THEN target ELSE fork END.sequence, 0) AS kept
        WITH c, gained, COLLECT {{ {_ACTIVE} AND m.sequence > kept RETURN m }} AS lost
        FOREACH (m IN lost | SET m.active_in = null, m.{STAMP})
        FOREACH (m IN gained | SET m.active_in = c.id, m.{STAMP})
        SET c.active_count = c.active_count + size(gained) - size(lost)""",
        conversation_id=session.conversation_id,
        head_id=head_id,
    )


async def settle(transaction: Store, session: Session) -> Session:
    """Bring what lists show of the active branch up to date, and count the change."""
    [(row,)] = await transaction.write(
        f"{CONVERSATION} {DESCRIBE_ENDS} {TOUCH} RETURN {SESSION_ROW}",
        conversation_id=session.conversation_id,
        now=now(),
    )
    return session_from(row)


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
        f"""{CONVERSATION}
        MATCH (m:Message {{id: $id}})-[:NEXT_MESSAGE]->(child)
        OPTIONAL MATCH (parent)-[:NEXT_MESSAGE]->(m)
        SET child.parent_id = parent.id, child.{STAMP},
            child.parent_sequence = {parent_sequence("parent", "child.sequence")}
        FOREACH (_ IN CASE WHEN parent IS NULL THEN [1] END | CREATE (c)-[:FIRST_MESSAGE]->(child))
        FOREACH (above IN CASE WHEN parent IS NOT NULL THEN [parent] END |
            CREATE (above)-[:NEXT_MESSAGE]->(child))""",
        conversation_id=session.conversation_id,
        id=message_id,
    )


async def delete(transaction: Store, session: Session, ids: Sequence[str]) -> None:
    """Leaves a Deletion with the ids and no text, for subscribers that were away."""
    await transaction.write(
        f"""{CONVERSATION}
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
        f"""{CONVERSATION} MATCH (m:Message {{id: $id}})
        SET c.input_tokens = c.input_tokens
                - coalesce(m.input_tokens, 0) + coalesce($new.input_tokens, 0),
            c.output_tokens = c.output_tokens
                - coalesce(m.output_tokens, 0) + coalesce($new.output_tokens, 0)
        SET m += $new, m.{STAMP},
            m.streaming_since = CASE $new.status WHEN 'streaming' THEN $now END""",
        conversation_id=session.conversation_id,
        id=message_id,
        new={name: properties.get(name) for name in EDITABLE_PROPERTIES},
        now=now(),
    )
