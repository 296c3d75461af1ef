"""Summaries of conversations."""

import strawberry
from strawberry import ID

from convotree.resolvers import summaries
from convotree.schema.basics import DateTime
from convotree.schema.fields import Argument, attribute, field

_SESSION = Argument(ID, "The session's id.")
_MAX_TOKENS = Argument(
    int, "The longest that the text may be. A named summarizer is not held to it.", 500
)
_INCLUDE_ENTITIES = Argument(bool, "False leaves `keyEntities` empty.", True)
_SUMMARIZER = Argument(
    str | None,
    "A key of `create_app(summarizers=...)`, or `built-in`. By default Cohere if there is a key "
    "for it, and otherwise the built-in one.",
)


@strawberry.type(description="The span of some messages' timestamps.")
class TimeRange:
    start: DateTime = attribute("The earliest.")
    end: DateTime = attribute("The latest.")


@strawberry.type(description="What was said on a session's active branch, or at its end.")
class ConversationSummary:
    id: ID = attribute("The same for as long as a stored summary is returned again.")
    session_id: ID = attribute("The session that it sums up.")
    summary: str = attribute("The text. It is empty if the messages have none.")
    message_count: int = attribute("The number of messages that went into it.")
    time_range: TimeRange | None = attribute("When those were written. Null if there are none.")
    key_entities: list[str] = attribute("The names of up to ten entities that they mention most.")
    key_topics: list[str] = attribute("Up to five phrases that stand out, as they were written.")
    generated_at: DateTime = attribute("When it was made.")
    generated_by: str = attribute("`built-in`, a Cohere model, or the summarizer that was named.")
    is_stale: bool = attribute("Whether the active branch is no longer as it was then.")


@strawberry.type
class SessionSummaryFields:
    summary = field(
        summaries.of_session,
        ConversationSummary | None,
        "The one that `generateSummary` last stored. Reading it calls no model.",
    )


@strawberry.type
class SummaryQuery:
    conversation_summary = field(
        summaries.current,
        ConversationSummary | None,
        "Summarize the whole active branch. While that is unchanged, asking again in the same way "
        "returns the same summary; once it has grown, only the new messages are read.",
        session_id=_SESSION,
        max_tokens=_MAX_TOKENS,
        include_entities=_INCLUDE_ENTITIES,
        summarizer=_SUMMARIZER,
    )


@strawberry.type
class SummaryMutation:
    generate_summary = field(
        summaries.generate,
        ConversationSummary,
        "Summarize the end of the active branch, and keep the result as `Session.summary`. If the "
        "summarizer fails, the one that was there stays.",
        session_id=_SESSION,
        max_messages=Argument(int | None, "How many of the latest messages. Null for all.", 50),
        max_tokens=_MAX_TOKENS,
        include_entities=_INCLUDE_ENTITIES,
        summarizer=_SUMMARIZER,
    )
