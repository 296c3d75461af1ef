"""A session, and pages of them."""

import strawberry
from strawberry import ID

from convotree.records import Branches
from convotree.resolvers import connections, message_pages, sessions
from convotree.schema.basics import JSON, DateTime
from convotree.schema.connection import ConnectionFields
from convotree.schema.context import SessionContextFields
from convotree.schema.entity import SessionEntityFields
from convotree.schema.fields import Argument, attribute, field
from convotree.schema.live import SessionLiveFields
from convotree.schema.message import Message, MessageConnection
from convotree.schema.summary import SessionSummaryFields


@strawberry.type(description="A conversation: a tree of messages, with one branch active.")
class Session(SessionSummaryFields, SessionEntityFields, SessionContextFields, SessionLiveFields):
    id: ID = attribute("The id that the caller chose. A tenant has one session of each id.")
    title: str | None = attribute("A name for people to read.")
    user_id: str | None = attribute("Its owner.")
    metadata: JSON = attribute("The caller's own data: an object, perhaps an empty one.")
    created_at: DateTime = attribute("When it was created.")
    updated_at: DateTime = attribute("When it or one of its messages last changed.")
    message_count: int = attribute("How many messages it has, on all branches.")
    first_message_preview: str | None = attribute(
        "Up to 100 characters of the active branch's first message that is not blank."
    )
    last_message_preview: str | None = attribute("Up to 100 characters of the head.")
    first_message_at: DateTime | None = attribute("The timestamp of the active branch's root.")
    last_message_at: DateTime | None = attribute("The timestamp of the head.")
    input_tokens: float = attribute("The sum over all branches. A Float, as it can outgrow an Int.")
    output_tokens: float = attribute("The sum over all branches, as `inputTokens`.")
    head = field(sessions.head, Message | None, "Where the active branch ends.")
    message = field(
        sessions.message,
        Message | None,
        "One of its messages, by the caller's own id.",
        external_id=Argument(str, "The `externalId` that the message was stored with."),
    )
    roots = field(
        sessions.roots,
        list[Message],
        "The messages that have no parent, oldest first. Editing the first message adds one.",
        first=Argument(int, "How many at most.", 20),
    )
    messages = field(
        message_pages.messages,
        MessageConnection,
        "A page of messages in the order of storing, oldest first. By default, the active "
        "branch's last 50; with `branches: ALL`, the tree's first 1,000, parents before children.",
        first=Argument(int | None, "Take this many from the start."),
        after=Argument(str | None, "Start after this cursor."),
        last=Argument(int | None, "Take this many from the end."),
        before=Argument(str | None, "End before this cursor."),
        branches=Argument(Branches, "The active branch or the whole tree.", Branches.ACTIVE),
        up_to_id=Argument(ID | None, "Read the path from the root to this message."),
        through_id=Argument(
            ID | None,
            "Read a whole branch that holds this message: the active one if it does, otherwise "
            "the one that ends in the newest leaf below it.",
        ),
        timestamp_after=Argument(DateTime | None, "Only messages later than this."),
        timestamp_before=Argument(DateTime | None, "Only messages earlier than this."),
    )


@strawberry.type(description="A session with its place in a list.")
class SessionEdge:
    node: Session = attribute("The session.")
    cursor: str = attribute("Pass it as `after` to page on from here.")


@strawberry.type(description="A page of sessions.")
class SessionConnection(ConnectionFields):
    nodes: list[Session] = attribute("The sessions.")
    edges = field(connections.edges, list[SessionEdge], "The sessions, each with its cursor.")
