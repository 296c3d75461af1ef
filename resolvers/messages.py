"""Reading a message and walking the tree from it."""

from bisect import bisect_left
from collections.abc import Awaitable
from operator import attrgetter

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


async def ancestors(message: Message, context: Context, *, last: int) -> list[Message]:
    found = await context.load(messages.ancestors, message.id, context.page_size(last, "last"))
    if found or not last or message.parent_id is None:
        return found
    # A popped message is no longer in the tree, but its parent is.
    above = await context.load(messages.by_id, message.parent_id)
    return [*await ancestors(above, context, last=last - 1), above] if above else []


async def siblings(message: Message, context: Context, *, first: int) -> list[Message]:
    """These always count the message itself, though a popped one is no longer stored."""
    stored = await context.load(messages.children, _parent_of(message), context.page_size(first))
    place = bisect_left(stored, message.sequence, key=attrgetter("sequence"))
    if place == first or (place < len(stored) and stored[place].id == message.id):
        return stored
    return [*stored[:place], message, *stored[place:]][:first]


async def sibling_count(message: Message, context: Context) -> int:
    sequences = await context.load(messages.child_sequences, _parent_of(message))
    place = bisect_left(sequences, message.sequence)
    return len(sequences) + (message.sequence not in sequences[place : place + 1])


async def sibling_index(message: Message, context: Context) -> int:
    sequences = await context.load(messages.child_sequences, _parent_of(message))
    return bisect_left(sequences, message.sequence)


def _parent_of(message: Message) -> messages.Parent:
    return message.conversation_id, message.parent_id
