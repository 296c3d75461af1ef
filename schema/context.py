"""What to send to a model next."""

import strawberry
from strawberry import ID

from convotree.memory.turns import message_tokens
from convotree.resolvers import model_context
from convotree.schema.basics import JSON, MessageRef
from convotree.schema.fields import Argument, attribute, computed, field
from convotree.schema.search import SearchHit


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
class MessageContextFields:
    token_count = computed(
        message_tokens, int, "About how many tokens it takes in a prompt, with its tool calls."
    )


@strawberry.type
class SessionContextFields:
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
