"""What the store returns. Resolvers hand these to GraphQL as they are."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

type Timestamp = str
"""ISO 8601 in UTC with six decimals, so that two of them compare as text."""

type JsonText = str
"""Serialized JSON. It goes into responses unparsed, so it comes back as it was sent."""


def timestamp_of(moment: datetime) -> Timestamp:
    """A moment without an offset is taken as UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="microseconds") + "Z"


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    SYSTEM = "system"
    TOOL = "tool"


class MessageStatus(StrEnum):
    STREAMING = "streaming"
    COMPLETE = "complete"
    INTERRUPTED = "interrupted"


class Branches(StrEnum):
    ACTIVE = "active"
    ALL = "all"


class SessionOrder(StrEnum):
    CREATED_AT = "created_at"
    UPDATED_AT = "updated_at"
    MESSAGE_COUNT = "message_count"


class OrderDirection(StrEnum):
    ASC = "ASC"
    DESC = "DESC"


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Usage:
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(slots=True)
class Message:
    id: str
    session_id: str
    conversation_id: str
    role: Role
    timestamp: Timestamp
    sequence: int
    parent_id: str | None
    is_active: bool
    content: str
    status: MessageStatus = MessageStatus.COMPLETE
    external_id: str | None = None
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    usage: Usage | None = None
    metadata: JsonText = "{}"
    parts: JsonText | None = None
    raw: JsonText | None = None


@dataclass(slots=True)
class Session:
    id: str
    conversation_id: str
    """The node's own id. It changes when the session is cleared and made again."""
    title: str | None
    user_id: str | None
    metadata: JsonText
    created_at: Timestamp
    updated_at: Timestamp
    message_count: int
    active_count: int
    head_id: str | None
    first_message_preview: str | None
    last_message_preview: str | None
    first_message_at: Timestamp | None
    last_message_at: Timestamp | None
    input_tokens: int
    output_tokens: int
    last_sequence: int
    revision: int
    """Rises with every change to the session or its messages."""
