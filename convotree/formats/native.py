"""Our own export: a line for each session, with the names and values of the GraphQL API."""

from typing import Annotated, Any, Literal
from uuid import UUID

import orjson
from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from convotree.errors import BadInputError
from convotree.formats.fields import JsonObject, Moment, Shape, Speaker
from convotree.inputs import (
    checked_id,
    checked_timestamp,
    checked_title,
    metadata_text,
    new_message,
)
from convotree.operations.imported import ImportedMessage, ImportedSession, digest
from convotree.records import JsonText, Message, MessageStatus, Session, ToolCall, Usage
from convotree.settings.limits import Limits
from convotree.store.sendings import Sending

_VERSION = 1


class _Shape(Shape):
    model_config = ConfigDict(alias_generator=to_camel)


class _Usage(_Shape):
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(_Shape):
    id: UUID
    parent_id: UUID | None = None
    sequence: int = Field(gt=0, lt=2**31)
    external_id: str | None = None
    role: Speaker
    name: str | None = None
    content: str
    parts: Any = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    raw: Any = None
    status: Annotated[MessageStatus, BeforeValidator(lambda name: str(name).lower())]
    usage: _Usage | None = None
    metadata: Any = None
    timestamp: Moment
    fingerprint: str | None = Field(None, pattern="^[0-9a-f]{1,64}$")
    embed: bool = True
    extract_entities: bool = True


class _Session(_Shape):
    convotree: Literal[1]
    id: str
    title: str | None = None
    user_id: str | None = None
    metadata: Any = None
    created_at: Moment
    updated_at: Moment
    head_id: UUID | None = None
    messages: list[_Message]


def recognizes(record: JsonObject) -> bool:
    return "convotree" in record and "messages" in record


def read(record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
    if record.get("convotree") != _VERSION:
        raise BadInputError(f"It is not in version {_VERSION} of the export. Upgrade convotree.")
    source = _Session.model_validate(record)
    places: dict[UUID | None, int | None] = {None: None}
    messages = []
    for number, item in enumerate(source.messages):
        in_order = not number or item.sequence > source.messages[number - 1].sequence
        if item.id in places or item.parent_id not in places or not in_order:
            raise BadInputError(f"messages.{number} is repeated, out of order or has no parent.")
        messages.append(_imported(limits, item, places[item.parent_id]))
        places[item.id] = number
    external_ids = [item.external_id for item in source.messages if item.external_id]
    if len(set(external_ids)) < len(external_ids):
        raise BadInputError("Two of its messages have the same externalId.")

    user_id = owner or source.user_id
    created_at = checked_timestamp(source.created_at)
    spare_id = (
        f"{source.id[: limits.max_id_length - 13]}-{digest(source.id, user_id, created_at, size=6)}"
    )
    head = places.get(source.head_id)
    return ImportedSession(
        id=checked_id(limits, source.id if user_id == source.user_id else spare_id, "id"),
        spare_id=spare_id,
        user_id=None if user_id is None else checked_id(limits, user_id, "userId"),
        title=checked_title(limits, source.title),
        metadata=metadata_text(limits, source.metadata),
        created_at=created_at,
        updated_at=checked_timestamp(source.updated_at),
        messages=messages,
        # The head may have been deleted while the session was being exported.
        head=len(messages) - 1 if head is None and messages else head,
    )


def _imported(limits: Limits, item: _Message, parent: int | None) -> ImportedMessage:
    message = new_message(
        limits,
        role=item.role,
        content=item.content,
        name=item.name,
        parts=item.parts,
        tool_calls=item.tool_calls,
        tool_call_id=item.tool_call_id,
        raw=item.raw,
        status=item.status,
        usage=Usage(item.usage.model, item.usage.input_tokens, item.usage.output_tokens)
        if item.usage
        else None,
        metadata=item.metadata,
        timestamp=item.timestamp,
        external_id=item.external_id,
    )
    sending = Sending(
        item.external_id and (item.fingerprint or message.fingerprint()),
        None if item.embed else True,
        None if item.extract_entities else True,
    )
    return ImportedMessage(message, parent, str(item.id), item.sequence, sending)


class NativeWriter:
    media_type = "application/x-ndjson"
    suffix = "jsonl"
    all_branches = True

    def __init__(self, session: Session) -> None:
        self._session = session
        self._separator = b""

    def start(self) -> bytes:
        session = self._session
        heading = {
            "convotree": _VERSION,
            "id": session.id,
            "title": session.title,
            "userId": session.user_id,
            "metadata": _verbatim(session.metadata),
            "createdAt": session.created_at,
            "updatedAt": session.updated_at,
            "headId": session.head_id,
        }
        return orjson.dumps(heading)[:-1] + b',"messages":['

    def message(self, message: Message, sending: Sending) -> bytes:
        usage = message.usage and {
            "model": message.usage.model,
            "inputTokens": message.usage.input_tokens,
            "outputTokens": message.usage.output_tokens,
        }
        fields = {
            "id": message.id,
            "parentId": message.parent_id,
            "sequence": message.sequence,
            "externalId": message.external_id,
            "role": message.role.name,
            "name": message.name,
            "content": message.content,
            "parts": _verbatim(message.parts),
            "toolCalls": message.tool_calls or None,
            "toolCallId": message.tool_call_id,
            "raw": _verbatim(message.raw),
            "status": message.status.name,
            "usage": usage,
            "metadata": _verbatim(message.metadata),
            "timestamp": message.timestamp,
            "fingerprint": sending.fingerprint,
            "embed": False if sending.skip_embedding else None,
            "extractEntities": False if sending.skip_entities else None,
        }
        separator, self._separator = self._separator, b","
        return separator + orjson.dumps({k: v for k, v in fields.items() if v is not None})

    def end(self) -> bytes:
        return b"]}\n"


def _verbatim(text: JsonText | None) -> orjson.Fragment | None:
    return None if text is None else orjson.Fragment(text)
