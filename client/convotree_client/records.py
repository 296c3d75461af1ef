"""What calls return. A record's fields are also what is asked of the server."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

type Role = Literal["user", "assistant", "system", "tool"]
type Status = Literal["streaming", "complete", "interrupted"]
type Branches = Literal["active", "all"]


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


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    role: Role
    content: str
    session_id: str
    parent_id: str | None
    external_id: str | None
    name: str | None
    parts: Any
    tool_calls: list[ToolCall]
    tool_call_id: str | None
    raw: Any
    status: Status
    usage: Usage | None
    metadata: dict[str, Any]
    timestamp: datetime
    sequence: int
    is_active: bool


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    title: str | None
    user_id: str | None
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    message_count: int
    first_message_preview: str | None
    last_message_preview: str | None


@dataclass(frozen=True, slots=True)
class SessionPage:
    sessions: list[Session]
    next_cursor: str | None
    """The `after` of the next page, if there is one."""


@dataclass(frozen=True, slots=True)
class SearchHit:
    message: Message
    score: float
    similarity: float | None
    snippet: str


@dataclass(frozen=True, slots=True)
class SearchResult:
    hits: list[SearchHit]
    unindexed_count: int
    """Messages that could not be found yet, because they wait for indexing."""
    warning: str | None
    """Why the search did less than was asked, as when the embedding model is down."""


@dataclass(frozen=True, slots=True)
class Context:
    prompt: list[Any]
    """The summary, what was recalled and the messages, as OpenAI chat messages."""
    messages: list[Message]
    summary: str | None
    recalled: list[SearchHit]
    token_count: int


@dataclass(frozen=True, slots=True)
class Summary:
    summary: str
    message_count: int
    key_entities: list[str]
    key_topics: list[str]
    generated_at: datetime
    generated_by: str
