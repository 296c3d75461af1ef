"""/mcp, through the official SDK's client."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from convotree.server.mcp_answers import ANSWER_BYTES
from convotree.server.mcp_tools import TOOLS
from tests.support.mcp_client import ToolError, call_tool, connected

RPC = {"Accept": "application/json, text/event-stream"}


def texts(answer):
    return [message["text"] for message in answer["messages"]]


def refusal(api, tool, /, **arguments):
    with pytest.raises(ToolError) as failure:
        call_tool(api, tool, **arguments)
    return f"{failure.value.code}: {failure.value.message}"


def rpc(tool, **arguments):
    call = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_tools_are_described_and_called_in_both_eras_of_the_protocol(api, mode):
    async def use(client):
        await client.call_tool("remember", {"content": "I take no sugar."})
        return (await client.list_tools()).tools

    tools = connected(api, use, mode)

    assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["remember"]
    assert len(tools) == 7
    for tool in tools:
        assert tool.description
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())
    assert api.contents("notes") == ["I take no sugar."]


def test_any_worker_answers_a_call_with_no_handshake(serve):
    for worker in (serve(), serve()):
        response = worker.http.post("/mcp", json=rpc("remember", content="a"), headers=RPC)
        assert "mcp-session-id" not in response.headers

    assert worker.contents("notes") == ["a", "a"]


def test_remembering_can_be_repeated_and_keeps_users_notes_apart(api):
    note = {"content": "Noted.", "role": "assistant", "user_id": "u", "external_id": "1"}
    stored = call_tool(api, "remember", **note)

    assert call_tool(api, "remember", **note) == stored
    message = call_tool(api, "read_message", message_id=stored["message_id"])
    assert (message["session_id"], message["role"]) == ("notes-u", "assistant")
    assert api.contents("notes-u") == ["Noted."]


def test_a_conversation_is_read_from_its_end_or_around_any_message(api):
    ids = api.add("s", *"abcde")
    call = {"id": "1", "name": "look", "arguments": '{"at": 1}'}
    api.add("s", {"role": "ASSISTANT", "content": "x", "toolCalls": [call]}, parentId=ids[1])

    def read(**arguments):
        answer = call_tool(api, "read_conversation", session_id="s", **arguments)
        return answer["more_before"], texts(answer), answer["more_after"]

    assert read(limit=2) == (True, ["b", 'x\n[calls look({"at": 1})]'], False)
    assert read(before_id=ids[3]) == (False, ["a", "b", "c"], True)
    assert read(after_id=ids[2], limit=1) == (True, ["d"], True)
    assert api.contents("s") == ["a", "b", "x"]


def test_sessions_are_listed_in_pages(api):
    for name in "abc":
        api.add(name, "hello", "bye", userId="other" if name == "b" else "u")

    first = call_tool(api, "list_sessions", user_id="u", limit=1)
    second = call_tool(api, "list_sessions", user_id="u", cursor=first["next_cursor"])

    assert first["sessions"][0].pop("updated").endswith("Z")
    assert first["sessions"] == [
        {"session_id": "c", "user_id": "u", "messages": 2, "opening": "hello", "latest": "bye"}
    ]
    assert [session["session_id"] for session in second["sessions"]] == ["a"]
    assert "next_cursor" not in second


def test_long_texts_share_the_answer_and_can_be_read_whole(api):
    long = "".join(f"{number}木" for number in range(4000))
    _, long_id, _ = api.add("s", "short", long, "x" * 500_000)

    short, *cut = texts(call_tool(api, "read_conversation", session_id="s"))

    assert short == "short"
    assert all(abs(len(text.encode()) - ANSWER_BYTES / 2) < 50 for text in cut)
    read, _, note = cut[0].partition("…")
    assert note == f" [cut at character {len(read)} of {len(long)}]"
    offset = len(read)
    while offset:
        piece = call_tool(api, "read_message", message_id=long_id, offset=offset)
        read, offset = read + piece["text"], piece.get("next_offset")
    assert read == long


def test_mistakes_are_explained_to_the_model_without_its_text(api):
    [elsewhere] = api.add("other", "a")
    api.add("s", "a")

    wrong = refusal(api, "remember", content=["private"], sesion_id="s")
    assert wrong.startswith("BAD_INPUT: content: Input should be a valid string. sesion_id: Extra")
    assert "private" not in wrong
    assert "less than or equal to 50" in refusal(api, "list_sessions", limit=51)
    assert "not a cursor" in refusal(api, "list_sessions", cursor="x")
    assert refusal(api, "read_conversation", session_id="absent").startswith("NOT_FOUND")
    assert "another conv" in refusal(api, "read_conversation", session_id="s", after_id=elsewhere)
    assert "at most one" in refusal(
        api, "read_conversation", session_id="s", after_id="a", before_id="b"
    )
    unknown = api.http.post("/mcp", json=rpc("forget"), headers=RPC).json()
    assert "There are: remember, search" in unknown["error"]["message"]


def test_malformed_requests_are_refused_and_not_logged(api, caplog):
    half = json.dumps(rpc("remember", content="private \ud83c"))
    deep = json.dumps(rpc("remember", content="private")).replace("1", "[" * 100_000, 1)
    for body in ('{"private', b"private\xff", '["private"]', half, deep):
        headers = {**RPC, "Content-Type": "application/json"}
        response = api.http.post("/mcp", content=body, headers=headers)
        assert response.status_code == 400 or response.json()["result"]["isError"], response.text

    assert api.http.get("/mcp", headers=RPC).status_code == 405
    assert api.contents("notes") is None
    assert "private" not in caplog.text


def test_the_limits_hold(serve):
    api = serve(max_message_bytes=100, max_request_bytes=2000)
    too_large = rpc("remember", content="x" * 2000)

    assert "CONVOTREE_MAX_MESSAGE_BYTES" in refusal(api, "remember", content="x" * 101)
    announced = api.http.post("/mcp", json=too_large, headers=RPC)
    assert announced.status_code == 413
    assert "CONVOTREE_MAX_REQUEST_BYTES" in announced.text
    chunked = api.http.post("/mcp", content=iter([json.dumps(too_large).encode()]), headers=RPC)
    assert chunked.status_code == 413


@pytest.mark.parametrize(
    "broken", ["convotree.store.pages.with_sessions", "convotree.server.mcp_tools.shown"]
)
def test_an_unexpected_error_is_masked_in_the_answer_and_the_log(api, broken, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("private")

    api.add("s", "a")
    monkeypatch.setattr(broken, fail)

    masked = refusal(api, "read_conversation", session_id="s")

    assert masked.startswith("INTERNAL")
    assert "RuntimeError" in caplog.text
    assert "private" not in masked + caplog.text


def test_a_call_needs_a_credential_and_gets_its_role(api, keys):
    api.add("s", "a")
    reader = keys.client(api, "read")

    assert api.http.post("/mcp", json=rpc("list_sessions"), headers=RPC).status_code == 401
    offered = connected(reader, lambda client: client.list_tools()).tools
    assert {tool.name for tool in offered} == TOOLS.keys() - {"remember"}
    assert refusal(reader, "remember", content="b").startswith("FORBIDDEN")
    assert texts(call_tool(reader, "read_conversation", session_id="s")) == ["a"]
    keys.revoke(api, reader.key)
    assert reader.http.post("/mcp", json=rpc("list_sessions"), headers=RPC).status_code == 401


def test_concurrent_callers_each_see_only_their_own(api, keys):
    scopes = [(api.tenant, "ann"), (api.tenant, "bob"), (f"{api.tenant}-other", "ann")]
    callers = [keys.client(api, user=user, tenant=tenant) for tenant, user in scopes]

    def note_and_list(caller):
        call_tool(caller, "remember", content=f"from {callers.index(caller)}")
        return [session["latest"] for session in call_tool(caller, "list_sessions")["sessions"]]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(note_and_list, callers)) == [["from 0"], ["from 1"], ["from 2"]]
    assert refusal(callers[1], "read_conversation", session_id="notes-ann").startswith("NOT_FOUND")
    assert refusal(callers[1], "remember", content="x", user_id="ann").startswith("FORBIDDEN")


def test_a_page_from_another_site_is_refused(api):
    headers = {**RPC, "Origin": "https://elsewhere.example"}

    assert api.http.post("/mcp", json=rpc("list_sessions"), headers=headers).status_code == 403


def test_the_server_starts_without_importing_the_sdk():
    code = "import sys, convotree; convotree.create_app; print('mcp' in sys.modules)"
    root = Path(__file__).parents[2]

    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "False\n"
