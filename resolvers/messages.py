"""Reading a message and walking the tree from it."""

from bisect import bisect_left
from collections.abc import Awaitable

from convotree.errors import NotFoundError
from convotree.records import Message, Session
from convotree.resolvers.context import Context
from convotree.store import messages, sessions


def message(_: None, context: Context, *, id: str) -> Awaitable[Message | None]:
    return context.load(messages.by_id, id)


async def session(message: Message, context: Context) -> Session:
    found = await context.load(sessions.by_id, message.session_id)
    if found is None:
        raise NotFoundError("The session was cleared while this was being read.")
    return found


def parent(message: Message, context: Context) -> Awaitable[Message | None] | None:
    return context.load(messages.by_id, message.parent_id) if message.parent_id else None


def children(message: Message, context: Context, *, first: int) -> Awaitable[list[Message]]:
    itself = (message.conversation_id, message.id)
    return context.load(messages.children, itself, context.page_size(first))


def successor(message: Message, context: Context) -> Awaitable[Message | None]:
    return context.load(messages.successors, message.id)


def ancestors(message: Message, context: Context, *, last: int) -> Awaitable[list[Message]]:
    return context.load(messages.ancestors, message.id, context.page_size(last, "last"))


def siblings(message: Message, context: Context, *, first: int) -> Awaitable[list[Message]]:
    return context.load(messages.children, _parent_of(message), context.page_size(first))


async def sibling_count(message: Message, context: Context) -> int:
    return len(await context.load(messages.child_sequences, _parent_of(message)))


async def sibling_index(message: Message, context: Context) -> int:
    sequences = await context.load(messages.child_sequences, _parent_of(message))
    return bisect_left(sequences, message.sequence)


def _parent_of(message: Message) -> messages.Parent:
    return message.conversation_id, message.parent_id
