"""Keeps passages and pending marks in step with their messages. See `derived`."""

from collections.abc import Sequence

from convotree.records import Message, MessageStatus, Session
from convotree.store import marks, passages, pending
from convotree.store.scope import Store


async def after_update(transaction: Store, old: Message, new: Message) -> None:
    was_streaming, is_streaming = (m.status is MessageStatus.STREAMING for m in (old, new))
    if was_streaming and is_streaming:
        return
    if was_streaming or is_streaming or old.content != new.content:
        change = f"""{passages.DELETE}
            SET {", ".join(map(marks.unmarked, marks.STAGES))}
            SET m += {{{pending.marks("m")}}}"""
    elif old.tool_calls != new.tool_calls:
        change = f"""{passages.DELETE}
            SET {marks.unmarked("embedding")}, {marks.queued("keywords")}"""
    elif old.metadata != new.metadata:
        change = f"SET {marks.queued('keywords')}"
    else:
        return
    await transaction.write(f"MATCH (m:Message {{id: $id}}) {change}", id=new.id)


async def before_delete(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    await transaction.write(
        f"UNWIND $ids AS id MATCH (m:Message {{id: id}}) {passages.DELETE}", ids=ids
    )


async def after_owner_set(transaction: Store, session: Session) -> None:
    await transaction.write(
        f"""MATCH (:Conversation {{id: $id}})-[:HAS_MESSAGE]->(m)
        WHERE m.tenant = $tenant AND m.streaming_since IS NULL
        SET {marks.queued("keywords")}""",
        id=session.conversation_id,
    )
