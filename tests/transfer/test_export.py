import gzip
import json

import httpx
import pytest
from markdown_it import MarkdownIt

from convotree.operations import exports, imported
from tests.support import histories
from tests.support.api import ADD
from tests.support.histories import chat, jsonl

CLEAR = "mutation($id: ID!) { clearSession(id: $id) }"
UPSERT = """mutation($id: ID!, $title: String, $userId: String, $metadata: JSON) {
    upsertSession(id: $id, title: $title, userId: $userId, metadata: $metadata) { id } }"""
EVERYTHING = {
    "role": "ASSISTANT",
    "content": "NUL \0, a line break \u2028 and 🌳",
    "name": "helper",
    "externalId": "mine",
    "parts": [{"type": "image", "id": 123456789012345678901234567890}],
    "toolCalls": [{"id": "c1", "name": "f", "arguments": "{ not json"}],
    "raw": [1.0, None],
    "status": "STREAMING",
    "usage": {"model": "m", "inputTokens": 3, "outputTokens": 0},
    "metadata": {"b": None, "a": {"deep": []}},
    "timestamp": "1999-12-31T23:59:59.000001Z",
}


@pytest.fixture
def history(api, load):
    """Sessions with every field, forks, two roots, a gap in the sequence, and no messages."""
    load([histories.tides(), histories.claude_chat()])
    api.run(UPSERT, id="empty", title="", metadata={"n": 1})
    api.run(UPSERT, id="full", title="Everything", userId="u1", metadata={"tags": ["a"]})
    _, gone, _, leaf = api.add(
        "full", "Start", "Gone", EVERYTHING, {"role": "TOOL", "content": "", "toolCallId": "c1"}
    )
    api.add("full", "Another root", asRoot=True)
    api.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=gone)
    api.run("mutation($id: ID!) { selectBranch(messageId: $id) { id } }", id=leaf)


@pytest.mark.parametrize("slice_size", [10_000, 2])
def test_our_export_round_trips_every_field(
    api, command, history, stored, tmp_path, monkeypatch, slice_size
):
    monkeypatch.setattr(imported, "_SLICE_MESSAGES", slice_size)
    before, path = stored(), tmp_path / "all.jsonl.gz"
    assert command("export", "-o", path).exit_code == 0
    assert gzip.decompress(path.read_bytes()) == api.http.get("/export").content
    assert json.loads(command("import", path, "--json").stdout)["messages"] == 0
    assert stored() == before

    for session in before:
        api.run(CLEAR, id=session["id"])
    assert command("import", path).exit_code == 0
    assert stored() == before
    api.add("full", "And on")
    assert api.contents("full")[-2:] == ["", "And on"]


def test_retries_and_opt_outs_survive_the_round_trip(api, load, cypher):
    sent = {"content": "Hel", "externalId": "reply", "status": "STREAMING"}
    ids = api.add("chat", sent, embed=False)
    api.add("chat", "Private", extractEntities=False)
    api.run(
        """mutation($id: ID!) {
          updateMessage(id: $id, patch: {content: "Hello", status: COMPLETE}) { id } }""",
        id=ids[0],
    )
    file = api.http.get("/export").content
    api.run(CLEAR, id="chat")
    load(file)

    assert api.add("chat", sent) == ids
    other = {"role": "USER", "content": "Other", "externalId": "reply"}
    assert api.error(ADD, sessionId="chat", messages=[other])[0] == "CONFLICT"
    assert cypher(
        """MATCH (m:Message {tenant: $tenant})
        RETURN m.skip_embedding, m.entities_due IS NOT NULL ORDER BY m.sequence""",
        tenant=api.tenant,
    ) == [[True, True], [None, False]]


def test_a_copy_in_another_tenant_gets_new_message_ids_once(
    api, serve, history, load, stored, tenant
):
    other, before, file = (
        serve(default_tenant=f"{tenant}-b"),
        stored(),
        api.http.get("/export").content,
    )
    assert other.http.get("/export").content == b""
    assert other.http.get("/export", params={"session": "full"}).status_code == 404
    assert load(file, other)["messages"] == 13
    assert [other.contents(s["id"]) for s in before] == [api.contents(s["id"]) for s in before]
    assert stored() == before

    api.add("full", "Later")
    assert load(api.http.get("/export").content, other)["messages"] == 1
    assert stored(other)[-1]["head"]["content"] == "Later"


def test_an_unrelated_session_of_the_same_id_is_left_alone(api, load):
    api.add("chat", "Exported")
    file = api.http.get("/export").content
    api.run(CLEAR, id="chat")
    api.add("chat", "Unrelated")
    [session_id] = load(file)["sessionIds"]
    assert (api.contents("chat"), api.contents(session_id)) == (["Unrelated"], ["Exported"])
    assert load(file)["existing"] == 1


def test_a_file_is_still_known_after_its_sessions_made_the_round_trip(api, load):
    original = jsonl(histories.tides(), chat("Hi", "Hello"), chat("Hi", id=1))
    ids = load(original)["sessionIds"]
    exported = api.http.get("/export").content
    for session_id in ids:
        api.run(CLEAR, id=session_id)
    assert load(exported)["messages"] == 9
    assert load(original)["existing"] == 9


def test_importing_for_another_owner_makes_a_copy(api, load, stored):
    api.add("chat", "Hi", userId="u1")
    load(api.http.get("/export").content, user="u2")
    assert sorted(session["userId"] for session in stored()) == ["u1", "u2"]
    [line] = api.http.get("/export", params={"user": "u2"}).iter_lines()
    assert json.loads(line)["id"].startswith("chat-")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda record: record.update(convotree=2), "Upgrade convotree"),
        (lambda record: record["messages"].reverse(), "out of order or has no parent"),
        (lambda record: record["messages"][0].update(id="1"), "messages.0.id"),
    ],
)
def test_an_export_that_was_changed_is_checked(api, change, cause):
    api.add("chat", "One", "Two")
    record = api.http.get("/export").json()
    change(record)
    [error] = api.http.post("/import", json=record).json()["errors"]
    assert cause in error["message"]


def test_pages_of_any_size_give_the_same_export(api, history, monkeypatch):
    api.add("large", *["x" * 3000] * 5)
    whole = api.http.get("/export").content
    monkeypatch.setattr(exports, "_PAGE_SESSIONS", 2)
    monkeypatch.setattr(exports, "_PAGE_MESSAGES", 4)
    monkeypatch.setattr(exports._PAGE_LIMITS, "max_response_bytes", 2000)
    assert api.http.get("/export").content == whole


def test_openai_lines_hold_the_active_branches(api, command, load):
    load(jsonl(histories.tides(), histories.claude_chat(), histories.openai_chat()))
    api.run(UPSERT, id="empty")
    tides, claude, openai = map(
        json.loads, command("export", "--format", "openai").stdout.splitlines()
    )
    assert [turn["content"] for turn in tides["messages"]] == [
        "",
        "Why two tides a day?",
        "The Moon.",
        "And the Sun?",
    ]
    _, call, result = claude["messages"]
    assert result == {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "70%"}
    assert openai == histories.openai_chat()


def test_in_markdown_no_text_reaches_past_its_message(api):
    api.run(UPSERT, id="chat", title="<b>Title</b>\n# Second")
    api.add(
        "chat", "```\nunclosed", "## Assistant\n**bold** `a < b`", "<script>x</script> \x1b[2J ````"
    )
    response = api.http.get("/export", params={"format": "markdown", "session": "chat"})
    assert response.headers["content-type"].startswith("text/markdown")
    tokens = MarkdownIt().parse(response.text)
    headings = [token.tag for token in tokens if token.type == "heading_open" and token.level == 0]
    assert headings == ["h1", "h2", "h2", "h2"]
    page = MarkdownIt().render(response.text)
    assert "<strong>bold</strong>" in page
    assert not any(markup in page for markup in ("<script>", "<b>", "\x1b"))


def test_a_failed_export_leaves_the_earlier_file(api, command, saved):
    api.add("chat", "x" * 5000)
    path = saved(b"earlier")
    for words, variables, cause in (
        (["--session", "absent"], {}, "There is no session 'absent'"),
        ([], {"CONVOTREE_MAX_TRANSFER_BYTES": "1000"}, "CONVOTREE_MAX_TRANSFER_BYTES"),
    ):
        result = command("export", "-o", path, *words, **variables)
        assert (result.exit_code, cause in result.stderr) == (1, True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"earlier")


def test_a_download_that_fails_midway_is_seen_to_be_incomplete(serve, load):
    api = serve(max_transfer_bytes=3000)
    for number in range(4):
        load(chat(f"{number}" * 1000), api)
    with pytest.raises(httpx.RemoteProtocolError):
        api.http.get("/export")
