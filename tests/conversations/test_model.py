"""Random edits through the API agree with a plain model, on every field and every page."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.conversations.model import ModelSession, merge

OWN_FIELDS = """id externalId sessionId role name content parts toolCalls { id name arguments }
  toolCallId raw status usage { model inputTokens outputTokens } metadata timestamp sequence"""
SESSION = f"""query($id: ID!) {{ session(id: $id) {{
  id title userId metadata messageCount firstMessagePreview lastMessagePreview firstMessageAt
  lastMessageAt inputTokens outputTokens head {{ id }} roots(first: 100) {{ id }}
  messages(branches: ALL) {{ totalCount nodes {{
    {OWN_FIELDS} isActive parentId parent {{ id }} session {{ id }} children(first: 100) {{ id }}
    next {{ id }} ancestors(last: 3) {{ id }} siblings(first: 2) {{ id }} siblingCount siblingIndex
  }} }}
}} }}"""
PAGE = """query($id: ID!, $first: Int, $after: String, $last: Int, $before: String,
  $branches: Branches! = ACTIVE, $upToId: ID, $throughId: ID, $timestampAfter: DateTime) {
  session(id: $id) {
    messages(first: $first, after: $after, last: $last, before: $before, branches: $branches,
      upToId: $upToId, throughId: $throughId, timestampAfter: $timestampAfter) {
      totalCount edges { cursor node { id cursor } }
      pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
    }
  }
}"""
ADD = f"""mutation($id: ID!, $messages: [MessageInput!]!, $parentId: ID,
  $asRoot: Boolean! = false) {{
  addMessages(sessionId: $id, messages: $messages, parentId: $parentId, asRoot: $asRoot) {{
    {OWN_FIELDS} parentId isActive
  }}
}}"""

texts = st.sampled_from(["", " \n", "hi", "🌳" * 120, "a\0b"]) | st.text(max_size=5)
objects = st.dictionaries(st.sampled_from("abc"), st.none() | st.integers() | texts, max_size=2)
times = st.sampled_from([f"2020-01-0{day}T00:00:00.{day}00000Z" for day in (1, 2, 3)])
counts = st.none() | st.integers(0, 2**31 - 1)
editable = {
    "content": texts,
    "parts": st.lists(objects, max_size=2),
    "toolCalls": st.lists(
        st.fixed_dictionaries(dict.fromkeys(["id", "name", "arguments"], texts)), max_size=2
    ),
    "raw": st.sampled_from([0, False, "", [], {"n": 10**30}]),
    "status": st.sampled_from(["STREAMING", "COMPLETE", "INTERRUPTED"]),
    "usage": st.fixed_dictionaries({"model": texts, "inputTokens": counts, "outputTokens": counts}),
    "metadata": objects,
}
inputs = st.fixed_dictionaries(
    {"role": st.sampled_from(["USER", "ASSISTANT", "SYSTEM", "TOOL"])},
    optional={**editable, "name": texts, "toolCallId": texts, "timestamp": times},
)
picks = st.integers(0, 999)


class Conversations(RuleBasedStateMachine):
    runs = 0

    def __init__(self, api):
        super().__init__()
        Conversations.runs += 1
        self.api = api
        self.names = (f"{Conversations.runs}-{n}" for n in range(10_000))
        self.model = ModelSession(next(self.names))

    def pick(self, number):
        ids = list(self.model.messages)
        return ids[number % len(ids)]

    def has_messages(self):
        return bool(self.model.messages)

    def store(self, messages, parent_id, **placement):
        messages = [
            {**m, "externalId": next(self.names)} if i % 2 else m for i, m in enumerate(messages)
        ]
        added = self.api.run(ADD, id=self.model.id, messages=messages, **placement)
        for given, got in zip(messages, added, strict=True):
            expected = self.model.add(given, parent_id, got["id"], got["timestamp"])
            assert got == {**expected, "isActive": True}
            parent_id = got["id"]

    @initialize(messages=st.lists(inputs, min_size=3, max_size=5))
    def start(self, messages):
        self.store(messages, None)

    @rule(messages=st.lists(inputs, min_size=1, max_size=3))
    def add(self, messages):
        self.store(messages, self.model.head)

    @precondition(has_messages)
    @rule(messages=st.lists(inputs, min_size=1, max_size=3), number=picks)
    def branch(self, messages, number):
        self.store(messages, self.pick(number), parentId=self.pick(number))

    @rule(message=inputs)
    def add_root(self, message):
        self.store([message], None, asRoot=True)

    @rule(pieces=st.lists(texts.filter(bool), max_size=3))
    def stream(self, pieces):
        self.store([{"role": "ASSISTANT", "status": "STREAMING"}], self.model.head)
        message = self.model.messages[self.model.head]
        for piece in pieces:
            offset = len(message["content"])
            message["content"] += piece
            for _ in ("sent", "sent again"):
                grown = self.api.run(
                    """mutation($id: ID!, $text: String!, $offset: Int!) {
                      appendContent(id: $id, text: $text, offset: $offset) { content } }""",
                    id=message["id"],
                    text=piece,
                    offset=offset,
                )
                assert grown == {"content": message["content"]}

    @precondition(has_messages)
    @rule(number=picks)
    def select(self, number):
        message_id = self.pick(number)
        self.model.head = self.model.newest_leaf(message_id)
        document = "mutation($id: ID!) { selectBranch(messageId: $id) { head { id } } }"
        assert self.api.run(document, id=message_id) == {"head": {"id": self.model.head}}

    @precondition(has_messages)
    @rule(number=picks, patch=st.fixed_dictionaries({}, optional=editable))
    def update(self, number, patch):
        message = self.model.messages[self.pick(number)]
        message.update(patch, metadata=merge(message["metadata"], patch.get("metadata", {})))
        document = f"""mutation($id: ID!, $patch: MessagePatch!) {{
          updateMessage(id: $id, patch: $patch) {{ {OWN_FIELDS} parentId }} }}"""
        assert self.api.run(document, id=message["id"], patch=patch) == message

    @rule(
        patch=st.fixed_dictionaries(
            {},
            optional={"title": st.none() | texts, "metadata": objects, "userId": st.just("owner")},
        )
    )
    def upsert(self, patch):
        self.api.run(
            """mutation($id: ID!, $title: String, $metadata: JSON, $userId: String) {
              upsertSession(id: $id, title: $title, metadata: $metadata, userId: $userId) { id }
            }""",
            id=self.model.id,
            **patch,
        )
        own = self.model.own
        own.update(patch, metadata=merge(own["metadata"], patch.get("metadata", {})))
        self.model.exists = True

    @precondition(has_messages)
    @rule(number=picks)
    def fork(self, number):
        message_id, name = self.pick(number), next(self.names)
        copies = self.api.run(
            """mutation($id: ID!, $name: ID!) { forkSession(messageId: $id, newSessionId: $name) {
              messages(last: 1000) { nodes { id } } } }""",
            id=message_id,
            name=name,
        )
        self.agrees()
        ids = [node["id"] for node in copies["messages"]["nodes"]]
        self.model = self.model.fork(message_id, name, ids)

    @rule()
    def pop(self):
        head = self.model.head
        popped = self.api.run(
            "mutation($id: ID!) { popMessage(sessionId: $id) { id } }", id=self.model.id
        )
        assert popped == (head and {"id": head})
        if head:
            self.model.delete(head, subtree=False)

    @precondition(has_messages)
    @rule(number=picks, subtree=st.booleans())
    def delete(self, number, subtree):
        message_id = self.pick(number)
        document = "mutation($id: ID!, $all: Boolean!) { deleteMessage(id: $id, subtree: $all) }"
        gone = self.model.delete(message_id, subtree)
        assert self.api.run(document, id=message_id, all=subtree) == gone
        assert self.api.run(document, id=message_id, all=subtree) == 0

    @precondition(lambda self: len(self.model.messages) > 6)
    @rule(keep=st.booleans())
    def clear(self, keep):
        document = (
            "mutation($id: ID!, $keep: Boolean!) { clearSession(id: $id, keepSession: $keep) }"
        )
        assert self.api.run(document, id=self.model.id, keep=keep) == len(self.model.messages)
        self.model = self.model.cleared(keep)

    @precondition(has_messages)
    @rule(
        view=st.sampled_from(["ACTIVE", "ALL", "upToId", "throughId"]),
        number=picks,
        size=st.integers(1, 4),
        since=st.none() | times,
    )
    def page_both_ways(self, view, number, size, since):
        target = self.pick(number)
        arguments = {view: target} if view.endswith("Id") else {"branches": view}
        expected = [
            message_id
            for message_id in self.model.view(view, target)
            if since is None or self.model.messages[message_id]["timestamp"] > since
        ]

        def read(start, stop, **paging):
            found = self.api.run(
                PAGE, id=self.model.id, timestampAfter=since, **arguments, **paging
            )
            edges, info = found["messages"]["edges"], found["messages"]["pageInfo"]
            cursors = [edge["cursor"] for edge in edges] or [None]
            assert [edge["node"]["id"] for edge in edges] == expected[start:stop]
            assert all(edge["cursor"] == edge["node"]["cursor"] for edge in edges)
            assert found["messages"]["totalCount"] == len(expected)
            assert info == {
                "hasPreviousPage": start > 0,
                "hasNextPage": stop < len(expected),
                "startCursor": cursors[0],
                "endCursor": cursors[-1],
            }
            return info

        after = before = None
        for start in range(0, len(expected) or 1, size):
            after = read(start, start + size, first=size, after=after)["endCursor"]
            stop = len(expected) - start
            before = read(max(stop - size, 0), stop, last=size, before=before)["startCursor"]

    @invariant()
    def agrees(self):
        assert self.api.run(SESSION, id=self.model.id) == self.model.as_read()


def test_random_edits_agree_with_a_plain_model(api):
    run_state_machine_as_test(
        lambda: Conversations(api), settings=settings(max_examples=25, stateful_step_count=30)
    )
    assert api.damage() == []
