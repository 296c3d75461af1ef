"""Claude's data export: `chat_messages`, which name their parents in newer exports."""

from typing import Any

from pydantic import AliasChoices, Field

from convotree.formats.fields import (
    JsonObject,
    Moment,
    Shape,
    Speaker,
    arguments_text,
    message_with,
)
from convotree.formats.trees import Heading, Node, tree_session
from convotree.inputs import NewMessage, text_of_parts
from convotree.operations.imported import ImportedSession
from convotree.records import ToolCall
from convotree.settings.limits import Limits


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
    name: str | None = None
    created_at: Moment = None
    updated_at: Moment = None
    current_leaf_message_uuid: str | None = None
    chat_messages: list[_Message]


def recognizes(record: JsonObject) -> bool:
    return "chat_messages" in record


def read(record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
    chat = _Conversation.model_validate(record)
    is_tree = any(message.parent_message_uuid for message in chat.chat_messages)
    nodes: list[Node] = []
    for number, message in enumerate(chat.chat_messages, 1):
        key, parent = message.uuid or str(number), message.parent_message_uuid
        if nodes and not (is_tree and "parent_message_uuid" in message.model_fields_set):
            parent = nodes[-1].key
        nodes.append(Node(key, parent, _message(limits, key, message)))
    heading = Heading("claude", chat.uuid, chat.rest, chat.name, chat.created_at, chat.updated_at)
    return tree_session(limits, owner, heading, nodes, chat.current_leaf_message_uuid)


def calls_in(blocks: list[Any], id_prefix: str) -> list[ToolCall]:
    """The `tool_use` blocks of Anthropic's message format. Older ones have no id."""
    return [
        ToolCall(
            str(block.get("id") or f"{id_prefix}_{number}"),
            str(block.get("name") or ""),
            arguments_text(block.get("input")),
        )
        for number, block in enumerate(blocks)
        if isinstance(block, dict) and block.get("type") == "tool_use"
    ]


def _message(limits: Limits, key: str, source: _Message) -> NewMessage:
    blocks = source.content if isinstance(source.content, list) else []
    has_only_text = all(b.get("type") == "text" and not b.get("citations") for b in blocks)
    text = source.content if isinstance(source.content, str) else text_of_parts(blocks)
    # Beside other blocks, `text` repeats the reasoning and has a notice for each tool call.
    if not text and source.text and has_only_text:
        text, blocks = source.text, []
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
