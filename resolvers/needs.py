"""What a document needs from the database, judged by all that it selects anywhere."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from strawberry.utils.str_converters import to_snake_case

# Any other field of a message may need all of it.
_ALWAYS_READ = {
    *("__typename", "id", "sessionId", "session", "role", "timestamp", "sequence", "cursor"),
    *("children", "next", "ancestors", "embedding", "entities"),
}
_LINKS = {"isActive", "parentId", "parent", "siblings", "siblingCount", "siblingIndex"}
_DETAILS = {"externalId", "name", "toolCalls", "toolCallId", "status", "usage", "metadata"}

# Each needs no optional column but that of its own name. Any other field of a session may need all.
_PLAIN = {
    *("__typename", "id", "title", "userId", "metadata", "createdAt", "updatedAt", "messageCount"),
    *("firstMessagePreview", "lastMessagePreview", "firstMessageAt", "lastMessageAt"),
    *("inputTokens", "outputTokens", "messages", "message", "roots", "summary", "entities"),
}


class Needs(NamedTuple):
    """The first five are the columns of a `Reading`."""

    text: bool = True
    details: bool = True
    payloads: bool = True
    links: bool = True
    session_columns: frozenset[str] | None = None
    version: bool = True
    """Then a page must be read after its session, or the version could cover what it lacks."""
    page_ends: bool = True
    """Whether more lies beyond a page."""
    similarity: bool = True


def needs_of(selected: Mapping[str, Set[str]]) -> Needs:
    """`selected` has the names of the fields, by their type's name."""
    columns = selected.get("Message", set()) - _ALWAYS_READ
    whole = bool(columns - _LINKS - _DETAILS - {"content"})
    of_session = selected.get("Session", set())
    return Needs(
        text=whole or "content" in columns,
        details=not columns.isdisjoint(_DETAILS),
        payloads=whole,
        links=whole or not columns.isdisjoint(_LINKS),
        session_columns=frozenset(map(to_snake_case, of_session)) if of_session <= _PLAIN else None,
        version="version" in of_session,
        page_ends=not {"hasNextPage", "hasPreviousPage"}.isdisjoint(selected.get("PageInfo", ())),
        similarity="similarity" in selected.get("SearchHit", ()),
    )
