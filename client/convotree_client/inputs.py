"""What calls take. Each key is the API's argument of that name, and has the API's default."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

from convotree_client.records import Branches, Role, Status, ToolCall, Usage


class MessagePatch(TypedDict, total=False):
    content: str
    parts: Sequence[Any] | None
    tool_calls: Sequence[ToolCall] | None
    raw: Any
    status: Status
    usage: Usage | None
    metadata: Mapping[str, Any]


class NewMessage(MessagePatch, total=False):
    role: Required[Role]
    name: str | None
    tool_call_id: str | None
    timestamp: datetime | None
    external_id: str | None


class AppendOptions(TypedDict, total=False):
    parent_id: str | None
    parent_external_id: str | None
    as_root: bool
    expected_head_id: str | None
    user_id: str | None
    embed: bool
    extract_entities: bool


class SessionPatch(TypedDict, total=False):
    title: str | None
    user_id: str | None
    metadata: Mapping[str, Any]


class SessionListOptions(TypedDict, total=False):
    prefix: str | None
    user_id: str | None
    title_contains: str | None
    updated_after: datetime | None
    updated_before: datetime | None
    metadata_filter: Mapping[str, Any] | None
    order_by: Literal["created_at", "updated_at", "message_count"]
    order_dir: Literal["asc", "desc"]
    first: int
    after: str | None


class SearchOptions(TypedDict, total=False):
    session_id: str | None
    user_id: str | None
    limit: int
    min_score: float
    metadata_filter: Mapping[str, Any] | None
    roles: Sequence[Role] | None
    timestamp_after: datetime | None
    timestamp_before: datetime | None
    branches: Branches
    mode: Literal["hybrid", "semantic", "keyword"]
    rerank: bool


class ContextOptions(TypedDict, total=False):
    max_tokens: int
    query: str | None
    up_to_id: str | None


class SummaryOptions(TypedDict, total=False):
    max_tokens: int
    include_entities: bool
    summarizer: str | None
