"""ChatGPT's data export: a `mapping` of nodes, with `current_node` as the head."""

from typing import Any

from convotree.formats.fields import JsonObject, Moment, Shape, Speaker, filled, message_with
from convotree.formats.trees import Heading, Node, tree_session
from convotree.inputs import NewMessage, text_of_parts
from convotree.operations.imported import ImportedMessage, ImportedSession
from convotree.records import MessageStatus, Role, ToolCall, Usage
from convotree.settings.limits import Limits

_CUT_SHORT = ("in_progress", "finished_partial_completion")


class _Author(Shape):
    role: Speaker
    name: str | None = None


class _Content(Shape):
    content_type: str = "text"
    parts: list[Any] | None = None
    text: str | None = None
    result: str | None = None
    thoughts: list[JsonObject] | None = None


class _Message(Shape):
    id: str | None = None
    author: _Author
    content: _Content | None = None
    create_time: Moment = None
    update_time: Any = None
    status: str | None = None
    recipient: str | None = None
    metadata: JsonObject | None = None


class _Node(Shape):
    message: _Message | None = None
    parent: str | None = None
    children: list[str] | None = None


class _Conversation(Shape):
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Moment = None
    update_time: Moment = None
    current_node: str | None = None
    mapping: dict[str, _Node]


def recognizes(record: JsonObject) -> bool:
    return "mapping" in record and ("title" in record or isinstance(record["mapping"], dict))


def read(record: JsonObject, limits: Limits, owner: str | None) -> ImportedSession:
    chat = _Conversation.model_validate(record)
    listed = {
        child: (key, rank)
        for key, node in chat.mapping.items()
        for rank, child in enumerate(node.children or ())
    }
    nodes = [
        Node(
            key,
            node.parent or listed.get(key, (None,))[0],
            _message(limits, key, node.message) if node.message else None,
        )
        for key, node in chat.mapping.items()
    ]
    # Newer exports have no `children`, which leaves the time to order siblings.
    nodes.sort(key=lambda node: (node.message and node.message.timestamp) or "")
    nodes.sort(key=lambda node: listed.get(node.key, (None, len(listed)))[1])
    heading = Heading(
        "chatgpt",
        chat.conversation_id or chat.id,
        chat.rest,
        chat.title,
        chat.create_time,
        chat.update_time,
    )
    session = tree_session(limits, owner, heading, nodes, chat.current_node)
    _link_results(session.messages)
    return session


def _message(limits: Limits, key: str, source: _Message) -> NewMessage:
    role, metadata = source.author.role, filled(source.metadata or {})
    text, parts = _text_and_parts(source.content or _Content())
    tool = source.recipient if role is Role.ASSISTANT and source.recipient != "all" else None
    model = metadata.get("model_slug") if role is Role.ASSISTANT else None
    return message_with(
        limits,
        source.rest | metadata,
        role=role,
        content=text,
        name=source.author.name,
        parts=parts,
        tool_calls=[ToolCall(key, tool, text)] if tool else None,
        status=MessageStatus.INTERRUPTED if source.status in _CUT_SHORT else MessageStatus.COMPLETE,
        usage=Usage(model) if isinstance(model, str) else None,
        timestamp=source.create_time,
        external_id=key,
    )


def _text_and_parts(content: _Content) -> tuple[str, list[object] | None]:
    pieces = [piece for piece in content.parts or () if piece is not None]
    text = text_of_parts(map(_spoken, pieces)) or content.text or content.result or ""
    parts: list[object] = [_part(piece) for piece in pieces]
    if text and not pieces:
        parts.append({"type": "text", "text": text})
    for thought in content.thoughts or ():
        said = thought.get("content") or thought.get("summary")
        parts.append({"type": "reasoning", "text": said, "summary": thought.get("summary")})
    if rest := content.rest:
        parts.append({**rest, "type": content.content_type})
    is_plain = not rest and not content.thoughts and all(isinstance(p, str) for p in pieces)
    return text, None if is_plain else parts


def _spoken(piece: object) -> object:
    """Voice chats have their words in an object."""
    return piece.get("text") if isinstance(piece, dict) else piece


def _part(piece: object) -> object:
    if isinstance(piece, dict):
        return {"type": piece.get("content_type", "object"), **piece}
    return {"type": "text", "text": piece} if isinstance(piece, str) else piece


def _link_results(messages: list[ImportedMessage]) -> None:
    """The export has no call ids: the tool messages below a call are its results."""
    for item in messages:
        if item.message.role is Role.TOOL and item.parent is not None:
            above = messages[item.parent].message
            calls = above.tool_calls
            item.message.tool_call_id = calls[0].id if calls else above.tool_call_id
