"""A summary of a conversation."""

import strawberry
from strawberry import ID

from convotree.schema.basics import DateTime
from convotree.schema.fields import attribute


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
