"""Search."""

from typing import Any

import strawberry
from strawberry import ID

from convotree.operations.search import SearchMode
from convotree.records import Branches, Role
from convotree.resolvers import message_lists, search
from convotree.schema.basics import JSON, DateTime, MessageConnectionRef, MessageRef, describe_enum
from convotree.schema.fields import Argument, attribute, field

describe_enum(
    SearchMode,
    "What a search goes by.",
    HYBRID="Words and meaning together, with the turns around each message as evidence.",
    SEMANTIC="Meaning alone: the similarity of embeddings.",
    KEYWORD="Words alone. It needs no model.",
)

_FILTERS: dict[str, Any] = {
    "metadata_filter": Argument(JSON | None, "Conditions on a message's metadata; see `sessions`."),
    "roles": Argument(list[Role] | None, "Only messages with one of these roles."),
    "timestamp_after": Argument(DateTime | None, "Only messages later than this."),
    "timestamp_before": Argument(DateTime | None, "Only messages earlier than this."),
}
_USER_ID = Argument(str | None, "Only this owner's sessions.")


@strawberry.type(description="A message that a search found.")
class SearchHit:
    message: MessageRef = attribute("The message. Its `cursor` and `ancestors` show it in place.")
    score: float = attribute(
        "Its rank among these hits, from 0 to 1: the similarity in SEMANTIC mode, and the "
        "reranker's relevance with `rerank`."
    )
    similarity: float | None = attribute(
        "How near its meaning is, as (1 + cosine) / 2. Null where no embedding was compared."
    )
    snippet: str = attribute("The stretch of its text that matched best, with no markup.")


@strawberry.type(description="What a search found.")
class SearchResult:
    hits: list[SearchHit] = attribute("The best first.")
    unindexed_count: int = attribute(
        "How many messages of the searched sessions were not yet indexed for this mode, after a "
        "wait of up to 2 seconds."
    )
    warning: str | None = attribute("Set when a HYBRID search had to go without its model.")


@strawberry.type
class MessageSearchFields:
    embedding = field(
        search.embedding,
        list[float] | None,
        "The vector of its first passage. One that is being made is given up to 2 seconds.",
    )


@strawberry.type
class SearchQuery:
    search_messages = field(
        search.search,
        SearchResult,
        "The messages that answer a query best, among all that pass the filters.",
        query=Argument(str, "A question, some words or a quotation. No character is an operator."),
        session_id=Argument(ID | None, "Only this session."),
        user_id=_USER_ID,
        limit=Argument(int, "How many hits at most.", 10),
        min_score=Argument(
            float, "The lowest `similarity` to return. Above 0, a hit must have one.", 0.0
        ),
        **_FILTERS,
        branches=Argument(Branches, "ACTIVE leaves out the branches not selected.", Branches.ALL),
        mode=Argument(SearchMode, "What to go by.", SearchMode.HYBRID),
        rerank=Argument(bool, "Have Cohere reorder the best. It needs CO_API_KEY.", False),
    )
    messages = field(
        message_lists.messages,
        MessageConnectionRef,
        "A page of messages from all sessions, the latest `timestamp` first.",
        user_id=_USER_ID,
        **_FILTERS,
        first=Argument(int, "How many at most.", 50),
        after=Argument(str | None, "Start after this cursor of an edge or a page of this list."),
    )
