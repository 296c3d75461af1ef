import json
from itertools import count

import pytest

MESSAGE = """id externalId parentId sequence role name content parts toolCalls { id name arguments }
    toolCallId raw status usage { model inputTokens outputTokens } metadata timestamp isActive"""
SESSIONS = f"""{{ sessions(orderBy: CREATED_AT, orderDir: ASC) {{ nodes {{
    id title userId metadata createdAt updatedAt messageCount inputTokens outputTokens
    firstMessagePreview lastMessagePreview firstMessageAt lastMessageAt head {{ id content }}
    messages(branches: ALL) {{ nodes {{ {MESSAGE} }} }}
}} }} }}"""


@pytest.fixture
def saved(tmp_path):
    """Writes bytes, or a value as JSON, to a new file."""
    numbers = count(1)

    def save(content, name=None):
        path = tmp_path / (name or f"file-{next(numbers)}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return save


@pytest.fixture
def load(api):
    """Imports bytes, or a value as JSON, over HTTP, and checks that nothing was rejected."""

    def post(content, into=api, **query):
        body = content if isinstance(content, bytes) else json.dumps(content)
        outcome = into.http.post("/import", content=body, params=query).json()
        assert outcome["errors"] == []
        return outcome

    return post


@pytest.fixture
def stored(api):
    """Every field of every session, after a check for damage."""

    def read(server=api):
        assert server.damage() == []
        nodes = server.run(SESSIONS)["nodes"]
        return [session | {"messages": session["messages"]["nodes"]} for session in nodes]

    return read
