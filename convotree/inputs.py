"""What callers send, checked and put in the form in which it is stored."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from convotree.errors import BadInputError
from convotree.records import (
    JsonText,
    MessageStatus,
    Role,
    Timestamp,
    ToolCall,
    Usage,
    timestamp_of,
)
from convotree.settings.limits import Limits

_TEXT_PART_TYPES = (None, "text", "input_text", "output_text")
_MAX_GRAPHQL_INT = 2**31 - 1
_encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


@dataclass(slots=True)
class NewMessage:
    """A message that passed `new_message`."""

    role: Role
    content: str
    name: str | None
    parts: JsonText | None
    tool_calls: tuple[ToolCall, ...]
    tool_call_id: str | None
    raw: JsonText | None
    status: MessageStatus
    usage: Usage | None
    metadata: JsonText | None
    timestamp: Timestamp | None
    external_id: str | None

    def fingerprint(self) -> str:
        """Equal for a retry of the same input, in whatever order its JSON keys come."""
        documents = [text and json.loads(text) for text in (self.parts, self.raw, self.metadata)]
        calls = [(call.id, call.name, call.arguments) for call in self.tool_calls]
        usage = self.usage and (self.usage.model, self.usage.input_tokens, self.usage.output_tokens)
        fields = [self.role, self.content, self.name, self.tool_call_id, self.status]
        canonical = json.dumps([*fields, self.timestamp, calls, usage, documents], sort_keys=True)
        return hashlib.blake2b(canonical.encode(), digest_size=12).hexdigest()


def new_message(
    limits: Limits,
    *,
    role: Role,
    content: str | None = None,
    name: str | None = None,
    parts: object = None,
    tool_calls: Sequence[ToolCall] | None = None,
    tool_call_id: str | None = None,
    raw: object = None,
    status: MessageStatus = MessageStatus.COMPLETE,
    usage: Usage | None = None,
    metadata: object = None,
    timestamp: datetime | None = None,
    external_id: str | None = None,
) -> NewMessage:
    """Check a message. `parts`, `raw` and `metadata` are parsed JSON values."""
    if parts is not None and not isinstance(parts, list):
        raise BadInputError("parts must be a JSON list.")
    if usage and not all(
        0 <= (count or 0) <= _MAX_GRAPHQL_INT for count in (usage.input_tokens, usage.output_tokens)
    ):
        raise BadInputError(f"Token counts in usage must be from 0 to {_MAX_GRAPHQL_INT:,}.")
    message = NewMessage(
        role,
        text_of_parts(parts or ()) if content is None else content,
        name,
        None if parts is None else json_text(limits, parts, "parts"),
        tuple(tool_calls or ()),
        tool_call_id,
        None if raw is None else json_text(limits, raw, "raw"),
        status,
        None if usage is None or usage == Usage() else usage,
        metadata_text(limits, metadata),
        checked_timestamp(timestamp),
        None if external_id is None else checked_id(limits, external_id, "externalId"),
    )
    size = utf8_size(message.content, "content")
    if name or message.parts or tool_call_id or message.raw or usage or tool_calls:
        size += (
            utf8_size(name, "name")
            + utf8_size(message.parts, "parts")
            + utf8_size(tool_call_id, "toolCallId")
            + utf8_size(message.raw, "raw")
            + utf8_size(usage.model if usage else None, "usage")
            + sum(utf8_size(c.id + c.name + c.arguments, "toolCalls") for c in message.tool_calls)
        )
    limits.check("max_message_bytes", size, "The message's size in bytes")
    return message


def text_of_parts(parts: Iterable[object]) -> str:
    """The text parts, a line each. Reasoning, images and files have no place in `content`."""
    texts = (
        part.get("text")
        if isinstance(part, dict) and part.get("type") in _TEXT_PART_TYPES
        else part
        for part in parts
    )
    return "\n".join(text for text in texts if isinstance(text, str))


def utf8_size(text: str | None, field: str) -> int:
    """The size in bytes. Refuses text that is not Unicode."""
    if not text:
        return 0
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        raise BadInputError(
            f"{field} holds a lone surrogate (half of a character) at position {error.start}."
        ) from None


def checked_id(limits: Limits, value: str, field: str) -> str:
    if not value:
        raise BadInputError(f"{field} must not be empty.")
    limits.check("max_id_length", len(value), f"The length of {field}")
    utf8_size(value, field)
    return value


def checked_title(limits: Limits, title: str | None) -> str | None:
    limits.check("max_metadata_bytes", utf8_size(title, "title"), "The title's size in bytes")
    return title


def checked_page_size(limits: Limits, size: int, field: str) -> int:
    if size < 0:
        raise BadInputError(f"{field} must not be negative.")
    limits.check("max_page_size", size, field)
    return size


def checked_timestamp(moment: datetime | None) -> Timestamp | None:
    try:
        return None if moment is None else timestamp_of(moment)
    except OverflowError:
        raise BadInputError("A time must fall in the years 1 to 9999, in UTC.") from None


def json_text(limits: Limits, value: object, field: str) -> JsonText:
    """Serialize a value, refusing one that could not come back as it was sent."""
    try:
        text = _encode_json(value)
    except RecursionError:
        raise limits.exceeded("max_json_depth", f"The nesting of {field}") from None
    except TypeError, ValueError:
        raise BadInputError(f"{field} holds NaN, an infinity or another non-JSON value.") from None
    is_too_large = utf8_size(text, field) > max(limits.max_message_bytes, limits.max_metadata_bytes)
    # What is too large is left for the caller to refuse by its own limit.
    if not is_too_large and is_deeper(value, text, limits.max_json_depth):
        raise limits.exceeded("max_json_depth", f"The nesting of {field}")
    return text


def is_deeper(value: object, text: JsonText, depth: int) -> bool:
    """Whether a JSON value, given parsed and as text, nests more lists and objects than that."""
    # The walk is slow, and few texts have enough brackets to need it.
    if text.count("[") + text.count("{") <= depth:
        return False
    level = [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        if depth == 0:
            return True
        depth -= 1
        level = [
            x for item in containers for x in (item.values() if isinstance(item, dict) else item)
        ]
    return False


def metadata_text(limits: Limits, metadata: object) -> JsonText | None:
    """None when it is empty, as neo4j-agent-memory stores it."""
    if metadata is None or not _json_object(metadata):
        return None
    text = json_text(limits, metadata, "metadata")
    limits.check("max_metadata_bytes", utf8_size(text, "metadata"), "The metadata's size in bytes")
    return text


def merged_metadata(stored: JsonText, patch: object) -> dict[str, Any]:
    """Top-level keys of the patch replace stored ones, and null removes one."""
    changes = {} if patch is None else _json_object(patch)
    merged = {**json.loads(stored), **changes}
    return {key: value for key, value in merged.items() if value is not None or key not in changes}


def _json_object(metadata: object) -> Mapping[str, object]:
    if not isinstance(metadata, dict):
        raise BadInputError("metadata must be a JSON object.")
    return metadata
