"""convotree-client against a real server."""

import importlib.metadata
import inspect
import pickle
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from pathlib import Path
from typing import get_type_hints

import convotree_client
import pytest
from convotree_client import (
    AsyncClient,
    Client,
    ConflictError,
    ConvotreeError,
    NotFoundError,
    SearchResult,
    ToolCall,
    Usage,
    inputs,
)


@pytest.fixture
def client(api):
    with Client(api.url) as client:
        yield client


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def contents(messages):
    return [message.content for message in messages]


def test_every_part_of_a_message_comes_back_as_it_was_sent(api, connect):
    # Keys that the client translates elsewhere stay as they are within the caller's own JSON.
    own = {"snake_case": [10**30, 0.1, None], "role": "user", "status": {"order_by": "é🌳"}}
    message = {
        "role": "assistant",
        "content": 'a "quote" and %s',
        "name": "planner",
        "parts": [own],
        "tool_calls": [ToolCall("call_1", "look_up", '{"a": 1}')],
        "tool_call_id": "call_0",
        "raw": own,
        "status": "interrupted",
        "usage": Usage("a-model", 3, 4),
        "metadata": own,
        "timestamp": datetime(2024, 5, 1, 12, 0, 0, 123456, timezone(timedelta(hours=2))),
        "external_id": "mine",
    }
    assert message.keys() == inputs.NewMessage.__annotations__.keys()

    with connect(api.url) as client:
        added = client.add_message("s", message, user_id="u", embed=False, extract_entities=False)

        assert {name: getattr(added, name) for name in message} == message
        assert client.message(added.id) == added
        assert client.messages("s") == [added]


def test_branches_are_made_read_selected_and_forked(client):
    question, first = client.add_messages("s", said("question", "first"))
    second = client.add_message("s", *said("second"), parent_external_id=question.external_id)
    client.add_message("s", *said("third"), parent_id=question.id, expected_head_id=second.id)
    client.add_message("s", *said("reworded"), as_root=True)

    assert contents(client.messages("s")) == ["reworded"]
    assert contents(client.messages("s", up_to_id=second.id)) == ["question", "second"]
    assert len(client.messages("s", branches="all", page_size=2)) == 5
    assert client.select_branch(first.id).last_message_preview == "first"
    assert client.fork_session(second.id, "copy").message_count == 2
    assert client.pop_message("s").id == first.id
    assert client.delete_message(question.id, subtree=True) == 3
    assert client.clear_session("copy", keep_session=True) == 2
    assert client.session("copy").message_count == 0


def test_messages_are_read_across_pages(api, connect):
    texts = [str(number) for number in range(7)]
    with connect(api.url) as client:
        client.add_messages("s", said(*texts))
        for last, branches in product((None, 0, 3, 4, 8), ("active", "all")):
            found = client.messages("s", last=last, branches=branches, page_size=3)
            assert contents(found) == (texts if last is None else texts[max(7 - last, 0) :])


def test_a_read_of_several_pages_stays_on_its_branch(api):
    api.add("s", "a", "b", "c", "d")
    hooks = {"response": [lambda _: api.add("s", "another root", asRoot=True)]}
    with Client(api.url, event_hooks=hooks) as client:
        assert contents(client.messages("s", page_size=2)) == ["a", "b", "c", "d"]


def test_sessions_are_described_filtered_and_paged(client):
    for name in "abc":
        client.upsert_session(f"p-{name}", title="Trip", user_id="u", metadata={"top_n": 1, "x": 2})
    changed = client.upsert_session("p-c", title=None, metadata={"x": None})
    assert (changed.title, changed.user_id, changed.metadata) == (None, "u", {"top_n": 1})

    options = {
        "prefix": "p-",
        "user_id": "u",
        "title_contains": "trip",
        "updated_after": datetime(2020, 1, 1, tzinfo=UTC),
        "updated_before": datetime(2200, 1, 1, tzinfo=UTC),
        "metadata_filter": {"top_n": {"$gte": 1}},
        "order_by": "created_at",
        "order_dir": "asc",
        "first": 1,
    }
    first = client.sessions(**options, after=None)
    second = client.sessions(**options, after=first.next_cursor)

    assert [session.id for session in first.sessions + second.sessions] == ["p-a", "p-b"]
    assert second.next_cursor is None
    assert len(client.sessions().sessions) == 3


def test_a_message_is_streamed_and_patched(client):
    reply = client.add_message("s", {"role": "assistant", "status": "streaming", "raw": [1]})
    offset = client.append_content(reply.id, "🌳 grows", 0)
    client.append_content(reply.id, " tall", offset)
    done = client.update_message(reply.id, status="complete", raw=None, metadata={"vote": 1})

    assert (done.content, done.status, done.raw) == ("🌳 grows tall", "complete", None)
    assert done.metadata == {"vote": 1}


def test_what_is_absent_is_none_or_empty(client):
    assert client.session("absent") is client.message("absent") is None
    assert client.pop_message("absent") is None
    assert client.messages("absent") == client.add_messages("absent", []) == []
    assert client.delete_message("absent") == client.clear_session("absent") == 0


def test_failures_carry_the_servers_code_and_words(client):
    client.add_message("s", {"role": "user", "content": "a", "external_id": "1"})

    with pytest.raises(ConflictError, match="CONFLICT: A different message") as conflict:
        client.add_message("s", {"role": "user", "content": "b", "external_id": "1"})
    with pytest.raises(NotFoundError):
        client.select_branch("absent")
    with pytest.raises(ConvotreeError, match=r"BAD_INPUT: .*Role"):
        client.add_message("s", {"role": "robot"})
    with pytest.raises(ConvotreeError, match=r"LIMIT_EXCEEDED: .*CONVOTREE_MAX_PAGE_SIZE"):
        client.sessions(first=5000)
    with pytest.raises(TypeError, match="'parent'"):
        client.add_message("s", {"role": "user"}, parent="x")
    assert pickle.loads(pickle.dumps(conflict.value)).code == "CONFLICT"
    assert client.execute("query($id: ID!) { session(id: $id) { messageCount } }", {"id": "s"}) == {
        "session": {"messageCount": 1}
    }


def test_the_address_and_key_come_from_the_environment(serve, monkeypatch):
    key = "a-long-key-for-this-test-0123456789"
    monkeypatch.setenv("CONVOTREE_URL", f"{serve(api_key=key).url}/graphql/")
    monkeypatch.setenv("CONVOTREE_API_KEY", key)

    with Client() as client:
        assert client.session("s") is None
    with Client(key="wrong") as client, pytest.raises(ConvotreeError, match="UNAUTHENTICATED"):
        client.session("s")
    with pytest.raises(ValueError, match="http://"):
        Client("localhost:8000")


def test_methods_are_plain_functions_with_their_own_signatures():
    assert inspect.iscoroutinefunction(AsyncClient.search)
    assert not inspect.iscoroutinefunction(Client.search)
    assert list(inspect.signature(Client.search).parameters) == ["self", "query", "options"]
    for method in (Client.search, AsyncClient.search):
        assert inspect.signature(method).return_annotation is SearchResult
        assert get_type_hints(method)["return"] is SearchResult


def test_the_wheel_is_typed_and_needs_nothing_but_httpx(tmp_path):
    source = Path(convotree_client.__file__).parents[1]
    shutil.copytree(source, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")

    [distribution] = importlib.metadata.distributions(path=[str(wheel)])
    assert [name[:5] for name in distribution.requires if "extra" not in name] == ["httpx"]
    assert "py.typed" in [file.name for file in distribution.files]
    use = "import sys, convotree_client; print(convotree_client.__file__, *sys.modules)"
    home, *loaded = subprocess.check_output(
        [sys.executable, "-c", use], env={"PYTHONPATH": str(wheel)}, text=True
    ).split()
    assert home.startswith(str(wheel))
    assert not {"convotree", "agents", "openai", "pydantic"} & set(loaded)
