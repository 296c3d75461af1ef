"""Keeps summaries and entities in step with their messages. See `derived`."""

from collections.abc import Sequence

from convotree.records import Message, Session
from convotree.store.scope import Store

INDEXES: dict[str, str] = {}


async def after_update(transaction: Store, old: Message, new: Message) -> None:
    pass


async def before_delete(transaction: Store, conversation_id: str, ids: Sequence[str]) -> None:
    pass


async def after_owner_set(transaction: Store, session: Session) -> None:
    pass


async def before_clear(transaction: Store, session: Session) -> None:
    pass
