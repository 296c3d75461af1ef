"""Summaries, entities and context."""

import strawberry
from strawberry import ID

from convotree.memory.turns import message_tokens
from convotree.resolvers import entities, model_context, summaries
from convotree.schema.basics import JSON, MessageRef
from convotree.schema.entity import Entity, ExtractionJob
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.schema.jobs import WAIT_SECONDS
from convotree.schema.search import SearchHit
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


@strawberry.type(description="The input for a model's next turn, cut to a token budget.")
class Context:
    messages: list[MessageRef] = attribute(
        "The branch's leading system messages and its latest turns. A tool call always comes with "
        "its result and its reasoning; a call that has no result yet is left out."
    )
    summary: str | None = attribute(
        "Of the turns before those. Null if all fit, or no summary does."
    )
    recalled: list[SearchHit] = attribute("The older messages that `query` found, best first.")
    prompt = computed(
        model_context.prompt,
        JSON,
        "The whole context as `messages` for OpenAI's chat API. Calls made together are one "
        "message, reasoning is left out, and the summary and recalled text have the user's role.",
    )
    token_count: int = attribute("The estimated size of `prompt`, at most `maxTokens`.")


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
    context = field(
        model_context.of_session,
        Context,
        "What to send to a model for the next turn. It never waits for a paid model.",
        max_tokens=Argument(
            int, "The budget. BAD_INPUT if the system messages and the last turn exceed it.", 4000
        ),
        query=Argument(
            str | None,
            "Recall older messages about this, from this session and its owner's others.",
        ),
        up_to_id=Argument(ID | None, "End at this message, on whichever branch, not at the head."),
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
    extract_entities = field(
        entities.extract,
        ExtractionJob,
        "Start a job that finds entities on all of a session's branches: with Cohere if there is a "
        "key for it, and otherwise with spaCy. Its results replace a message's earlier ones.",
        session_id=_SESSION,
        batch_size=Argument(int, "How many messages make one step of its progress.", 50),
        skip_existing=Argument(
            bool, "Pass over messages that were read before, even if they named nothing.", True
        ),
        extract_relations=Argument(bool, "False leaves the relations as they are.", True),
        user_id=Argument(
            str | None,
            "The user whose entities these are, for a session without an owner. If it has one, "
            "naming another is a CONFLICT.",
        ),
        wait_seconds=WAIT_SECONDS,
    )
