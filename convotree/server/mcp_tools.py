"""The MCP tools. A class's docstring and fields are what the model reads about it.

Each runs a GraphQL document in this process, so roles, limits and errors are the API's own.
"""

from abc import abstractmethod
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from convotree.errors import BadInputError, NotFoundError
from convotree.operations.runtime import Access, Caller
from convotree.server import engine
from convotree.server.error_reports import ReportedError
from convotree.server.mcp_answers import ANSWER_BYTES, MESSAGE, Answer, heading, shown, to_seconds

SessionId = Annotated[str, Field(description="The conversation's id.")]
OnlyUser = Annotated[str | None, Field(description="Only this user's conversations.")]
Limit = Annotated[int, Field(ge=1, le=50, description="The most to return.")]

_HIT = "snippet message { id sessionId role name timestamp isActive }"
# A character takes at most four bytes, so a piece is never cut.
_PIECE_LENGTH = ANSWER_BYTES // 4


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
    access: ClassVar[Access] = Access.READ

    @abstractmethod
    async def run(self, caller: Caller) -> Answer: ...

    async def ask(self, caller: Caller, document: str, **more: object) -> Any:
        """The document's one root field. Its variables are the tool's arguments, and `more`."""
        executor = engine.prepare(caller, document, self.model_dump(mode="json") | more, None)
        response = await engine.execute(executor)
        if "errors" in response:
            raise ReportedError(response["errors"])
        [value] = response["data"].values()
        if value is None:
            raise NotFoundError("Nothing has this id. search and list_sessions give valid ones.")
        return value


class Remember(Tool):
    """Store a message, so that it can be found in later conversations. Use it for facts,
    preferences and decisions, each written to make sense by itself, or to record a turn."""

    access = Access.WRITE

    content: str = Field(min_length=1)
    """The text to keep."""
    session_id: str | None = None
    """The conversation to add it to, created if need be. By default, one that holds notes."""
    role: Literal["user", "assistant", "system"] = "user"
    """Who said it."""
    user_id: str | None = None
    """The user whom the conversation belongs to."""
    external_id: str | None = None
    """An id of your own. A repeated call with the same one stores nothing more."""

    async def run(self, caller: Caller) -> Answer:
        owner = caller.owner(self.user_id)
        notes = "notes" if owner is None else f"notes-{owner}"
        stored = await self.ask(
            caller,
            """mutation($session_id: ID!, $message: MessageInput!, $user_id: String) {
              addMessage(sessionId: $session_id, message: $message, userId: $user_id) {
                message_id: id session_id: sessionId
              }
            }""",
            session_id=notes if self.session_id is None else self.session_id,
            message={
                "role": self.role.upper(),
                "content": self.content,
                "externalId": self.external_id,
            },
        )
        return dict(stored)


class Search(Tool):
    """Find messages in all stored conversations, by meaning and by keyword, best first. Each hit
    has the passage that matched. Give its message_id to read_message for the whole text, or to
    read_conversation for what came before or after."""

    query: str = Field(min_length=1)
    """A question, a description, or exact words such as a name or an error code."""
    session_id: str | None = None
    """Only this conversation."""
    user_id: OnlyUser = None
    since: datetime | None = None
    """Only messages after this time, in ISO 8601."""
    until: datetime | None = None
    """Only messages before this time."""
    limit: Limit = 10

    async def run(self, caller: Caller) -> Answer:
        found = await self.ask(
            caller,
            f"""query(
              $query: String!, $session_id: ID, $user_id: String, $limit: Int!
              $since: DateTime, $until: DateTime
            ) {{
              searchMessages(
                query: $query, sessionId: $session_id, userId: $user_id, limit: $limit
                timestampAfter: $since, timestampBefore: $until
              ) {{ hits {{ {_HIT} }} unindexedCount warning }}
            }}""",
        )
        return {
            "hits": _hits(found["hits"]),
            "not_yet_searchable": found["unindexedCount"] or None,
            "warning": found["warning"],
        }


class GetContext(Tool):
    """Pick up a conversation, within a token budget: its latest turns, a summary of the earlier
    ones and, given a query, matching messages from all conversations of the same user."""

    session_id: SessionId
    query: str | None = None
    """What you are about to answer or work on."""
    max_tokens: int = Field(2000, ge=100, le=6000)
    """The budget for the text. The answer's JSON adds a little."""

    async def run(self, caller: Caller) -> Answer:
        session = await self.ask(
            caller,
            f"""query($session_id: ID!, $query: String, $max_tokens: Int!) {{
              session(id: $session_id) {{
                context(query: $query, maxTokens: $max_tokens) {{
                  summary recalled {{ {_HIT} }} messages {{ {MESSAGE} }}
                }}
              }}
            }}""",
        )
        context = session["context"]
        # With an id and a time each, many short messages would be several times the budget.
        turns = [
            {key: message[key] for key in ("role", "name", "text")}
            for message in map(shown, context["messages"])
        ]
        recalled = _hits(context["recalled"]) or None
        return {"summary": context["summary"], "recalled": recalled, "messages": turns}


class ReadConversation(Tool):
    """Read a conversation's messages, oldest first: the latest ones, or those next to a message.
    Long messages are cut, and read_message has the rest."""

    session_id: SessionId
    before_id: str | None = None
    """A message_id: read what led up to that message."""
    after_id: str | None = None
    """A message_id: read what followed that message."""
    limit: Limit = 20

    async def run(self, caller: Caller) -> Answer:
        if self.before_id and self.after_id:
            raise BadInputError("Give at most one of before_id and after_id.")
        window: dict[str, object] = {"first" if self.after_id else "last": self.limit}
        if anchor_id := self.before_id or self.after_id:
            document = "query($id: ID!) { message(id: $id) { cursor sessionId } }"
            anchor = await self.ask(caller, document, id=anchor_id)
            if anchor["sessionId"] != self.session_id:
                raise BadInputError("That message is in another conversation than session_id.")
            window |= {
                "through": anchor_id,
                "after" if self.after_id else "before": anchor["cursor"],
            }
        session = await self.ask(
            caller,
            f"""query(
              $session_id: ID!, $through: ID
              $first: Int, $after: String, $last: Int, $before: String
            ) {{
              session(id: $session_id) {{
                title
                messages(
                  throughId: $through, first: $first, after: $after, last: $last, before: $before
                ) {{ nodes {{ {MESSAGE} }} pageInfo {{ hasPreviousPage hasNextPage }} }}
              }}
            }}""",
            **window,
        )
        page = session["messages"]
        return {
            "title": session["title"],
            "messages": [shown(message) for message in page["nodes"]],
            "more_before": page["pageInfo"]["hasPreviousPage"],
            "more_after": page["pageInfo"]["hasNextPage"],
        }


class ReadMessage(Tool):
    """Read one message in full. A long one comes in pieces: call again with next_offset."""

    message_id: str
    """From search or read_conversation."""
    offset: int = Field(0, ge=0)
    """The character to start at."""

    async def run(self, caller: Caller) -> Answer:
        document = (
            f"query($message_id: ID!) {{ message(id: $message_id) {{ sessionId {MESSAGE} }} }}"
        )
        message = shown(await self.ask(caller, document))
        text, end = message["text"], self.offset + _PIECE_LENGTH
        piece = {"text": text[self.offset : end], "next_offset": end if end < len(text) else None}
        return message | piece


class ListSessions(Tool):
    """List conversations, the most recently changed first. To find one by what was said in it,
    use search."""

    user_id: OnlyUser = None
    title_contains: str | None = None
    """Only those with this text in their title."""
    limit: Limit = 20
    cursor: str | None = None
    """The next_cursor of the previous page."""

    async def run(self, caller: Caller) -> Answer:
        page = await self.ask(
            caller,
            """query($user_id: String, $title_contains: String, $limit: Int!, $cursor: String) {
              sessions(
                userId: $user_id, titleContains: $title_contains, first: $limit, after: $cursor
              ) {
                nodes {
                  session_id: id title user_id: userId updated: updatedAt messages: messageCount
                  opening: firstMessagePreview latest: lastMessagePreview
                }
                pageInfo { hasNextPage endCursor }
              }
            }""",
        )
        sessions = [node | {"updated": to_seconds(node["updated"])} for node in page["nodes"]]
        cursor = page["pageInfo"]["endCursor"] if page["pageInfo"]["hasNextPage"] else None
        return {"sessions": sessions, "next_cursor": cursor}


class Summarize(Tool):
    """Summarize a whole conversation, however long, and name its main entities and topics."""

    session_id: SessionId
    max_tokens: int = Field(500, ge=50, le=4000)
    """The summary's greatest length."""

    async def run(self, caller: Caller) -> Answer:
        summary = await self.ask(
            caller,
            """query($session_id: ID!, $max_tokens: Int!) {
              conversationSummary(sessionId: $session_id, maxTokens: $max_tokens) {
                summary messages: messageCount key_entities: keyEntities key_topics: keyTopics
              }
            }""",
        )
        return dict(summary)


def _hits(hits: list[Any]) -> list[Answer]:
    return [
        {
            **heading(hit["message"]),
            "snippet": hit["snippet"],
            "on_abandoned_branch": not hit["message"]["isActive"] or None,
        }
        for hit in hits
    ]


TOOLS: dict[str, type[Tool]] = {
    "remember": Remember,
    "search": Search,
    "get_context": GetContext,
    "read_conversation": ReadConversation,
    "read_message": ReadMessage,
    "list_sessions": ListSessions,
    "summarize": Summarize,
}
