"""The mutations on conversations."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from convotree.errors import ConvotreeError
from convotree.inputs import NewMessage, new_message
from convotree.operations import append, edits, sessions
from convotree.records import Message, Session, ToolCall, Usage
from convotree.resolvers.context import Context


async def add_message(
    _: None, context: Context, *, session_id: str, message: Mapping[str, Any], **options: Any
) -> Message:
    new = new_message(context.settings, **_with_records(message))
    [added] = await append.add_messages(context.caller, session_id, [new], **options)
    return added


def add_messages(
    _: None,
    context: Context,
    *,
    session_id: str,
    messages: Sequence[Mapping[str, Any]],
    **options: Any,
) -> Awaitable[list[Message]]:
    context.settings.check("max_batch_messages", len(messages), "The number of messages")
    new: list[NewMessage] = []
    try:
        for message in messages:
            new.append(new_message(context.settings, **_with_records(message)))
    except ConvotreeError as error:
        raise type(error)(f"messages[{len(new)}]: {error}") from None
    return append.add_messages(context.caller, session_id, new, **options)


def update_message(
    _: None, context: Context, *, id: str, patch: Mapping[str, Any]
) -> Awaitable[Message]:
    return edits.update_message(context.caller, id, _with_records(patch))


def append_content(
    _: None, context: Context, *, id: str, text: str, offset: int
) -> Awaitable[Message]:
    # With this store, the content comes back from the database only if it is selected.
    return edits.append_content(replace(context.caller, store=context.store), id, text, offset)


def delete_message(_: None, context: Context, *, id: str, subtree: bool) -> Awaitable[int]:
    return edits.delete_message(context.caller, id, subtree=subtree)


def pop_message(_: None, context: Context, *, session_id: str) -> Awaitable[Message | None]:
    return edits.pop_message(context.caller, session_id)


def select_branch(_: None, context: Context, *, message_id: str) -> Awaitable[Session]:
    return edits.select_branch(context.caller, message_id)


def fork_session(
    _: None, context: Context, *, message_id: str, new_session_id: str
) -> Awaitable[Session]:
    return edits.fork_session(context.caller, message_id, new_session_id)


def upsert_session(_: None, context: Context, *, id: str, **patch: Any) -> Awaitable[Session]:
    return sessions.upsert_session(context.caller, id, **patch)


def clear_session(_: None, context: Context, *, id: str, **options: bool) -> Awaitable[int]:
    return sessions.clear_session(context.caller, id, **options)


def _with_records(given: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(given)
    if fields.get("usage") is not None:
        fields["usage"] = Usage(**fields["usage"])
    if fields.get("tool_calls"):
        fields["tool_calls"] = [ToolCall(**call) for call in fields["tool_calls"]]
    return fields
