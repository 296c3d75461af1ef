import time

import pytest

from tests.support.api import eventually
from tests.support.issuer import issuing
from tests.support.streams import (
    CHANGES,
    TRANSPORTS,
    UPDATES,
    StreamEndedError,
    bare_socket,
    open_socket,
    over_events,
    over_socket,
    stored_tree,
)

DENIED = {over_socket: 4403, over_events: "UNAUTHENTICATED"}


def test_a_socket_needs_a_credential_in_its_first_message_or_its_handshake(serve):
    api = serve(api_key="a-secret-for-this-test")
    header = {"Authorization": "Bearer a-secret-for-this-test"}
    for payload, handshake in [({"headers": header}, {}), (None, header)]:
        with bare_socket(api, additional_headers=handshake) as socket:
            socket.send(type="connection_init", payload=payload)
            assert socket.receive() == {"type": "connection_ack"}
    for payload in (None, {"Authorization": "Bearer wrong"}, {"authorization": "\ud800"}):
        with bare_socket(api) as socket:
            socket.send(type="connection_init", payload=payload)
            with pytest.raises(StreamEndedError, match="4403"):
                socket.receive()


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_revoking_a_key_ends_its_streams_on_every_server(serve, keys, subscribe):
    watched, other = serve(), serve()
    reader = keys.client(watched, "read")
    with subscribe(reader, CHANGES, id="s") as stream:
        stream.next()
        keys.revoke(other, reader.key)
        assert stream.ending().reason == DENIED[subscribe]


@pytest.mark.parametrize("subscribe", TRANSPORTS)
def test_a_token_ends_its_streams_when_it_expires(serve, keys, subscribe):
    with issuing() as issuer:
        api = serve(**issuer.settings)
        expiry = int(time.time()) + 2
        brief = keys.client_with(api, issuer.token(tenant=api.tenant, exp=expiry))
        # On a slow machine the token may have expired before the stream begins.
        with pytest.raises(StreamEndedError) as ended, subscribe(brief, CHANGES, id="s") as stream:
            stream.until(lambda _: False)
    assert ended.value.reason == DENIED[subscribe]
    assert time.time() >= expiry


def test_a_read_key_cannot_write_over_a_socket(api, keys):
    with over_socket(keys.client(api, "read"), 'mutation { clearSession(id: "s") }') as stream:
        assert stream.ending().reason == "FORBIDDEN"


@pytest.mark.parametrize("stranger_is", ["another tenant", "another user"])
def test_a_stranger_hears_nothing_of_a_session(api, keys, cypher, stranger_is):
    owner = keys.client(api, user="ann")
    tenant = api.tenant if stranger_is == "another user" else f"{api.tenant}-other"
    stranger = keys.client(api, user="bob" if tenant == api.tenant else "ann", tenant=tenant)
    _, doomed = owner.add("s", "private", "doomed")
    version = stored_tree(owner, "s")[0]
    with open_socket(stranger) as socket, over_socket(owner, CHANGES, id="s") as own:
        updates = socket.subscribe(UPDATES)
        same_id = socket.subscribe(CHANGES, id="s", after=version)
        assert same_id.next()["session"] is None
        eventually(lambda: cypher("MATCH (i:Inbox {tenant: $t}) RETURN 1", t=tenant))
        owner.run("mutation($id: ID!) { deleteMessage(id: $id) }", id=doomed)
        stranger.add("own", "the stranger's")
        borrowed = socket.subscribe(CHANGES, id="own", after=version).next()
        assert (borrowed["deletedIds"], len(borrowed["messages"])) == ([], 1)
        assert updates.next()["sessionId"] == "own"
        owner.run('mutation { clearSession(id: "s") }')
        own.until(lambda change: change["session"] is None)
        stranger.add("s", "now the stranger's")
        assert [message["content"] for message in same_id.next()["messages"]] == [
            "now the stranger's"
        ]
        assert updates.next() == {"sessionId": "s", "session": {"title": None, "messageCount": 1}}
