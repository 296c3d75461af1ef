"""Summaries, entities and context."""

import strawberry
from strawberry import ID

from convotree.memory.turns import message_tokens
from convotree.resolvers import entities, summaries
from convotree.schema.entity import Entity
from convotree.schema.fields import Argument, computed, field
from convotree.schema.summary import ConversationSummary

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


@strawberry.type
class MessageMemoryFields:
    token_count = computed(
        message_tokens, int, "About how many tokens it takes in a prompt, with its tool calls."
    )
    entities = field(
        entities.of_message, list[Entity], "Those that it names, in order of appearance."
    )


@strawberry.type
class SessionMemoryFields:
    summary = field(
        summaries.of_session,
        ConversationSummary | None,
        "The one that `generateSummary` last stored. Reading it calls no model.",
    )
    entities = field(
        entities.of_session,
        list[Entity],
        "Those that its messages name most, on all branches.",
        first=Argument(int, "How many at most.", 10),
    )


@strawberry.type
class MemoryQuery:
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
    entity = field(entities.entity, Entity | None, "One entity.", id=Argument(ID, "Its id."))
    entities = field(
        entities.most_mentioned,
        list[Entity],
        "Entities, by how many messages name them.",
        session_id=Argument(ID | None, "Only those named in this session, ranked within it."),
        user_id=Argument(str | None, "Only this owner's."),
        prefix=Argument(str | None, "The start of a name or an alias, in any letter case."),
        type=Argument(str | None, "Only those of this type."),
        first=Argument(int, "How many at most.", 50),
    )


@strawberry.type
class MemoryMutation:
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
