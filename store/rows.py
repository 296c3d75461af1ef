"""How Conversation and Message nodes become records, and messages become properties."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from convotree.inputs import NewMessage
from convotree.records import (
    JsonText,
    Message,
    MessageStatus,
    Role,
    Session,
    Timestamp,
    ToolCall,
    Usage,
    timestamp_of,
)
from convotree.store.vanishing import VanishedError

# Times travel as text: the driver takes eight times as long over its own datetimes.
_SESSION_COLUMNS = {
    "id": "c.session_id",
    "conversation_id": "c.id",
    "title": "c.title",
    "user_id": "c.user_identifier",
    "metadata": "c.metadata",
    "created_at": "toString(c.created_at)",
    "updated_at": "toString(c.updated_at)",
    "message_count": "c.message_count",
    "active_count": "c.active_count",
    "head_id": "c.head_id",
    "first_message_preview": "c.first_preview",
    "last_message_preview": "c.last_preview",
    "first_message_at": "toString(c.first_message_at)",
    "last_message_at": "toString(c.last_message_at)",
    "input_tokens": "c.input_tokens",
    "output_tokens": "c.output_tokens",
    "last_sequence": "c.last_sequence",
    "revision": "c.revision",
}
SESSION_ROW = f"[{', '.join(_SESSION_COLUMNS.values())}]"

OPTIONAL_SESSION_COLUMNS = (
    *("title", "user_id", "metadata", "first_message_preview", "last_message_preview"),
    *("first_message_at", "last_message_at", "input_tokens", "output_tokens"),
    *("head_id", "last_sequence"),
)
LISTED_SESSION_ROW = "[{}]".format(
    ", ".join(
        f"CASE WHEN $with_{name} THEN {column} END" if name in OPTIONAL_SESSION_COLUMNS else column
        for name, column in _SESSION_COLUMNS.items()
    )
)
"""Its parameters say which optional columns to read, so that one plan serves every choice."""

MESSAGE_ROW = """[
    m.id, m.role, toString(m.timestamp), m.sequence,
    CASE WHEN $links THEN m.parent_id END, $links AND m.active_in IS NOT NULL,
    CASE WHEN $text THEN m.content ELSE '' END,
    CASE WHEN $details THEN [
        m.status, m.external_id, m.name, m.tool_calls, m.tool_call_id,
        m.model, m.input_tokens, m.output_tokens, m.metadata
    ] + CASE WHEN $payloads THEN [m.parts, m.raw] ELSE [null, null] END END
]"""

EDITABLE_PROPERTIES = (
    *("content", "blank", "parts", "tool_calls", "raw", "status", "metadata", "sizes"),
    *("short_metadata", "model", "input_tokens", "output_tokens"),
)
COPIED_PROPERTIES = (
    *EDITABLE_PROPERTIES,
    *("role", "name", "tool_call_id", "timestamp", "external_id", "fingerprint"),
    *("skip_embedding", "skip_entities"),
)

_ROLES = {role.value: role for role in Role}
_ZONE_AT = len("2000-01-01T00:00:00.000000")
NOTABLE_SIZE = 1024
_SHORT_METADATA = 256


def timestamp_from(text: str) -> Timestamp:
    """Neo4j leaves out trailing zeros, and names a zone other than UTC in brackets."""
    if text[_ZONE_AT:] == "Z":
        return text
    if len(text) < _ZONE_AT + 1 and text[-1] == "Z" and "." in text:
        return text[:-1].ljust(_ZONE_AT, "0") + "Z"
    return timestamp_of(datetime.fromisoformat(text.partition("[")[0]))


def session_from(row: Sequence[Any]) -> Session:
    session = Session(*row)
    if None in (session.id, session.created_at, session.updated_at, session.revision):
        raise VanishedError
    session.metadata = session.metadata or "{}"
    session.created_at = timestamp_from(session.created_at)
    session.updated_at = timestamp_from(session.updated_at)
    if session.first_message_at:
        session.first_message_at = timestamp_from(session.first_message_at)
    if session.last_message_at:
        session.last_message_at = timestamp_from(session.last_message_at)
    return session


def messages_from(session_id: str, conversation_id: str, rows: Sequence[Any]) -> list[Message]:
    whole = [
        Message(
            message_id,
            session_id,
            conversation_id,
            _ROLES[role],
            timestamp_from(timestamp),
            sequence,
            parent_id,
            is_active,
            content,
            *(_details_from(details) if details else ()),
        )
        for message_id, role, timestamp, sequence, parent_id, is_active, content, details in rows
        if message_id and role and timestamp and sequence and content is not None
    ]
    if len(whole) < len(rows):
        raise VanishedError
    return whole


def tool_calls_from(text: str | None) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(**call) for call in json.loads(text)) if text else ()


def _details_from(row: Sequence[Any]) -> tuple[Any, ...]:
    status, external_id, name, calls, call_id, model, used, made, metadata, parts, raw = row
    return (
        MessageStatus(status) if status else MessageStatus.COMPLETE,
        external_id,
        name,
        tool_calls_from(calls),
        call_id,
        None if model is None and used is None and made is None else Usage(model, used, made),
        metadata or "{}",
        parts,
        raw,
    )


def short_metadata(metadata: JsonText | None) -> str | None:
    """A message's metadata as an index holds it: empty if it is long, since keys are limited."""
    return "" if metadata and len(metadata) > _SHORT_METADATA else metadata


def message_properties(message: NewMessage) -> dict[str, object]:
    """What a Message node holds of its input. What is absent or the default is left out."""
    content, details, payloads = message.content, 0, 0
    properties: dict[str, object] = {"role": str(message.role), "content": content}
    if not content.strip():
        properties["blank"] = True
    if message.status is not MessageStatus.COMPLETE:
        properties["status"] = message.status.value
    if message.timestamp:
        properties["timestamp"] = message.timestamp
    if message.external_id:
        properties.update(external_id=message.external_id, fingerprint=message.fingerprint())
    if message.metadata is not None:
        properties["short_metadata"] = short_metadata(message.metadata)
    calls = model = None
    if message.tool_calls:
        listed = [
            {"id": c.id, "name": c.name, "arguments": c.arguments} for c in message.tool_calls
        ]
        calls = json.dumps(listed, ensure_ascii=False)
    if usage := message.usage:
        model = usage.model
        counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        properties.update((name, count) for name, count in counts.items() if count is not None)
    for name, text in (
        ("name", message.name),
        ("tool_calls", calls),
        ("tool_call_id", message.tool_call_id),
        ("model", model),
        ("metadata", message.metadata),
    ):
        if text is not None:
            properties[name], details = text, details + len(text)
    for name, text in (("parts", message.parts), ("raw", message.raw)):
        if text is not None:
            properties[name], payloads = text, payloads + len(text)
    # Lets a read refuse an oversized page without loading it.
    if len(content) + details + payloads > NOTABLE_SIZE:
        properties["sizes"] = [len(content), details, payloads]
    return properties
