"""Changing, deleting, selecting and copying stored messages."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from convotree.errors import BadInputError, ConflictError, NotFoundError
from convotree.inputs import checked_id, merged_metadata, new_message, utf8_size
from convotree.operations.runtime import Caller
from convotree.records import Message, MessageStatus, Session
from convotree.store import appends, branches, derived, locked_messages, sessions, streams, tree
from convotree.store.scope import Reading, Store


async def update_message(caller: Caller, message_id: str, patch: Mapping[str, Any]) -> Message:
    """`patch` has some of content, parts, tool_calls, raw, status, usage and metadata."""
    for name in ("content", "status"):
        if patch.get(name, "") is None:
            raise BadInputError(f"{name} cannot be null: leave it out to keep it.")
    return await _rewrite(caller, message_id, lambda _: patch)


async def append_content(caller: Caller, message_id: str, text: str, offset: int) -> Message:
    if offset < 0:
        raise BadInputError("offset must not be negative.")
    # A character takes at most four bytes, so below this the size needs no exact count.
    longest = caller.settings.max_message_bytes // 4
    if utf8_size(text, "text") and (
        grown := await streams.grow(caller.store, message_id, text, offset, longest)
    ):
        caller.announce(grown.session.id)
        return grown.message

    def grow(message: Message) -> Mapping[str, Any]:
        length = len(message.content)
        if offset < length and message.content.startswith(text, offset):
            return {}
        if message.status is not MessageStatus.STREAMING:
            raise ConflictError(f"The message is {message.status.name}, not STREAMING.")
        if offset != length:
            raise ConflictError(f"offset is {offset}, but the message has {length} code points.")
        return {"content": message.content + text}

    return await _rewrite(caller, message_id, grow)


async def interrupt_stream(caller: Caller, message_id: str, length: int) -> None:
    """End a STREAMING message, unless it has grown past `length` meanwhile."""

    def interrupt(message: Message) -> Mapping[str, Any]:
        is_idle = message.status is MessageStatus.STREAMING and len(message.content) == length
        return {"status": MessageStatus.INTERRUPTED} if is_idle else {}

    await _rewrite(caller, message_id, interrupt)


async def delete_message(caller: Caller, message_id: str, *, subtree: bool = False) -> int:
    async def delete(transaction: Store, session: Session, message: Message) -> int:
        return await _delete(transaction, session, message, subtree)

    try:
        return await _edit(caller, message_id, delete)
    except NotFoundError:
        return 0


async def pop_message(caller: Caller, session_id: str) -> Message | None:
    async def pop(transaction: Store) -> Message | None:
        locked = await locked_messages.head(transaction, session_id)
        if locked is None:
            return None
        session, head = locked
        await _delete(transaction, session, head, subtree=False)
        return replace(head, is_active=False)

    popped = await caller.store.transaction(pop)
    caller.announce(session_id)
    return popped


async def select_branch(caller: Caller, message_id: str) -> Session:
    async def select(transaction: Store, session: Session, message: Message) -> Session:
        # This spares reading the forks that lie below the message.
        if message.is_active and session.head_id == await branches.newest_message(
            transaction, session.conversation_id
        ):
            return session
        leaf_id = await branches.newest_leaf(transaction, message.id)
        if leaf_id == session.head_id:
            return session
        await tree.move_head(transaction, session, leaf_id)
        return await tree.settle(transaction, session)

    return await _edit(caller, message_id, select)


async def fork_session(caller: Caller, message_id: str, new_session_id: str) -> Session:
    """The copy keeps the title, owner and metadata of its source."""
    checked_id(caller.settings, new_session_id, "newSessionId")

    async def fork(transaction: Store, source: Session, message: Message) -> Session:
        copy, is_new = await sessions.lock_or_create(transaction, new_session_id, source.user_id)
        if not is_new:
            raise ConflictError("A session with the id newSessionId already exists.")
        await appends.copy_path(transaction, message.id, copy)
        return await sessions.describe(
            transaction, copy, title=source.title, owner=source.user_id, metadata=source.metadata
        )

    copy = await _edit(caller, message_id, fork)
    caller.announce(new_session_id)
    return copy


async def _edit[T](
    caller: Caller,
    message_id: str,
    change: Callable[[Store, Session, Message], Awaitable[T]],
    *,
    reads_all: bool = False,
) -> T:
    """Run a change with the message's session locked. Most need only its place in the tree."""

    async def locked(transaction: Store) -> tuple[str, T]:
        found = await locked_messages.by_id(transaction, message_id)
        if found is None:
            raise NotFoundError("The message does not exist.")
        return found.session.id, await change(transaction, *found)

    place_only = Reading(caller.settings, text=False, details=False, payloads=False)
    store = replace(caller.store, reading=None if reads_all else place_only, make_room=None)
    session_id, outcome = await store.transaction(locked)
    caller.announce(session_id)
    return outcome


async def _rewrite(
    caller: Caller, message_id: str, patch_for: Callable[[Message], Mapping[str, Any]]
) -> Message:
    async def rewrite(transaction: Store, session: Session, old: Message) -> Message:
        patch = patch_for(old)
        fields = {
            "role": old.role,
            "content": old.content,
            "name": old.name,
            "parts": old.parts and json.loads(old.parts),
            "tool_calls": old.tool_calls,
            "tool_call_id": old.tool_call_id,
            "raw": old.raw and json.loads(old.raw),
            "status": old.status,
            "usage": old.usage,
            **patch,
            "metadata": merged_metadata(old.metadata, patch.get("metadata")),
        }
        checked = new_message(caller.settings, **fields)
        new = replace(
            old,
            content=checked.content,
            parts=checked.parts,
            tool_calls=checked.tool_calls,
            raw=checked.raw,
            status=checked.status,
            usage=checked.usage,
            metadata=checked.metadata or "{}",
        )
        if new != old:
            await tree.rewrite(transaction, session, old.id, checked)
            await derived.after_update(transaction, old, new)
            await tree.settle(transaction, session)
        return new

    return await _edit(caller, message_id, rewrite, reads_all=True)


async def _delete(transaction: Store, session: Session, message: Message, subtree: bool) -> int:
    if subtree:
        ids = await tree.subtree_ids(transaction, message.id)
    else:
        ids = [message.id]
        await tree.lift_children(transaction, session, message.id)
    await derived.before_delete(transaction, session.conversation_id, ids)
    await tree.delete(transaction, session, ids)
    # Under a surviving ancestor the active branch just ends sooner. Without one, none is left.
    if session.head_id in ids and message.parent_id is None:
        newest_id = await branches.newest_message(transaction, session.conversation_id)
        await tree.move_head(transaction, session, newest_id)
    await tree.settle(transaction, session)
    return len(ids)
