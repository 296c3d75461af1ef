"""Keeps summaries and entities in step with their messages. See `derived`."""

from collections.abc import Sequence

from convotree.records import Message, Session
from convotree.store import marks, mentions, summaries, tallies
from convotree.store.scope import Store


async def after_update(transaction: Store, old: Message, new: Message) -> None:
    if (old.content, old.tool_calls) != (new.content, new.tool_calls):
        await summaries.withdraw(transaction, old.conversation_id, [old.id])
    if old.content != new.content:
        await mentions.forget_messages(transaction, [old.id])


async def before_delete(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    is_cleared = not await transaction.read(
        "MATCH (c:Conversation {id: $id}) RETURN 1", id=conversation_id
    )
    await summaries.withdraw(transaction, conversation_id, ids)
    await mentions.forget_messages(transaction, ids, keep_entities=is_cleared)
    if is_cleared:
        await tallies.drop_with_last(transaction, conversation_id, ids)


async def after_owner_set(transaction: Store, session: Session) -> None:
    """What was extracted for anyone else is taken back, and queued to be found for the owner."""
    [(ids,)] = await transaction.write(
        f"""MATCH (c:Conversation {{id: $id}})-[:HAS_MESSAGE]->(m)
        WHERE m.extracted_for <> c.user_identifier
        SET {marks.queued("entities")}, m.skip_entities = null RETURN collect(m.id)""",
        id=session.conversation_id,
    )
    await mentions.forget_messages(transaction, ids)


async def before_clear(transaction: Store, session: Session) -> None:
    await summaries.withdraw_all(transaction, session.conversation_id)
    await mentions.note_clearing(transaction, session)
