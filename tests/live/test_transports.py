import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.browser import missing
from tests.support.streams import (
    CHANGES,
    TRANSPORTS,
    StreamEndedError,
    bare_socket,
    open_socket,
)

INIT = {"type": "connection_init"}
SUBSCRIBE = {
    "id": "a",
    "type": "subscribe",
    "payload": {"query": CHANGES, "variables": {"id": "s"}},
}


def close_code(socket):
    with pytest.raises(StreamEndedError) as ended:
        list(iter(socket.receive, None))
    return ended.value.reason


def test_a_breach_of_the_protocol_closes_the_socket_with_its_code(api):
    breaches = [
        ([SUBSCRIBE], 4401),
        ([INIT, INIT], 4429),
        ([INIT, SUBSCRIBE, SUBSCRIBE], 4409),
        ([INIT, {"type": "start"}], 4400),
        ([INIT, {"type": "subscribe", "id": 1}], 4400),
        ([INIT, {**SUBSCRIBE, "id": "\ud800"}], 4400),
        ([[]], 4400),
    ]
    for messages, code in breaches:
        with bare_socket(api) as socket:
            for message in messages:
                socket.connection.send(json.dumps(message))
            assert close_code(socket) == code, messages
    with bare_socket(api, "graphql-ws") as legacy:
        assert close_code(legacy) == 4406


def test_a_ping_is_answered_and_a_completed_id_is_free_again(serve):
    with open_socket(serve(max_socket_operations=1)) as socket:
        socket.send(type="ping")
        assert socket.receive() == {"type": "pong"}
        for _ in range(2):
            socket.send(**SUBSCRIBE)
            assert socket.receive()["type"] == "next"
            assert socket.subscribe("{ __typename }").ending().reason == "LIMIT_EXCEEDED"
            socket.send(id="a", type="complete")


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_other_operations_and_their_errors_travel_the_same_way(api, subscribe):
    upsert = 'mutation($data: JSON) { upsertSession(id: "s", metadata: $data) { metadata } }'
    with subscribe(api, upsert, data={"n": 10**30}) as stream:
        assert stream.next() == {"metadata": {"n": 10**30}}
        assert stream.ending().reason == "complete"
    with subscribe(api, "subscription { nothing }") as stream:
        assert stream.ending().reason == "BAD_INPUT"


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_an_unexpected_failure_is_masked(api, subscribe, monkeypatch, caplog):
    async def fail(*_):
        raise ValueError("private" + " text")

    monkeypatch.setattr("convotree.store.changes.since", fail)
    with subscribe(api, CHANGES, id="s") as stream:
        ending = stream.ending()
    assert ending.reason == "INTERNAL"
    assert "private text" not in ending.message + caplog.text


def test_events_are_sent_only_where_they_are_needed(api):
    either = {"Accept": "application/json, text/event-stream"}
    plain = api.http.post("/graphql", json={"query": "{ __typename }"}, headers=either)
    assert plain.json() == {"data": {"__typename": "Query"}}
    assert api.error(CHANGES, id="s")[0] == "BAD_INPUT"
    events = {"Accept": "text/event-stream"}
    mutation = {"query": 'mutation { clearSession(id: "s") }'}
    assert api.http.get("/graphql", params=mutation, headers=events).status_code == 405
    query = {"query": CHANGES, "variables": '{"id": "s"}'}
    with api.http.stream("GET", "/graphql", params=query, headers=events) as response:
        assert next(response.iter_lines()) == "event: next"


def test_the_javascript_clients_follow_a_session(serve):
    here = Path(__file__).parent
    if not shutil.which("node") or not (here.parents[1] / "node_modules/graphql-sse").is_dir():
        missing("Node or its packages are not installed")
    api = serve(api_key="a-secret-for-this-test")
    command = ["node", here / "clients.mjs"]
    run = subprocess.run(
        [*command, f"{api.url}/graphql", "a-secret-for-this-test"], capture_output=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    expected = {"seen": [[], ["first"], ["second"]], "refusal": "BAD_INPUT"}
    assert json.loads(run.stdout) == {"graphql-ws": expected, "graphql-sse": expected}
