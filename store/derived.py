"""What is derived from messages follows them in the transaction that changes them.

The Conversation is locked when these run.
"""

from collections.abc import Sequence

from convotree.records import Message, Session
from convotree.store import memory_upkeep, search_upkeep
from convotree.store.scope import Store


async def after_update(transaction: Store, old: Message, new: Message) -> None:
    await search_upkeep.after_update(transaction, old, new)
    await memory_upkeep.after_update(transaction, old, new)


async def before_delete(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    """Also runs for each batch of a cleared session, whose node is then no Conversation."""
    await search_upkeep.before_delete(transaction, conversation_id, ids)
    await memory_upkeep.before_delete(transaction, conversation_id, ids)


async def after_owner_set(transaction: Store, session: Session) -> None:
    await search_upkeep.after_owner_set(transaction, session)
    await memory_upkeep.after_owner_set(transaction, session)


async def before_clear(transaction: Store, session: Session) -> None:
    await memory_upkeep.before_clear(transaction, session)
