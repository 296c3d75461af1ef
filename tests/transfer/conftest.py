import json
from itertools import count

import pytest

from tests.support.sessions import sessions_of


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
    return lambda server=api: sessions_of(server)
