"""Odd input comes back as it was sent. Bad input is refused, by name, and leaves nothing."""

import json

import pytest

from convotree.store import sessions
from tests.support.api import ADD

SECRET = "the-secret-text"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    "content",
    ["", "🌳👩‍👩‍👧", "a\0b", "'}) DETACH DELETE (n) // $tenant \\u0041", "é" * 2_500_000],
    ids=["empty", "emoji", "NUL", "Cypher", "5 MB"],
)
def test_text_round_trips(api, content):
    session_id = content[:50] or "s"
    api.add(session_id, content)
    assert api.contents(session_id) == [content]


def test_json_and_times_come_back_as_they_were_sent(api):
    raw = {"z": 10**30, "a": [1.0, 1, True, None, "\0🌳"], "": nested(63)}
    parts = [
        {"type": "text", "text": "a"},
        {"type": "reasoning", "text": "no"},
        {"type": "output_text", "text": "b"},
    ]
    times = ["2024-05-06T07:08:09.000001+02:00", "2024-05-06T07:08:00", "0001-01-01T00:00:00Z"]
    api.add("s", *({"raw": raw, "parts": parts, "timestamp": time} for time in times))
    nodes = api.run('{ session(id: "s") { messages { nodes { content raw parts timestamp } } } }')[
        "messages"
    ]["nodes"]
    assert [node.pop("timestamp") for node in nodes] == [
        "2024-05-06T05:08:09.000001Z",
        "2024-05-06T07:08:00.000000Z",
        "0001-01-01T00:00:00.000000Z",
    ]
    assert json.dumps(nodes[0]) == json.dumps({"content": "a\nb", "raw": raw, "parts": parts})


def test_json_can_be_written_inline_and_hold_variables(api):
    document = """mutation($n: JSON) {
      addMessage(sessionId: "s", message: {role: USER, metadata: {a: [1, 2.5, $n]}}) { metadata }
    }"""
    assert api.run(document, n={"b": None}) == {"metadata": {"a": [1, 2.5, {"b": None}]}}


@pytest.mark.parametrize(
    ("message", "code", "cause"),
    [
        ({"content": f"{SECRET}\ud800"}, "BAD_INPUT", "content holds a lone surrogate"),
        ({"metadata": {SECRET: "\udc00"}}, "BAD_INPUT", "metadata holds a lone surrogate"),
        ({"metadata": [SECRET]}, "BAD_INPUT", "metadata must be a JSON object"),
        ({"metadata": ""}, "BAD_INPUT", "metadata must be a JSON object"),
        ({"parts": {"text": SECRET}}, "BAD_INPUT", "parts must be a JSON list"),
        ({"raw": float("inf")}, "BAD_INPUT", "raw holds NaN"),
        ({"usage": {"inputTokens": -1}}, "BAD_INPUT", "Token counts"),
        ({"externalId": ""}, "BAD_INPUT", "externalId must not be empty"),
        ({"timestamp": SECRET}, "BAD_INPUT", "ISO 8601"),
        ({"timestamp": "0001-01-01T00:00:00+05:00"}, "BAD_INPUT", "years 1 to 9999"),
        ({"role": SECRET}, "BAD_INPUT", "$messages[1].role': The Role enum has only USER"),
        ({"role": SECRET * 100}, "BAD_INPUT", "enum"),
        ({"content": [SECRET]}, "BAD_INPUT", "String cannot represent"),
        ({"content": SECRET, SECRET: "red"}, "BAD_INPUT", "A field is unknown"),
        ({"toolCalls": [{"arguments": SECRET}]}, "BAD_INPUT", "required field id"),
        ({"raw": nested(65)}, "LIMIT_EXCEEDED", "CONVOTREE_MAX_JSON_DEPTH"),
        ({"externalId": "x" * 513}, "LIMIT_EXCEEDED", "CONVOTREE_MAX_ID_LENGTH"),
    ],
)
def test_a_bad_message_is_refused_without_being_quoted(api, caplog, message, code, cause):
    messages = [{"role": "USER", "content": SECRET}, {"role": "USER", **message}]
    response = api.send(ADD, sessionId="s", messages=messages)
    assert response["errors"][0]["extensions"]["code"] == code
    assert cause in response["errors"][0]["message"]
    assert SECRET not in json.dumps(response) + caplog.text
    assert api.contents("s") is None


@pytest.mark.parametrize(
    "arguments",
    [
        f'{{role: "{SECRET}"}}',
        f'{{role: USER "{SECRET}"}}',
        f'"{SECRET}"',
        f'{{content: "{SECRET}"}}',
    ],
)
def test_an_invalid_document_is_refused_without_being_quoted(api, arguments):
    response = api.send(f'mutation {{ addMessage(sessionId: "s", message: {arguments}) {{ id }} }}')
    assert response["errors"][0]["extensions"]["code"] == "BAD_INPUT"
    assert SECRET not in json.dumps(response)


def test_a_parent_must_be_in_the_session(api):
    [foreign] = api.add("other", "x")
    for placement, code in [
        ({"parentId": foreign}, "BAD_INPUT"),
        ({"parentId": "missing"}, "NOT_FOUND"),
        ({"parentExternalId": "missing"}, "NOT_FOUND"),
        ({"parentId": foreign, "asRoot": True}, "BAD_INPUT"),
    ]:
        assert api.error(ADD, sessionId="s", messages=[{"role": "USER"}], **placement)[0] == code
    assert api.run("{ sessions { nodes { id messageCount } } }")["nodes"] == [
        {"id": "other", "messageCount": 1}
    ]


def test_bad_paging_is_refused_by_name(api):
    api.add("s", "x")
    [foreign] = api.add("other", "x")
    cursor = api.run("query($id: ID!) { message(id: $id) { cursor } }", id=foreign)["cursor"]
    for arguments, expected in [
        ("first: -1", ("BAD_INPUT", "first must not be negative.")),
        ("last: -1", ("BAD_INPUT", "last must not be negative.")),
        ('after: "nonsense"', ("BAD_INPUT", "after is not a cursor of this list.")),
        ('after: "é"', ("BAD_INPUT", "after is not a cursor of this list.")),
        (f'before: "{cursor}"', ("BAD_INPUT", "before is not a cursor of this list.")),
        (f'upToId: "{foreign}"', ("NOT_FOUND", "upToId is not a message of this session.")),
    ]:
        assert (
            api.error(f'{{ session(id: "s") {{ messages({arguments}) {{ totalCount }} }} }}')
            == expected
        )
    for arguments in ("first: -1", "offset: -1", f'after: "{cursor}"'):
        assert api.error(f"{{ sessions({arguments}) {{ totalCount }} }}")[0] == "BAD_INPUT"
    code, message = api.error("query($id: ID!) { session(id: $id) { id } }", id="\ud800")
    assert (code, "lone surrogate" in message) == ("BAD_INPUT", True)


def test_what_is_absent_reads_as_null_and_cannot_be_changed(serve, tenant):
    [foreign] = serve(default_tenant=f"{tenant}-other").add("s", {"status": "STREAMING"})
    api = serve()
    assert api.run(
        'query($id: ID!) { session(id: "s") { id } message(id: $id) { id } }', id=foreign
    ) == {"session": None, "message": None}
    for mutation in (
        'updateMessage(id: $id, patch: {content: "x"})',
        'appendContent(id: $id, text: "x", offset: 0)',
        "selectBranch(messageId: $id)",
        'forkSession(messageId: $id, newSessionId: "copy")',
    ):
        assert (
            api.error(f"mutation($id: ID!) {{ {mutation} {{ id }} }}", id=foreign)[0] == "NOT_FOUND"
        )
    deletes = """mutation($id: ID!) {
      deleteMessage(id: $id) clearSession(id: "s") popMessage(sessionId: "s") { id }
    }"""
    assert api.run(deletes, id=foreign) == {
        "deleteMessage": 0,
        "clearSession": 0,
        "popMessage": None,
    }


def test_a_fork_into_an_existing_session_is_a_conflict(api):
    [message] = api.add("s", "x")
    document = 'mutation($id: ID!) { forkSession(messageId: $id, newSessionId: "s") { id } }'
    assert api.error(document, id=message)[0] == "CONFLICT"
    assert api.contents("s") == ["x"]


def test_an_unexpected_failure_is_masked_and_its_log_holds_no_text(api, caplog, monkeypatch):
    monkeypatch.setattr(sessions, "SESSION_ROW", f"['{SECRET}' BROKEN")
    response = api.send('{ session(id: "s") { id } }')
    assert response["errors"][0]["extensions"]["code"] == "INTERNAL"
    assert "SyntaxError" in caplog.text
    for leak in (SECRET, "MATCH", api.settings.neo4j_password.get_secret_value()):
        assert leak not in json.dumps(response) + caplog.text
