"""Claude's data export: `chat_messages`, which name their parents in newer exports."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import AliasChoices, Field

from convotree.formats.anthropic_blocks import calls_in
from convotree.formats.fields import (
    JsonObject,
    Moment,
    Shape,
    Speaker,
    folded,
    message_with,
)
from convotree.formats.trees import Heading, Node, tree_session
from convotree.inputs import NewMessage
from convotree.operations.imported import ImportedSession
from convotree.settings.limits import Limits

_NO_PARENT = "00000000-0000-4000-8000-000000000000"
# The text of any other block, such as a voice note, is something said.
_BACKSTAGE = ("thinking", "redacted_thinking", "tool_use", "tool_result", "knowledge")


class _Message(Shape):
    uuid: str | None = None
    parent_message_uuid: str | None = None
    sender: Speaker = Field(validation_alias=AliasChoices("sender", "role"))
    text: str | None = None
    content: list[JsonObject] | str | None = None
    created_at: Moment = None
    updated_at: Any = None
    attachments: list[JsonObject] | None = None
    files: list[JsonObject] | None = None
    files_v2: list[JsonObject] | None = None


class _Conversation(Shape):
    uuid: str | None = None
    name: str | None = Field(None, validation_alias=AliasChoices("name", "title"))
    created_at: Moment = None
    updated_at: Moment = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def recognizes(record: JsonObject) -> bool:
    return "chat_messages" in record


def is_manifest(record: object) -> bool:
    """A large export arrives as a list of its archives' addresses."""
    return isinstance(record, dict) and "data_files" in record


def read(record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
    chat = _Conversation.model_validate(record)
    sources = chat.chat_messages
    keys = [folded(source.uuid) or str(number) for number, source in enumerate(sources, 1)]
    nodes = [
        Node(key, parent, _message(limits, source.uuid or key, source))
        for key, parent, source in zip(keys, _parents(sources, keys), sources, strict=True)
    ]
    heading = Heading("claude", chat.uuid, chat.rest, chat.name, chat.created_at, chat.updated_at)
    return tree_session(limits, owner, heading, nodes, folded(chat.current_leaf_message_uuid))


def _parents(sources: Sequence[_Message], keys: Sequence[str]) -> Iterator[str | None]:
    """The message listed before stands in for a parent that is unnamed, or left out of the file."""
    known: dict[str, str | None] = {key: key for key in keys} | {_NO_PARENT: None, "": None}
    places = {key: place for place, key in enumerate(keys)}
    named = [folded(source.parent_message_uuid) for source in sources]
    is_tree = any(named)
    is_in_order = all(places.get(parent, -1) < place for place, parent in enumerate(named))
    for source, parent, before in zip(sources, named, [None, *keys], strict=False):
        if is_tree and "parent_message_uuid" in source.model_fields_set:
            yield known.setdefault(parent, before if is_in_order else None)
        else:
            yield before


def _message(limits: Limits, key: str, source: _Message) -> NewMessage:
    blocks = source.content if isinstance(source.content, list) else []
    has_only_text = all(folded(b.get("type")) == "text" and not b.get("citations") for b in blocks)
    said = [block for block in blocks if folded(block.get("type")) not in _BACKSTAGE]
    text = "\n".join(block["text"] for block in said if isinstance(block.get("text"), str))
    if isinstance(source.content, str):
        text = source.content
    # Beside backstage blocks, `text` repeats the reasoning and has a notice for each tool call.
    if not text.strip() and source.text and len(said) == len(blocks):
        text = source.text
        blocks = [] if has_only_text else [*blocks, {"type": "text", "text": text}]
    files = [{**file, "type": "attachment"} for file in source.attachments or ()]
    files += [{**file, "type": "file"} for file in source.files_v2 or source.files or ()]
    if text and not blocks:
        blocks = [{"type": "text", "text": text}]
    return message_with(
        limits,
        source.rest,
        role=source.sender,
        content=text,
        parts=None if has_only_text and not files else blocks + files,
        tool_calls=calls_in(blocks, key),
        timestamp=source.created_at,
        external_id=key,
    )
