"""A message, and pages of them."""

import strawberry
from strawberry import ID

from convotree.records import MessageStatus, Role
from convotree.resolvers import connections, message_pages, messages
from convotree.schema.basics import JSON, DateTime, MessageRef, SessionRef
from convotree.schema.connection import ConnectionFields
from convotree.schema.context import MessageContextFields
from convotree.schema.entity import MessageEntityFields
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.schema.search import MessageSearchFields


@strawberry.type(description="What a model used to write a message.")
class Usage:
    model: str | None = attribute("The model's name.")
    input_tokens: int | None = attribute("Tokens that it read.")
    output_tokens: int | None = attribute("Tokens that it wrote.")


@strawberry.type(description="A model's request to run a tool.")
class ToolCall:
    id: str = attribute("What the answering message gives as `toolCallId`.")
    name: str = attribute("The tool's name.")
    arguments: str = attribute("The arguments, character for character as the model wrote them.")


@strawberry.type(description="One turn of a conversation: a node in its session's tree.")
class Message(MessageSearchFields, MessageContextFields, MessageEntityFields):
    id: ID = attribute("A UUID, made by the server.")
    external_id: str | None = attribute("The id that the caller gave it.")
    session_id: ID = attribute("The id of its session.")
    role: Role = attribute("Who it is from.")
    name: str | None = attribute("The name of the speaker or the tool.")
    content: str = attribute("Its text, which may be empty.")
    parts: JSON | None = attribute("Its content parts, as they were sent.")
    tool_calls: list[ToolCall] = attribute("The tools that it asks to run.")
    tool_call_id: str | None = attribute("The call that it answers.")
    raw: JSON | None = attribute("A framework's own form of it, as it was sent.")
    status: MessageStatus = attribute("Whether it is finished.")
    usage: Usage | None = attribute("What the model used to write it.")
    metadata: JSON = attribute("The caller's own data: an object, perhaps an empty one.")
    timestamp: DateTime = attribute("When it was said. Order comes from `sequence`, not from this.")
    sequence: int = attribute("Its place in the order of storing. A session uses no number twice.")
    is_active: bool = attribute("Whether it lies on the active branch.")
    parent_id: ID | None = attribute("The id of the message that it follows. Null for a root.")
    cursor = computed(
        message_pages.cursor, str, "Its place in `Session.messages`, for `before` and `after`."
    )
    session = field(messages.session, SessionRef, "Its session.")
    parent = field(messages.parent, MessageRef | None, "The message that it follows.")
    children = field(
        messages.children,
        list[MessageRef],
        "The messages that follow it, oldest first. Two or more are a fork.",
        first=Argument(int, "How many at most.", 20),
    )
    next = field(
        messages.successor,
        MessageRef | None,
        "Its child on the active branch or, if none is, its newest child.",
    )
    ancestors = field(
        messages.ancestors,
        list[MessageRef],
        "The path that leads to it, oldest first, so that its parent comes last.",
        last=Argument(int, "How many of the nearest.", 50),
    )
    siblings = field(
        messages.siblings,
        list[MessageRef],
        "Itself and the other messages with the same parent, oldest first.",
        first=Argument(int, "How many at most.", 20),
    )
    sibling_count = field(
        messages.sibling_count, int, "How many siblings it has, itself included: the 3 of '2 / 3'."
    )
    sibling_index = field(messages.sibling_index, int, "Its place among its siblings, from 0.")


@strawberry.type(description="A message with its place in a list.")
class MessageEdge:
    node: Message = attribute("The message.")
    cursor: str = attribute("Pass it back to page on from here.")


@strawberry.type(description="A page of messages.")
class MessageConnection(ConnectionFields):
    nodes: list[Message] = attribute("The messages.")
    edges = field(connections.edges, list[MessageEdge], "The messages, each with its cursor.")
