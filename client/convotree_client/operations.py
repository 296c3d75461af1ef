"""Everything that the clients can do, each written once as the requests that it takes."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack
from uuid import uuid4

from convotree_client import inputs, wire
from convotree_client.exchange import Steps, exchange
from convotree_client.methods import Method
from convotree_client.records import (
    Branches,
    Context,
    Message,
    SearchResult,
    Session,
    SessionPage,
    Summary,
)

_READS = {"session", "sessions", "message", "searchMessages", "conversationSummary"}
_UNSAFE_TO_REPEAT = {
    "popMessage",  # It would take a second message.
    "clearSession",  # It would delete what others have written since.
    "forkSession",  # It would meet its own copy, and report a conflict.
    "conversationSummary",  # The first may still be running, on a paid model.
}


class Operations:
    retries: int

    @Method
    def add_message(
        self, session_id: str, message: inputs.NewMessage, **options: Unpack[inputs.AppendOptions]
    ) -> Steps[Message]:
        """Store a message as the new head. With `parent_id` or `as_root`, it starts a branch."""
        [added] = yield from self._add(session_id, [message], options)
        return added

    @Method
    def add_messages(
        self,
        session_id: str,
        messages: Iterable[inputs.NewMessage],
        **options: Unpack[inputs.AppendOptions],
    ) -> Steps[list[Message]]:
        """Store messages, each under the one before: all of them or none."""
        return self._add(session_id, messages, options)

    @Method
    def update_message(
        self, message_id: str, **patch: Unpack[inputs.MessagePatch]
    ) -> Steps[Message]:
        """Overwrite the given parts. `metadata` is merged in, and None removes one of its keys."""
        return self._call(Message, updateMessage={"id": message_id, "patch": patch})

    @Method
    def append_content(self, message_id: str, text: str, offset: int) -> Steps[int]:
        """Grow a streaming message whose length is `offset`. Returns the next offset."""
        piece = {"id": message_id, "text": text, "offset": offset}
        yield from self._select("id", appendContent=piece)
        return offset + len(text)

    @Method
    def delete_message(self, message_id: str, *, subtree: bool = False) -> Steps[int]:
        """Returns how many messages went: 0 if it was gone, perhaps by an earlier attempt."""
        return self._call(int, deleteMessage={"id": message_id, "subtree": subtree})

    @Method
    def pop_message(self, session_id: str) -> Steps[Message | None]:
        """Delete the head and return it. Not repeated when its answer is lost."""
        return self._call(Message, popMessage={"session_id": session_id})

    @Method
    def select_branch(self, message_id: str) -> Steps[Session]:
        """Make the branch through this message the active one."""
        return self._call(Session, selectBranch={"message_id": message_id})

    @Method
    def fork_session(self, message_id: str, new_session_id: str) -> Steps[Session]:
        """Copy the path to a message into a new session. Not repeated when its answer is lost."""
        ids = {"message_id": message_id, "new_session_id": new_session_id}
        return self._call(Session, forkSession=ids)

    @Method
    def upsert_session(
        self, session_id: str, **patch: Unpack[inputs.SessionPatch]
    ) -> Steps[Session]:
        """Create a session, or change the given parts. `metadata` is merged in."""
        return self._call(Session, upsertSession={"id": session_id, **patch})

    @Method
    def clear_session(self, session_id: str, *, keep_session: bool = False) -> Steps[int]:
        """Returns how many messages went. Not repeated when its answer is lost."""
        return self._call(int, clearSession={"id": session_id, "keep_session": keep_session})

    @Method
    def session(self, session_id: str) -> Steps[Session | None]:
        """The session, if it exists."""
        return self._call(Session, session={"id": session_id})

    @Method
    def sessions(self, **options: Unpack[inputs.SessionListOptions]) -> Steps[SessionPage]:
        """A page of sessions, by default the 100 that changed last."""
        selected = _page_of(Session, "hasNextPage endCursor")
        page = yield from self._select(selected, sessions=options)
        cursor = page["pageInfo"]["endCursor"] if page["pageInfo"]["hasNextPage"] else None
        return SessionPage(wire.decoded(list[Session], page["nodes"]), cursor)

    @Method
    def message(self, message_id: str) -> Steps[Message | None]:
        """The message, if it exists."""
        return self._call(Message, message={"id": message_id})

    @Method
    def messages(
        self,
        session_id: str,
        *,
        last: int | None = None,
        branches: Branches = "active",
        up_to_id: str | None = None,
        page_size: int = 500,
    ) -> Steps[list[Message]]:
        """The active branch, the path to `up_to_id`, or the whole tree; all of it or the `last`."""
        selected = _page_of(Message, "hasPreviousPage startCursor")
        window = {"branches": branches, "up_to_id": up_to_id}
        newest_first: list[Message] = []
        while True:
            size = page_size if last is None else min(page_size, last - len(newest_first))
            page = yield from self._select(
                selected, session={"id": session_id}, messages={**window, "last": size}
            )
            if page is None:
                return []
            newest_first += wire.decoded(list[Message], page["nodes"][::-1])
            has_more = page["nodes"] and page["pageInfo"]["hasPreviousPage"]
            if not has_more or len(newest_first) == last:
                return newest_first[::-1]
            window["before"] = page["pageInfo"]["startCursor"]
            if branches == "active":
                # Stay on this branch, even if another becomes the active one meanwhile.
                window["up_to_id"] = newest_first[-1].id

    @Method
    def search(self, query: str, **options: Unpack[inputs.SearchOptions]) -> Steps[SearchResult]:
        """The messages that match best, by meaning and by keyword."""
        return self._call(SearchResult, searchMessages={"query": query, **options})

    @Method
    def context(self, session_id: str, **options: Unpack[inputs.ContextOptions]) -> Steps[Context]:
        """What to send to a model next, within `max_tokens`. Empty for an absent session."""
        context = yield from self._call(Context, session={"id": session_id}, context=options)
        return context or Context([], [], None, [], 0)

    @Method
    def summarize(
        self, session_id: str, **options: Unpack[inputs.SummaryOptions]
    ) -> Steps[Summary | None]:
        """A summary of the active branch as it is now. Not repeated when its answer is lost."""
        return self._call(Summary, conversationSummary={"session_id": session_id, **options})

    @Method
    def execute(
        self, document: str, variables: Mapping[str, Any] | None = None, *, repeatable: bool = False
    ) -> Steps[dict[str, Any]]:
        """Run any GraphQL document and return its data. Say whether it may run twice."""
        return exchange(document, variables, retries=self.retries, repeatable=repeatable)

    def _add(
        self, session_id: str, messages: Iterable[inputs.NewMessage], options: inputs.AppendOptions
    ) -> Steps[list[Message]]:
        # Every attempt carries the same ids, by which the server knows a repeat.
        named = [
            {**message, "external_id": str(uuid4())}
            if message.get("external_id") is None
            else message
            for message in messages
        ]
        arguments = {"session_id": session_id, "messages": named, **options}
        return self._call(list[Message], addMessages=arguments)

    def _call[T](self, returns: type[T], **path: Mapping[str, object]) -> Steps[T]:
        value = yield from self._select(wire.selection(returns), **path)
        record: T = wire.decoded(returns, value)
        return record

    def _select(self, selected: str, **path: Mapping[str, object]) -> Steps[Any]:
        """Ask for fields within one another, each with its arguments, and return the innermost."""
        root = next(iter(path))
        request = wire.request("query" if root in _READS else "mutation", path, selected)
        value: Any = yield from exchange(
            *request, retries=self.retries, repeatable=root not in _UNSAFE_TO_REPEAT
        )
        for field in path:
            value = value and value[field]
        return value


def _page_of(node: type, page_info: str) -> str:
    return f"nodes {{ {wire.selection(node)} }} pageInfo {{ {page_info} }}"
