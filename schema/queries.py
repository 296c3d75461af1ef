"""The queries on conversations."""

import strawberry
from strawberry import ID

from convotree.records import OrderDirection, SessionOrder
from convotree.resolvers import messages, session_lists, sessions
from convotree.schema.basics import JSON, DateTime
from convotree.schema.fields import Argument, field
from convotree.schema.message import Message
from convotree.schema.session import Session, SessionConnection


@strawberry.type
class ConversationQuery:
    session = field(
        sessions.session,
        Session | None,
        "One session, or null if there is none.",
        lookahead="messages",
        id=Argument(ID, "The session's id."),
    )
    sessions = field(
        session_lists.sessions,
        SessionConnection,
        "A page of sessions. Those that tie are sorted by id, in the same direction.",
        prefix=Argument(str | None, "Only sessions whose id starts with this."),
        user_id=Argument(str | None, "Only this owner's sessions."),
        title_contains=Argument(str | None, "Only titles that hold this, in any letter case."),
        updated_after=Argument(DateTime | None, "Only sessions last changed later than this."),
        updated_before=Argument(DateTime | None, "Only sessions last changed earlier than this."),
        metadata_filter=Argument(
            JSON | None,
            "Conditions that must all hold: `{key: value}`, or `{key: {$op: value}}` with $eq, "
            "$ne, $gt, $gte, $lt, $lte, $in, $nin, $exists, $contains, $startswith or $endswith. "
            "A dot in a key reaches into an object. Operators must come in a variable, because a "
            "GraphQL name cannot hold `$`.",
        ),
        order_by=Argument(SessionOrder, "What to sort by.", SessionOrder.UPDATED_AT),
        order_dir=Argument(OrderDirection, "Which way to sort.", OrderDirection.DESC),
        first=Argument(int, "How many at most.", 100),
        after=Argument(str | None, "Start after this cursor. Every such page costs the same."),
        offset=Argument(int, "Skip this many, for numbered pages.", 0),
    )
    message = field(
        messages.message,
        Message | None,
        "One message, or null if there is none.",
        id=Argument(ID, "The message's id."),
    )
